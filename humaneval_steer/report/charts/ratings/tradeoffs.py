"""What steering gains, against what it costs."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import labels
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.theme import Drawing

_HEIGHT = 190
_OVERHANG = 12  # pixels by which a tag may reach into the gap between panels


def gain_against_quality(rows: pl.DataFrame, verdicts: tuple[str, ...]) -> Drawing:
    """A panel for each `series`. `verdicts` names the recommended, tied, passed and failed strengths."""
    colours = alt.Scale(domain=list(verdicts), range=[theme.VERMILION, theme.ORANGE, theme.BLUE, theme.GREY])
    shapes = alt.Scale(domain=list(verdicts), range=["diamond", "square", "circle", "cross"])
    # The recommended strength lies right of the margin, and its tag needs room there.
    across = _range(rows, ["quality_change", "quality_bound", "limit"], above=0.22)
    up = _range(rows, ["gain"], above=0.08)
    panels = rows.partition_by("series", maintain_order=True)
    rows = pl.concat(_tagged(panel, across, up) for panel in panels)
    axis = {"title": "Change in quality", "grid": False, "tickCount": 4}
    x = alt.X("quality_change:Q", scale=alt.Scale(domain=across, nice=False), axis=axis)
    base = alt.Chart().encode(x=x, y=charts.value_axis("gain", "Gain", up))
    marked = base.encode(color=alt.Color("verdict:N", scale=colours, legend=alt.Legend(title=None)))
    tooltip = charts.tooltips(
        rows,
        level="Strength",
        gain="Gain",
        quality_change="Quality",
        quality_bound="95% bound",
        verdict="Verdict",
    )
    leads, names = labels.layers("quality_change", "gain", "tag")
    return charts.panels(
        alt.Chart()
        .mark_rule(color=theme.INK, strokeDash=[4, 3])
        .encode(x=alt.X("limit:Q"))
        .transform_aggregate(limit="min(limit)"),
        leads,
        base.mark_line(color=theme.GREY, strokeWidth=1, opacity=0.5).encode(order=alt.Order("strength:Q")),
        marked.mark_rule(strokeWidth=1.5).encode(x2=alt.X2("quality_bound:Q")),
        marked.mark_point(filled=True, size=70, opacity=1).encode(
            shape=alt.Shape("verdict:N", scale=shapes, legend=alt.Legend(title=None)), tooltip=tooltip
        ),
        names,
        rows=rows,
        by="series",
        height=_HEIGHT,
    )


def _range(rows: pl.DataFrame, fields: list[str], above: float) -> tuple[float, float]:
    """From the least to the greatest value, with some room below, and the share `above` on top."""
    values = pl.concat(rows[field] for field in fields).to_frame("value").filter(pl.col("value").is_finite())
    low, high = values.select(low=pl.min("value"), high=pl.max("value")).fill_null(0).row(0)
    span = high - low or 1
    return low - 0.08 * span, high + above * span


def _tagged(panel: pl.DataFrame, across: tuple[float, float], up: tuple[float, float]) -> pl.DataFrame:
    """Place each `tag` clear of the points, their bars, the margin and the other tags."""
    width = charts.NARROWEST_PANEL
    x_unit, y_unit = (across[1] - across[0]) / width, (up[1] - up[0]) / _HEIGHT
    xs = (pl.col("quality_change", "quality_bound") - across[0]) / x_unit
    drawn = panel.select("tag", xs, (pl.col("gain") - up[0]) / y_unit).rows()
    taken = [labels.Box(min(x - 5, end), max(x + 5, end), y) for _, x, end, y in drawn]
    limit = (panel["limit"][0] - across[0]) / x_unit
    taken += [labels.Box(limit - 1, limit + 1, y) for y in range(0, _HEIGHT, 20)]
    places = labels.places([(tag, x, y) for tag, x, _, y in drawn], (width + _OVERHANG, _HEIGHT), taken)
    return panel.hstack(places).with_columns(
        pl.col("label_x") * x_unit + across[0], pl.col("label_y") * y_unit + up[0]
    )


def frontier(rows: pl.DataFrame, title: str) -> Drawing:
    """`gain` against `damage`: a line for each `intervention`, and a panel for each `aim`."""
    names = rows["intervention"].unique().sort().to_list()
    legend = alt.Legend(title=None)
    base = alt.Chart().encode(
        x=alt.X("damage:Q", scale=alt.Scale(padding=12), axis=alt.Axis(title=title, grid=False, tickCount=4)),
        y=charts.value_axis("gain", "Gain"),
        color=alt.Color(
            "intervention:N",
            scale=charts.measure_colours(names),
            legend=legend,
        ),
    )
    tooltip = charts.tooltips(
        rows, intervention="Intervention", level="Strength", gain="Gain", damage="Damage", quality_scale="On"
    )
    return charts.panels(
        alt.Chart()
        .mark_rule(color=theme.INK, strokeDash=[4, 3])
        .encode(x=alt.X("limit:Q"))
        .transform_aggregate(limit="min(limit)"),
        base.mark_line(strokeWidth=1.8).encode(order=alt.Order("size:Q")),
        base.mark_point(filled=True, size=40, opacity=1).encode(
            shape=alt.Shape("intervention:N", scale=theme.shapes(names), legend=legend), tooltip=tooltip
        ),
        base.mark_point(size=220, strokeWidth=1.5, opacity=1).transform_filter("datum.is_recommended"),
        rows=rows,
        by="aim",
        height=240,
    )
