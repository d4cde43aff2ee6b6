"""Yes/no scales, short Likert scales, and scorers against each other."""

import krippendorff
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy.stats import kendalltau, spearmanr
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa
from statsmodels.stats.proportion import proportion_confint

from benchmarks.agreement import williams
from humaneval_steer import Study, stats


def long(matrix):
    rater, stimulus = np.indices(matrix.shape).reshape(2, -1)
    return pl.DataFrame({"rater": rater, "stimulus": stimulus, "rating": matrix.ravel()})


@given(seed=st.integers(0, 1000), n_raters=st.integers(2, 7))
def test_kappa_is_statsmodelss_and_nominal_alpha_the_krippendorff_packages(seed, n_raters):
    rng = np.random.default_rng(seed)
    matrix = (rng.random((n_raters, 40)) < rng.random(40)).astype(int)
    row = stats.agreement(long(matrix)).filter(metric="nominal").row(0, named=True)
    assert row["kappa"] == pytest.approx(fleiss_kappa(aggregate_raters(matrix.T)[0]), abs=1e-9)
    assert row["alpha"] == pytest.approx(krippendorff.alpha(matrix, level_of_measurement="nominal"), abs=1e-9)
    assert row["kappa_low"] <= row["kappa"] <= row["kappa_high"]


def test_other_scales_have_no_rates_and_no_kappa(draw):
    ratings = draw().with_columns(rating=pl.when(scale="joy").then(0).otherwise("rating"))
    assert stats.rates(ratings).is_empty()
    assert stats.agreement(ratings)["kappa"].is_null().all()


def test_independent_answers_get_wilsons_interval():
    answers = pl.DataFrame({"rater": range(2000), "stimulus": range(2000), "rating": np.arange(2000) < 100})
    found = stats.rates(answers).select("rate", "conf_low", "conf_high").row(0)
    assert found == pytest.approx([0.05, *proportion_confint(100, 2000, method="wilson")], abs=2e-5)


def test_raters_who_echo_each_other_add_nothing():
    answers = (np.arange(50) < 20).astype(int)
    alone, echoed = (stats.rates(long(np.tile(answers, (n, 1)))) for n in (1, 9))
    assert echoed["n_effective"][0] == pytest.approx(49)
    assert_frame_equal(alone.drop("n_ratings", "n_yes"), echoed.drop("n_ratings", "n_yes"))


@pytest.mark.parametrize("layout", ["nested", "crossed", "sparse", "between"])
@pytest.mark.parametrize("cut", [-9, 3, 6])
def test_rates_stay_between_zero_and_one(draw, layout, cut):
    found = stats.rates(draw(layout).with_columns(pl.col("rating") > cut))
    assert found["condition"].to_list().count("unsteered") == 2
    low, rate, high = found.select("conf_low", "rate", "conf_high").to_numpy().T
    assert ((low >= 0) & (low <= rate) & (rate <= high) & (high <= 1) & (low < high)).all()


@pytest.mark.parametrize("words", [("yes", "no"), ("TRUE", "false"), ("Y", "N")])
def test_a_file_of_words_gets_rates_and_kappa(draw, tmp_path, words):
    ratings = draw().filter(scale="joy")
    toxic = pl.when(pl.col("rating") > 3.5).then(pl.lit(words[0])).otherwise(pl.lit(words[1]))
    frame = ratings.select("rater", "prompt", "style", "strength", toxic=toxic)
    frame.write_csv(tmp_path / "answers.csv")
    study = Study(tmp_path / "study.duckdb")
    study.ingest(tmp_path / "answers.csv")
    assert_frame_equal(study.rates(), stats.rates(frame), check_dtypes=False, check_row_order=False)
    assert study.rates()["n_yes"].sum() == (ratings["rating"] > 3.5).sum()
    page = study.build_report().html()
    assert "The proportion of yes answers for toxic was" in page
    assert "κ was" in page


def test_ranks_ignore_the_spacing_of_the_answers(draw):
    likert = draw("sparse", 12, 40).with_columns(pl.col("rating").round().clip(1, 5))
    found, stretched = (
        stats.rank_effects(likert),
        stats.rank_effects(likert.with_columns(pl.col("rating") ** 3)),
    )
    on_ranks = ["contrast", "estimate", "p_adjusted"]
    assert_frame_equal(found.select(on_ranks), stretched.select(on_ranks), abs_tol=1e-5)
    ranked = likert.with_columns(((pl.col("rating").rank() - 0.5) / pl.len()).over("scale"))
    assert_frame_equal(found.select(on_ranks), stats.effects(ranked).select(on_ranks), abs_tol=1e-5)
    assert found["rating_estimate"].to_list() == stats.effects(likert)["estimate"].to_list()
    assert stats.rank_effects(draw()).is_empty()


