"""Turn a long frame of ratings into the integer codes and matrices that every analysis works on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.stats.arrays import Codes, Floats, Mask, pair_keys, parents, recode
from humaneval_steer.stats.grid import Baselines, Grid, check_baselines, grid_of
from humaneval_steer.stats.ratings.columns import Factors as Factors
from humaneval_steer.stats.ratings.columns import factor_name
from humaneval_steer.stats.ratings.frames import UNKNOWN, spelled_as, tidy_ratings, tidy_scores
from humaneval_steer.stats.ratings.frames import Frame as Frame
from humaneval_steer.stats.roles import AUTOMATIC as AUTOMATIC


@dataclass(frozen=True)
class Panel:
    """Scales that the same people gave to the same texts: a row per rater and text, a column per scale."""

    scales: list[str]
    rater: Codes
    text: Codes
    # What the texts are a sample of: the prompt, or the text itself without one. -1 if unknown.
    item: Codes
    condition: Codes
    values: Floats
    is_imputed: Mask
    position: Floats  # the order shown; NaN if unknown

    def rows(self, keep: Mask | Codes) -> "Panel":
        if keep.dtype == bool and keep.all():
            return self
        names = ("rater", "text", "item", "condition", "values", "is_imputed", "position")
        places = np.arange(len(self.text))[keep]
        return replace(self, **{name: getattr(self, name).take(places, axis=0) for name in names})

    def observed(self) -> "Panel":
        """The rows with no imputed rating."""
        return self.rows(np.logical_not(self.is_imputed.any(axis=1)))

    def columns(self, scales: Sequence[str]) -> "Panel":
        keep = [self.scales.index(scale) for scale in scales]
        return replace(
            self, scales=list(scales), values=self.values[:, keep], is_imputed=self.is_imputed[:, keep]
        )


@dataclass(frozen=True)
class Prepared:
    """Ratings encoded once, to pass to several analyses in place of the frame."""

    grid: Grid
    texts: pl.DataFrame  # row i holds text i's stimulus, prompt and factors
    wording: Codes  # the same for copies of a text that are filed under several conditions
    prompts: list[str]  # item i is prompt i
    raters: list[str]
    panels: list[Panel]
    # Fits that several analyses share. A copy with other rows starts without them.
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def keeping(self, rows: Callable[[Panel], Mask]) -> "Prepared":
        kept = (panel.rows(rows(panel)) for panel in self.panels)
        return replace(self, panels=[panel for panel in kept if len(panel.text)])

    @property
    def has_rater_ids(self) -> bool:
        """Without them each row has a rater of its own, whose variance is part of the residual."""
        return not (self.raters and self.raters[0].startswith(UNKNOWN))

    @property
    def scales(self) -> list[str]:
        return sorted(scale for panel in self.panels for scale in panel.scales)

    def by_scale(self) -> Iterator[tuple[str, Panel]]:
        """Each scale's ratings of known texts."""
        for panel in self.panels:
            known = panel.rows(panel.item >= 0)
            for scale in panel.scales:
                yield scale, known.columns([scale])

    def own_texts(self) -> Iterator[tuple[str, Panel]]:
        for scale, panel in self.by_scale():
            yield scale, panel.rows(self.grid.own_texts(scale)[panel.condition])


Ratings: TypeAlias = "Frame | Prepared"


def prepare(ratings: Ratings, factors: Factors = None, baselines: Baselines | None = None) -> Prepared:
    """Encode a frame of ratings, long or wide, whose columns have any of the names that `ingest` knows.

    `factors` defaults to those that `ingest` would find. `baselines` names the level of a factor that
    means unsteered; strength 0 always does. Controls and empty ratings are left out, and a rater's repeated
    ratings of a stimulus are averaged. A `text` column shows which stimuli are copies of one text.
    A `rater` column that is empty throughout means that the raters are not known.
    """
    if not isinstance(ratings, Prepared):
        frame, names = tidy_ratings(ratings, factors)
        _refuse_contradictions(frame, names)
        return encode(frame, names, checked_baselines(frame, names, baselines))
    if factors is not None or baselines is not None:
        raise UserError("These ratings are prepared already. Give `factors` and `baselines` to `prepare`.")
    return ratings


def _refuse_contradictions(frame: pl.DataFrame, names: list[str]) -> None:
    """Without an id, a rater's two ratings in one cell are more likely two texts than one text twice."""
    keys = ["rater", "scale", "prompt", *names, *({"text"} & set(frame.columns) - set(names))]
    unnamed = frame.filter(pl.col("stimulus").is_null(), ~pl.col("is_control"), pl.col("rater") != AUTOMATIC)
    if len(unnamed) > unnamed.n_unique(keys) < unnamed.n_unique([*keys, "rating"]):
        raise UserError(
            "A rater has several ratings for one prompt, condition and scale, and nothing tells the texts "
            "apart. Add a `prompt` or `stimulus` column, or rename the column that holds those ids."
        )


