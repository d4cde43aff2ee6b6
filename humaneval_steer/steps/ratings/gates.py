"""The automatic measures of quality that a recommended strength must keep, each with its margin."""

from dataclasses import dataclass, field

import polars as pl

from humaneval_steer.steps.ratings.inputs import RatingInputs, quality_among
from humaneval_steer.steps.shared.configs import details_of
from humaneval_steer.steps.shared.context import Analysis
from humaneval_steer.steps.shared.stored_settings import declared_ranges
from humaneval_steer.vocabulary import DAMAGE_SCALES, is_perplexity

_TELLING = {"relevance", "perplexity"}  # Word salad is varied and repeats nothing, so the others pass it.


@dataclass
class Gates:
    scores: list[pl.DataFrame] = field(default_factory=list)
    margins: dict[str, float] = field(default_factory=dict)
    lower_is_better: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    """The judges among them that no check has tested."""
    left_out: list[str] = field(default_factory=list)
    """The measures of damage that did not pass their checks."""


def automatic_gates(analysis: Analysis, given: RatingInputs) -> Gates:
    """Every judge of quality that has failed no check, and every measure of damage that passed its own."""
    gates, settings = Gates(), analysis.settings
    quality = quality_among(analysis, set(given.scores["scale"]), is_scored=True)
    failed = [name for name, is_valid in given.validity.items() if is_valid is False]
    judged = given.scores.filter(pl.col("scale").is_in(quality), ~pl.col("scorer").is_in(failed))
    measures = set(given.intactness["scale"])
    for (scale, scorer), own in judged.sort("scale", "scorer").group_by(
        "scale", "scorer", maintain_order=True
    ):
        # Judges may use other ranges, so each gates alone, and their scores are never averaged.
        is_shared = judged.filter(scale=scale)["scorer"].n_unique() > 1
        name = f"{scale} by {scorer}".lower() if is_shared else str(scale)
        gates.scores.append(own.with_columns(scale=pl.lit(name)))
        gates.margins[name] = settings.decisions.quality_margin * _width(analysis, own)
        gates.lower_is_better += [name] * (scale in settings.design.lower_is_better)
        gates.unchecked += [str(scorer)] * (not given.validity.get(scorer) and scorer not in gates.unchecked)
    if gates.margins or measures & _TELLING:
        taken = set(given.scores["scale"])
        for measure in (measure for measure in DAMAGE_SCALES if measure in measures):
            name = f"measured {measure}" if measure in taken else measure
            gates.scores.append(given.intactness.filter(scale=measure).with_columns(scale=pl.lit(name)))
            gates.margins[name] = settings.decisions.damage_margin
        gates.left_out = [name for name in DAMAGE_SCALES if not given.validity.get(name, True)]
    return gates


def _width(analysis: Analysis, scores: pl.DataFrame) -> float:
    """The range of one judge's scale. An ingested judge's is the declared one, or else what it used."""
    scorer, scale, values = scores["scorer"][0], scores["scale"][0], scores["score"].to_numpy()
    if details := details_of(analysis.reader, "scorers", "scorer = ?", scorer):
        low, high = details.get("range", (0, 1))
    elif is_perplexity(scale):  # It has no upper end, and one wild text would widen the margin.
        low, high = 0, scores["score"].median()
    else:
        # A range for all scales is meant for people's ratings, and scores may have another.
        low, high = declared_ranges(analysis.settings).by_scale.get(scale) or (values.min(), values.max())
    return float(high - low)
