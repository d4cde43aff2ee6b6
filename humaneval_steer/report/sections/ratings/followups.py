"""Around the effects: trend, spill-over, moderators and fatigue. None of them makes a headline."""

from collections.abc import Callable

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Details,
    Heading,
    Method,
    Missing,
    Paragraph,
    Remark,
    Section,
    Table,
)
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.inference import BOLD, by_series, series_column, tested, together

POSITION = 63

_TITLE = "Further questions"
_METHODS = {
    "trends": "Linear trend contrasts test for a dose-response relation with strength.",
    "spillover": (
        "Spill-over is the change from unsteered text on the other styles' scales, averaged over any "
        "positive strengths."
    ),
    "moderators": "A moderator analysis compares groups of raters on {gain}.",
    "fatigue": (
        "Fatigue is tested as an order effect, by comparing the second half of each rater's texts with the "
        "first half."
    ),
}
_SHARED = (
    "These tests treat prompts and raters as the tests of the effects do, with Holm's (1979) adjustment "
    "within each table and family."
)


def build(data: Data) -> Section | None:
    parts: dict[str, tuple[str, Callable[[pl.DataFrame, Conditions], list[Block]]]] = {
        "trends": ("Dose and response", _trends),
        "spillover": ("Spill-over onto other styles", _spillover),
        "moderators": ("Groups of raters", _moderators),
        "fatigue": ("Fatigue", _fatigue),
    }
    if not any(map(data.has, parts)):
        return None
    conditions = Conditions(data)
    blocks: list[Block] = []
    for name, (heading, show) in parts.items():
        notes = " ".join(data.notes(name))
        if data.has(name):
            blocks += [Heading(heading), *show(data[name], conditions), *map(Remark, data.notes(name))]
        elif notes:
            blocks += [Heading(heading), Missing(notes)]
    done = [text.format(gain=_gain(conditions)) for name, text in _METHODS.items() if data.has(name)]
    return Section(_TITLE, blocks, methods=[Method(_TITLE, " ".join([*done, _SHARED]))])


def _gain(conditions: Conditions) -> str:
    if conditions.has_strengths:
        return "each gain over unsteered text, averaged over the positive strengths"
    return f"each condition's difference from {conditions.reference}"


def _significant(rows: pl.DataFrame, name: str | pl.Expr, direction: int) -> str:
    found = rows.filter(pl.col("is_significant") & (pl.col("estimate") * direction > 0))
    return together(found.select(name).to_series())


def _measure(frame: pl.DataFrame) -> str:
    scorer = frame["scorer"][0] if "scorer" in frame.columns else None
    return f"The scores of {scorer}" if scorer else "Ratings"


def _trends(frame: pl.DataFrame, conditions: Conditions) -> list[Block]:
    rows = by_series(frame, conditions, "family", "span").with_columns(
        pl.col("estimate", "conf_low", "conf_high") * pl.col("span"),
        heading=pl.when(pl.col("scale") == pl.col("series"))
        .then(pl.lit("The style's own scale"))
        .otherwise("scale"),
    )
    rows = rows.sort("family", "heading", maintain_order=True)
    subject = pl.col("subject")
    name = (
        pl.when(subject.str.starts_with(pl.col("scale")))
        .then(subject)
        .when(subject == "")
        .then("scale")
        .otherwise(pl.format("{} under {}", "scale", subject))
    )
    primary = rows.filter(family="primary")
    sentences = [
        f"{_measure(frame)} {verb} with strength for {found}."
        for verb, direction in (("rise", 1), ("fall", -1))
        if (found := _significant(primary, name, direction))
    ]
    table = Table(
        "trends",
        "Linear change from the lowest strength to the highest",
        conditions.sort(frame),
        [series_column(conditions), *tested("Change")],
        printed=rows,
        group_by="heading",
        note=f"{BOLD} A linear trend does not capture a peak or a plateau. The relation trends has the slope "
        "per unit of strength.",
    )
    return [Paragraph(" ".join(sentences) or "No linear trend on a primary scale is significant."), table]


def _spillover(frame: pl.DataFrame, conditions: Conditions) -> list[Block]:
    rows = by_series(frame, conditions, "family")
    others = rows.filter(family="spillover")
    raised = [
        f"Steering towards {part['subject'][0]} also raises {found}."
        for part in others.partition_by("series")
        if (found := _significant(part, "scale", 1))
    ]
    text = " ".join(raised) or "No style is shown to raise another's scale."
    table = Table(
        "spillover",
        "Change in each style's scale, averaged over any positive strengths",
        conditions.sort(frame),
        [columns.text("Scale", "scale"), *tested("Change")],
        printed=rows,
        group_by="series",
        note=BOLD,
    )
    return [
        Paragraph(
            f"This is exploratory, and rests on {_measure(frame)[0].lower()}{_measure(frame)[1:]}. {text}"
        ),
        Details("Every style on every scale", [table], is_printed=False),
    ]


def _tally(rows: pl.DataFrame) -> str:
    n, tests = int(rows["is_significant"].sum()), formats.count(rows.height, "comparison")
    if not n:
        return f"Of {tests}, none is significant, which does not prove that nothing differs."
    return f"{n:,} of {tests} {'shows' if n == 1 else 'show'} a significant difference."


def _moderators(frame: pl.DataFrame, conditions: Conditions) -> list[Block]:
    groups = ("rater_field", "rater_group", "reference_group")
    rows = by_series(frame, conditions, *groups).with_columns(heading=pl.format("{}: {} minus {}", *groups))
    table = Table(
        "moderators",
        "Differences in gain between groups of raters",
        conditions.sort(frame),
        [series_column(conditions), columns.text("Scale", "scale"), *tested("Difference")],
        printed=rows.sort("heading", maintain_order=True),
        group_by="heading",
        note=BOLD,
    )
    fields = formats.listing(sorted(rows["rater_field"].unique()))
    text = (
        f"This moderator analysis is exploratory. It groups the raters by {fields}, and compares the groups "
        f"on {_gain(conditions)}. {_tally(rows)}"
    )
    return [Paragraph(text), Details("Every comparison of groups", [table])]


def _fatigue(frame: pl.DataFrame, conditions: Conditions) -> list[Block]:
    rows = conditions.sort_scales(frame).sort("measure", descending=True, maintain_order=True)
    table = Table(
        "fatigue",
        "The second half of a rater's texts minus the first",
        rows,
        [columns.text("Scale", "scale"), *tested("Difference")],
        group_by="measure",
        note=f"{BOLD} Disagreement is a rating's distance from the other raters' mean of that text.",
    )
    text = f"Late ratings are compared with early ones, in level and in disagreement. {_tally(rows)}"
    return [Paragraph(text), Details("Every scale, early and late", [table])]
