"""The size and the stability of the style vectors, layer by layer."""

import json
from typing import Any

import polars as pl

from humaneval_steer.report import columns, formats, theme
from humaneval_steer.report.blocks import Block, Figure, Method, Note, Paragraph, Section, Table
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.vectors import by_layer
from humaneval_steer.report.columns import Column
from humaneval_steer.report.data import Data
from humaneval_steer.vocabulary import DEFAULT_SET

POSITION = 74

_UNSTABLE = 0.5
_SCALED = "scaled to the length of the difference of means"
_METHODS = {
    "mean_difference": "a difference of means",
    "pca": f"the first principal component of pair-centred texts, {_SCALED}",
    "pca_diff": f"the first principal component of the pairs' centred differences, {_SCALED}",
    "logistic": f"the direction of a logistic probe, {_SCALED}",
    "sae": f"the decoder row of a sparse autoencoder's most distinctive feature, {_SCALED}",
}
_INTRODUCTION = (
    "A vector's norm determines how much a given strength changes the activations at that layer. Its "
    "split-half stability is the cosine similarity of the vectors from two random halves of the corpus. If "
    "that is near 1, more texts would hardly change the vector."
)


def build(data: Data) -> Section | None:
    if not data.has("vector_summary"):
        return None
    frame = data["vector_summary"].sort("vector_set", pl.col("style") == "neutral", "style", "layer")
    steps = (
        json.loads(row["details"])
        for row in data["provenance"].filter(verb="vectors").sort("step").to_dicts()
    )
    made = {details.get("vector_set", DEFAULT_SET): details for details in steps}
    sets = frame.filter(pl.col("norm") > 0).partition_by("vector_set", as_dict=True)
    blocks: list[Block] = [Paragraph(_INTRODUCTION)]
    sentences = []
    for place, ((name,), own) in enumerate(sets.items(), 1):
        whose = "" if name == DEFAULT_SET else f" of {name}"
        blocks += _caution(own, whose)
        if own["layer"].n_unique() > 1:
            blocks.append(_figure(own, "vectors" if place == 1 else f"vectors_{place}", whose))
        sentences.append(_origin(own, whose, made.get(name, {})))
    method = Method("Style vectors", " ".join(sentences))
    return Section("Style vectors", [*blocks, _table(frame)], methods=[method])


def _origin(frame: pl.DataFrame, whose: str, details: dict[str, Any]) -> str:
    sums, recipe = details.get("sums", {}), details.get("recipe", {})
    styles = frame.unique("style", maintain_order=True).filter(~pl.col("style").is_in(list(sums)))
    opening = f"The steering vectors{whose} for {formats.listing(styles['style'], most=12)}"
    where = f"{frame['model'][0]}, at {formats.count(frame['layer'].n_unique(), 'layer')}"
    extraction = details.get("extraction", "mean_difference")
    if n_texts := int(styles["n_texts"].sum()):
        token = "averaged over its tokens" if recipe.get("corpus.pooling") == "mean" else "at its last token"
        texts = formats.count(details.get("n_texts", n_texts), "corpus text")
        cut = f", {n_cut:,} of them truncated" if (n_cut := details.get("n_truncated")) else ""
        text = (
            f"{opening} were taken from {where}, over {texts}{cut}. "
            f"Each is {_METHODS[extraction]}, from each text's activations {token}."
        )
    else:
        origin = "features of a sparse autoencoder" if extraction == "sae" else "imported"
        text = f"{opening} were {origin}, for {where}."
    for style, weights in sums.items():
        parts = formats.listing([f"{weight:g} times {part}" for part, weight in weights.items()], most=99)
        text += f" That for {style} is the sum of {parts}."
    return text


def _caution(frame: pl.DataFrame, whose: str) -> list[Note]:
    is_low = pl.col("stability") < _UNSTABLE
    unstable = frame.filter(is_low.sum().over("style") * 2 > pl.len().over("style"))["style"].unique(
        maintain_order=True
    )
    if unstable.is_empty():
        return []
    return [
        Note(
            f"Stability is below {formats.bounded(_UNSTABLE)} in most layers for "
            f"{formats.listing(unstable)}{whose}. More corpus texts would make these vectors more stable."
        )
    ]


def _figure(frame: pl.DataFrame, name: str, whose: str) -> Figure:
    shown = charts.excerpt(
        frame.select("style", "layer", "norm", "stability"), "style", "styles", len(theme.PALETTE)
    )
    chart = by_layer(shown.rows)
    return Figure(name, f"Norm and stability of each style's vector{whose}, by layer", chart, note=shown.note)


def _table(frame: pl.DataFrame) -> Table:
    styles = (
        frame.filter(pl.col("norm") > 0)
        .group_by("vector_set", "style", maintain_order=True)
        .agg(pl.col("n_texts").first(), "norm", "stability")
    )
    printed = [
        *[columns.text("Intervention", "vector_set")] * (set(frame["vector_set"]) != {DEFAULT_SET}),
        columns.text("Style", "style"),
        columns.number("Corpus texts", "n_texts", 0),
        Column("Norm", lambda row: formats.span(row["norm"], formats.number)),
        Column("Stability", lambda row: formats.span(row["stability"])),
    ]
    return Table("vector_summary", "The style vectors: ranges over layers", frame, printed, printed=styles)
