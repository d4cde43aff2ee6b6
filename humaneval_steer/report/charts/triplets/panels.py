"""Charts of a triplet study's accuracy, alignment and layer sweeps."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts
from humaneval_steer.report.theme import Drawing

_DASHES = ([1, 0], [6, 3], [2, 2], [8, 3, 2, 3], [1, 4])


def dot_panels(points: pl.DataFrame, yardsticks: pl.DataFrame, title: str) -> Drawing:
    """Estimates from 0 to 1 with intervals and reference lines: a row per label, a panel per dimension.

    `points` has `panel`, `label`, `series`, `value`, `conf_low`, `conf_high`, in the order to draw.
    `yardsticks` has `panel`, `yardstick`, `value`.
    """
    labels, series = (points[name].unique(maintain_order=True).to_list() for name in ("label", "series"))
    yardsticks = yardsticks.join(points, on="panel", how="semi", maintain_order="left")
    names = yardsticks["yardstick"].unique(maintain_order=True).to_list()
    legend = alt.Legend(title=None) if len(series) > 1 else None
    x = alt.X("value:Q", title=title, scale=alt.Scale(domain=[0, 1]), axis=alt.Axis(tickCount=5, grid=False))
    dots = (
        alt.Chart()
        .transform_filter("isValid(datum.label)")
        .encode(
            y=alt.Y(
                "label:N",
                title=None,
                scale=alt.Scale(domain=labels),
                axis=alt.Axis(grid=True, domain=False, ticks=False, labelPadding=8),
            ),
            yOffset=alt.YOffset("series:N", scale=alt.Scale(domain=series, padding=1)),
            color=alt.Color("series:N", scale=theme.colours(series), legend=legend),
            tooltip=[alt.Tooltip("label:N"), alt.Tooltip("series:N"), alt.Tooltip("value:Q", format=".3f")],
        )
    )
    rules = (
        alt.Chart()
        .transform_filter("isValid(datum.yardstick)")
        .mark_rule(color=theme.GREY)
        .encode(
            x=x,
            strokeDash=alt.StrokeDash(
                "yardstick:N",
                scale=alt.Scale(domain=names, range=list(_DASHES)),
                legend=alt.Legend(title=None, symbolSize=600),
            ),
            tooltip=[alt.Tooltip("yardstick:N"), alt.Tooltip("value:Q", format=".3f")],
        )
    )
    across = min(points["panel"].n_unique(), 2)
    cell = parts.layered(
        rules,
        dots.mark_rule(strokeWidth=1.5).encode(x=alt.X("conf_low:Q"), x2=alt.X2("conf_high:Q")),
        dots.mark_point(filled=True, size=45, opacity=1).encode(
            x=x, shape=alt.Shape("series:N", scale=theme.shapes(series), legend=legend)
        ),
        width=240 if across > 1 else 420,
        height=max((14 + 8 * len(series)) * len(labels), 60),
    )
    return parts.wrapped(cell, pl.concat([points, yardsticks], how="diagonal_relaxed"), "panel", across)


def procrustes_matrix(pairs: pl.DataFrame, labels: list[str]) -> Drawing:
    """`pairs` has `row`, `column`, `r2`, `p_value` and `printed`."""
    axis, scale = {"domain": False, "ticks": False}, alt.Scale(domain=labels)
    step = max(min(44, 480 // len(labels)), 26)
    cells = alt.Chart().encode(
        x=alt.X(
            "column:N", title=None, scale=scale, axis=axis | {"labelAngle": parts.column_angle(labels, step)}
        ),
        y=alt.Y("row:N", title=None, scale=scale, axis=axis),
        tooltip=[
            alt.Tooltip("row:N"),
            alt.Tooltip("column:N"),
            alt.Tooltip("r2:Q", format=".3f"),
            alt.Tooltip("p_value:Q"),
        ],
    )
    fill = alt.Fill("r2:Q", title="r²", scale=alt.Scale(domain=[0, 1], range=list(theme.RAMP)))
    ink = alt.when(alt.datum.r2 > 0.5).then(alt.value("white")).otherwise(alt.value(theme.INK))
    squares = cells.mark_rect(stroke="white").encode(fill=fill)
    numbers = cells.mark_text(fontSize=10).encode(text=alt.Text("printed:N"), color=ink)
    return parts.layered(squares, numbers, data=pairs, width={"step": step}, height={"step": step})


def layer_sweep(sweeps: pl.DataFrame) -> Drawing:
    """Accuracy by layer, one line per multiplier, with a ring on the setting chosen."""
    frame = sweeps.sort("multiplier", "layer").with_columns(
        panel=pl.concat_str("method", "dimension", separator=", "),
        series=pl.col("multiplier").cast(pl.String).str.strip_suffix(".0").fill_null("none"),
    )
    series = frame["series"].unique(maintain_order=True).to_list()
    base = alt.Chart().encode(
        x=alt.X("layer:Q", axis=parts.LAYER_AXIS),
        y=alt.Y("accuracy:Q", title="Accuracy", scale=alt.Scale(zero=False), axis=alt.Axis(format=".0%")),
        tooltip=[
            alt.Tooltip("layer:Q"),
            alt.Tooltip("multiplier:Q"),
            alt.Tooltip("feature:Q"),
            alt.Tooltip("accuracy:Q", format=".1%"),
            alt.Tooltip("n:Q"),
        ],
    )
    across = min(frame["panel"].n_unique(), 2)
    cell = parts.layered(
        alt.Chart().mark_rule(color=theme.GREY, strokeDash=[4, 3]).encode(y=alt.YDatum(0.5)),
        base.mark_line(strokeWidth=1.3, point=alt.OverlayMarkDef(size=12)).encode(
            color=alt.Color("series:N", title="Multiplier", scale=theme.colours(series))
        ),
        base.transform_filter("datum.is_chosen").mark_point(size=150, color=theme.INK, opacity=1),
        width=parts.panel_width(across),
        height=130,
    )
    return parts.wrapped(cell, frame.sort("method", "dimension", maintain_order=True), "panel", across)
