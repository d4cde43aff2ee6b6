"""The share of yes in each condition."""

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Method, Paragraph, Section, Table
from humaneval_steer.report.columns import Column
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data

POSITION = 30

_METHOD = Method(
    "Rates",
    "Wilson's (1927) score interval is given for each rate, which is the observed proportion of yes "
    "answers. It uses the effective sample size (Korn and Graubard, 1998) and the degrees of freedom of a "
    "variance that is clustered by prompt and by rater, where those are known.",
)
_COLUMNS = (
    columns.text("Condition", "condition"),
    columns.number("Answers", "n_ratings", 0),
    columns.number("Yes", "n_yes", 0),
    columns.percent("Rate", "rate", 1),
    Column("95% CI", lambda row: formats.ends(row | {"is_rate": True}, formats.mean)),
)


def build(data: Data) -> Section | None:
    if not data.has("rates"):
        return None
    rates = Conditions(data).sort_scales(data["rates"])
    sentences = [
        f"The proportion of yes answers for {scale} was {formats.span(own['rate'], formats.percent)}."
        for (scale,), own in rates.group_by("scale", maintain_order=True)
    ]
    if data.has("effects"):
        sentences.append(
            "These rates are not adjusted for raters or prompts, so use the effects to compare conditions."
        )
    table = Table("rates", "Observed rates of yes", rates, _COLUMNS, group_by="scale")
    return Section("Rates", [Paragraph(" ".join(sentences)), table], methods=[_METHOD])
