"""How many prompts and raters a study needs, where `power` has been run."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Figure, Method, Paragraph, Section, Table
from humaneval_steer.report.charts.ratings.power import power_grid
from humaneval_steer.report.columns import Column
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.ratings import power

POSITION = 87

_TITLE = "Power and cost"
_AS_PLANNED = "This is the plan as it was made. Data and settings that came later have not changed it."
_DESIGN = (
    columns.number("Prompts", "n_prompts", 0),
    columns.number("Raters per prompt", "raters_per_prompt", 0),
    columns.text("Design", "design"),
    columns.number("Texts per rater", "texts_per_rater", 0),
    columns.number("Rater-hours", "rater_hours", 1),
    columns.percent("Power", "power"),
    columns.percent("Power for the weakest effect", "power_weakest"),
    columns.percent("Power for all effects", "power_all"),
    columns.number("To recruit", "n_recruited", 0),
)
_COMPONENTS = (
    columns.text("Scale", "scale"),
    columns.number("Prompt", "sd_prompt"),
    columns.number("Text", "sd_text"),
    columns.number("Rater", "sd_rater"),
    columns.number("Rater × text", "sd_rater_by_text"),
    columns.number("Residual", "sd_residual"),
)
_ANALYTIC = (
    columns.text("Factor", "term"),
    columns.number("Levels", "n_levels", 0),
    columns.percent("Target", "target"),
    columns.number("Raters", "n_raters", 0),
    columns.percent("Power", "power", 1),
)


def build(data: Data) -> Section | None:
    if not data.has("power_analytic"):  # A plan for votes has none, and a section of its own.
        return None
    (given,) = data.rows("power_assumptions")
    given |= {"currency": data.details("power").get("currency"), "is_steering": data.is_steering}
    designs = data["power"].drop("step").sort("n_prompts", "raters_per_prompt", "n_raters", "design")
    verdict = " ".join(power.verdict(designs, given))
    blocks: list[Block] = [
        Paragraph(f"{verdict} {_AS_PLANNED}"),
        Paragraph(f"{power.basis(given)} {power.prices(given)}"),
        _figure(designs, given["target"]),
        Table(
            "power",
            "The fewest rater-hours that reach the target, for each number of prompts",
            designs,
            _design(given["currency"]),
            printed=power.cheapest_by_prompts(designs),
            note="Where no design is enough, the row shows the most powerful that was tried.",
        ),
        Paragraph(power.analytic(data["power_analytic"])),
        Details("Assumptions of the power analysis", _grounds(data)),
    ]
    return Section(_TITLE, blocks, methods=[Method("Power", f"{power.basis(given)} {verdict}")])


def _design(currency: str | None) -> list[Column]:
    return [
        *_DESIGN,
        Column("Cost", lambda row: formats.money(row["cost"], currency, 0)),
        Column(
            "Reaches target",
            lambda row: "cheapest" if row["is_cheapest"] else formats.label(row["is_enough"]),
            False,
        ),
    ]


def _grounds(data: Data) -> list[Block]:
    components = data["power_components"].drop("step").sort("scale")
    analytic = data["power_analytic"].drop("step").sort("term", "target")
    note = f"Sphericity and a correlation of {formats.bounded(analytic['correlation'][0])} are assumed."
    return [
        Table(
            "power_components",
            "Variance components as standard deviations, before censoring (Tobit) at the ends of the scale",
            components,
            _COMPONENTS,
        ),
        Table("power_analytic", "Raters for a repeated-measures F-test", analytic, _ANALYTIC, note=note),
    ]


def _figure(designs: pl.DataFrame, target: float) -> Figure:
    best = designs.sort("is_cheapest", "power", descending=True, maintain_order=True)
    points = best.unique(["n_prompts", "raters_per_prompt"], keep="first", maintain_order=True).select(
        "n_prompts", "raters_per_prompt", "texts_per_rater", "power", "cost", "is_enough", "is_cheapest"
    )
    chart = power_grid(points)
    note = (
        f"Bold marks a power of at least {formats.percent(target)}. The frame marks the cheapest of those "
        "designs. Where several numbers of texts per rater were tried, other cells show the most powerful."
    )
    return Figure("power_by_design", "Power by the numbers of prompts and raters", chart, note=note)
