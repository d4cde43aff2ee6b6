"""How many prompts and raters a preference study needs, where `power` has been run."""

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Figure, Method, Paragraph, Section, Table
from humaneval_steer.report.charts.ratings.power import power_grid
from humaneval_steer.report.columns import Column
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.preferences import power
from humaneval_steer.report.text.ratings.power import cheapest_by_prompts

POSITION = 87

_AS_PLANNED = "This is the plan as it was made. Data and settings that came later have not changed it."
_COMPONENTS = (
    columns.number("Prompt", "sd_prompt"),
    columns.number("Rater", "sd_rater"),
    columns.number("Residual", "sd_residual"),
)


def build(data: Data) -> Section | None:
    if not data.has("power") or data["power"]["design"][0] != "pairs":
        return None
    currency = data.details("power").get("currency")
    given = data.rows("power_components")[0] | data.rows("power_assumptions")[0] | {"currency": currency}
    designs = data["power"].sort("n_prompts", "raters_per_prompt")
    designs = designs.drop("step", "conf_low", "conf_high", "power_all", "power_weakest", "weakest")
    verdict = power.verdict(designs, given)
    points = designs[
        "n_prompts", "raters_per_prompt", "texts_per_rater", "power", "cost", "is_enough", "is_cheapest"
    ]
    printed = (
        columns.number("Prompts", "n_prompts", 0),
        columns.number("Raters per pair", "raters_per_prompt", 0),
        columns.number("Rater-hours", "rater_hours", 1),
        columns.percent("Power", "power"),
        columns.number("To recruit", "n_recruited", 0),
        Column("Cost", lambda row: formats.money(row["cost"], currency, 0), True),
        Column(
            "Reaches target",
            lambda row: "cheapest" if row["is_cheapest"] else formats.label(row["is_enough"]),
            False,
        ),
    )
    components = Table(
        "power_components",
        "Variance components as standard deviations of a vote, where a win is 1, a tie 0.5 and a loss 0",
        data["power_components"]["sd_prompt", "sd_rater", "sd_residual"],
        _COMPONENTS,
    )
    blocks: list[Block] = [
        Paragraph(f"{verdict} {_AS_PLANNED}"),
        Paragraph(f"{power.basis(given)} {power.prices(given)}"),
        Figure(
            "power_by_design",
            "Power by the numbers of prompts and raters",
            power_grid(points),
            note=f"Each of a prompt's pairs gets that many raters. Bold marks a power of at least "
            f"{formats.percent(given['target'])}, and the frame marks the cheapest of those designs.",
        ),
        Table(
            "power",
            "The fewest rater-hours that reach the target, for each number of prompts",
            designs,
            printed,
            printed=cheapest_by_prompts(designs),
            note="Where no design is enough, the row shows the most powerful that was tried.",
        ),
        Details("Assumptions of the power analysis", [components]),
    ]
    return Section("Power and cost", blocks, methods=[Method("Power", f"{power.basis(given)} {verdict}")])
