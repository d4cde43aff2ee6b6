"""Sizing a study from its pilot's ratings or from the emotion paper's figures."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import polars as pl

from humaneval_steer import stats
from humaneval_steer.errors import UserError
from humaneval_steer.progress import progress, say
from humaneval_steer.report.text.ratings import power as power_wording
from humaneval_steer.settings import Settings
from humaneval_steer.settings.publishing import Power
from humaneval_steer.stats.ratings.power.designs import Design, Pace, Prices, Workload, designs_of
from humaneval_steer.stats.ratings.power.pilot import fit_pilot
from humaneval_steer.stats.ratings.power.simulation import analytic_power, power_table
from humaneval_steer.steps.ratings.inputs import RatingInputs
from humaneval_steer.steps.ratings.survey import screening_passages
from humaneval_steer.steps.shared.context import Context
from humaneval_steer.steps.shared.plans import store_plan
from humaneval_steer.survey.ratings.scales import EMOTIONS, Scale
from humaneval_steer.survey.simulation import simulate_ratings, stimulus_grid
from humaneval_steer.vocabulary import is_steering
from humaneval_steer.warehouse import Reader

_USUAL_PROMPTS = (5, 10, 15, 19, 25, 30, 35, 40, 50, 60, 80, 100, 125, 150, 200)
_USUAL_EFFECT = 0.2  # of the scale, which is about half the gains in the emotion paper
_HOURLY_PAY = 9.0  # what Prolific recommends, in pounds
_OPENING_MINUTES = 2.0  # for consent and demographics, which is an assumption
_PAPER_MINUTES_A_PAGE = (65 - _OPENING_MINUTES) / (48 + 5)  # Five of its pages were screening passages.
_SHORT_MINUTES, _LONG_MINUTES = 15.0, 60.0
_PAPER_TARGET = 0.95
# The paper's ratings are not public. So many simulated ones stand in that their own error is slight.
_STAND_IN_PROMPTS, _STAND_IN_RATERS = 1_000, 2


@dataclass(frozen=True)
class _Basis:
    """The ratings that a plan is made from."""

    source: str
    data: "stats.Prepared"
    bounds: dict[str, tuple[float, float]]
    minutes_per_page: float | None = None

    @property
    def is_pilot(self) -> bool:
        return self.source != "paper"


def plan_study(context: Context) -> pl.DataFrame:
    """Simulate the designs, name the cheapest that will do, and store the plan if there is a study."""
    if own := context.kind.power:
        return own(context)
    settings = context.settings
    basis, n_own_prompts = None, 0
    if context.warehouse.path.exists():
        with context.warehouse.read() as reader:
            n_own_prompts = reader.value("select count(distinct prompt) from stored_stimuli")
            basis = _from_warehouse(reader, settings)
    if settings.power.source == "pilot" and not (basis and basis.is_pilot):
        raise UserError(f"{context.warehouse.path} has no ratings. Ingest a pilot, or use --source paper.")
    if basis is None:
        styles = settings.generation.styles
        basis = _from_paper(list(EMOTIONS) if styles == "all" else styles, settings.generation.strengths)
    tables = _tables(context, basis, n_own_prompts)
    grid = basis.data.grid
    assumptions = tables["power_assumptions"].row(0, named=True) | {
        "currency": settings.power.currency,
        "is_steering": is_steering({name: grid.baselines.get(name) for name in grid.factors}),
    }
    say("\n".join([power_wording.basis(assumptions), power_wording.prices(assumptions)]))
    say("\n".join(power_wording.verdict(tables["power"], assumptions)))
    say(power_wording.analytic(tables["power_analytic"]))
    store_plan(context, tables)
    return tables["power"]


def overview(designs: pl.DataFrame, is_whole: bool) -> pl.DataFrame:
    """The main columns, for all designs or for the cheapest with each number of prompts."""
    return (designs if is_whole else power_wording.cheapest_by_prompts(designs)).select(
        *("design", "n_prompts", "raters_per_prompt", "texts_per_rater", "n_recruited"),
        *(pl.col("minutes", "rater_hours").round(1), pl.col("power", "cost").round(2)),
        *("is_enough", "is_cheapest"),
    )


def _from_warehouse(reader: Reader, settings: Settings) -> _Basis | None:
    """The study's own ratings or, failing those, the paper's figures on the study's own conditions."""
    if settings.power.source != "paper" and reader.value("select count(*) from stored_ratings"):
        reader.pin("raters", "analysis_ratings")
        return _Basis(
            "simulated pilot" if reader.value("select is_simulated from design") else "pilot",
            RatingInputs(reader).data,
            {
                scale: (low, high)
                for scale, low, high in reader.rows("select scale, minimum, maximum from scales")
            },
            reader.value(
                "select median(greatest(duration / 60 - ?, duration / 120) "
                "/ (n_texts + coalesce(n_passages, 0))) "
                "from raters where is_included and duration > 0 and coalesce(is_finished, true)",
                [_OPENING_MINUTES],
            ),
        )
    if settings.power.source != "paper" and reader.value("select count(*) from triplets"):
        raise UserError("Power is computed for rating studies, and this warehouse holds triplet judgments.")
    grid = reader.query("from stored_conditions where not is_control")
    if len(grid) < 2:
        return None
    if "style" not in grid.columns or grid.schema.get("strength") != pl.Float64:
        return _on_conditions(grid.select(factor.name for factor in reader.factors()), settings)
    styles = grid.filter(pl.col("strength") != 0)["style"].drop_nulls().unique().sort()
    return _from_paper(styles.to_list(), grid["strength"].drop_nulls().unique().sort().to_list())


