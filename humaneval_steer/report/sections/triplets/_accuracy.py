"""The triplet report's part on competence: accuracy, its regression, position bias and the layer sweeps."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Bullets,
    Details,
    Figure,
    Finding,
    Heading,
    Missing,
    Paragraph,
    Table,
)
from humaneval_steer.report.charts.triplets import panels
from humaneval_steer.report.data import Data

WHO = (columns.text("Source", "source"), columns.text("Dimension", "dimension"))


def reference(data: Data) -> str:
    """The source that stands for people."""
    return data.setting("triplets.reference") or "human"


def in_order(data: Data, frame: pl.DataFrame, *more: str) -> pl.DataFrame:
    """People first, then by name."""
    return frame.sort(pl.col("source") != reference(data), "source", "dimension", *more)


def row_label(panel: str) -> pl.Expr:
    """A source, and what it was asked for where that is not the panel's dimension."""
    return pl.when(pl.col("dimension") == pl.col(panel)).then("source").otherwise(full_label())


def full_label(suffix: str = "") -> pl.Expr:
    return pl.format("{} ({})", f"source{suffix}", f"dimension{suffix}")


def blocks(data: Data) -> list[Block]:
    parts: list[Block] = [Heading("Accuracy against the ground truth")]
    if data.has("triplet_accuracy"):
        parts += _accuracy(data)
    else:
        parts.append(
            Missing(
                "Accuracy needs a table of the items and their dimensions.",
                "humaneval-steer ingest items.csv",
            )
        )
    return parts + _regression(data) + _position_bias(data) + _sweeps(data)


def findings(data: Data) -> list[Finding]:
    if not data.has("triplet_claims"):
        return []
    claims = data["triplet_claims"].join(
        data["triplet_accuracy"].filter(pl.col("dimension") == pl.col("truth")), on=["source", "dimension"]
    )
    return [_finding(data, group) for group in claims.sort("dimension", "source").partition_by("dimension")]


def _finding(data: Data, claims: pl.DataFrame) -> Finding:
    """Who followed one dimension. Beside other sources, people are the reference and are not counted."""
    dimension, people, context = claims["dimension"][0], claims.filter(source=reference(data)), ""
    if 0 < len(people) < len(claims):
        claims = claims.filter(pl.col("source") != reference(data))
        context = f" People scored {formats.percent(people['accuracy'][0])}."
    passed = claims.filter("is_supported").sort("accuracy", descending=True, maintain_order=True)
    if passed.is_empty():
        claim = f"No source{' other than people' if context else ''} was shown to judge by {dimension}."
        return Finding(
            claim, f"Accuracy was {_by_type(data, claims)}; chance is 50%.{context}", "inconclusive"
        )
    scores = [
        f"{formats.percent(share)} for “{source}”" for source, share in passed["source", "accuracy"].rows()
    ]
    who = passed["source"][0] if len(claims) == 1 else f"{len(passed)} of {len(claims)} sources"
    evidence = f"Against a chance level of 50%, the accuracy was {formats.listing(scores, most=4)}."
    return Finding(
        f"Asked for {dimension}, {who} beat chance.", evidence + _unprompted(data, dimension) + context
    )


def _by_type(data: Data, claims: pl.DataFrame) -> str:
    """Pooled, a source that fails the controls can look excellent."""
    rows = data["triplet_accuracy_by_type"].join(claims, on=["source", "dimension", "truth"], how="semi")
    return formats.listing(
        f"{formats.span(group['accuracy'], formats.percent)} on the {group['type'][0]} triplets"
        for group in rows.sort("type").partition_by("type")
    )


def _unprompted(data: Data, dimension: str) -> str:
    """A model may favour a dimension unasked, and then beating chance is no credit to the method."""
    rows = data["triplet_accuracy"].filter(
        pl.col("source").str.contains("(^|/)prompt$"), dimension="neutral", truth=dimension
    )
    shares = formats.span(rows["accuracy"], formats.percent)
    return f" A prompt that names no dimension scores {shares}." if len(rows) else ""


