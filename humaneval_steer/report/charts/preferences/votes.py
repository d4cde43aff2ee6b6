"""Charts of a preference study: strengths, outcomes and the head-to-head matrix."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts
from humaneval_steer.report.theme import Drawing

_OUTCOMES = {"Win": theme.BLUE, "Tie": "#c9ced3", "Loss": theme.VERMILION}
_WIDTH = 380
_MOST_LABELLED = 12


def intervals(rows: pl.DataFrame, title: str, zero: float, number_format: str = "~g") -> Drawing:
    """`estimate` with its interval for each `name`, one colour for each `source`, and a line at `zero`."""
    sources = rows["source"].unique(maintain_order=True).to_list()
    rows = rows.with_columns(pl.col("conf_low", "conf_high").fill_null(pl.col("estimate")), zero=zero)
    # One interval from very few clusters would squeeze all the others, so the axis cuts it off.
    reach = 2 * (pl.col("conf_high") - pl.col("conf_low")).median()
    ends = pl.col("estimate").min() - reach, pl.col("estimate").max() + reach
    rows = rows.with_columns(start=pl.col("conf_low").clip(*ends), end=pl.col("conf_high").clip(*ends))
    legend = {"title": None} if len(sources) > 1 else None
    base = alt.Chart().encode(
        y=parts.row_axis("name"),
        yOffset=alt.YOffset("source:N", sort=sources),
        color=alt.Color(
            "source:N", scale=alt.Scale(domain=sources, range=list(theme.PALETTE)), legend=legend
        ),
        tooltip=parts.tooltips(
            rows, name="Condition", source="Votes of", estimate="Estimate", conf_low="From", conf_high="To"
        ),
    )
    axis = {"title": title, "tickCount": 6, "orient": "top", "format": number_format}
    return parts.layered(
        alt.Chart().mark_rule(color=theme.GREY).encode(x=alt.X("zero:Q")),
        base.mark_rule(strokeWidth=2).encode(x=alt.X("start:Q"), x2=alt.X2("end:Q")),
        base.mark_circle(size=50, opacity=1).encode(
            x=alt.X("estimate:Q", scale=alt.Scale(zero=False, nice=False, padding=12), axis=axis)
        ),
        data=parts.plotted(
            rows.select("name", "source", "estimate", "conf_low", "conf_high", "zero", "start", "end")
        ),
        width=_WIDTH,
        height=rows["name"].n_unique()
        * (max(22, 10 * len(sources)) if len(rows) <= 30 else 11 + 4 * len(sources)),
    )


def outcomes(rows: pl.DataFrame) -> Drawing:
    """A bar of wins, ties and losses for each `name`."""
    counts = rows.select("name", Win="n_wins", Tie="n_ties", Loss="n_losses").with_row_index("place")
    long = counts.unpivot(list(_OUTCOMES), index=["place", "name"], variable_name="outcome", value_name="n")
    share = pl.col("n") / pl.col("n").sum().over("place")
    long = long.sort("place", maintain_order=True).with_columns(share=share)
    long = long.with_columns(end=pl.col("share").cum_sum().over("place"))
    long = long.with_columns(
        start=pl.col("end") - pl.col("share"), middle=pl.col("end") - pl.col("share") / 2
    )
    base = alt.Chart().encode(
        y=parts.row_axis("name"), tooltip=parts.tooltips(long, name="Condition", outcome="Outcome", n="Votes")
    )
    colours = alt.Scale(domain=list(_OUTCOMES), range=list(_OUTCOMES.values()))
    axis = {"title": "Share of votes", "format": ".0%", "tickCount": 4, "orient": "top"}
    ink = alt.ExprRef(
        f"datum.share < 0.09 ? 'transparent' : datum.outcome == 'Tie' ? '{theme.INK}' : 'white'"
    )
    return parts.layered(
        base.mark_bar().encode(
            x=alt.X("start:Q", scale=alt.Scale(domain=[0, 1]), axis=axis),
            x2=alt.X2("end:Q"),
            color=alt.Color("outcome:N", scale=colours, legend={"title": None}),
        ),
        base.mark_text(fontSize=11, color=ink).encode(
            x=alt.X("middle:Q"), text=alt.Text("share:Q", format=".0%")
        ),
        data=parts.plotted(long),
        width=_WIDTH,
        height={"step": 22 if len(rows) <= 30 else 15},
    )


def matrix(rows: pl.DataFrame, order: list[str]) -> Drawing:
    """The row's `win_rate` against the column."""
    rows = rows.select("condition", "opponent", "win_rate", "n_wins", "n_ties", "n_losses")
    axis = {"title": None, "domain": False, "ticks": False, "grid": False}
    is_labelled = len(order) <= _MOST_LABELLED
    step = 38 if is_labelled else 15
    base = alt.Chart().encode(
        x=alt.X(
            "opponent:N",
            scale=alt.Scale(domain=order),
            axis=axis | {"orient": "top", "labelAngle": parts.column_angle(order, step)},
        ),
        y=alt.Y("condition:N", scale=alt.Scale(domain=order), axis=axis),
        tooltip=parts.tooltips(
            rows, condition="Condition", opponent="Opponent", n_wins="Wins", n_ties="Ties", n_losses="Losses"
        ),
    )
    colours = alt.Scale(domain=[0, 0.5, 1], range=[theme.VERMILION, "#f2f2f2", theme.BLUE], interpolate="lab")
    colour = alt.Color("win_rate:Q", scale=colours, legend={"title": "Win rate", "format": ".0%"})
    layers = [base.mark_rect(stroke="white").encode(color=colour)]
    if is_labelled:
        ink = alt.ExprRef(f"abs(datum.win_rate - 0.5) > 0.35 ? 'white' : '{theme.INK}'")
        layers.append(
            base.mark_text(fontSize=11, color=ink).encode(text=alt.Text("win_rate:Q", format=".0%"))
        )
    return parts.layered(*layers, data=parts.plotted(rows), width={"step": step}, height={"step": step})
