"""The conditions in order of merit, where a study has no strengths to follow."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Details,
    Figure,
    Finding,
    Heading,
    Method,
    Paragraph,
    Section,
    Table,
)
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.ranking import ranking
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.inference import left_out
from humaneval_steer.report.text.measures import on_scale
from humaneval_steer.report.text.rankings import RANK_RANGE, described, ranked, ranks

POSITION = 8

_MOST_DRAWN = 120
_MOST_IN_VIEW = 30
_SCALES_IN_VIEW = 3
_MOST_TOLD = 5


def build(data: Data) -> Section | None:
    conditions = Conditions(data)
    rows = ranked(data, conditions)
    if rows.is_empty():
        return None
    scales = rows.partition_by("scale")
    figures = [
        _figure("leaderboard" if place == 1 else f"leaderboard_{place}", part)
        for place, part in enumerate(scales[: charts.MOST_PANELS], 1)
    ]
    known = {"raters": data.design.get("n_raters"), "prompts": data.design.get("n_prompts")}
    samples = formats.listing(name for name, n in known.items() if (n or 0) > 1)
    adjusted = f", adjusted for the {samples} that each condition had" * bool(samples)
    introduction = f"These are estimated marginal means{adjusted}. The best condition comes first."
    blocks: list[Block] = [Paragraph(introduction), *figures[:_SCALES_IN_VIEW]]
    if others := figures[_SCALES_IN_VIEW:]:
        blocks.append(Details("The leaderboards of other scales", others, is_printed=False))
    saved = conditions.sort_scales(data["leaderboard"].sort("rank", "condition"))
    blocks.append(
        _table("leaderboard", "Conditions, best first", saved, rows.with_columns(heading=_heading()))
    )
    method = (
        "The conditions were ranked by their estimated marginal means (Searle, Speed and Milliken, 1980)"
        f"{adjusted}. {RANK_RANGE}"
    )
    if data.has("marginal_means"):
        blocks += [Heading("Each factor on its own"), _marginal(data["marginal_means"], rows, conditions)]
        method += " A level's marginal mean gives equal weight to its conditions."
    return Section("Leaderboard", blocks, _findings(scales, data), [Method("Leaderboard", method)])


def _heading() -> pl.Expr:
    return pl.when("is_lower_better").then(pl.format("{} (lower is better)", "scale")).otherwise("scale")


def _findings(scales: list[pl.DataFrame], data: Data) -> list[Finding]:
    # Each scale's ranks are adjusted on their own, so a claim also needs the gate of `effects`.
    claimed = {row["scale"] for row in data.rows("effects") if row["is_headline"]}
    separated = [rows for rows in scales if rows["scale"][0] in claimed and (rows["rank_low"] > 1).any()]
    # With very many conditions there are no tests of pairs, but the order is still the result.
    untested = [rows for rows in scales if not rows["rank_low"].count()]
    findings = [_finding(rows, data) for rows in [*separated, *untested][:_MOST_TOLD]]
    is_cut = len(separated) + len(untested) > _MOST_TOLD
    return findings + left_out(len(findings), len(scales), "leaderboard") * is_cut


def _finding(rows: pl.DataFrame, data: Data) -> Finding:
    top = rows.row(0, named=True)
    rivals = [f"“{name}”" for name in rows.slice(1).filter(rank_low=1)["condition"]]
    if top["rank_high"] == 1:
        claim = f"“{top['condition']}” led on {top['scale']}."
    else:
        doubt = f"{formats.listing(rivals, most=4, last='or')} could also rank first" if rivals else ""
        claim = (
            f"“{top['condition']}” had the best mean on {top['scale']}, but {doubt or 'may not be first'}."
        )
    last = rows.row(-1, named=True)
    evidence = (
        f"Its adjusted {'rate' if top['is_rate'] else 'mean'} was {_mean(top)}"
        f"{on_scale(data, [top['scale']])}, 95% CI {_interval(top)}. “{last['condition']}” came last of "
        f"{rows.height:,}, with {_mean(last)}."
    )
    evidence += " Lower is better." * top["is_lower_better"]
    return Finding(claim, evidence, "result" if top["rank_high"] else "inconclusive")


def _mean(row: Row) -> str:
    return formats.mean(row["estimate"], row["is_rate"])


def _interval(row: Row) -> str:
    return formats.ends(row, formats.mean)


def _marginal(frame: pl.DataFrame, board: pl.DataFrame, conditions: Conditions) -> Block:
    frame = conditions.sort_scales(frame.sort("factor", "rank", "level"))
    rows = described(frame, conditions).with_columns(condition="level")
    # A factor with a level for each condition would print the leaderboard again.
    is_new = pl.col("level").n_unique().over("factor") < board["condition"].n_unique()
    rows = rows.filter(is_new | ~is_new.any()).with_columns(
        heading=pl.format("{}, by {}", _heading(), "factor")
    )
    return _table("marginal_means", "Marginal means, best first", frame, rows, "Level")


def _table(name: str, title: str, saved: pl.DataFrame, rows: pl.DataFrame, what: str = "Condition") -> Block:
    printed = [
        columns.number("Rank", "rank", 0),
        columns.text(what, "condition"),
        Column("Rate" if rows["is_rate"].all() else "Mean", _mean),
        Column("95% CI", _interval),
        Column("Rank range", ranks),
        columns.size("n_ratings"),
    ]
    note = RANK_RANGE + " The intervals of rates are truncated at 0% and 100%." * rows["is_rate"].any()
    table = Table(name, title, saved, printed, printed=rows, group_by="heading", note=note)
    return table if rows.height <= _MOST_IN_VIEW else Details(f"{title}, as a table", [table])


def _figure(name: str, rows: pl.DataFrame) -> Figure:
    scale, is_rate, is_lower_better = rows.select("scale", "is_rate", "is_lower_better").row(0)
    told = rows.to_dicts()
    drawn = rows.select(
        "condition",
        "estimate",
        pl.col("conf_low", "conf_high").fill_nan(None).fill_null(pl.col("estimate")),
        mean=pl.Series(map(_mean, told)),
        interval=pl.Series(map(_interval, told)),
        ranks=pl.Series(map(ranks, told)),
        may_lead=pl.col("rank_low").eq_missing(1),
    )
    shown = charts.excerpt(drawn, "condition", "conditions", _MOST_DRAWN)
    title = f"Adjusted {'rate' if is_rate else 'mean'}{', lower is better' * is_lower_better}"
    chart = ranking(shown.rows, title, is_rate)
    note = (
        "The bars are 95% confidence intervals. The rank range is on the right, and blue conditions could "
        "rank first."
    )
    return Figure(name, f"The leaderboard for {scale}", chart, note=note + shown.note)