def _from_paper(styles: list[str], strengths: list[float]) -> _Basis:
    if not styles or not any(strengths):
        raise UserError("There is no steered condition to plan for. Give generation.strengths one besides 0.")
    return _stand_in(stimulus_grid(_STAND_IN_PROMPTS, styles, strengths), styles, ["style", "strength"], {})


def _on_conditions(conditions: pl.DataFrame, settings: Settings) -> _Basis:
    """The paper's noise on texts that were not steered, such as several systems'."""
    stimuli = stimulus_grid(_STAND_IN_PROMPTS).select("prompt").unique(maintain_order=True)
    stimuli = stimuli.join(conditions, how="cross", maintain_order="left_right")
    stimuli = stimuli.with_columns(text=pl.int_range(pl.len()).cast(pl.String))
    scales = list(settings.survey.scales) or ["rating"]
    return _stand_in(stimuli, scales, conditions.columns, settings.design.baseline)


def _stand_in(
    stimuli: pl.DataFrame, names: list[str], factors: list[str], baselines: Mapping[str, str | float]
) -> _Basis:
    scales = [Scale(name) for name in names]
    wide = simulate_ratings(stimuli, scales, _STAND_IN_RATERS)
    long = wide.unpivot(names, index=["rater", "prompt", *factors], variable_name="__s", value_name="__r")
    long = long.rename({"__s": "scale", "__r": "rating"})  # A scale may itself be called rating.
    bounds = {scale.name: (scale.minimum, scale.maximum) for scale in scales}
    return _Basis("paper", stats.prepare(long, factors, baselines), bounds)