def encode(frame: pl.DataFrame, names: list[str], baselines: Baselines | None) -> Prepared:
    """Encode what `tidy_ratings` gives."""
    frame = frame.remove("is_control")
    keys = [*names, "prompt", "stimulus", *({"text"} & set(frame.columns) - set(names))]
    texts = frame.select(keys).unique().sort(keys)
    conditions = texts.select(names).unique(maintain_order=True) if names else pl.DataFrame()
    condition = _places(texts, conditions) if names else np.zeros(texts.height, dtype=np.intp)
    prompts = texts["prompt"].drop_nulls().unique().sort()
    text = _places(frame, texts)
    is_imputed = frame["is_imputed"].to_numpy()
    is_observed = np.bincount(text[~is_imputed], minlength=texts.height) > 0
    wording = _wording(texts)
    # An imputed rating may name no text, and then belongs to no item.
    item = _ranks(texts["prompt"], np.where(is_observed, prompts.len() + wording, -1))
    raters = _raters_in_order(frame, text)
    panels = _panels(frame, _places(frame, raters), text, item, condition)
    grid = grid_of(conditions, baselines)
    return Prepared(grid, texts, wording, prompts.to_list(), raters["rater"].to_list(), panels)


def prepare_scores(
    scores: Frame, factors: Factors = None, baselines: Baselines | None = None
) -> dict[str, Prepared]:
    """Encode each scorer's automatic scores as the ratings of a lone rater."""
    frame, names = tidy_scores(scores, factors)
    return _by_scorer(frame, names, checked_baselines(frame, names, baselines))


def scores_beside(data: Prepared, scores: Frame) -> dict[str, Prepared]:
    """Each scorer's scores, with the factors, baselines and spellings of these ratings."""
    frame, names = tidy_scores(scores, data.grid.factors, data.scales[0] if len(data.scales) == 1 else None)
    labels = data.texts.select("prompt", *names).select(pl.col(pl.String))
    frame = frame.with_columns(
        spelled_as(frame[own.name], own.drop_nulls().unique().to_list()) for own in labels
    )
    return _by_scorer(frame, names, data.grid.named)


def _by_scorer(frame: pl.DataFrame, names: list[str], baselines: Baselines) -> dict[str, Prepared]:
    return {
        str(scorer): encode(as_ratings(own), names, baselines)
        for (scorer,), own in sorted(frame.partition_by("scorer", as_dict=True).items())
    }


def as_ratings(scores: pl.DataFrame) -> pl.DataFrame:
    return scores.with_columns(rater=pl.lit(AUTOMATIC), rating="score")


def checked_baselines(frame: pl.DataFrame, names: list[str], baselines: Baselines | None) -> Baselines:
    """The baselines under the factors' own names. Each must be a level in the frame."""
    renamed = {factor_name(heading): level for heading, level in (baselines or {}).items()}
    check_baselines(frame, names, renamed)
    return renamed


def _places(frame: pl.DataFrame, distinct: pl.DataFrame) -> Codes:
    """For each row of `frame`, the place of its keys in `distinct`."""
    found = frame.select(distinct.columns).join(
        distinct.with_row_index("__place"), on=distinct.columns, nulls_equal=True, maintain_order="left"
    )
    return found["__place"].to_numpy().astype(np.intp)


def _ranks(column: pl.Series, otherwise: Codes) -> Codes:
    """Number a column's values from 0 in sorted order, taking `otherwise` where it is null."""
    ranks = column.rank("dense").fill_null(0).to_numpy().astype(np.intp) - 1
    return np.where(ranks >= 0, ranks, otherwise)


def _wording(texts: pl.DataFrame) -> Codes:
    alone = np.arange(texts.height)
    return _ranks(texts["text"], texts.height + alone) if "text" in texts.columns else alone


def _panels(frame: pl.DataFrame, rater: Codes, text: Codes, item: Codes, condition: Codes) -> list[Panel]:
    scales = frame.select("scale").unique().sort("scale")
    scale = _places(frame, scales)
    keys = pair_keys(rater, text)
    given = [frame[name].cast(pl.Float64).to_numpy() for name in ("rating", "is_imputed", "position")]
    alike: dict[bytes, dict[str, Floats]] = {}
    for code, name in enumerate(scales["scale"]):
        rows = np.flatnonzero(scale == code)
        place = recode(keys[rows])
        means = np.array([np.bincount(place, column[rows]) for column in given]) / np.bincount(place)
        alike.setdefault(parents(place, keys[rows]).tobytes(), {})[name] = means
    panels = []
    for packed, columns in alike.items():
        raters, texts = np.divmod(np.frombuffer(packed, dtype=np.intp), 1 << 32)
        values, imputed, position = np.array(list(columns.values())).transpose(1, 2, 0)
        codes = (raters, texts, item[texts], condition[texts])
        panels.append(Panel(list(columns), *codes, values, imputed == 1, np.fmin.reduce(position, axis=1)))
    return panels


def _raters_in_order(frame: pl.DataFrame, text: Codes) -> pl.DataFrame:
    """Order raters by what they said, so that not even the last digit depends on their pseudonyms."""
    said = frame.select("scale", "rating", text=text).hash_rows() // (1 << 32)
    fingerprints = frame.select("rater", said=said).group_by("rater").agg(pl.col("said").sum())
    return fingerprints.sort("said", "rater").select("rater")
