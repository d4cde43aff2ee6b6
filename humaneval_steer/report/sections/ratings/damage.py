"""Where steering ruins the text, and what the texts are like at the recommended strengths."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Figure, Finding, Method, Paragraph, Section, Table
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.measures import damage_curves
from humaneval_steer.report.conditions import Conditions, grid
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.ratings.caveats import with_ruin

POSITION = 26

_LONGEST_EXAMPLE = 600
_MOST_EXAMPLES = 24
_LOSS = (
    "A loss of 0 is as good as unsteered text, and a loss of 1 is wrecked text. For relevance that is the "
    "reply to another prompt, and for diversity one reply to all prompts. For the logarithm of perplexity it "
    "lies halfway to a shuffled copy, and for repetition halfway to a looping one. A condition's text counts "
    "as ruined when a mean loss exceeds the margin."
)


def build(data: Data) -> Section | None:
    conditions = Conditions(data)
    examples = _examples(data, conditions)
    if not data.has("damage"):
        return Section("Example texts", examples) if examples else None
    rows = conditions.tidy(data["damage"], "scale", "loss", "conf_low", "conf_high", "margin", "is_ruined")
    printed = [
        *conditions.columns(),
        columns.number("Loss", "loss"),
        columns.interval(),
        columns.number("Margin", "margin"),
        columns.text("Ruined", "is_ruined"),
    ]
    table = Table(
        "damage",
        "Loss on each measure of damage",
        conditions.sort(data["damage"]),
        printed,
        printed=rows.sort("scale", maintain_order=True),
        group_by="scale",
    )
    blocks: list[Block] = [
        *examples,
        Paragraph(_LOSS),
        *[_figure(rows, conditions)] * bool(conditions.dose),
        Details("Every condition on every measure", [table], is_printed=False),
    ]
    findings = _findings(rows.filter("is_ruined"), conditions)
    return Section("Damage to the texts", blocks, findings, [Method("Damage", _LOSS)])


def _findings(ruined: pl.DataFrame, conditions: Conditions) -> list[Finding]:
    if ruined.is_empty():
        return []
    weakest = ruined.sort(pl.col("dose").abs(), maintain_order=True).with_columns(sign=pl.col("dose").sign())
    first = weakest.unique(["group", "sign"], keep="first", maintain_order=True)
    places = []
    for (level,), part in first.group_by("level", maintain_order=True):
        where = [
            f"at {conditions.dose} {level}" * bool(conditions.dose),
            f"for {formats.listing(part['group'].to_list())}" * bool(conditions.groups),
        ]
        places.append(" ".join(filter(None, where)))
    losses = [
        f"{formats.span(part['loss'], formats.number)} on {scale}"
        for (scale,), part in ruined.sort("scale").group_by("scale", maintain_order=True)
    ]
    evidence = (
        f"The losses beyond the margin of {ruined['margin'][0]:g} were {formats.listing(losses)}, where 0 is "
        "unsteered text and 1 is wrecked text."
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
    note = (
        "Texts that are empty, looping or beyond the margin of damage were set aside. Of the rest, each has "
        "its condition's median score of style, where a scorer measured the gain."
    )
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
