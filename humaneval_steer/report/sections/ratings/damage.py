"""Where steering ruins the text, and what the texts are like at the recommended strengths."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Figure, Finding, Method, Paragraph, Section, Table
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.measures import damage_curves
from humaneval_steer.report.conditions import Conditions, grid
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.inference import together
from humaneval_steer.report.text.ratings.caveats import with_ruin

POSITION = 26

_LONGEST_EXAMPLE = 600
_MOST_EXAMPLES = 24
_WRECKED = {
    "relevance": "the reply to another prompt",
    "diversity": "one reply to all prompts",
    "perplexity": "halfway to a shuffled copy, in logarithms",
    "repetition": "halfway to a looping copy",
}
_FIELDS = ("scale", "loss", "conf_low", "conf_high", "margin", "is_ruined")


def build(data: Data) -> Section | None:
    conditions = Conditions(data)
    examples = _examples(data, conditions)
    if not data.has("damage"):
        return Section("Example texts", examples) if examples else None
    rows, loss = conditions.tidy(data["damage"], *_FIELDS), _loss(data["damage"]["scale"], conditions)
    tables = [_table("damage", "Loss on each measure of damage", data["damage"], conditions)]
    if data.has("control_damage"):
        title = "Loss of the controls on each measure of damage"
        tables.append(_table("control_damage", title, data["control_damage"], conditions))
    blocks: list[Block] = [
        *examples,
        Paragraph(loss),
        *([_figure(rows, conditions)] if conditions.dose else []),
        Details("Every condition on every measure", tables, is_printed=False),
    ]
    findings = _findings(rows.filter("is_ruined"), conditions)
    return Section("Damage to the texts", blocks, findings, [Method("Damage", loss)])


def _loss(scales: pl.Series, conditions: Conditions) -> str:
    """What a loss means, on just the measures that were used."""
    wrecked = "; ".join(f"for {name}, {what}" for name, what in _WRECKED.items() if name in scales)
    return (
        f"A loss of 0 is as good as {conditions.reference}, and a loss of 1 is as bad as wrecked text, which "
        f"is a benchmark that was spoiled on purpose: {wrecked}. A condition's text counts as ruined when a "
        "mean loss exceeds the margin."
    )


def _table(name: str, title: str, frame: pl.DataFrame, conditions: Conditions) -> Table:
    kinds = ["control_method"] * ("control_method" in frame.columns)
    rows = conditions.tidy(frame, *_FIELDS, *kinds).sort("scale", *kinds, maintain_order=True)
    printed = [
        *(
            columns.Column("Control", lambda row: row["control_method"].replace("_", " "), False)
            for _ in kinds
        ),
        *conditions.columns(),
        columns.number("Loss", "loss"),
        columns.interval(),
        columns.number("Margin", "margin"),
        columns.text("Ruined", "is_ruined"),
    ]
    return Table(name, title, conditions.sort(frame), printed, printed=rows, group_by="scale")


def _findings(ruined: pl.DataFrame, conditions: Conditions) -> list[Finding]:
    if ruined.is_empty():
        return []
    weakest = ruined.sort(pl.col("dose").abs(), maintain_order=True).with_columns(sign=pl.col("dose").sign())
    first = weakest.unique(["group", "sign"], keep="first", maintain_order=True)
    places, subjects = [], conditions.subjects(conditions.data["damage"])
    for (level,), part in first.group_by("level", maintain_order=True):
        where = [
            f"at {conditions.dose} {level}" * bool(conditions.dose),
            f"for {together(subjects[group] for group in part['group'])}" * bool(conditions.groups),
        ]
        places.append(" ".join(filter(None, where)))
    losses = [
        f"{formats.span(part['loss'], formats.number)} on {scale}"
        for (scale,), part in ruined.sort("scale").group_by("scale", maintain_order=True)
    ]
    evidence = (
        f"The losses beyond the margin of {ruined['margin'][0]:g} were {formats.listing(losses)}, where 0 is "
        f"as good as {conditions.reference} and 1 is as bad as text that was wrecked on purpose."
    )
    return [Finding(f"The text is ruined {'; and '.join(places)}.", evidence, "caution")]


def _figure(rows: pl.DataFrame, conditions: Conditions) -> Figure:
    shown = charts.excerpt(rows, "group", "panels")
    chart = damage_curves(shown.rows, conditions)
    note = f"Above the dashed margin, the text is ruined.{shown.note}"
    return Figure("damage_by_strength", f"Damage, by {conditions.dose}", chart, note=note)


def _examples(data: Data, conditions: Conditions) -> list[Block]:
    """For each recommended strength, a typical text that is not ruined, under its prompt."""
    names = conditions.names
    if not (data.has("recommendations") and data.has("generations") and conditions.has_strengths):
        return []
    best = data["recommendations"].drop_nulls("strength")
    if best.is_empty():
        return []
    best = best.with_columns(pl.col("strength").alias(conditions.dose or "")).select(
        *names, "scale", "scorer"
    )
    texts = grid(data["generations"]).select("stimulus", "prompt", "text", *names)
    best = best.cast({name: texts.schema[name] for name in names})
    own = texts.join(best, on=names, nulls_equal=True).join(_spoiled(data), on="stimulus", how="anti")
    own = own.join(data["scores"], on=["stimulus", "scorer", "scale"], how="left").sort("score", "stimulus")
    middle = own.filter(pl.int_range(pl.len()).over(names) == pl.len().over(names) // 2)
    rows = with_ruin(conditions.tidy(middle, "prompt", "text"), data).filter(pl.col("by").is_null())
    rows = rows.head(_MOST_EXAMPLES)
    if rows.is_empty():
        return []
    printed = [
        columns.text("Condition", "label"),
        *(
            columns.Column(
                formats.heading(name),
                lambda row, name=name: formats.shortened(row[name] or "", _LONGEST_EXAMPLE),  # type: ignore[misc]
                is_numeric=False,
            )
            for name in ("prompt", "text")
        ),
    ]
    spoiled = "empty, looping or beyond the margin of damage" if data.has("damage") else "empty or looping"
    note = f"Texts that are {spoiled} were set aside."
    if best["scorer"].count():
        note += " Where a scorer measured the gain, the text has the median score of those that remain."
    if best["scorer"].has_nulls():
        note += " Where ratings measured the gain, the text is an arbitrary one of its condition."
    note += " The texts are model-written, and no person rated them." * data.is_unrated
    frame = rows.select("label", "prompt", "text")
    return [Table("examples", "A text at each recommended strength", frame, printed, note=note)]


def _spoiled(data: Data) -> pl.DataFrame:
    found = [data["text_flags"].filter(pl.col("is_empty") | pl.col("is_looping"))]
    if data.has("damage"):
        margins = data["damage"].select("scale", "margin").unique()
        found.append(
            data["intactness"].join(margins, on="scale").filter(pl.col("kept") < 1 - pl.col("margin"))
        )
    return pl.concat(each.select("stimulus") for each in found)