def _tables(context: Context, basis: _Basis, n_own_prompts: int) -> dict[str, pl.DataFrame]:
    settings, data = context.settings, basis.data
    wanted = settings.power
    try:
        quality = [name for name in settings.design.quality_scales if name in data.scales]
        models = fit_pilot(data, basis.bounds, quality)
    except UserError as error:
        other_way = " Use --source paper, or collect a larger pilot." * basis.is_pilot
        raise UserError(f"This study can't be sized from the {basis.source}. {error}{other_way}") from None
    effect = _effect(wanted, basis, {model.bounds[1] - model.bounds[0] for model in models})
    if effect:
        models = [model.with_effect(effect) for model in models]
    if not any(model.differences.any() for model in models):
        raise UserError(
            "The conditions do not differ, so there is no effect to find. Give --effect in scale points."
        )
    pace, n_texts = _pace(context, basis), settings.survey.texts_per_rater or len(data.grid.levels)
    pay = _HOURLY_PAY if wanted.reward == "auto" else 60 * wanted.reward / pace.minutes(n_texts)
    prices = Prices(pay, wanted.screen_out_pay, wanted.fee, wanted.screen_out_share, wanted.exclusion_share)
    designs = _designs(settings, pace, n_own_prompts, len(data.grid.levels))
    with progress("Simulating studies", len(designs)) as advance:
        table = power_table(
            models, designs, pace, prices, wanted.target, wanted.simulations, wanted.seed, advance
        )
    levels = {name: len({levels[name] for levels in data.grid.levels}) for name in data.grid.factors}
    assumptions = {
        "source": basis.source,
        "n_prompts": len(data.prompts) if basis.is_pilot else None,
        "n_raters": len(data.raters) if basis.is_pilot else None,
        "n_texts": n_texts,
        "effect": effect,
        "target": wanted.target,
        "reward": prices.reward(pace.minutes(n_texts)),
        **{name: value for name, value in asdict(prices).items() if name != "hourly_pay"},
        "n_simulations": wanted.simulations,
        **asdict(pace),
    }
    return {
        "power": table,
        "power_assumptions": pl.DataFrame([assumptions]),
        "power_components": pl.DataFrame([model.components() for model in models]),
        "power_analytic": analytic_power(
            {name: n for name, n in levels.items() if n > 1}, [wanted.target, _PAPER_TARGET]
        ),
    }


def _pace(context: Context, basis: _Basis) -> Pace:
    survey, given = context.settings.survey, context.settings.power.minutes_per_text
    per_page = (basis.minutes_per_page or _PAPER_MINUTES_A_PAGE) if given == "auto" else given
    passages = screening_passages(context, survey.screening, list(survey.scales) or basis.data.scales)
    return Pace(per_page, _OPENING_MINUTES + per_page * (len(passages) + survey.attention_checks))


def _designs(settings: Settings, pace: Pace, n_own_prompts: int, n_conditions: int) -> list[Design]:
    """Those asked for. Failing that the survey's own and, in a search or under a time limit, its rivals."""
    wanted = settings.power
    prompts = {*_USUAL_PROMPTS, n_own_prompts} - {0, 1} if wanted.prompts == "auto" else set(wanted.prompts)

    def within(minutes: float, workloads: Sequence[Workload]) -> set[Design]:
        designs = designs_of(workloads, sorted(prompts), wanted.raters, n_conditions)
        return {design for design in designs if pace.minutes(math.ceil(design.mean_texts)) <= minutes}

    limit = wanted.max_minutes or math.inf
    if wanted.texts_per_rater != "auto":
        found = within(limit, wanted.texts_per_rater)
    else:
        found = within(limit, [settings.survey.texts_per_rater or "prompt"])
        if wanted.prompts == "auto" or wanted.max_minutes:
            longest = wanted.max_minutes or _LONG_MINUTES
            sizes = map(pace.texts_in, (min(_SHORT_MINUTES, longest), longest))
            found |= within(longest, ["prompt", "all", *(size for size in sizes if size > 1)])
    if not found:
        raise UserError(
            f"No design has two raters or more and fits in the time. A survey takes "
            f"{pace.overhead_minutes:.1f} minutes, and {pace.minutes_per_text:.1f} for each text. "
            "Raise --max-minutes or --raters."
        )
    return sorted(found)


def _effect(wanted: Power, basis: _Basis, spans: set[float]) -> float | None:
    """The gain to plan for, in scale points. None leaves the basis its own means."""
    if wanted.effect == "observed":
        if not basis.is_pilot and not set(basis.bounds) <= set(EMOTIONS):
            raise UserError("The paper has means for its six emotions only. Give --effect in scale points.")
        return None
    if wanted.effect == "auto":
        return round(_USUAL_EFFECT * min(spans), 9)
    if wanted.effect > min(spans):
        raise UserError(
            f"An effect of {wanted.effect:g} exceeds the scale's {min(spans):g} points. Lower it."
        )
    return wanted.effect
