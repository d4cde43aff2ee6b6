"""Which conditions were preferred: the leaderboard, the outcomes and the head-to-head matrix."""

from collections.abc import Iterator

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Details,
    Figure,
    Heading,
    Method,
    Paragraph,
    Remark,
    Section,
    Table,
)
from humaneval_steer.report.charts import parts
from humaneval_steer.report.charts.preferences import votes as charts
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.preferences import summary
from humaneval_steer.report.text.rankings import RANK_RANGE, ranks

POSITION = 7

_SCALES_IN_VIEW = 3
_MOST_IN_VIEW = 30
_MOST_RANKED = 100
_MOST_IN_MATRIX = 30
_MOST_PAIRS_DRAWN = 15
_MODEL = Method(
    "Bradley-Terry model",
    "A Bradley-Terry model (Bradley and Terry, 1952) was fitted to each scale, with a tie as half a win and "
    "scores that sum to zero. Its standard errors are clustered by prompt and by rater, where those are "
    "known (Cameron, Gelbach and Miller, 2011), so that both count as samples. Differences between scores "
    f"were tested with Holm's (1979) adjustment. {RANK_RANGE}",
)
_RATES = Method(
    "Win rates",
    "A win rate counts a tie as half a win. Its Wilson interval and its test against one half use the "
    "effective number of votes (Korn and Graubard, 1998), from the variance clustered by prompt and rater, "
    "where those are known.",
)


def build(data: Data) -> Section | None:
    if not (data.has("win_rates") or data.has("judge_win_rates")):
        return None
    boards = pl.concat([data.of_votes("leaderboard"), data["judge_leaderboard"]], how="diagonal")
    boards = boards.sort("scale", "rank", "condition", nulls_last=True)
    rates = data["win_rates"] if data.has("win_rates") else data["judge_win_rates"]
    main = rates["source"][0]
    blocks: list[Block] = [Paragraph(_introduction(rates.filter(source=main)))]
    if lower := sorted(set(rates["scale"]) & set(data.lower_is_better)):
        text = "A vote goes to the text that has more, so the best condition is the one that wins least."
        blocks.append(Paragraph(f"On {formats.listing(lower)}, lower is better. {text}"))
    if summary.is_steered(data):
        blocks += _steering(data)
    scales = rates.filter(source=main).partition_by("scale")[: parts.MOST_PANELS]
    for place, own in enumerate(scales, 1):
        scale = own["scale"][0]
        figures = list(_figures(own, boards.filter(scale=scale), "" if place == 1 else f"_{place}"))
        if len(scales) == 1:
            blocks += figures
        elif place <= _SCALES_IN_VIEW and not summary.is_steered(data):
            blocks += [Heading(formats.heading(scale)), *figures]
        else:
            blocks.append(Details(f"The votes on {scale}", figures, is_printed=False))
    if len(scales) < (n_scales := rates.filter(source=main)["scale"].n_unique()):
        blocks.append(Remark(f"Only the first {len(scales)} of {n_scales:,} scales are drawn."))
    blocks += [Remark(note) for note in data.notes("leaderboard")]
    blocks.append(_folded(_leaderboard(boards, main)))
    blocks.append(_folded(_win_rates(pl.concat([data["win_rates"], data["judge_win_rates"]]))))
    if data.has("win_rates") and not summary.is_steered(data) and data.of_votes("effects").height:
        blocks.append(_folded(_effects(data.of_votes("effects"), "Differences in score, in log-odds")))
    findings = summary.findings(data)
    return Section("Preferences", blocks, findings, [_MODEL, _RATES, *_steering_methods(data)])


def _steering_methods(data: Data) -> Iterator[Method]:
    if not summary.is_steered(data):
        return
    text = (
        "Each steered condition's win rate against unsteered text was tested, with Holm's adjustment within "
        "each family of tests (own scales, quality scales and other styles' scales)."
    )
    for margin in data.of_votes("tradeoffs").get_column("margin", default=pl.Series()).drop_nulls().head(1):
        text += (
            " The recommended strength has the largest significant gain among those that pass a "
            "fixed-sequence non-inferiority test: from the weakest up, the one-sided 95% bound of the win "
            f"rate on each quality scale must be less than {formats.number(margin)} worse than one half."
        )
    yield Method("Steered against unsteered text", text)


def _introduction(rates: pl.DataFrame) -> str:
    n_votes = int(rates.select(pl.sum_horizontal("n_wins", "n_ties", "n_losses").sum()).item()) // 2
    n_ties = int(rates["n_ties"].sum()) // 2
    return (
        f"There are {formats.count(n_votes, 'vote')} by {summary.voters(rates['source'][0])} among "
        f"{formats.count(rates['condition'].n_unique(), 'condition')}, and "
        f"{formats.percent(n_ties / n_votes)} are "
        "ties. A condition's Bradley-Terry score allows for the opponents that it met. The scores are "
        "log-odds, so a lead of 1 means a win rate of 73%."
    )


def _steering(data: Data) -> Iterator[Block]:
    effects = data.of_votes("effects")
    rates = effects.with_columns(pl.col("estimate", "conf_low", "conf_high") + 0.5)
    shown = rates.filter(pl.col("family") != "spillover").with_columns(name="contrast", source="scale")
    drawn = parts.excerpt(
        shown.sort([factor.name for factor in data.factors]), "name", "conditions", _MOST_RANKED
    )
    chart = charts.intervals(drawn.rows, "Win rate against unsteered text", 0.5, ".0%")
    note = "The bars are 95% confidence intervals, cut off if very long. The line is at one half."
    yield Figure("preference_effects", "Steered against unsteered text", chart, note=note + drawn.note)
    yield _folded(_effects(effects, "Win rates against unsteered text, minus one half"))
    if (chosen := data.of_votes("recommendations")).height:
        printed = [
            *(columns.text(formats.heading(name), name) for name in Conditions(data).groups),
            columns.text("Strength", "strength"),
            columns.text("Why", "reason"),
        ]
        chosen = chosen.with_columns(pl.col("tied_strengths").cast(pl.List(pl.String)).list.join(" "))
        yield Table("recommendations", "Recommended strengths", chosen, printed)


