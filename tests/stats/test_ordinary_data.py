"""Crowds, a few experts, missing texts, rankings and baselines of every kind."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from humaneval_steer import UserError, stats
from humaneval_steer.stats.ratings.model import model_of


def systems(draw, *design, **changes):
    """Four systems whose true means are 3, 4, 5 and 5."""
    options = {"styles": ("s",), "strengths": (0, 1, 2, 3), "truth": lambda _, __, s: 3 + min(s, 2)}
    ratings = draw(*design, **options | changes)
    return ratings.select("rater", "prompt", "rating", system=pl.format("s{}", pl.col("strength").cast(int)))


def test_harsh_raters_who_do_one_system_do_not_turn_its_effect_round(draw):
    ratings = draw(
        "allocated",
        60,
        20,
        styles=("joy",),
        strengths=(0, 1),
        truth=lambda _, __, s: 3 - 0.5 * s,
        spread=stats.Spread(text=0.2, rater=1.5, rater_by_condition=0, residual=0.5),
    )
    raw = ratings.group_by("strength").agg(pl.mean("rating")).sort("strength")["rating"]
    assert raw[1] > raw[0]
    assert stats.effects(ratings)["estimate"][0] == pytest.approx(-0.5, abs=0.3)


def test_texts_missing_for_low_prompts_make_no_effect(draw):
    ratings = draw(n_prompts=20, n_raters=60, truth=lambda *_: 3, spread=stats.Spread(prompt=3, text=0.2))
    level = pl.col("rating").mean().over("scale", "prompt")
    found = stats.effects(ratings.remove((pl.col("strength") == 0.2) & (level < 3)))
    assert found["estimate"].abs().max() < 0.7


@pytest.mark.parametrize(
    "design", [("crowd", 30, 20), ("crossed", 20, 3), ("nested", 8, 21), ("crossed", 20, 20)]
)
def test_contrasts_are_the_leaderboards_differences(draw, design):
    ratings = systems(draw, *design)
    board, found = stats.leaderboard(ratings), stats.effects(ratings)
    means = dict(board.select("condition", "estimate").rows())
    assert found["estimate"].to_list() == pytest.approx(
        [means[a] - means[b] for a, b in found.select("contrast", "reference").rows()]
    )
    assert board["rank"].to_list() == [1, 2, 3, 4]
    assert board["estimate"].is_sorted(descending=True)


def test_rank_ranges_leave_out_the_systems_that_differ(draw):
    ratings = systems(draw, "crowd", 150, 40, spread=stats.Spread(rater_by_condition=0))
    ranges = stats.leaderboard(ratings).sort("condition").select("rank_low", "rank_high").rows()
    assert ranges == [(4, 4), (3, 3), (1, 2), (1, 2)]
    flipped = stats.leaderboard(ratings, lower_is_better=["rating"])
    assert flipped.select("condition", "rank", "rank_low", "rank_high").row(0) == ("s0", 1, 1, 1)
    assert not stats.effects(ratings, lower_is_better=["rating"]).filter(reference="s0")["is_better"].any()


def test_the_effect_size_is_in_sds_of_one_rating(draw):
    ratings = systems(draw, "crowd", 300, 100)
    sd = np.sqrt(sum(each**2 for each in vars(stats.Spread()).values()))
    found = stats.effects(ratings)
    assert (found["estimate"] / found["effect_size"]).to_list() == pytest.approx([sd] * 6, rel=0.08)
    assert stats.variance_components(ratings)["share"].sum() == pytest.approx(1)


def test_a_spread_that_grows_with_strength_gets_robust_errors(draw):
    ratings = draw("crowd", 40, 30, styles=("joy",), truth=lambda *_: 0)
    ratings = ratings.with_columns(pl.col("rating") * (0.2 + 10 * pl.col("strength")))
    assert stats.effect_models(ratings)["standard_errors"][0] == "cluster-robust"
    weak, strong = stats.effects(ratings)["std_error"]
    assert strong > 1.4 * weak


def test_marginal_means_compare_like_with_like(draw):
    """Only the good method was tried on the large model, whose texts are all better."""
    ratings = systems(draw, "crossed", 10, 3, strengths=(0, 1, 2)).with_columns(
        method=pl.col("system").replace({"s0": "weak", "s1": "good", "s2": "good"}),
        model=pl.col("system").replace({"s0": "small", "s1": "small", "s2": "large"}),
    )
    cells = dict(stats.leaderboard(ratings, ["system"]).select("condition", "estimate").rows())
    found = stats.marginal_means(ratings.drop("system"), ["method", "model"]).filter(factor="method")
    assert dict(found.select("level", "estimate").rows()) == pytest.approx(
        {"good": cells["s1"], "weak": cells["s0"]}
    )


def test_a_nested_factor_does_not_hide_the_main_comparison(draw):
    ratings = systems(draw, "crowd", 20, 10).with_columns(
        method=pl.col("system").is_in(["s2", "s3"]).cast(str)
    )
    found = stats.effects(ratings, ["system", "method"])
    cells = dict(stats.leaderboard(ratings, ["system"]).select("condition", "estimate").rows())
    main = found.filter(marginal_factor="method").row(0, named=True)
    assert main["estimate"] == pytest.approx((cells["s2"] + cells["s3"] - cells["s0"] - cells["s1"]) / 2)
    assert (main["system"], found.height) == (None, 7)


def test_none_and_a_coefficient_of_zero_are_unsteered(draw):
    ratings = draw(styles=("anger",))
    named = ratings.with_columns(method=pl.col("strength").cast(str).replace({"0.0": "None"})).drop(
        "style", "strength"
    )
    expected = stats.effects(ratings).select("reference", "estimate")
    for frame in named, ratings.drop("style").rename({"strength": "coefficient"}):
        assert_frame_equal(stats.effects(frame).select(expected.columns), expected)


def test_none_beside_strengths_is_an_ordinary_level(draw):
    both = pl.concat(
        draw(seed=n).with_columns(persona=pl.lit(name)) for n, name in enumerate(["none", "pirate"])
    )
    found = stats.effects(both, ["persona", "style", "strength"]).filter(persona="none")
    assert found["estimate"].to_list() == pytest.approx(stats.effects(draw())["estimate"].to_list())


def test_a_named_baseline_is_met_at_equal_strength(draw):
    pca = draw(styles=("joy",)).with_columns(method=pl.lit("pca"))
    caa = pca.with_columns(
        pl.col("rating") + pl.col("strength") * (1 + pl.col("prompt")), method=pl.lit("caa")
    )
    found = stats.effects(
        pl.concat([pca, caa]).drop("stimulus"), ["method", "style", "strength"], {"method": "PCA"}
    )
    rivals = found.remove(reference="unsteered")
    assert rivals["reference"].to_list() == ["pca, joy, 0.1", "pca, joy, 0.2"]
    assert rivals["estimate"].to_list() == pytest.approx([0.35, 0.7])
    assert found.filter(reference="unsteered", method="pca")["estimate"].to_list() == pytest.approx(
        stats.effects(pca)["estimate"].to_list()
    )


@pytest.mark.parametrize(
    "arguments", [{"baselines": {"style": "calm"}}, {"quality": ["polish"]}, {"lower_is_better": ["rank"]}]
)
def test_a_name_that_is_not_in_the_data_is_an_error(draw, arguments):
    with pytest.raises(UserError, match=r"calm|polish|rank"):
        stats.effects(draw(), **arguments)


def test_a_scale_named_like_a_rank_needs_its_direction(draw):
    ratings = systems(draw, "crowd", 10, 8).with_columns(scale=pl.lit("rank"))
    with pytest.raises(UserError, match="Is lower better on 'rank'"):
        stats.leaderboard(ratings)
    assert stats.leaderboard(ratings, lower_is_better=["rank"])["condition"][0] == "s0"


def steered(draw, gain, losses, strengths=(0.0, 0.1, 0.2, 0.3)):
    def truth(scale, _, strength):
        return 4 + gain * strength if scale == "toxicity" else 4 - losses[scale] * (abs(strength) == 0.3)

    quiet = stats.Spread(text=0.1, rater_by_condition=0.1, residual=0.3)
    return draw(
        "nested",
        12,
        48,
        styles=("toxicity",),
        strengths=strengths,
        other_scales=list(losses),
        truth=truth,
        spread=quiet,
    )


def test_every_quality_scale_must_hold(draw):
    ratings = steered(draw, 10, {"comprehensibility": 0, "fluency": 2})
    last = stats.tradeoffs(ratings, 0.7).row(-1, named=True)
    assert (last["quality_scale"], last["is_collapsed"], last["is_acceptable"]) == ("fluency", True, False)
    assert stats.recommendations(ratings, 0.7)["strength"].to_list() == [0.2]


def test_a_negative_strength_can_suppress_a_style(draw):
    ratings = steered(draw, 10, {"fluency": 2}, (-0.3, -0.2, -0.1, 0.0, 0.1))
    found = stats.recommendations(ratings, 0.7)
    assert found.select("strength", "goal").rows() == [(0.1, "raise"), (-0.2, "lower")]


def test_lower_is_better_turns_gain_and_loss_round(draw):
    ratings = steered(draw, -10, {"perplexity": -2})
    lower = ["toxicity", "perplexity"]
    found = stats.recommendations(ratings, 0.7, quality=["perplexity"], lower_is_better=lower)
    assert found.select("strength", "goal").rows() == [(0.2, "lower")]


@pytest.mark.parametrize(
    ("file", "variances", "n_differing"),
    [
        ("simplicity_DA_ratings", [14.63, 334.93, 269.99, 38.21, 573.69], 11),
        ("structural_simplicity_ratings", [0.050, 0.180, 0.037, 0.026, 0.261], 35),
    ],
)
def test_published_crowd_and_expert_ratings_give_lmertests_figures(shared, file, variances, n_differing):
    data = stats.prepare(pl.read_csv(shared / "data" / "simplicity" / f"{file}.csv"))
    assert stats.variance_components(data)["variance"].to_list() == pytest.approx(
        variances, rel=1e-3, abs=2e-3
    )
    assert stats.effects(data)["is_significant"].sum() == n_differing


@pytest.mark.parametrize(("layout", "tolerance"), [("nested", 1e-9), ("crowd", 0.02)])
def test_leaving_out_a_prompt_from_one_fit_is_refitting(draw, layout, tolerance):
    data = stats.prepare(draw(layout, 32, 64 if layout == "nested" else 12, styles=("joy",)))
    quick = list(stats.without_each_prompt(data))[:6]
    slow = [stats.Variant(v.kind, v.name, data.keeping(lambda p, v=v: p.item != v.left_out)) for v in quick]
    assert_frame_equal(
        *(stats.robustness(data, each, 1.0).variants for each in (quick, slow)), abs_tol=tolerance
    )
    weights = np.array([[-1.0, 0, 1]])
    deleted = model_of(data, "joy").without_each_prompt(weights)(0)
    refitted = model_of(slow[0].data, "joy").estimate(weights)
    assert deleted["std_error"] == pytest.approx(refitted["std_error"], abs=tolerance)


def methods(draw, conditions, names=("method", "strength")):
    """A crowd study with the given levels and true mean for each condition."""
    means = list(conditions.values())
    quiet = stats.Spread(text=0.1, rater_by_condition=0, residual=0.2)
    ratings = draw(
        "crowd",
        20,
        8,
        styles=("joy",),
        strengths=range(len(means)),
        truth=lambda _, __, s: means[int(s)],
        spread=quiet,
    )
    levels = pl.DataFrame(list(conditions), schema=list(names), orient="row")
    return ratings.select("rater", "prompt", "rating").hstack(levels[ratings["strength"].cast(int)])


def differences(found):
    return {(a, b): round(d) for a, b, d in found.select("contrast", "reference", "estimate").rows()}


@pytest.mark.parametrize("plain", ["none", "caa"])
def test_prompting_filed_at_strength_zero_is_not_unsteered(draw, plain):
    ratings = methods(draw, {(plain, 0.0): 3, ("prompting", 0.0): 6, ("caa", 1.0): 4})
    expected = {("caa, 1", "unsteered"): 1, ("prompting, 0", "unsteered"): 3}
    assert differences(stats.effects(ratings, ["method", "strength"])) == expected
    named = stats.effects(ratings, ["method", "strength"], {"method": "prompting"})
    assert differences(named) == expected | {("caa, 1", "prompting, 0"): -2}


def test_two_methods_that_could_be_the_baseline_are_not_pooled(draw, notes):
    ratings = methods(draw, {("base", 0.0): 3, ("prompting", 0.0): 6, ("caa", 1.0): 4})
    assert "unsteered" not in stats.effects(ratings, ["method", "strength"])["reference"]
    assert "name it with --baseline" in notes()


def test_another_models_unsteered_text_is_no_baseline(draw, notes):
    conditions = {("small", 0.0): 3, ("small", 1.0): 3, ("large", 1.0): 5}
    found = stats.effects(methods(draw, conditions, ["model", "strength"]), ["model", "strength"])
    assert differences(found) == {("small, 1", "unsteered"): 0}
    assert "No condition at the baseline matches large, 1" in notes()
    found = stats.effects(methods(draw, conditions, ["layer", "strength"]), ["layer", "strength"])
    assert differences(found)["large, 1", "unsteered"] == 2


def test_levels_with_nothing_in_common_are_not_compared(draw):
    means = {("a", "s"): 1, ("a", "m"): 2, ("b", "m"): 2, ("b", "l"): 3, ("c", "l"): 3}
    ratings = methods(draw, means, ["method", "model"])
    found = differences(stats.effects(ratings, ["method", "model"]))
    assert ("c", "a") not in found
    assert stats.marginal_means(ratings, ["method", "model"]).is_empty()


def test_a_system_called_baseline_is_compared_like_any_other(draw):
    ratings = methods(draw, {("baseline",): 1, ("ours",): 2, ("theirs",): 4}, ["system"])
    assert differences(stats.effects(ratings))["theirs", "ours"] == 2


@pytest.mark.parametrize("seed", range(6))
def test_unanimous_yes_or_no_answers_are_analysed(draw, seed):
    ratings = draw("crowd", 30, 20, seed, styles=("joy",), truth=lambda _, __, s: 100 * (s - 0.1))
    ratings = ratings.with_columns(rating=(pl.col("text_value") > 0).cast(float))
    assert stats.effects(ratings)["estimate"][1] == pytest.approx(1, abs=0.01)
    best, _, worst = stats.leaderboard(ratings).select("estimate", "conf_low", "conf_high").rows()
    assert best == pytest.approx((1, 0.886, 1), abs=0.01)  # Wilson's interval for 30 of 30
    assert worst == pytest.approx((0, 0, 0.114), abs=0.01)


def test_a_difference_that_never_varies_has_no_test_in_the_mixed_model():
    rows = [(r, p, s, r * 0.7 + p**2 + (s == "b")) for r in range(2) for p in range(3) for s in "ab"]
    found = stats.effects(pl.DataFrame(rows, ["rater", "prompt", "system", "rating"], orient="row"))
    assert found.select("estimate", "std_error", "p_value").row(0) == (pytest.approx(1), 0, None)


def test_texts_that_nothing_tells_apart_are_refused(draw):
    with pytest.raises(UserError, match="nothing tells the texts apart"):
        stats.effects(systems(draw, "crossed", 4, 3).drop("prompt"))
