"""Power over a grid of designs."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.theme import Drawing


def power_grid(points: pl.DataFrame) -> Drawing:
    """`power` by `n_prompts` and `raters_per_prompt`, with a frame on the cheapest design."""
    base = alt.Chart().encode(
        x=alt.X("n_prompts:O", title="Prompts", axis=alt.Axis(labelAngle=0)),
        y=alt.Y("raters_per_prompt:O", title="Raters per prompt", sort="descending"),
        tooltip=[
            alt.Tooltip("power:Q", title="Power", format=".1%"),
            alt.Tooltip("texts_per_rater:Q", title="Texts per rater"),
        ],
    )
    shade = alt.Color(
        "power:Q", scale=alt.Scale(domain=[0, 1], range=["white", theme.SKY], interpolate="rgb"), legend=None
    )
    layers = [
        base.mark_rect(stroke="white").encode(color=shade),
        base.transform_filter("datum.is_cheapest").mark_rect(filled=False, stroke=theme.INK, strokeWidth=2),
    ]
    for test, weight in (("datum.is_enough", "bold"), ("!datum.is_enough", "normal")):
        words = base.transform_filter(test).mark_text(fontWeight=weight, color=theme.INK)  # type: ignore[arg-type]
        layers.append(words.encode(text=alt.Text("power:Q", format=".0%")))
    step = min((theme.WIDTH - 80) // points["n_prompts"].n_unique(), 90)
    return charts.layered(*layers, data=points, width={"step": step}, height={"step": 26})
