"""Mean ratings by condition, with the automatic scores beneath them."""

from dataclasses import replace

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Block, Details, Figure, Paragraph, Section
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.curves import Curves, dots, heat_map, stacked_curves
from humaneval_steer.report.conditions import Conditions, grid
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import (
    TEXT_FEATURES,
    cautions,
    rating_means,
    rating_range,
    score_means,
    score_range,
)

POSITION = 15

_MOST_DOTS = 40
_MOST_STYLES_ON_MAP = 16


def build(data: Data) -> Section | None:
    conditions = Conditions(data)
    sources = _scorers(data)
    has_ratings = not grid(data["descriptives"]).is_empty()
    if has_ratings:
        sources.insert(0, Curves(rating_means(data), rating_range(data), is_human=True))
    if not sources:
        return None
    # The first scorer shares a figure with the raters, a row of panels under each of theirs.
    n_together = 2 if has_ratings and conditions.dose else 1
    blocks: list[Block] = [
        Paragraph(_introduction(sources[0], conditions)),
        *cautions(data, score_means(data)),
        _means("means", sources[:n_together], conditions),
        *_heat_map(sources[0], conditions),
    ]
    if others := sources[n_together:]:
        figures = [
            _means(f"score_means_{place}", [source], conditions) for place, source in enumerate(others, 1)
        ]
        blocks.append(Details(f"Mean scores of {'; '.join(map(_names, others))}", figures))
    return Section("Ratings" if has_ratings else "Automatic scores", blocks)


def _scorers(data: Data) -> list[Curves]:
    """A source for each scorer of style. A judge of quality is drawn with them, if on their range."""
    scores = {name: rows for name, rows in score_means(data).items() if name != TEXT_FEATURES}
    judges = [name for name, rows in scores.items() if rows["is_quality"].all()]
    hosts = [name for name, rows in scores.items() if score_range(rows) and not rows["is_quality"].any()]
    if judges and hosts and score_range(scores[judges[0]]):
        judged = scores.pop(judges[0])
        scores |= {name: pl.concat([scores[name], judged]) for name in hosts}
    ordered = sorted(scores, key=lambda name: not scores[name]["is_own"].any())
    return [Curves(scores[name], score_range(scores[name]), is_human=False) for name in ordered]


def _introduction(source: Curves, conditions: Conditions) -> str:
    measure = "rating" if source.is_human else "score"
    if not conditions.names:
        return f"These are the mean {measure}s over all texts."
    return (
        f"{_course(source, conditions)}The figure shows the standard deviation of single {measure}s, not "
        "the uncertainty of a mean. The effects have confidence intervals."
    )


def _course(source: Curves, conditions: Conditions) -> str:
    """Where each style's own scale starts and ends, or else a lone scale's lowest and highest condition."""
    measure = source.axis_title.lower()
    measure = measure if measure == "rate" else f"mean {measure}"
    own = source.rows.filter("is_own").drop_nulls("dose").filter(pl.col("dose").n_unique().over("group") > 1)
    if own.height:
        # Each intervention has strengths of its own.
        ends = [part.sort("dose")[[0, -1]].to_dicts() for part in own.partition_by("group")]
        spans = [f"{conditions.dose} {first['level']} and {last['level']}" for first, last in ends]
        is_shared = len(set(spans)) == 1
        means = conditions.data["descriptives" if source.is_human else "score_descriptives"]
        subjects = conditions.subjects(conditions.share_baseline(grid(means)))
        courses = [
            f"from {formats.mean(first['mean'], first['is_rate'])} to "
            f"{formats.mean(last['mean'], last['is_rate'])} for {subjects[first['group']]}"
            + f" (between {span})"
            * (not is_shared)
            for (first, last), span in zip(ends, spans, strict=True)
        ]
        opening = f"Between {spans[0]}, the" if is_shared else "The"
        return f"{opening} {measure} on a style's own scale went {formats.listing(courses)}. "
    if source.rows["scale"].n_unique() > 1 or source.rows.height < 2:
        return f"These are the {measure}s in each condition. "
    low, high = (
        f"{formats.mean(r['mean'], r['is_rate'])} for “{r['label']}”"
        for r in source.rows.sort("mean")[[0, -1]].to_dicts()
    )
    return f"The unadjusted {measure} ran from {low} to {high}. "


def _means(name: str, sources: list[Curves], conditions: Conditions) -> Figure:
    measures = ["ratings" if source.is_human else f"scores of {_names(source)}" for source in sources]
    title = f"Mean {' and '.join(measures)}"
    if conditions.dose:
        return _curves(name, f"{title}, by {conditions.dose}", sources, conditions)
    (source,) = sources
    labels = charts.excerpt(source.rows, "label", "conditions", _MOST_DOTS)
    scales = charts.excerpt(labels.rows, "scale", "scales", 9 if conditions.names else _MOST_DOTS)
    note = f"The bars show ±1 SD, truncated at the ends of the scale.{labels.note}{scales.note}"
    return Figure(name, title, dots(scales.rows, source.axis_title, source.domain), note=note)


def _curves(name: str, title: str, sources: list[Curves], conditions: Conditions) -> Figure:
    shown = [
        charts.excerpt(each.rows, "group", "panels", charts.MOST_PANELS // len(sources)) for each in sources
    ]
    sources = [replace(source, rows=part.rows) for source, part in zip(sources, shown, strict=True)]
    scales = conditions.sort_scales(pl.concat(source.rows.select("scale") for source in sources).unique())
    note = (
        "The bands show ±1 SD, truncated at the ends of the "
        f"scale.{max((part.note for part in shown), key=len)}"
    )
    if sources[0].rows["is_own"].any():
        note = f"The bold line is the scale that the panel's texts were steered towards. {note}"
    chart = stacked_curves(sources, scales["scale"].to_list(), conditions)
    return Figure(name, title, chart, note=note, after=conditions.after("Figure 4"))


def _names(source: Curves) -> str:
    return formats.listing(source.rows["scorer"].unique(maintain_order=True))


def _heat_map(source: Curves, conditions: Conditions) -> list[Block]:
    styles = source.rows.filter("is_own")["scale"].unique()
    rows = source.rows.filter(pl.col("scale").is_in(styles.implode()))
    if not 2 <= styles.len() <= _MOST_STYLES_ON_MAP or source.domain is None:
        return []
    shown = charts.excerpt(rows.sort("group", "scale", maintain_order=True), "group", "rows")
    # The middle of the positive strengths, which is the paper's 0.20.
    positive = rows.filter(pl.col("dose") > 0)
    levels = (rows if positive.is_empty() else positive).sort("dose")["level"].unique(maintain_order=True)
    measure = source.axis_title.lower()
    figure = Figure(
        "heat_map",
        f"Mean {measure} of each style's texts on every style's scale",
        heat_map(shown.rows, conditions, source.domain, levels[levels.len() // 2]),
        note=f"Bold cells are a style's own scale. A high {measure} elsewhere in a row may be "
        f"spill-over, or may be there in unsteered text too.{shown.note}",
        after=conditions.after("Figure 5"),
    )
    return [figure]