def _accuracy(data: Data) -> list[Block]:
    by_type = in_order(data, data["triplet_accuracy_by_type"], "truth", "type")
    is_neutral = ~pl.col("dimension").is_in(by_type["truth"].to_list())
    points = by_type.filter((pl.col("dimension") == pl.col("truth")) | is_neutral).select(
        "conf_low", "conf_high", panel="truth", label=row_label("truth"), series="type", value="accuracy"
    )
    chance = points.select(pl.col("panel").unique(maintain_order=True), yardstick=pl.lit("Chance"), value=0.5)
    held_out = data["embedding_fits"].filter(source=reference(data)).drop_nulls("test_accuracy")
    held_out = held_out.select(
        panel="dimension", yardstick=pl.lit("People's embedding, held out"), value="test_accuracy"
    )
    counted = [columns.size(), columns.bounded("Accuracy", "accuracy", 3)]
    counted.append(columns.interval(digits=3, is_bounded=True))
    scored = [*WHO, columns.text("Scored on", "truth")]
    parts: list[Block] = [
        Paragraph(
            "A judgment is accurate if it picks the option that the items' true values favour. On a "
            "conflict triplet the dimensions point to different options, so always picking the other "
            "category would score perfectly on a continuous dimension. On a control triplet only one "
            "dimension decides. To follow a dimension, a source must beat chance on the conflicts and, "
            "where the other dimension is a category, on the controls."
        ),
        Figure(
            "triplet_accuracy_chart",
            "Accuracy by source and type of triplet",
            panels.dot_panels(points, pl.concat([chance, held_out]), "Accuracy"),
            note="The bars are 95% confidence intervals."
            + (" People's embedding is scored on held-out human judgments." if len(held_out) else ""),
        ),
    ]
    if data.has("triplet_claims"):
        verdict = [columns.p_value("p (Holm)", "p_adjusted"), columns.text("Verdict", "reason")]
        claims = in_order(data, data["triplet_claims"])
        parts.append(
            Table("triplet_claims", "Whether each source followed its dimension", claims, [*WHO, *verdict])
        )
    overall = in_order(data, data["triplet_accuracy"], "truth")
    tables = [
        Table("triplet_accuracy", "Accuracy against each ground truth", overall, [*scored, *counted]),
        Table(
            "triplet_accuracy_by_type",
            "Accuracy by type of triplet",
            by_type,
            [*scored, columns.text("Type", "type"), *counted],
        ),
    ]
    return [*parts, Details("The accuracies as tables", tables)]


def _regression(data: Data) -> list[Block]:
    if not data.has("triplet_regression"):
        return []
    frame = data["triplet_regression"].sort(pl.col("term") != "intercept", "term", "level")
    return [
        Table(
            "triplet_regression",
            "Regression of correctness on the conflict triplets",
            frame,
            [
                columns.text("Term", "term"),
                columns.text("Level", "level"),
                columns.text("Against", "reference"),
                columns.number("β", "estimate", 3),
                columns.interval(digits=3),
                columns.p_value(),
            ],
            note="This is a linear probability model, so β is a difference in accuracy. It uses "
            f"{formats.count(frame['n'][0], 'judgment')}, and its standard errors are clustered by the "
            f"{formats.count(frame['n_triplets'][0], 'triplet')}. People are left out. A gain may come "
            "from picking the other category, so read it beside the verdicts.",
        )
    ]


def _position_bias(data: Data) -> list[Block]:
    if not data.has("position_bias"):
        return []
    shares = [columns.bounded("First option chosen", "share_first"), columns.interval(is_bounded=True)]
    note = (
        "Where the order of the options is balanced, .50 means that there is no position bias. A source "
        "near 0 or 1 answers by position."
    )
    frame = in_order(data, data["position_bias"])
    return [
        Details("Position bias", [Table("position_bias", "Position bias", frame, [*WHO, *shares], note=note)])
    ]


def _sweeps(data: Data) -> list[Block]:
    parts: list[Block] = []
    if data.has("layer_sweeps"):
        for number, sweeps in enumerate(data["layer_sweeps"].sort("model").partition_by("model"), 1):
            parts.append(
                Figure(
                    f"layer_sweep_{number}",
                    f"Layer sweeps of {sweeps['model'][0]}",
                    panels.layer_sweep(sweeps),
                    note="The accuracy is on the selection triplets, which are not among the test triplets. "
                    "The ring marks the chosen setting, whose accuracy here is inflated by selection "
                    f"bias. The dashed line is chance.{_shared_features(sweeps)}",
                )
            )
    if data.has("methods_not_run"):
        rows = data["methods_not_run"].sort("model", "method")["method", "model", "reason"].rows()
        parts.append(
            Bullets([f"{method} was not run on {model}: {reason}" for method, model, reason in rows])
        )
    return [Heading("Choice of layer"), *parts] if parts else []


def _shared_features(sweeps: pl.DataFrame) -> str:
    by_layer = sweeps.drop_nulls("feature").group_by("layer").agg(pl.col("feature", "dimension").n_unique())
    layers = by_layer.filter(pl.col("feature") < pl.col("dimension"))["layer"].sort()
    if layers.is_empty():
        return ""
    where = f"{'layers' if len(layers) > 1 else 'layer'} {formats.listing(layers)}"
    return f" At {where}, the SAE's feature is the same for both dimensions, so it is specific to neither."
