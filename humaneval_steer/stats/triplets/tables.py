"""The result tables of a triplet study, from its judgments, ready-made embeddings and items."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from ..notes import note
from . import accuracy, alignment
from .accuracy import SET
from .alignment import Key
from .embedding import JUDGMENTS_PER_DIM, ROLES, Embedding, Judgments
from .fits import Fitted, Fitter
from .procrustes import MIN_ITEMS, consensus
from .regression import regression
from .truth import dimensions_of
from .yardsticks import ceiling, ideal_judgments, matched_r2

Tables = dict[str, pl.DataFrame]

_MAX_NAMED = 12


def triplet_tables(
    judgments: pl.DataFrame,
    ready_made: pl.DataFrame,
    items: pl.DataFrame,
    fitter: Fitter,
    reference: str,
    advance: Callable[[int], None],
) -> Tables:
    """Every result table by name. `advance` is called as each set of judgments is fitted.

    `judgments` has the columns of `analysis_triplets`, and `ready_made` those of `stored_coordinates`.
    """
    fits, embeddings, fit_rows, item_rows = {}, {}, [], []
    has_reference = reference in judgments["source"] or reference in ready_made["source"]
    for labels, frame in judgments.sort(SET).group_by(SET, maintain_order=True):
        key, encoded = Key(*labels), Judgments.from_frame(frame)
        fits[key] = fitter(encoded)
        is_aligned = has_reference and key.source != reference
        embeddings[key] = fitter.with_refits(encoded) if is_aligned else fits[key].embedding
        fit_rows.append(_fit_row(key, fits[key], frame))
        item_rows.append(_placed_items(key, fits[key], encoded))
        advance(1)
    _note_sparse_items(item_rows)
    given = _ready_made_embeddings(ready_made, taken=set(fits))
    item_rows += [_item_frame(key, embedding) for key, embedding in given.items()]
    embeddings |= given

    seed, pairs = fitter.method.seed, alignment.procrustes(embeddings, fitter.method.seed)
    if len(pairs) < len(embeddings) * (len(embeddings) - 1):
        note("procrustes", f"Embeddings that share fewer than {MIN_ITEMS} items, by name, are not compared.")
    for key, target in alignment.comparisons(embeddings, reference):
        own, theirs = set(embeddings[key].items), set(embeddings[target].items)
        if own != theirs:
            shared = f"{len(own & theirs):,} of their {len(own | theirs):,} items"
            note(
                "procrustes", f"{key.source} and {reference} are compared on only {shared}, matched by name."
            )
    return {
        "embeddings": pl.concat(item_rows, how="diagonal") if item_rows else pl.DataFrame(),
        "embedding_fits": pl.DataFrame(fit_rows, infer_schema_length=None),
        "embedding_dimensions": _dimension_table(fits),
        "embedding_maps": alignment.embedding_maps(embeddings, reference),
        "procrustes": pairs,
        "triplet_alignment": alignment.alignment(embeddings, reference, seed),
        "alignment_differences": alignment.alignment_differences(embeddings, reference, seed),
        "alignment_yardsticks": _yardsticks(embeddings, fits, judgments, items, fitter, reference),
        "position_bias": accuracy.position_bias(judgments),
        **_accuracy_tables(judgments, items, reference),
    }


def _fit_row(key: Key, fit: Fitted, frame: pl.DataFrame) -> dict[str, Any]:
    row = {
        **key._asdict(),
        "n_items": len(fit.embedding.items),
        "n_triplets": len(frame),
        "n_dims": fit.n_dims,
        "loss": fit.loss,
        "split_half_r2": fit.split_half_r2,
    }
    if held_out := fit.held_out.get(fit.n_dims):
        row["test_accuracy"], row["beats_chance"] = held_out.accuracy, held_out.beats_chance
        row["odd_one_out_accuracy"] = held_out.odd_one_out_accuracy if frame["is_odd_one_out"].all() else None
    return row


def _item_frame(key: Key, embedding: Embedding) -> pl.DataFrame:
    return pl.DataFrame(
        {**key._asdict(), "item": embedding.items, "coordinates": embedding.coordinates.tolist()}
    )


def _placed_items(key: Key, fit: Fitted, judgments: Judgments) -> pl.DataFrame:
    counts, enough = judgments.counts(), JUDGMENTS_PER_DIM * fit.n_dims
    frame = _item_frame(key, fit.embedding).with_columns(n_triplets=counts, is_sparse=counts < enough)
    if (n_islands := judgments.n_islands()) > 1:
        note(
            "embeddings",
            f"{_label(key)}: the items form {n_islands} groups that were never compared, so distances "
            "between groups mean nothing. Ingest separate studies with separate --source names.",
        )
    return frame


def _note_sparse_items(placed: list[pl.DataFrame]) -> None:
    """One note for all the embeddings that lack judgments of the same items."""
    labels: dict[tuple[str, ...], list[str]] = {}
    for frame in placed:
        if sparse := tuple(frame.filter("is_sparse")["item"]):
            labels.setdefault(sparse, []).append(_label(Key(*frame[SET].row(0))))
    for sparse, names in labels.items():
        where = names[0] if len(names) == 1 else f"{len(names)} embeddings"
        note(
            "embeddings",
            f"In {where}, these items have few judgments, and so are poorly placed: {_some(list(sparse))}.",
        )


def _dimension_table(fits: dict[Key, Fitted]) -> pl.DataFrame:
    rows = [
        (*key, n_dims, result.n, result.accuracy, n_dims == fit.n_dims)
        for key, fit in fits.items()
        for n_dims, result in fit.held_out.items()
    ]
    return pl.DataFrame(rows, schema=[*SET, "n_dims", "n", "test_accuracy", "is_chosen"], orient="row")


def _ready_made_embeddings(ready_made: pl.DataFrame, taken: set[Key]) -> dict[Key, Embedding]:
    embeddings = {}
    for (source, dimension), frame in ready_made.sort("item").group_by(SET):
        own = [
            Embedding(tuple(rows["item"]), np.array(rows["coordinates"].to_list()))
            for rows in frame.partition_by("rater")
        ]
        own.sort(key=lambda embedding: embedding.coordinates.tolist())  # not by the random pseudonyms
        key = Key(f"{source} (ready-made)" if (source, dimension) in taken else source, dimension)
        embeddings[key] = consensus(own)
        if len(own) > 1:
            note("embeddings", f"{_label(key)} is the Procrustes mean of {len(own)} people's own embeddings.")
    return embeddings


def _yardsticks(
    embeddings: dict[Key, Embedding],
    fits: dict[Key, Fitted],
    judgments: pl.DataFrame,
    items: pl.DataFrame,
    fitter: Fitter,
    reference: str,
) -> pl.DataFrame:
    rows: list[tuple[str, str, str | None, float | None]] = []
    references = sorted(key for key in embeddings if key.source == reference)
    for key in references:
        if key in fits and (halves := fits[key].split_half_r2) is not None:
            rows += [
                (key.dimension, "split_half", None, halves),
                (key.dimension, "ceiling", None, ceiling(halves)),
            ]
        else:
            note(
                "alignment_yardsticks",
                f"{_label(key)} has no noise ceiling, which needs several raters' judgments.",
            )
        for other in references:
            if other != key:
                r2 = matched_r2(embeddings[key], embeddings[other])
                rows.append((key.dimension, "other_dimension", other.dimension, r2))
        if key.dimension in dimensions_of(items):
            ideal = ideal_judgments(_questions(judgments, key), items, key.dimension, fitter.method.seed)
            if len(ideal):
                r2 = matched_r2(embeddings[key], fitter(Judgments.from_frame(ideal)).embedding)
                rows.append((key.dimension, "ground_truth", None, r2))
    schema = {**dict.fromkeys(("reference", "yardstick", "other_dimension"), pl.String), "r2": pl.Float64}
    return pl.DataFrame(rows, schema=schema, orient="row").drop_nulls("r2")


def _questions(judgments: pl.DataFrame, reference: Key) -> pl.DataFrame:
    """The triplets that the ideal judge gets: the largest other source's, for a fair comparison with it."""
    asked = judgments.filter(dimension=reference.dimension)
    others = asked.filter(pl.col("source") != reference.source)
    return others.filter(pl.col("source") == pl.col("source").mode().min()) if len(others) else asked


