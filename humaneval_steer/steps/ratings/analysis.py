"""Filling a rating study's result tables."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl

from humaneval_steer import stats
from humaneval_steer.progress import say
from humaneval_steer.settings.analysis import Design
from humaneval_steer.stats.ratings._feature_correlations import feature_correlations
from humaneval_steer.stats.ratings.evidence import checked_effects, quality_sources
from humaneval_steer.stats.roles import Roles
from humaneval_steer.stats.threads import blas_threads
from humaneval_steer.steps.ratings.decisions import fill_decisions
from humaneval_steer.steps.ratings.inputs import RatingInputs, lower_among, noting, quality_among
from humaneval_steer.steps.shared import directions
from humaneval_steer.steps.shared.context import Analysis, has_rows
from humaneval_steer.steps.shared.summaries import exclusion_lines, imputation_lines


def analyse_ratings(analysis: Analysis) -> None:
    reader = analysis.reader
    _note_unknown_names(analysis)
    if has_rows(reader, "stored_ratings"):
        reader.pin("raters", keep=True)
        say("\n".join(exclusion_lines(reader, name_people=True) + imputation_lines(reader)))
    if reader.value(
        "select exists (from raters where is_included and n_ratings > 0) or exists (from scores)"
    ):
        given = RatingInputs(reader)
        with blas_threads():
            _fill_effects(analysis, given)
            _correlate_features(analysis, given)
            fill_decisions(analysis, given)


def _fill_effects(analysis: Analysis, given: RatingInputs) -> None:
    results = analysis.results
    quality, lower = quality_among(analysis, given.data.scales), lower_among(analysis, given.data.scales)
    with noting(analysis), ThreadPoolExecutor(max_workers=1) as background:
        # The fits are mostly compiled code, so the tables that need no model are made meanwhile.
        fitted = background.submit(stats.effect_models, given.data)
        if given.data.panels:
            results["anova"] = stats.anova(given.data)
            results["icc_blocks"] = stats.icc_blocks(given.data)
            results["icc"] = stats.average_icc(results["icc_blocks"])
            results["agreement"] = stats.agreement(given.data)
            results["alignment"] = stats.alignment(given.data, given.scores)
            results["scorer_comparisons"] = stats.scorer_comparisons(given.data, given.scores)
        models = [fitted.result().with_columns(scorer=pl.lit(None, pl.String))]
        models += [
            stats.effect_models(data).with_columns(scorer=pl.lit(name), n_raters=pl.lit(None, pl.Int64))
            for name, data in given.scorers.items()
        ]
        results["effect_models"] = pl.concat(models)
        if given.scorers:
            scales = set(given.scores["scale"].unique())
            roles = Roles(
                tuple(quality_among(analysis, scales, is_scored=True)), tuple(lower_among(analysis, scales))
            )
            results["score_effects"] = checked_effects(given.scorers, given.validity, roles, given.data.grid)
        if given.data.panels:
            results["effects"] = stats.effects(given.data, quality=quality, lower_is_better=lower)
            results["leaderboard"] = stats.leaderboard(given.data, lower_is_better=lower)
            results["marginal_means"] = stats.marginal_means(given.data, lower_is_better=lower)
            results["variance_components"] = stats.variance_components(given.data)
            results["rates"] = stats.rates(given.data)
            if analysis.is_full:
                results["rank_effects"] = stats.rank_effects(given.data, quality=quality)


def _correlate_features(analysis: Analysis, given: RatingInputs) -> None:
    if not analysis.reader.value("select exists (from scores where scorer = 'text_features')"):
        return

    quality = [*analysis.settings.design.quality_scales, "comprehensibility"]
    if sources := quality_sources(given.ratings, given.scores, quality):
        features = analysis.reader.query("from scores where scorer = 'text_features'")
        with noting(analysis):
            table = feature_correlations(features, sources, given.factors, given.baselines)
        analysis.results["feature_correlations"] = table


def _note_unknown_names(analysis: Analysis) -> None:
    """study.toml may name a score that is still to come, so there it is no error."""
    design = analysis.settings.design
    for key in directions.FLAGS:
        field_name = key.removeprefix("design.")
        names = set(getattr(design, field_name)) - set(Design().model_dump()[field_name])
        if complaint := directions.unknown_names(analysis.reader, f"The setting {key}", sorted(names)):
            say(complaint)
            analysis.notes.append(("effects", None, complaint))
