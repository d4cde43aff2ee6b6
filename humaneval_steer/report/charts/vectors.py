"""The style vectors, layer by layer."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.theme import Drawing


def by_layer(rows: pl.DataFrame) -> Drawing:
    """`norm` and `stability` by `layer`, a line for each `style`."""
    base = alt.Chart(width=charts.panel_width(2, margin=110), height=190).encode(
        x=alt.X(
            "layer:Q",
            scale=alt.Scale(nice=False),
            axis=charts.LAYER_AXIS,
        ),
        color=alt.Color(
            "style:N",
            scale=theme.colours(rows["style"].unique(maintain_order=True)),
            legend=charts.LINE_LEGEND,
        ),
        tooltip=charts.tooltips(rows, style="Style", layer="Layer", norm="Norm", stability="Stability"),
    )
    line = base.mark_line(strokeWidth=1.5, point={"size": 12, "stroke": "transparent", "strokeWidth": 6})
    # Norms grow by orders of magnitude with depth.
    norm = alt.Y(
        "norm:Q",
        scale=alt.Scale(type="log", nice=False),
        axis={"title": "Norm (log scale)", "tickCount": 4, "grid": False},
    )
    lowest = rows.select(pl.min_horizontal(pl.col("stability").min(), 0)).item()
    stability = charts.value_axis("stability", "Split-half stability", (lowest, 1))
    cells = [charts.unit(line.encode(y=y)) for y in (norm, stability)]
    return {"data": charts.plotted(rows), "concat": cells, "columns": 2}
