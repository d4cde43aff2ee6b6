"""Text quality beside the text features that might explain it."""

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Block, Figure, Method, Paragraph, Remark, Section, Table
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.measures import feature_curves
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.measures import TEXT_FEATURES, cautions, rating_means, score_means
from humaneval_steer.report.text.ratings.correlations import correlation_table

POSITION = 70

# Repetition starts near zero, so as a share of its maximum it would swamp the rest.
_DRAWN_FEATURES = ("lexical_density", "mean_word_length", "word_entropy")
_METHOD = Method(
    "Text features",
    "Pearson's correlation relates each text feature to text quality, both per text and per condition. Any "
    "controls are left out.",
)


def build(data: Data) -> Section | None:
    scores = score_means(data)
    if TEXT_FEATURES not in scores:
        return None
    conditions = Conditions(data)
    judges = {name: rows.filter("is_quality") for name, rows in scores.items() if rows["is_quality"].any()}
    blocks: list[Block] = [
        Paragraph(_summary(data["feature_correlations"])),
        *cautions(data, judges),
        *map(Remark, data.notes("feature_correlations")),
    ]
    if conditions.dose:
        rated = {"raters": rating_means(data).filter("is_quality")} if data.has_ratings else {}
        blocks.append(_figure(scores[TEXT_FEATURES], rated | judges, conditions))
    if not data.has("feature_correlations"):
        return Section("Text quality", blocks)
    return Section("Text quality", [*blocks, _table(data["feature_correlations"])], methods=[_METHOD])


def _words(feature: str) -> str:
    return feature.replace("_", " ")


def _source(source: str) -> str:
    return "raters" if source == "human" else source


def _summary(correlations: pl.DataFrame) -> str:
    sentences = ["Simple word statistics may show where texts become incoherent."]
    if not correlations.is_empty():
        texts = (
            correlations.filter(level="stimulus").drop_nulls("r").sort(-pl.col("r").abs(), "feature", "scale")
        )
        for row in texts.unique("source", keep="first").sort("source").to_dicts():
            ends = formats.interval(row["conf_low"], row["conf_high"], is_bounded=True)
            sentences.append(
                f"Over single texts, {_words(row['feature'])} correlated most strongly with {row['scale']} "
                f"as scored by {_source(row['source'])} (r = {formats.bounded(row['r'])}, 95% CI {ends})."
            )
    return " ".join(sentences)


def _table(correlations: pl.DataFrame) -> Table:
    frame = correlations.sort(pl.col("source") != "human", "source", "scale", "feature", "level")
    named = frame.with_columns(
        pl.col("feature").str.replace_all("_", " "),
        source=pl.format("{} by {}", "scale", pl.col("source").replace("human", "raters")),
    )
    title = "Correlation of text features with quality"
    return correlation_table("feature_correlations", title, frame, named, "source", "feature")


def _figure(features: pl.DataFrame, quality: dict[str, pl.DataFrame], conditions: Conditions) -> Figure:
    fields = ("group", "dose", "label", "mean")
    drawn = features.filter(pl.col("scale").is_in(_DRAWN_FEATURES))
    parts = [
        *(
            rows.select(*fields, measure=pl.format("{}, {}", "scale", pl.lit(name)), is_quality=True)
            for name, rows in quality.items()
        ),
        drawn.select(*fields, measure=pl.col("scale").str.replace_all("_", " "), is_quality=False),
    ]
    rows = pl.concat(parts).with_columns(share=(pl.col("mean") / pl.col("mean").abs().max()).over("measure"))
    shown = charts.excerpt(rows, "group", "panels")
    return Figure(
        "text_features",
        f"Text features and quality, by {conditions.dose}",
        feature_curves(shown.rows, conditions),
        note=f"Each measure is divided by its highest mean in any condition.{shown.note}",
        after=conditions.after("Figure 7"),
    )
