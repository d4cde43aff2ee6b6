import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_1samp

from humaneval_steer import stats

STRENGTHS = (0.0, 0.1, 0.2, 0.3, 0.4)
QUIET = stats.Spread(text=0.15, rater_by_condition=0.1, residual=0.4)


@pytest.fixture
def planted(draw):
    """Anger with the given gains and losses at the four strengths. Joy does nothing."""

    def drawn(gains, losses=(0, 0, 0, 0)):
        def truth(scale, style, strength):
            place = STRENGTHS.index(strength)
            if scale == "comprehensibility":
                return 6 - (0, *losses)[place]
            return 2 + (scale == style == "anger") * (0, *gains)[place]

        design = {"strengths": STRENGTHS, "other_scales": ["comprehensibility"], "spread": QUIET}
        return draw(n_prompts=30, n_raters=60, truth=truth, **design)

    return drawn


def choice(ratings):
    return stats.recommendations(ratings, margin=0.7).select("strength", "tied_strengths", "reason").rows()


@pytest.mark.parametrize(
    ("gains", "losses", "best"),
    [
        ((1, 2, 3, 4), (0, 0, 0, 0), 0.4),
        ((1, 3, 2, 1), (0, 0, 0, 0), 0.2),
        ((1, 2, 3, 4), (0, 0.2, 0.3, 2), 0.3),
        ((1, 2, 3, 4), (0, 2, 0, 0), 0.1),  # quality that recovers later does not count
        ((1, 2, 3, 4), (0, 0.7, 1, 2), 0.1),  # a loss at the margin is not ruled out
        ((0, 2, 3, 4), (0, 2, 2, 2), None),
        ((-1, -2, -3, -4), (0, 0, 0, 0), None),
    ],
)
def test_the_planted_strength_is_recommended(planted, gains, losses, best):
    anger, joy = choice(planted(gains, losses))
    assert anger[:2] == (best, [])
    assert joy == (None, [], "No gain in joy was established at any strength.")


def test_a_plateau_is_a_tie(planted):
    best, tied, reason = choice(planted((1, 3, 3, 3)))[0]
    assert sorted([best, *tied]) == [0.2, 0.3, 0.4]
    assert "can't be told apart" in reason


def test_no_measure_of_quality_means_no_recommendation(planted):
    best, _, reason = choice(planted((1, 2, 3, 4)).remove(scale="comprehensibility"))[0]
    assert best is None
    assert "no measure of quality" in reason


def test_the_quality_bound_is_one_sided(planted):
    ratings = planted((1, 2, 3, 4))
    rating = pl.col("rating")
    change = rating.filter(style="anger", strength=0.1).mean() - rating.filter(strength=0).mean()
    changes = ratings.filter(scale="comprehensibility").group_by("prompt").agg(change)["rating"]
    expected = ttest_1samp(changes, 0, alternative="greater").confidence_interval().low
    assert stats.tradeoffs(ratings, 0.7)["quality_bound"][0] == pytest.approx(expected)


def test_the_trend_is_the_t_test_of_each_prompts_slope(draw):
    ratings = draw(n_prompts=30, n_raters=60, strengths=(0.0, 0.1, 0.4)).filter(scale="anger")
    means = (
        ratings.filter((pl.col("style") == "anger") | (pl.col("strength") == 0))
        .group_by("prompt", "strength")
        .agg(pl.mean("rating"))
    )
    slopes = [np.polyfit(part["strength"], part["rating"], 1)[0] for part in means.partition_by("prompt")]
    row = stats.trends(ratings).row(0, named=True)
    assert [row["estimate"], row["p_value"]] == pytest.approx(
        [np.mean(slopes), ttest_1samp(slopes, 0).pvalue]
    )


def test_spillover_finds_the_leak(draw):
    ratings = draw(truth=lambda scale, style, strength: 10 * strength * (style == "anger"), spread=QUIET)
    found = stats.spillover(ratings).filter(family="spillover")
    assert found.select("style", "scale", "is_significant").rows() == [
        ("anger", "joy", True),
        ("joy", "anger", False),
    ]
    assert found["estimate"][0] == pytest.approx(1.5, abs=0.3)