def _accuracy_tables(judgments: pl.DataFrame, items: pl.DataFrame, reference: str) -> Tables:
    if judgments.is_empty() or not dimensions_of(items):
        return {}
    judged = set(pl.concat([judgments[role] for role in ROLES]).unique())
    if unknown := sorted(judged - set(items["item"])):
        note(
            "triplet_accuracy",
            f"These items are not in the items table, so their triplets are not scored: {_some(unknown)}.",
        )
    marked = accuracy.mark(judgments, items)
    # Methods are those that `judge` ran or, in a study of ingested judgments, the sources other than people.
    # Errors clustered by triplet alone would be too small for a group of raters.
    is_people = (pl.col("source") == reference) | (pl.col("rater").n_unique().over(SET) > 1)
    is_steered = pl.col("method").is_not_null() if marked["method"].count() else ~is_people
    steered = marked.filter(is_steered).with_columns(method=pl.coalesce("method", "source"))
    coefficients = regression(steered)
    if len(steered) and coefficients.is_empty():
        note(
            "triplet_regression",
            "The regression needs conflict triplets under conditions that are not confounded.",
        )
    return {
        "triplet_accuracy": accuracy.accuracy(marked),
        "triplet_accuracy_by_type": accuracy.accuracy(marked, by_type=True),
        "triplet_claims": accuracy.claims(marked, items),
        "triplet_regression": coefficients,
    }


def _label(key: Key) -> str:
    return f"{key.source} ({key.dimension})"


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
