"""Interventions against each other, and the frontier of gain against damage."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Figure, Finding, Method, Paragraph, Remark, Section, Table
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.tradeoffs import frontier
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.inference import BOLD, tested

POSITION = 26

_METHOD = Method(
    "Comparisons of interventions",
    "Each intervention was taken at its recommended strength, or else at the non-inferior strength with the "
    "largest gain. Two interventions were compared by the difference of their gains over their own "
    "unsteered texts. Since the strengths were picked on the same data, each interval and p-value is "
    "Bonferroni's over all pairs of strengths that could have been picked (post-selection inference by "
    "simultaneous intervals). Holm's (1979) adjustment then ran over the comparisons.",
)


def build(data: Data) -> Section | None:
    conditions = Conditions(data)
    if "intervention" not in conditions.groups or not data.has("tradeoffs"):
        return None
    steps = data["tradeoffs"].drop_nulls(["gain", "quality_change"])
    if steps["intervention"].n_unique() < 2 and not data.has("intervention_comparisons"):
        return None
    blocks: list[Block] = [
        Paragraph(
            "A strength means something only within one intervention, so interventions are compared by what "
            "they gain for the damage that they do, and each at its best strength that keeps quality."
        ),
        *(_frontier(part, data) for part in steps.sort("intervention").partition_by("basis")),
        *map(Remark, data.notes("intervention_comparisons")),
    ]
    if not data.has("intervention_comparisons"):
        return Section("Which intervention to use", blocks)
    frame = data["intervention_comparisons"]
    rows = _with_aim(frame, conditions.groups).with_columns(is_rate=False).sort("aim", maintain_order=True)
    return Section("Which intervention to use", [*blocks, _table(frame, rows)], [_finding(rows)], [_METHOD])


def _with_aim(frame: pl.DataFrame, groups: list[str]) -> pl.DataFrame:
    """Name what the interventions compete at. A factor that goes with the intervention is no part of that."""
    n = frame["intervention"].n_unique()
    held = [name for name in groups if name == "style" or frame.n_unique(list({"intervention", name})) > n]
    aims = [
        (", ".join(formats.label(row[name]) for name in held) or row["scale"])
        + " (steered away)" * row["is_negative"]
        for row in frame.to_dicts()
    ]
    return frame.with_columns(aim=pl.Series(aims, dtype=pl.String))


def _frontier(steps: pl.DataFrame, data: Data) -> Figure:
    worse = pl.when(pl.col("quality_scale").is_in(data.lower_is_better)).then(1).otherwise(-1)
    has_margin = bool((steps["margin"] > 0).all())
    rows = _with_aim(steps, Conditions(data).groups).select(
        *("aim", "intervention", "is_recommended", "quality_scale"),
        size=pl.col("strength").abs(),
        level=pl.col("strength").map_elements(formats.label, pl.String),
        gain=pl.when(goal="lower").then(-pl.col("gain")).otherwise("gain"),
        damage=worse * pl.col("quality_change") / (pl.col("margin") if has_margin else 1),
    )
    origins = rows.unique(["aim", "intervention"], maintain_order=True).with_columns(
        size=0.0, level=pl.lit("0"), gain=0.0, damage=0.0, is_recommended=False
    )
    rows = pl.concat([origins, rows]).with_columns(limit=float(has_margin))
    shown = charts.excerpt(rows.sort("aim", "intervention", "size"), "aim", "panels")
    chart = frontier(shown.rows, "Damage, in margins" if has_margin else "Damage")
    basis = steps["basis"][0]
    note = (
        "Each line is one intervention, from unsteered text through its strengths in order. Higher and "
        "further left is better, so the uppermost line is the frontier. Damage is the loss on the measure "
        "of quality that is closest to failing. The dashed line is the non-inferiority margin, which a "
        "point's confidence bound must also stay within. A ring marks a recommended strength."
    )
    source = "ratings" if basis == "human" else "automatic scores"
    return Figure(f"frontier_{basis}", f"Gain against damage, by {source}", chart, note=note + shown.note)


def _at(name: str, strength: float | None) -> str:
    return name if strength is None else f"{name} at {formats.label(strength)}"


def _table(frame: pl.DataFrame, rows: pl.DataFrame) -> Table:
    printed = [
        Column("Intervention", lambda row: _at(row["intervention"], row["strength"]), is_numeric=False),
        columns.number("Gain", "gain", signed=True),
        Column("Against", lambda row: _at(row["opponent"], row["opponent_strength"]), is_numeric=False),
        columns.number("Its gain", "opponent_gain", signed=True),
        *tested("Difference"),
    ]
    note = f"The intervals and p-values allow for having picked the strengths, and the gains do not. {BOLD}"
    if rows["strength"].has_nulls() or rows["opponent_strength"].has_nulls():
        note += " An intervention without strengths is taken as it is, whatever its quality."
    title = "Interventions against each other, each at its best strength"
    return Table("intervention_comparisons", title, frame, printed, printed=rows, group_by="aim", note=note)


def _beats(row: Row) -> str:
    names = [row["intervention"], row["opponent"]]
    better, worse = names if (row["estimate"] > 0) == (row["goal"] == "raise") else names[::-1]
    return f"{better} did better than {worse} for {row['aim']}"


def _finding(rows: pl.DataFrame) -> Finding:
    clear = rows.filter("is_significant")
    evidence = (
        f"Of {formats.count(len(rows), 'comparison')} at the best strengths that keep quality, "
        f"{len(clear):,} {'is' if len(clear) == 1 else 'are'} significant after allowing for having picked "
        "those strengths."
    ) + " This rests on automatic scores." * ("automatic" in rows["basis"])
    if clear.is_empty():
        return Finding("No intervention was shown to do better than another.", evidence, "inconclusive")
    return Finding(
        f"Among the interventions, {formats.listing(map(_beats, clear.to_dicts()), most=5)}.", evidence
    )
