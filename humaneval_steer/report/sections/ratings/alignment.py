"""How far automatic scores agree with the raters."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Details,
    Figure,
    Method,
    Missing,
    Paragraph,
    Remark,
    Section,
    Table,
)
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.measures import two_axes
from humaneval_steer.report.conditions import Conditions, grid
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import (
    OWN_TEXTS,
    cautions,
    rating_means,
    rating_range,
    score_means,
    score_range,
)
from humaneval_steer.report.text.ratings.correlations import LEVELS, by_level, correlation_table

POSITION = 60

_TITLE = "Raters and scorers"
_COMPARISON_METHOD = (
    " Dependent correlations, those of two scorers over the same texts, were compared in absolute value, "
    "with the same jackknife. Holm's (1979) adjustment ran over all pairs and scales."
)
_METHOD = (
    "Pearson's correlation relates the mean ratings to the automatic scores, both per text and per "
    "condition. The intervals come from a jackknife (Efron, 1982) of Fisher's z over prompts, or over texts "
    "if there is at most one prompt. Spearman's ρ and Kendall's τ-b use observed ratings only."
)


def build(data: Data) -> Section | None:
    if grid(data["descriptives"]).is_empty():
        return None
    notes = data.notes("alignment")
    if not data.has("alignment"):
        text = (
            "This section needs automatic scores on the scales that people rated. It shows how well they "
            "agree with the ratings."
        )
        missing = Missing(" ".join([text, *notes]), "humaneval-steer score, or humaneval-steer ingest SCORES")
        return Section(_TITLE, [missing])
    conditions = Conditions(data)
    frame = conditions.sort_scales(data["alignment"].sort("level")).sort("scorer", maintain_order=True)
    blocks: list[Block] = [
        Paragraph(_summary(frame)),
        *map(Remark, notes),
        *cautions(data, frame["scorer"]),
        *_figures(data, frame),
        _table(frame),
        _ranks_table(frame),
    ]
    method = _METHOD + OWN_TEXTS * ("style" in conditions.groups)
    if data.has("scorer_comparisons"):
        pairs = data["scorer_comparisons"].sort(pl.col("r", "r_reference").abs(), descending=True)
        pairs = conditions.sort_scales(pairs)
        blocks += [Paragraph(_leaders(pairs)), Details("Each pair of scorers", [_pairs_table(pairs)])]
        method += _COMPARISON_METHOD
    return Section(_TITLE, blocks, methods=[Method("Alignment", method)])


def _summary(frame: pl.DataFrame) -> str:
    sentences = []
    for (scorer,), part in frame.drop_nulls("r").group_by("scorer", maintain_order=True):
        spans = [
            f"{formats.span(part.filter(level=level)['r'])} over {words}"
            for level, words in LEVELS.items()
            if level in part["level"]
        ]
        sentences.append(f"The correlation of {scorer} with the raters was {', and '.join(spans)}.")
    if "condition" in frame["level"]:
        sentences.append(
            "Correlations of condition means overstate a scorer's accuracy, since averaging removes its "
            "errors on single texts."
        )
    return " ".join(sentences)


def _table(frame: pl.DataFrame) -> Table:
    title = "Correlation of automatic scores with mean ratings"
    return correlation_table("alignment", title, frame, frame, "scorer", "scale")


def _ranks_table(frame: pl.DataFrame) -> Table:
    wide, levels = by_level(frame, ["scorer", "scale"], "spearman", "kendall")
    printed = [columns.text("Scale", "scale")] + [
        columns.bounded(f"{symbol}, {LEVELS[level]}", f"{level}_{field}", 3)
        for level in levels
        for symbol, field in (("ρ", "spearman"), ("τ", "kendall"))
    ]
    saved = frame.select("scorer", "scale", "level", "n", "spearman", "kendall")
    title = "Spearman's ρ and Kendall's τ of automatic scores with mean ratings"
    return Table("alignment_ranks", title, saved, printed, printed=wide, group_by="scorer")


def _leaders(pairs: pl.DataFrame) -> str:
    sentences = []
    for (scale,), own in pairs.drop_nulls("estimate").group_by("scale", maintain_order=True):
        best = own["scorer"][0]
        led = own.filter(scorer=best)
        beaten, level = (led.filter(is_significant=wanted)["reference"] for wanted in (True, False))
        parts = [f"significantly higher than that of {formats.listing(beaten)}"] * len(beaten[:1])
        parts += [f"not significantly different from that of {formats.listing(level, last='or')}"] * len(
            level[:1]
        )
        what = (
            "absolute correlation"
            if (led["r"] < 0).any() or (led["r_reference"] < 0).any()
            else "correlation"
        )
        sentences.append(f"For {scale}, the {what} of {best} over texts was {', and '.join(parts)}.")
    return " ".join(sentences) or "No difference between two scorers' correlations could be estimated."


def _pairs_table(pairs: pl.DataFrame) -> Table:
    printed = [
        columns.text("Scorer", "scorer"),
        columns.text("Against", "reference"),
        columns.number("Texts", "n_texts", 0),
        columns.number("Difference in absolute r", "estimate", 3),
        columns.interval(digits=3),
        columns.p_value("Adjusted p", "p_adjusted"),
    ]
    return Table(
        "scorer_comparisons",
        "Differences between the scorers' correlations with the ratings",
        pairs,
        printed,
        group_by="scale",
    )


def _figures(data: Data, alignment: pl.DataFrame) -> list[Figure]:
    conditions = Conditions(data)
    if not conditions.dose:
        return []
    rated = rating_means(data)
    if rated["is_own"].any():
        rated = rated.filter("is_own")
    figures = []
    for place, (scorer, scores) in enumerate(score_means(data).items(), 1):
        both = rated.join(scores, on=["scale", "label"], suffix="_score", maintain_order="left")
        if both.is_empty() or scorer not in alignment["scorer"]:
            continue
        panel = pl.when(pl.col("is_own") & (pl.col("group") == pl.col("scale")) | (pl.col("group") == ""))
        both = both.with_columns(
            panel=panel.then("scale").otherwise(pl.concat_str("group", "scale", separator=": "))
        )
        shown = charts.excerpt(both, "panel", "panels")
        figure = Figure(
            f"alignment_{place}",
            f"Mean ratings beside the scores of {scorer}",
            two_axes(shown.rows, conditions, rating_range(data), score_range(scores)),
            note="The bands show ±1 SD. The two axes differ, so compare the shapes of the curves and not "
            f"their heights.{shown.note}",
            after=conditions.after("Figure 6"),
        )
        figures.append(figure)
    return figures
