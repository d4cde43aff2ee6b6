"""The controls, beside the grid that they are controls for."""

import polars as pl

from humaneval_steer.report import columns
from humaneval_steer.report.blocks import Block, Details, Figure, Paragraph, Section, Table
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.measures import GRID, control_curves
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import RATERS, TEXT_FEATURES, cautions, damage_scorers

POSITION = 65

_DESCRIPTIONS = {
    "prompt": "The prompt control asks for the style in words, and has no strength.",
    "random_vector": (
        "The random-vector control has the same norm as the style vector, and shows the effect of one "
        "arbitrary perturbation of that size."
    ),
}
_FIELDS = ("source", "method", "scale", "n", "mean", "sd")


def build(data: Data) -> Section | None:
    frame = _means(data)
    if frame.is_empty():
        return None
    frame = frame.sort("source", "method")
    conditions = Conditions(data)
    rows = conditions.tidy(frame, *_FIELDS, "is_control").with_columns(
        method=pl.when("is_control").then(pl.col("method").str.replace("_", " ")).otherwise(pl.lit(GRID))
    )
    if rows["is_own"].any():
        rows = rows.filter(pl.col("is_own") | pl.col("is_quality"))
    rows = rows.sort(pl.col("source") != RATERS, ~pl.col("is_own"), "source", maintain_order=True)
    described = [text for method, text in _DESCRIPTIONS.items() if method in frame["method"]]
    blocks: list[Block] = [
        Paragraph(
            " ".join(
                [*described, "The controls are left out of the main tests and of the reliability estimates."]
            )
        ),
        *cautions(data, rows["source"].unique()),
    ]
    if conditions.dose:
        parts = rows.with_columns(
            measure=pl.when("is_own").then(pl.lit("the style's own scale")).otherwise("scale")
        )
        figures = [
            _figure(f"controls_{place}", part, conditions)
            for place, part in enumerate(parts.partition_by("source", "measure"), 1)
        ]
        blocks += figures[:1] + [Details("The controls on other measures", figures[1:])] * (len(figures) > 1)
    table = _table(conditions.sort(frame.filter("is_control")), rows.filter("is_control"), conditions)
    return Section("Controls", [*blocks, Details("Means of the controls", [table], is_printed=False)])


def _means(data: Data) -> pl.DataFrame:
    """Means of the grid and the controls, from each source that has measured a control."""
    parts = []
    if data.has_ratings:
        parts.append(data["descriptives"].with_columns(source=pl.lit(RATERS)))
    if data.has("score_descriptives"):
        parts.append(
            data["score_descriptives"]
            .remove(pl.col("scorer").is_in([TEXT_FEATURES, *damage_scorers(data)]))
            .rename({"scorer": "source"})
        )
    if not parts:
        return pl.DataFrame()
    return pl.concat(parts, how="diagonal_relaxed").filter(pl.col("is_control").any().over("source"))


def _figure(name: str, rows: pl.DataFrame, conditions: Conditions) -> Figure:
    source, measure = rows.select("source", "measure").row(0)
    shown = charts.excerpt(rows.select("group", "dose", "label", *_FIELDS), "group", "panels")
    chart = control_curves(shown.rows, conditions, "Rating" if source == RATERS else "Score")
    measured = "ratings" if source == RATERS else f"scores of {source}"
    note = "The dashed line is the prompt control." * ("prompt" in rows["method"]) + shown.note
    return Figure(name, f"The controls and the style vectors: mean {measured} on {measure}", chart, note=note)


def _table(frame: pl.DataFrame, rows: pl.DataFrame, conditions: Conditions) -> Table:
    printed = [
        *conditions.columns(),
        columns.text("Scale", "scale"),
        columns.size(),
        columns.number("Mean", "mean"),
        columns.number("SD", "sd"),
    ]
    rows = rows.with_columns(heading=pl.concat_str("method", "source", separator=", by "))
    rows = rows.sort("method", maintain_order=True)
    return Table("controls", "Means of the controls", frame, printed, printed=rows, group_by="heading")