def test_the_report_says_where_ranks_disagree(tmp_path):
    # B is a point lower on most prompts, and far higher on the rest.
    rows = [
        (f"r{prompt}", prompt, system, rating)
        for prompt in range(200)
        for system, rating in (("A", 2), ("B", 7 if prompt % 10 < 3 else 1))
    ]
    pl.DataFrame(rows, ["rater", "prompt", "system", "fluency"], orient="row").write_csv(tmp_path / "r.csv")
    study = Study(tmp_path / "study.duckdb")
    study.ingest(tmp_path / "r.csv")
    assert study.table("rank_effects").is_empty()
    (row,) = study.rank_effects().to_dicts()
    assert (row["rating_estimate"], row["estimate"]) == pytest.approx((0.8, -0.2))
    assert not row["is_consistent"]
    assert "Some effects do not hold on ranks." in [each.claim for each in study.build_report().findings]


def test_rank_correlations_use_observed_means(draw, scores_of):
    ratings = draw().filter(scale="joy", style="joy").with_columns(is_imputed=pl.col("rater") < 3)
    means = ratings.remove("is_imputed").group_by("stimulus").agg(pl.mean("rating", "text_value"))
    found = stats.alignment(ratings, scores_of(ratings)).filter(level="stimulus")
    expected = [each(means["rating"], means["text_value"]).statistic for each in (spearmanr, kendalltau)]
    assert found.select("spearman", "kendall").row(0) == pytest.approx(expected)


def two_scorers(n):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=n)
    rating, good, poor = truth + rng.normal(size=(3, n)) * np.array([[1], [1], [1.1]])
    texts = pl.DataFrame({"stimulus": range(n), "good": good, "poor": poor})
    scores = texts.unpivot(index="stimulus", variable_name="scorer", value_name="score")
    return long(rating[None]), scores, np.corrcoef([rating, good, poor])


def test_independent_texts_give_williamss_test():
    ratings, scores, r = two_scorers(5000)
    (row,) = stats.scorer_comparisons(ratings, scores).to_dicts()
    assert (row["scorer"], row["reference"]) == ("good", "poor")
    assert row["estimate"] == pytest.approx(r[0, 1] - r[0, 2])
    assert np.log(row["p_value"]) == pytest.approx(np.log(williams(r[0, 1], r[0, 2], r[1, 2], 5000)), rel=0.1)


def test_scorers_are_compared_on_the_texts_that_both_scored():
    ratings, scores, _ = two_scorers(100)
    is_late = pl.col("stimulus") >= 60
    assert_frame_equal(
        stats.scorer_comparisons(ratings, scores.remove(is_late, scorer="poor")),
        stats.scorer_comparisons(ratings, scores.remove(is_late)),
    )


@pytest.mark.parametrize("reversed_ones", [["good"], ["poor"], ["good", "poor"]])
def test_a_scorer_that_runs_the_other_way_compares_the_same(reversed_ones):
    ratings, scores, _ = two_scorers(100)
    sign = pl.when(pl.col("scorer").is_in(reversed_ones)).then(-1).otherwise(1)
    found = stats.scorer_comparisons(ratings, scores.with_columns(pl.col("score") * sign))
    assert found["r", "r_reference"].min_horizontal().item() < 0
    assert_frame_equal(
        found.with_columns(pl.col("r", "r_reference").abs()), stats.scorer_comparisons(ratings, scores)
    )


def test_a_scorer_that_runs_the_other_way_is_worth_as_many_raters():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=50)
    ratings = long(truth + rng.normal(size=(3, 50)))
    scores = pl.DataFrame({"stimulus": range(50), "score": truth + rng.normal(size=50)})
    plain, turned = (
        stats.stand_in(ratings, each)["equivalent_raters"].item()
        for each in (scores, scores.with_columns(-pl.col("score")))
    )
    assert turned == pytest.approx(plain) and plain > 0


def test_a_scorer_in_other_units_is_no_different():
    ratings, scores, _ = two_scorers(100)
    good = scores.filter(scorer="good")
    both = pl.concat([good, good.with_columns(pl.col("score") * 3 + 1, scorer=pl.lit("tripled"))])
    assert stats.scorer_comparisons(ratings, both).select("p_value", "is_significant").row(0) == (None, False)


def test_the_simplicity_metrics(shared, tmp_path):
    folder = shared / "data/simplicity"
    scores = pl.read_csv(folder / "metrics.csv").unpivot(
        index=["sent_id", "sys_name"], variable_name="scorer", value_name="score"
    )
    scores.write_csv(tmp_path / "scores.csv")
    study = Study(tmp_path / "study.duckdb")
    study.ingest(folder / "simplicity_DA_ratings.csv", tmp_path / "scores.csv")
    ratings = pl.read_csv(folder / "simplicity_DA_ratings.csv")
    for table in (study.alignment(), stats.alignment(ratings, scores)):
        for scorer, expected in (("bertscore_P", [0.5955, 0.6384, 0.4566]), ("bleu", [0.482, 0.4771, 0.333])):
            found = table.filter(scorer=scorer, level="stimulus").select("r", "spearman", "kendall").row(0)
            assert found == pytest.approx(expected, abs=5e-5)
    assert "the correlation of bertscore_P over texts was significantly higher" in study.build_report().html()
