"""The identity of stimuli, so that generated texts, ratings and scores meet whatever their order."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.vocabulary import CONTROLS
from humaneval_steer.warehouse import Factor, Writer

MAX_CONDITIONS = 2_000

_as_json = json.JSONEncoder(sort_keys=True).encode


def identify(frame: pl.DataFrame, factors: Sequence[Factor]) -> pl.DataFrame:
    """Add the ids that follow from each row's `prompt`, `method` and levels.

    A `stimulus` column that is already there is kept. Hashes hide the condition from participants.
    """
    names = [factor.name for factor in factors]
    is_control = pl.col("method").is_in(CONTROLS).fill_null(False) if "method" not in names else pl.lit(False)
    frame = frame.with_columns(is_control=is_control, is_named=pl.lit("stimulus" in frame.columns))
    is_named = "stimulus" in frame.columns

    def condition(control: str | None, *values: Any) -> tuple[str, str, str | None]:
        """Its id, and its part in the ids of its stimuli and of their unsteered copies, as JSON."""
        levels = {
            f.name: float(value) + 0.0 if f.is_numeric and value is not None else value
            for f, value in zip(factors, values, strict=True)
        }
        own = f"{_as_json(control)}, {_as_json(levels)}"
        is_copy = levels.get("strength") == 0 and not is_named
        return _hash("c", own), own, _as_json(levels | {"style": None}) if is_copy else None

    keys = frame.select(pl.when("is_control").then("method").alias("__control"), *names)
    distinct = keys.unique()
    parts = pl.DataFrame(
        [condition(*key) for key in distinct.iter_rows()],
        schema=dict.fromkeys(["__id", "__own", "__unsteered"], pl.String),
        orient="row",
    )
    rows = keys.join(distinct.hstack(parts), on=keys.columns, nulls_equal=True, maintain_order="left")
    prompts = frame["prompt"].unique()
    quoted = frame["prompt"].replace_strict(prompts, list(map(_as_json, prompts)), return_dtype=pl.String)
    nth = pl.lit(frame["nth_text"] if "nth_text" in frame.columns else 0)
    sample = pl.when(nth > 0).then(pl.format(", {}", nth)).otherwise(pl.lit(""))  # A further one of a cell.

    def ids(prefix: str, levels: str) -> pl.Series:
        texts = rows.select(pl.concat_str(pl.lit(quoted), pl.lit(", "), levels, sample)).to_series()
        return pl.Series([text and _hash(prefix, text) for text in texts.to_list()], dtype=pl.String)

    return frame.with_columns(
        condition_id=rows["__id"],
        stimulus=pl.col("stimulus").cast(pl.String) if is_named else ids("s", "__own"),
        unsteered=ids("u", "__unsteered"),
    )


def adopt_factors(writer: Writer, factors: Sequence[Factor]) -> None:
    """Make these the study's factors, if it has no stimuli yet. Otherwise they must be its own."""
    stored = writer.factors()
    if set(stored) == set(factors):
        return
    if writer.value("select count(*) from stored_stimuli"):
        raise UserError(
            f"The warehouse's factors are {_listed(stored)}, not {_listed(factors)}. One warehouse holds "
            "one study: name the same factors with --factors, or use another warehouse with --db."
        )
    writer.set_factors(factors)


def store_stimuli(writer: Writer, frame: pl.DataFrame, factors: Sequence[Factor]) -> pl.DataFrame:
    """Store the stimuli that are new. Takes and returns one row a stimulus; see `identify`."""
    adopt_factors(writer, factors)
    frame = identify(frame, factors)
    columns = dict.fromkeys(["condition_id", "method", *(factor.name for factor in factors), "is_control"])
    conditions = frame.select(*columns).unique("condition_id", maintain_order=True)
    stored = writer.query("select condition_id from stored_conditions")["condition_id"].to_list()
    if len({*stored, *conditions["condition_id"]}) > MAX_CONDITIONS:
        raise UserError(
            f"The factors {_listed(factors)} make over {MAX_CONDITIONS:,} conditions, the limit. "
            "A column that names single texts belongs in --stimulus or --prompt, not --factors."
        )
    # A file that does not say how a text was steered must not erase what is known.
    writer.upsert(
        "stored_conditions",
        conditions.filter(pl.col("method").is_not_null() | ~pl.col("condition_id").is_in(stored)),
    )
    new = frame.join(writer.query("select stimulus from stored_stimuli"), on="stimulus", how="anti")
    writer.insert(
        "stored_stimuli", new.select("stimulus", "prompt", "condition_id", "is_named", "unsteered").unique()
    )
    return frame.drop("condition_id", "is_named", "unsteered", "is_control")


def _hash(prefix: str, parts: str) -> str:
    """Of the JSON list with these parts. Stored warehouses hold these ids, so they must not change."""
    return prefix + hashlib.sha256(f"[{parts}]".encode()).hexdigest()[:14]


def _listed(factors: Sequence[Factor]) -> str:
    return ", ".join(f"{f.name} ({'numbers' if f.is_numeric else 'labels'})" for f in factors) or "none"
