"""What steering gains, against what it costs."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts as charts


def gain_against_quality(rows: pl.DataFrame, verdicts: tuple[str, ...]) -> alt.FacetChart:
    """A panel for each `series`. `verdicts` names the recommended, tied, passed and failed strengths."""
    colours = alt.Scale(domain=list(verdicts), range=[theme.VERMILION, theme.ORANGE, theme.BLUE, theme.GREY])
    shapes = alt.Scale(domain=list(verdicts), range=["diamond", "square", "circle", "cross"])
    x = alt.X("quality_change:Q", axis=alt.Axis(title="Change in quality", grid=False, tickCount=4))
    base = alt.Chart().encode(x=x, y=charts.value_axis("gain", "Gain"))
    marked = base.encode(color=alt.Color("verdict:N", scale=colours, legend=alt.Legend(title=None)))
    tooltip = charts.tooltips(
        rows,
        level="Strength",
        gain="Gain",
        quality_change="Quality",
        quality_bound="95% bound",
        verdict="Verdict",
    )
    return charts.panels(
        alt.Chart()
        .mark_rule(color=theme.INK, strokeDash=[4, 3])
        .encode(x="limit:Q")
        .transform_aggregate(limit="min(limit)"),
        base.mark_line(color=theme.GREY, strokeWidth=1, opacity=0.5).encode(order="strength:Q"),
        marked.mark_rule(strokeWidth=1.5).encode(x2="quality_bound:Q"),
        marked.mark_point(filled=True, size=70, opacity=1).encode(
            shape=alt.Shape("verdict:N", scale=shapes, legend=alt.Legend(title=None)), tooltip=tooltip
        ),
        base.mark_text(align="left", dx=7, fontSize=10).encode(text="tag:N"),
        rows=rows,
        by="series",
        height=190,
    )


def frontier(rows: pl.DataFrame, title: str) -> alt.FacetChart:
    """`gain` against `damage`: a line for each `intervention`, and a panel for each `aim`."""
    names = rows["intervention"].unique().sort().to_list()
    legend = alt.Legend(title=None, labelLimit=160)
    base = alt.Chart().encode(
        x=alt.X("damage:Q", axis=alt.Axis(title=title, grid=False, tickCount=4)),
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
        .encode(x="limit:Q")
        .transform_aggregate(limit="min(limit)"),
        base.mark_line(strokeWidth=1.8).encode(order="size:Q"),
        base.mark_point(filled=True, size=40, opacity=1).encode(
            shape=alt.Shape("intervention:N", scale=alt.Scale(domain=names), legend=legend), tooltip=tooltip
        ),
        base.mark_point(size=220, strokeWidth=1.5, opacity=1).transform_filter("datum.is_recommended"),
        rows=rows,
        by="aim",
        height=240,
    )