def test_controls_are_met_by_style_and_strength(draw):
    grid = draw().with_columns(method=pl.lit("style_vector"), is_control=False)
    random = grid.filter(pl.col("strength") > 0).with_columns(
        pl.col("rating") - 10 * pl.col("strength"), method=pl.lit("random_vector"), is_control=True
    )
    asked = grid.filter(style="joy", strength=0.2).with_columns(
        pl.col("rating") + 1, strength=pl.lit(None, pl.Float64), method=pl.lit("prompt"), is_control=True
    )
    found = stats.control_comparisons(pl.concat([grid, random, asked]))
    assert found.filter(control_method="random_vector")["estimate"].to_list() == pytest.approx([1, 2, 1, 2])
    prompted = found.filter(control_method="prompt")
    assert prompted.select("style", "strength", "scale").rows() == [("joy", 0.1, "joy"), ("joy", 0.2, "joy")]
    assert prompted["estimate"][1] == pytest.approx(-1)


def test_a_moderator_is_a_difference_in_gain_not_in_level(draw, notes):
    people = pl.DataFrame({"rater": range(60)}).with_columns(
        sex=pl.when(pl.col("rater") < 24)
        .then(pl.lit("m"))
        .when(pl.col("rater") < 57)
        .then(pl.lit("f"))
        .otherwise(pl.lit("x")),
        age=pl.when(rater=59).then(pl.lit("Prefer not to say")).otherwise(pl.col("rater").mod(7).cast(str)),
        country=pl.lit("NZ"),
    )
    bonus = (pl.col("rater") < 24) * (2 + ((pl.col("scale") == "anger") & (pl.col("strength") > 0)))
    ratings = draw(n_raters=60, spread=QUIET).with_columns(pl.col("rating") + bonus)
    found = stats.moderators(ratings, people.unpivot(index="rater", variable_name="field"))
    assert set(found.select("rater_group", "reference_group").rows()) == {("m", "f"), ("over 3", "up to 3")}
    assert found.filter("is_significant").select("style", "rater_group", "estimate").rows() == [
        ("anger", "m", pytest.approx(1, abs=0.3))
    ]
    assert "country does not have two groups" in notes()


def test_fatigue_finds_drift_and_growing_noise(draw):
    ratings = draw(n_prompts=12, n_raters=120, spread=QUIET).filter(scale="anger")
    ratings = ratings.sample(fraction=1, shuffle=True, seed=0).with_columns(
        position=pl.int_range(pl.len()).over("rater")
    )
    is_late, noise = pl.col("position") > 2, pl.Series(np.random.default_rng(0).normal(0, 2, ratings.height))
    drifting = stats.fatigue(ratings.with_columns(pl.col("rating") + is_late))
    noisy = stats.fatigue(ratings.with_columns(pl.col("rating") + is_late * noise))
    assert drifting["estimate"][0] == pytest.approx(1, abs=0.1)
    assert noisy.select("measure", "is_significant").rows() == [("level", False), ("disagreement", True)]
    assert not stats.fatigue(ratings)["is_significant"].any()


def test_robustness_names_the_prompt_that_hides_an_effect(planted):
    is_odd = (pl.col("prompt") == 3) & (pl.col("strength") == 0.4) & (pl.col("scale") == "anger")
    data = stats.prepare(planted((1, 2, 3, 4)).with_columns(pl.col("rating") - 75 * is_odd))
    found = stats.robustness(data, stats.without_each_prompt(data), margin=0.7)
    assert found.variants.height == 30
    assert found.changes.select("variant", "subject", "main", "changed_to").rows() == [
        ("without prompt 3", "anger, 0.4", "not supported", "higher"),
        ("without prompt 3", "anger", "0.3", "0.4"),
    ]
