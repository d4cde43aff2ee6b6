"""The style vectors, tested against their controls."""

import polars as pl

from humaneval_steer.report import columns
from humaneval_steer.report.blocks import Block, Details, Method, Section, Table
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.inference import BOLD, by_series, series_column, tested
from humaneval_steer.report.text.measures import RATERS, cautions

POSITION = 66

_CONTROLS = {
    "prompt": "its style's prompt control",
    "random_vector": "the random vector of its style and strength",
}


def build(data: Data) -> Section | None:
    if not data.has("control_comparisons"):
        return None
    conditions = Conditions(data)
    frame = conditions.sort(data["control_comparisons"].sort("scorer", "control_method"))
    is_own = pl.col("scale") == pl.col("series")
    rows = (
        by_series(frame, conditions, "family", "control_method", "scorer")
        .with_columns(
            level=conditions.tidy(frame)["level"],
            source=pl.col("scorer").fill_null(RATERS),
            control=pl.col("control_method").str.replace_all("_", " "),
            measure=pl.when(is_own).then(pl.lit("the style's own scale")).otherwise("scale"),
        )
        .with_columns(heading=pl.format("By {}, on {}, against the {}", "source", "measure", "control"))
        .sort("scorer", "family", "measure", "control", maintain_order=True)
    )
    table = Table(
        "control_comparisons",
        "The style vectors minus their controls",
        frame,
        [series_column(conditions), columns.text("Strength", "level"), *tested("Difference")],
        printed=rows,
        group_by="heading",
        note=BOLD,
    )
    blocks: list[Block] = [
        *cautions(data, rows["source"].unique()),
        _tally(rows),
        Details("Every comparison with a control", [table], is_printed=False),
    ]
    return Section("Against the controls", blocks, methods=[_method(frame)])


def _method(frame: pl.DataFrame) -> Method:
    controls = " and with ".join(frame["control_method"].unique().sort().replace(_CONTROLS))
    return Method(
        "Comparisons with controls",
        f"Each steered condition was compared with {controls}, "
        "using the same test as the effects. Holm's (1979) adjustment ran within each source and family.",
    )


def _tally(rows: pl.DataFrame) -> Table:
    sign = pl.col("estimate").sign() * pl.col("is_significant")
    counts = rows.group_by("source", "measure", "control", maintain_order=True).agg(
        n_higher=(sign > 0).sum(), n_lower=(sign < 0).sum(), n_undecided=(sign == 0).sum()
    )
    printed = [
        columns.text("Scale", "measure"),
        columns.text("Control", "control"),
        columns.number("Higher", "n_higher", 0),
        columns.number("Lower", "n_lower", 0),
        columns.number("No difference shown", "n_undecided", 0),
    ]
    title = "Number of conditions in which the style vector differs from a control"
    return Table(
        "control_tally",
        title,
        counts,
        printed,
        group_by="source",
        note="A difference counts if it is significant after Holm's adjustment.",
    )
