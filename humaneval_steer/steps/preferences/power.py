"""Sizing a preference study, from its pilot's votes or from published ones."""

from dataclasses import asdict

import polars as pl
from pydantic import ValidationError

from humaneval_steer.errors import UserError
from humaneval_steer.progress import say
from humaneval_steer.report.text.preferences import power as power_wording
from humaneval_steer.settings import Settings
from humaneval_steer.settings.survey import Survey
from humaneval_steer.stats.preferences.power import Components, vote_components, win_rate_power
from humaneval_steer.stats.preferences.votes import HUMAN
from humaneval_steer.stats.ratings.power.designs import Prices
from humaneval_steer.steps.preferences.survey import find_matches, surveyed_stimuli
from humaneval_steer.steps.shared.context import Context
from humaneval_steer.steps.shared.plans import store_plan
from humaneval_steer.survey.ratings.scales import EMOTIONS

# `vote_components` of the crowd's votes in LLMFAO (Ustalov, 2023).
PUBLISHED = Components(prompt=0.0284, rater=0.0357, residual=0.0728)

_USUAL_PROMPTS = (10, 20, 30, 40, 50, 60, 80, 100, 150, 200, 300, 400, 600)
_USUAL_EFFECT = 0.1
_HOURLY_PAY = 9.0
_MINUTES_A_PAIR = 0.75


def plan_votes(context: Context) -> pl.DataFrame:
    """Power and cost for each number of prompts and of raters per pair. The plan is stored."""
    settings = context.settings
    wanted, size = settings.power, settings.survey.pairs_per_rater
    votes, source, n_matches, n_own_prompts = _study(context, settings)
    components = PUBLISHED
    if len(votes):
        try:
            components = vote_components(votes)
        except UserError as error:
            raise UserError(
                f"This study can't be sized from the pilot. {error} Or use --source paper."
            ) from None
    elif wanted.source == "pilot":
        raise UserError(f"{context.warehouse.path} has no votes. Ingest a pilot, or use --source paper.")
    effect = _USUAL_EFFECT if wanted.effect == "auto" else wanted.effect
    if isinstance(effect, str) or effect >= 0.5:
        raise UserError("For votes, --effect is the win rate's lead over one half, such as 0.1 for 60%.")
    pace = _MINUTES_A_PAIR if wanted.minutes_per_text == "auto" else 2 * wanted.minutes_per_text
    minutes = pace * (size + settings.survey.catch_pairs_for(size))
    if wanted.max_minutes and minutes > wanted.max_minutes:
        raise UserError(f"The survey takes about {minutes:.0f} minutes. Lower `pairs_per_rater` in [survey].")
    hourly_pay = _HOURLY_PAY if wanted.reward == "auto" else 60 * wanted.reward / minutes
    # The survey screens nobody out: those who fail the catch pairs finish, and are paid.
    prices = Prices(hourly_pay, 0, wanted.fee, 0, wanted.exclusion_share)
    prompts = {*_USUAL_PROMPTS, n_own_prompts} - {0, 1} if wanted.prompts == "auto" else set(wanted.prompts)
    rows = []
    for n_prompts in sorted(prompts):
        for per_pair in sorted(set(wanted.raters)):
            n_raters = per_pair * -(-n_prompts * n_matches // size)
            power = win_rate_power(components, effect, n_prompts, per_pair, n_raters, n_matches)
            design = {"n_prompts": n_prompts, "raters_per_prompt": per_pair, "n_pairs": n_prompts * n_matches}
            costs = prices.of(n_raters, minutes)
            effort = {
                "texts_per_rater": 2 * size,
                "minutes": minutes,
                "rater_hours": costs["n_paid"] * minutes / 60,
            }
            rows.append(
                {"design": "pairs", **design, "n_raters": n_raters, "power": power, **effort, **costs}
            )
    designs = pl.DataFrame(rows).with_columns(is_enough=pl.col("power") >= wanted.target)
    is_enough, place = pl.col("is_enough"), pl.int_range(pl.len())
    order = place.sort_by(~is_enough, pl.when(is_enough).then("cost"), -pl.col("power")).first()
    designs = designs.with_columns(is_cheapest=is_enough & (place == order))
    assumptions = {
        "source": source,
        "n_prompts": votes["prompt"].drop_nulls().n_unique() if len(votes) else None,
        "n_raters": votes["rater"].drop_nulls().n_unique() if len(votes) else None,
        "n_texts": 2 * size,
        "effect": effect,
        "target": wanted.target,
        "reward": prices.reward(minutes),
        **{name: value for name, value in asdict(prices).items() if name != "hourly_pay"},
        "n_simulations": 0,
        "minutes_per_text": pace / 2,
        "overhead_minutes": minutes - pace * size,
    }
    store_plan(context, _tables(designs, assumptions, components, n_matches))
    given = assumptions | {"n_contrasts": n_matches, "currency": wanted.currency}
    say(
        "\n".join(
            [power_wording.basis(given), power_wording.prices(given), power_wording.verdict(designs, given)]
        )
    )
    best = power_wording.best_design(designs)
    if best["n_pairs"] > settings.survey.max_pairs:
        say(_making_room(best["n_pairs"]))
    return designs


def _making_room(n_pairs: int) -> str:
    try:
        Survey(max_pairs=n_pairs)
    except ValidationError:
        return "That is more than `survey` can hold. Compare fewer conditions, or each with a baseline only."
    return f"It needs `max_pairs = {n_pairs}` in [survey]."


def _tables(
    designs: pl.DataFrame, assumptions: dict[str, object], components: Components, n_matches: int
) -> dict[str, pl.DataFrame]:
    """The plan in the tables of a rating study's. One pair differs, and no simulation adds an error."""
    same = dict.fromkeys(["conf_low", "conf_high", "power_all", "power_weakest"], "power")
    spread = {f"sd_{name}": variance**0.5 for name, variance in asdict(components).items()}
    unused = {"sd_text": 0.0, "sd_rater_by_text": 0.0}
    return {
        "power": designs.drop("n_pairs").with_columns(**same, weakest=pl.lit("the pair")),
        "power_assumptions": pl.DataFrame([assumptions]),
        "power_components": pl.DataFrame([{"scale": "votes", "n_contrasts": n_matches, **spread, **unused}]),
    }


def _study(context: Context, settings: Settings) -> tuple[pl.DataFrame, str, int, int]:
    """The pilot's votes, the source of the variances, the pairs of conditions to meet, and the prompts."""
    votes, source, n_matches, n_prompts = pl.DataFrame(), "paper", 0, 0
    if context.warehouse.path.exists():
        with context.warehouse.read() as reader:
            stimuli = surveyed_stimuli(reader, settings)
            n_matches, n_prompts = len(find_matches(reader, settings, stimuli)), stimuli["prompt"].n_unique()
            if settings.power.source != "paper":
                votes = reader.query("from analysis_preferences where source = ?", [HUMAN])
            if len(votes):
                source = "simulated pilot" if reader.value("select is_simulated from design") else "pilot"
    if not n_matches and "generation" in settings.model_fields_set:
        styles = settings.generation.styles
        n_styles = len(EMOTIONS if styles == "all" else styles)
        n_matches = n_styles * len([strength for strength in settings.generation.strengths if strength])
    return votes, source, max(n_matches, 1), n_prompts
