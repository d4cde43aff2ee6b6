"""The paragraphs that say how a triplet study was done."""

import json

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Method
from humaneval_steer.report.data import Data

_STEERING = {
    "prompt": "names the dimension, with no examples",
    "in_context": "adds answered example triplets",
    "task_vector": "replaces the activation with that after examples which follow the dimension",
    "diffmean": "adds the difference in mean activation between the two dimensions' instructions",
    "sae": "adds the decoder row of one feature of a sparse autoencoder",
}


def methods(data: Data) -> list[Method]:
    paragraphs = []
    if data.has("judge_recipes"):
        paragraphs.append(Method("Models' judgments", _judging(data)))
    if data.has("embedding_fits"):
        n_starts = data.setting("triplets.n_starts")
        text = (
            "Crowd-kernel embeddings (Tamuz et al., 2011) were fitted with the regularising constant μ = "
            f"{data.setting('triplets.mu')}, from {formats.count(n_starts, 'random start')}, keeping the "
            "best fit. The held-out accuracy comes from five-fold cross-validation, which stops once "
            "20,000 judgments are scored. One person's answers about the same three items are always in "
            "the same fold."
        )
        paragraphs.append(Method("Embeddings", text))
    if data.has("triplet_accuracy"):
        text = (
            "Wilson's (1927) score interval is given for each accuracy. It uses the effective number of "
            "judgments (Korn and Graubard, 1998) after clustering by triplet and by person, and holds for "
            "these items only. The correct option is the one in the anchor's category, or the one nearer "
            "to it in value. Ties are not scored. The verdicts' one-sided tests also cluster by item, so "
            "that a preference for some names is not mistaken for following a dimension."
        )
        if _has_shipped_items(data):
            text += " The items' kinds and sizes are model-labelled, not measured."
        paragraphs.append(Method("Triplet accuracy", text))
    if data.has("procrustes"):
        text = (
            "Procrustes analysis (Gower, 1975) compared the embeddings on the items that they share. The p "
            "value of the squared Procrustes correlation comes from a permutation test with 1,999 "
            "permutations of the items."
        )
        if data.has("triplet_alignment"):
            text += (
                " Bootstrap intervals (Efron, 1982) come from 1,999 resamples of the items, "
                "and are widened by the variability of r² over refits to resampled judgments. They treat "
                "people's embedding as fixed."
            )
        paragraphs.append(Method("Alignment of embeddings", text))
    return paragraphs


def _judging(data: Data) -> str:
    configs, steps = data["judge_recipes"], data["provenance"].filter(verb="judge").sort("step")
    latest = {details.get("label"): details for details in map(json.loads, steps["details"])}
    models = [_model(label, latest.get(label, {})) for label in configs["model"].unique().sort()]
    used = [f"“{name}” {how}" for name, how in _STEERING.items() if name in configs["method"]]
    text = (
        f"The triplets were put to {formats.listing(models)}. The answer is the option whose whole name has "
        f"the higher likelihood. Of the methods, {'; '.join(used)}."
    )
    if data.has("layer_sweeps"):
        text += (
            " Steering acts on the prompt that names no dimension, at its last token and one layer. Layer "
            "and multiplier were chosen on triplets that are neither examples nor test triplets."
        )
    return text


def _model(label: str, details: dict[str, str | None]) -> str:
    # A model with no revision is a folder, whose path is no business of the report's readers.
    if not details.get("revision"):
        return label
    return f"{details['model']} (revision {details['revision']}, {details['dtype']})"


def _has_shipped_items(data: Data) -> bool:
    steps = data["provenance"].join(data["item_values"], on="step", how="semi")
    is_shipped = (pl.col("verb") == "items") & (pl.col("file") == "round_things.csv")
    return not data.setting("triplets.items") and not steps.filter(is_shipped).is_empty()
