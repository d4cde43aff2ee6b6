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
from humaneval_steer.report.text.measures import on_scale

POSITION = 26

_MOST_TOLD = 5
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
    steps = data["tradeoffs"].drop_nulls(["gain", "largest_loss"])
    if steps["intervention"].n_unique() < 2 and not data.has("intervention_comparisons"):
        return None
    blocks: list[Block] = [
        Paragraph(
            "A strength means something only within one intervention, so interventions are compared by what "
            "they gain for the damage that they do. Each is tested at its best strength among those whose "
            "text quality is non-inferior."
        ),
        *(_frontier(part, data) for part in steps.sort("intervention").partition_by("basis")),
        *map(Remark, data.notes("intervention_comparisons")),
    ]
    if not data.has("intervention_comparisons"):
        return Section("Which intervention to use", blocks)
    frame = data["intervention_comparisons"]
    rows = _with_aim(frame, conditions.groups).with_columns(is_rate=False).sort("aim", maintain_order=True)
    return Section(
        "Which intervention to use", [*blocks, _table(frame, rows)], [_finding(rows, data)], [_METHOD]
    )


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
    has_margin = bool((steps["margin"] > 0).all())
    rows = _with_aim(steps, Conditions(data).groups).select(
        *("aim", "intervention", "is_recommended"),
        quality_scale="largest_loss_scale",
        size=pl.col("strength").abs(),
        level=pl.col("strength").map_elements(formats.label, pl.String),
        gain=pl.when(goal="lower").then(-pl.col("gain")).otherwise("gain"),
        damage="largest_loss",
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
        "further left is better, so the uppermost line is the frontier. Damage is the largest loss on any "
        "measure of quality. The dashed line is the non-inferiority margin, which a "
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


def _ranked(row: Row) -> tuple[str, str]:
    """The intervention that did better, and the other."""
    names = f"“{row['intervention']}”", f"“{row['opponent']}”"
    return names if (row["estimate"] > 0) == (row["goal"] == "raise") else names[::-1]


def _finding(rows: pl.DataFrame, data: Data) -> Finding:
    clear = rows.filter("is_significant")
    top = (clear if clear.height else rows).sort(pl.col("estimate").abs()).row(-1, named=True)
    ends = sorted(
        end if top["estimate"] > 0 else -end for end in (top["conf_low"], top["conf_high"]) if end is not None
    )
    evidence = (
        "Each intervention was taken at its best strength with non-inferior text quality. Of "
        f"{formats.count(len(rows), 'comparison')}, {len(clear):,} {'is' if len(clear) == 1 else 'are'} "
        "significant after allowing for having picked those strengths. The largest "
        f"{'significant ' * bool(clear.height)}lead was that of {' over '.join(_ranked(top))} for "
        f"{top['aim']}: {formats.number(abs(top['estimate']))}"
        f"{on_scale(data, [top['scale']], top['scorer'])}"
        f"{f', 95% CI {formats.interval(ends[0], ends[1])}' if ends else ''}."
    ) + " This rests on automatic scores." * ("automatic" in rows["basis"])
    if clear.is_empty():
        return Finding("No intervention was shown to do better than another.", evidence, "inconclusive")
    aims: dict[tuple[str, str], list[str]] = {}
    for row in clear.to_dicts():
        aims.setdefault(_ranked(row), []).append(row["aim"])
    wins = [f"{' did better than '.join(pair)} for {formats.listing(own)}" for pair, own in aims.items()]
    more = "; and the table has more" * (len(wins) > _MOST_TOLD)
    return Finding(f"Among the interventions, {'; '.join(wins[:_MOST_TOLD])}{more}.", evidence)
