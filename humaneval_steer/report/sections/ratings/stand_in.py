"""The noise ceiling, the disattenuated r, and prediction-powered inference."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Details,
    Heading,
    Method,
    Note,
    Paragraph,
    Remark,
    Section,
    Table,
)
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.inference import BOLD, FIELDS, tested
from humaneval_steer.report.text.measures import cautions

POSITION = 62

_CEILING = (
    "The noise ceiling (Nili et al., 2014) is the highest correlation that a perfect scorer could have "
    "with the noisy mean ratings. Here it is the square root of their reliability. The disattenuated r "
    "(Spearman, 1904) is a scorer's correlation divided by that ceiling."
)
_POWERED = Method(
    "Prediction-powered inference",
    "Prediction-powered inference (Angelopoulos et al., 2023) extended the ratings to all scored prompts. "
    "Over the rated prompts, the raters' differences from the baseline were regressed on the scorer's. "
    "The regression was evaluated at the scorer's mean over all prompts, with prompts as the unit and "
    "intervals from the t distribution.",
)


def build(data: Data) -> Section | None:
    if not data.has("stand_in"):
        return None
    conditions = Conditions(data)
    frame = conditions.sort_scales(data["stand_in"]).sort("scorer", maintain_order=True)
    blocks: list[Block] = [
        Paragraph(" ".join([_CEILING, *map(_reach, frame.drop_nulls("r_corrected").partition_by("scorer"))])),
        *cautions(data, frame["scorer"].unique()),
        _ceiling_table(frame),
        *map(Remark, data.notes("stand_in")),
    ]
    methods = [
        Method(
            "Noise ceiling",
            f"{_CEILING} The reliability was estimated from the variance of each text's ratings.",
        )
    ]
    if data.has("powered_effects"):
        blocks += _powered(data["powered_effects"], conditions)
        methods.append(_POWERED)
    elif notes := data.notes("powered_effects"):
        what = (
            "Where people rate a random sample of the prompts, prediction-powered inference can use the "
            "scores to extend their estimates to the rest."
        )
        blocks.append(Remark(" ".join([what, *notes])))
    return Section("Can a scorer stand in for people?", blocks, methods=methods)


def _reach(rows: pl.DataFrame) -> str:
    ends = rows.sort("r_corrected").select("r_corrected", "scale").rows()
    low, high = (
        f"{formats.percent(share)} of that ceiling for {scale}" for share, scale in (ends[0], ends[-1])
    )
    reach = low if low == high else f"from {low} to {high.replace(' of that ceiling', '', 1)}"
    return f"The correlation of {rows['scorer'][0]} reaches {reach}."


def _ceiling_table(frame: pl.DataFrame) -> Table:
    printed = [
        columns.text("Scale", "scale"),
        columns.number("Texts", "n_texts", 0),
        columns.bounded("r", "r"),
        columns.interval(is_bounded=True),
        columns.bounded("Noise ceiling", "ceiling"),
        columns.percent("Disattenuated r", "r_corrected"),
        columns.number("Equivalent raters", "equivalent_raters", 1),
    ]
    note = (
        "The equivalent number of raters is how many people's mean rating would be as accurate as the "
        "scorer. It is imprecise near the noise ceiling. A scorer that correlates well with the ratings "
        "may still misjudge the size of an effect."
    )
    return Table(
        "stand_in",
        "Correlation per text, with its noise ceiling",
        frame,
        printed,
        note=note,
        group_by="scorer",
    )


def _powered(frame: pl.DataFrame, conditions: Conditions) -> list[Block]:
    rows = conditions.tidy(frame, "scorer", *FIELDS, "human_estimate").sort("scorer", maintain_order=True)
    printed = [
        *conditions.columns(),
        columns.text("Scale", "scale"),
        columns.number("Ratings alone", "human_estimate", signed=True),
        *tested("With scores"),
    ]
    table = Table(
        "powered_effects",
        "Prediction-powered effects",
        conditions.sort(frame),
        printed,
        printed=rows,
        group_by="scorer",
        note=BOLD,
    )
    n_rated, n_scored, width = frame.select(
        pl.max("n_rated_prompts", "n_prompts"),
        width=(pl.col("std_error") / pl.col("human_std_error")).fill_nan(None).median(),
    ).row(0)
    text = (
        f"People rated {n_rated:,} of the {n_scored:,} scored prompts. These estimates, in rating points, "
        "use the scores of all of them and use the ratings to correct the scorer's bias. The median "
        f"standard error is {formats.percent(width)} of that from ratings alone."
    )
    caution = Note(
        "These estimates hold only if the rated prompts were drawn at random from the scored ones."
    )
    return [
        Heading("Prediction-powered inference for all prompts"),
        Paragraph(text),
        caution,
        Details("Every estimate", [table], is_printed=False),
    ]
