"""A leaderboard of adjusted means."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.theme import Drawing

_MOST_SPACED = 30


def ranking(rows: pl.DataFrame, title: str, is_rate: bool) -> Drawing:
    """Each `condition`'s `estimate` with its interval, and its `ranks` on the right."""
    axis = {"title": title, "tickCount": 6, "orient": "top"} | ({"format": ".0%"} if is_rate else {})
    x = alt.X("estimate:Q", scale=alt.Scale(zero=False, nice=False, padding=12), axis=axis)
    colour = alt.ExprRef(f"datum.may_lead ? '{theme.BLUE}' : '{theme.GREY}'")
    tooltip = charts.tooltips(rows, condition="Condition", mean="Mean", interval="95% CI", ranks="Rank")
    base = alt.Chart().encode(y=charts.row_axis("condition"), tooltip=tooltip)
    return charts.layered(
        base.mark_rule(strokeWidth=2, color=colour).encode(x=alt.X("conf_low:Q"), x2=alt.X2("conf_high:Q")),
        base.mark_circle(size=60, opacity=1, color=colour).encode(x=x),
        base.mark_text(x="width", dx=10, align="left", fontSize=11, color=theme.GREY).encode(
            text=alt.Text("ranks:N")
        ),
        data=charts.plotted(rows),
        width=420,
        height={"step": 22 if rows.height <= _MOST_SPACED else 14},
    )
