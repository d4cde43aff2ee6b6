"""The printed columns of a tested contrast, and its rows with their conditions named."""

from collections.abc import Iterable

import polars as pl
from markupsafe import Markup

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Finding
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions

BOLD = "Bold estimates are significant after Holm's adjustment."
FIELDS = ("scale", "estimate", "conf_low", "conf_high", "df", "p_adjusted", "is_significant")


def left_out(n_told: int, n_all: int, noun: str, plural: str | None = None) -> list[Finding]:
    """Says that the findings stop short, where they do."""
    claim = f"The findings above cover {n_told:,} of {formats.count(n_all, noun, plural)}."
    return [Finding(claim, "The tables have the rest.", "inconclusive")] * (n_told < n_all)


def estimate(header: str) -> Column:
    """The estimate, in bold if it is significant."""

    def cell(row: Row) -> str:
        is_rate = row.get("is_rate", False)
        text = formats.difference(row["estimate"], is_rate, signed=True) + " pp" * is_rate
        return Markup("<b>{}</b>").format(text) if row["is_significant"] else text

    return Column(header, cell)


def tested(header: str) -> list[Column]:
    """The estimate under `header`, its interval, df and adjusted p."""
    return [
        estimate(header),
        Column("95% CI", formats.ends),
        columns.number(Markup("<i>df</i>"), "df", 1),
        columns.p_value(Markup("Adjusted <i>p</i>"), "p_adjusted"),
    ]


def series_names(frame: pl.DataFrame, conditions: Conditions) -> pl.Series:
    """Each row's condition apart from its strength: its style, in most studies."""
    factors = [name for name in conditions.names if name != conditions.dose or not conditions.has_strengths]
    names = [", ".join(formats.label(row[name]) for name in factors) for row in frame.to_dicts()]
    return pl.Series("series", [name or "steering" for name in names], pl.String)


def aims(frame: pl.DataFrame, conditions: Conditions) -> pl.Series:
    """The series of each recommendation or trade-off, marked where the goal is less of the style."""
    named = zip(series_names(frame, conditions), frame["goal"], frame["is_negative"], strict=True)
    names = [
        f"lowering {name}" if goal == "lower" else f"{name} (negative strengths)" if is_negative else name
        for name, goal, is_negative in named
    ]
    return pl.Series("series", names, pl.String)


def together(subjects: Iterable[str], last: str = "and") -> str:
    """A list of subjects that names each context once: `fear and joy with the intervention “probe”`."""
    styles: dict[str, list[str]] = {}
    for subject in subjects:
        style, _, context = subject.partition(" with ")
        styles.setdefault(context, []).append(style)
    parts = [
        " with ".join(filter(None, [formats.listing(own, last=last), key])) for key, own in styles.items()
    ]
    return f", {last} ".join(parts)


def aim(row: Row, conditions: Conditions) -> str:
    """What a recommendation or trade-off is for, in a sentence. Empty where there is just the one."""
    subject = conditions.subject(row)
    if row["goal"] == "lower" and row["style"] is None:
        subject = " with ".join(filter(None, [row["scale"], subject]))
    return f"lowering {subject or 'the scale'}" if row["goal"] == "lower" else subject


def reasons(recommendations: pl.DataFrame, conditions: Conditions) -> list[str]:
    """Each distinct reason for a recommendation, after the styles that it holds for."""
    frame = conditions.sort(recommendations).sort("is_negative", maintain_order=True)
    alike: dict[str, list[str]] = {}
    for row in frame.to_dicts():
        away = " at negative strengths" * (row["is_negative"] and row["style"] is None)
        alike.setdefault(row["reason"], []).extend(filter(None, [(aim(row, conditions) + away).strip()]))
    return [
        f"{formats.heading(together(names))}: {reason}" if names else reason
        for reason, names in alike.items()
    ]


def by_series(frame: pl.DataFrame, conditions: Conditions, *fields: str) -> pl.DataFrame:
    """Sorted rows for `tested`, under fixed names, with `series` for tables and `subject` for prose."""
    frame = conditions.sort(frame)
    return frame.select(*FIELDS, *fields, is_rate=conditions.traits(frame)["is_rate"]).with_columns(
        series_names(frame, conditions),
        pl.Series("subject", map(conditions.subject, frame.to_dicts()), pl.String),
    )


def series_column(conditions: Conditions) -> Column:
    """The column that prints `series`."""
    factors = [name for name in conditions.names if name != conditions.dose or not conditions.has_strengths]
    return columns.text(formats.heading(", ".join(factors)), "series")