def _figures(rates: pl.DataFrame, boards: pl.DataFrame, suffix: str) -> Iterator[Figure]:
    scale, main = rates.select("scale", "source").row(0)
    order = boards.filter(source=main)["condition"].to_list() or rates["condition"].unique().sort().to_list()
    place = pl.col("condition").replace_strict(order, range(len(order)), default=len(order))
    fitted = boards.drop_nulls("estimate").sort(place, pl.col("source") != main, "source")
    if fitted.height:
        rows = fitted.with_columns(name="condition", source=pl.col("source").replace("human", "people"))
        drawn = parts.excerpt(rows, "name", "conditions", _MOST_RANKED)
        chart = charts.intervals(drawn.rows, "Bradley-Terry score (log-odds)", 0)
        note = "The bars are 95% confidence intervals, cut off if very long. Zero is the average condition."
        yield Figure(
            f"leaderboard{suffix}", f"The leaderboard{summary.on(scale)}", chart, note=note + drawn.note
        )
    pairs = _from_the_better_side(rates, order)
    if pairs.height <= _MOST_PAIRS_DRAWN:
        rows, note = pairs.with_columns(name=pl.format("{} against {}", "condition", "opponent")), ""
    else:
        totals = rates.group_by("condition").agg(pl.col("n_wins", "n_ties", "n_losses").sum()).sort(place)
        drawn = parts.excerpt(totals.with_columns(name="condition"), "name", "conditions", _MOST_RANKED)
        rows, note = (
            drawn.rows,
            "Each bar pools all opponents, so it also reflects how good those were." + drawn.note,
        )
    yield Figure(
        f"outcomes{suffix}", f"Wins, ties and losses{summary.on(scale)}", charts.outcomes(rows), note=note
    )
    if len(order) > 2:
        best = order[:_MOST_IN_MATRIX]
        chart = charts.matrix(
            rates.filter(pl.col("condition").is_in(best), pl.col("opponent").is_in(best)), best
        )
        note = "Each cell is the row's win rate against the column. It is empty if the two never met."
        note += f" Only the best {len(best)} of {len(order):,} conditions are drawn." * (
            len(best) < len(order)
        )
        yield Figure(f"head_to_head{suffix}", f"Head to head{summary.on(scale)}", chart, note=note)


def _from_the_better_side(rates: pl.DataFrame, order: list[str]) -> pl.DataFrame:
    """Each pair once."""
    own, other = (pl.col(side).replace_strict(order, range(len(order))) for side in ("condition", "opponent"))
    return rates.filter(own < other).sort(own, other)


def _heading(n_sources: int) -> pl.Expr:
    by = pl.col("source").replace("human", "people")
    return pl.format("{}, by {}", "scale", by) if n_sources > 1 else pl.col("scale")


def _leaderboard(boards: pl.DataFrame, main: str) -> Table:
    rows = boards.sort(pl.col("source") != main, "source", maintain_order=True)
    printed = [
        columns.number("Rank", "rank", 0),
        columns.text("Condition", "condition"),
        columns.number("Bradley-Terry score", "estimate"),
        columns.interval(),
        Column("Rank range", ranks),
        columns.number("Votes", "n_ratings", 0),
    ]
    shown = rows.with_columns(heading=_heading(rows["source"].n_unique()))
    title = "Conditions, best first"
    return Table("leaderboard", title, rows, printed, printed=shown, group_by="heading", note=RANK_RANGE)


def _win_rates(rates: pl.DataFrame) -> Table:
    def ends(row: Row) -> str:
        found = [formats.percent(row[end]) for end in ("conf_low", "conf_high")]
        return formats.NO_VALUE if row["conf_low"] is None else f"[{', '.join(found)}]"

    is_ahead = (pl.col("win_rate") > 0.5) | (pl.col("win_rate") == 0.5) & (
        pl.col("condition") < pl.col("opponent")
    )
    shown = rates.filter(is_ahead).with_columns(heading=_heading(rates["source"].n_unique()))
    printed = [
        columns.text("Condition", "condition"),
        columns.text("Opponent", "opponent"),
        *(columns.number(name.capitalize(), f"n_{name}", 0) for name in ("wins", "ties", "losses")),
        columns.percent("Win rate", "win_rate"),
        Column("95% CI", ends),
        columns.p_value("Adjusted p", "p_adjusted"),
    ]
    note = (
        "Holm's adjustment here runs over all pairs and scales together, so it may differ from that of the "
        "findings. A pair that met on one prompt only has no interval."
    )
    return Table("win_rates", "Win rates", rates, printed, printed=shown, group_by="heading", note=note)


def _effects(effects: pl.DataFrame, title: str) -> Table:
    printed = [
        columns.text("Condition", "contrast"),
        columns.text("Against", "reference"),
        columns.number("Estimate", "estimate", signed=True),
        columns.interval(),
        columns.p_value("Adjusted p", "p_adjusted"),
    ]
    return Table("effects", title, effects, printed, group_by="scale")


def _folded(table: Table) -> Block:
    is_short = table.shown.height <= _MOST_IN_VIEW
    return table if is_short else Details(f"{table.title}, as a table", [table], is_printed=False)
