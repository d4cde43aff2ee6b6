"""The literals are afex 1.2.1's aov_ez on the same seeded ratings: df1, df2, F, partial eta squared, p."""

import numpy as np
import pingouin
import polars as pl
import pytest

from humaneval_steer import stats

FOUR = (0.0, 0.1, 0.2, 0.3)


def by_rater(ratings, factors=None):
    found = stats.anova(ratings.filter(scale="anger"), factors).filter(unit="rater")
    return {row["term"]: row for row in found.to_dicts()}


def numbers(row):
    return [row[name] for name in ("df1", "df2", "f", "eta_p2", "p_value")]


def test_two_way_is_pingouins(draw):
    ratings = draw().filter(scale="anger")
    for unit in ("rater", "prompt"):
        ours = stats.anova(ratings).filter(unit=unit)
        theirs = pingouin.rm_anova(ratings.to_pandas(), "rating", ["style", "strength"], unit, effsize="np2")
        np.testing.assert_allclose(
            ours.select("f", "epsilon", "p_value", "eta_p2"), theirs[["F", "eps", "p_GG_corr", "np2"]]
        )


def test_three_way_is_afexs(draw):
    ratings = draw("crossed", 3, 12, strengths=FOUR).rename({"prompt": "model"})
    found = by_rater(ratings, ["style", "strength", "model"])
    assert len(found) == 7
    triple = found["style:strength:model"]
    assert numbers(triple) == pytest.approx(
        [3.406046713, 37.46651385, 6.613937396, 0.3754945443, 6.99411833e-4]
    )
    assert [triple["mauchly_w"], triple["mauchly_p"]] == pytest.approx([0.07591095419, 0.341177798])
    assert found["strength"]["mauchly_p"] == pytest.approx(0.34163515953)


def test_mixed_with_unequal_groups_is_afexs(draw):
    ratings = draw(strengths=FOUR, n_raters=23).filter((pl.col("rater") < 9) == (pl.col("style") == "anger"))
    found = by_rater(ratings)
    assert [row["kind"] for row in found.values()] == ["between", "within", "mixed"]
    assert [numbers(row) for row in found.values()] == [
        pytest.approx([1, 21, 6.371116207, 0.23276786226, 0.01972204225]),
        pytest.approx([2.626184354, 55.14987142, 4.046568882, 0.16156180517, 0.01464694201]),
        pytest.approx([2.626184354, 55.14987142, 2.039056610, 0.08850434478, 0.12644537692]),
    ]
    assert found["strength"]["mauchly_p"] == pytest.approx(0.5212888144)


def test_between_with_unequal_groups_is_afexs(draw):
    found = by_rater(draw("between", n_raters=27))
    assert numbers(found["strength"]) == pytest.approx([2, 21, 2.8289701129, 0.21224221293, 0.08168144302])
    assert found["style:strength"]["f"] == pytest.approx(0.6891132429)


def test_mauchly_is_null_with_fewer_units_than_contrasts(draw):
    found = stats.anova(draw(n_prompts=3, strengths=FOUR)).filter(term="strength", scale="anger")
    assert dict(found.select("unit", pl.col("mauchly_p").is_null()).rows()) == {
        "rater": False,
        "prompt": True,
    }


def test_an_incomplete_rater_is_dropped_aloud(draw, notes):
    ratings = draw()
    found = by_rater(ratings.filter((pl.col("rater") > 0) | (pl.col("strength") > 0)))
    assert found["style"]["f"] == pytest.approx(by_rater(ratings.filter(pl.col("rater") > 0))["style"]["f"])
    assert "leaves out the raters that lack a condition (1)" in notes()


def test_sparse_raters_leave_the_table_by_prompt(draw, notes):
    found = stats.anova(draw("sparse", 6, 60, strengths=(0, 0.1, 0.2, 0.3, 0.4, 0.5)))
    assert set(found["unit"]) == {"prompt"}
    assert "no ANOVA by rater, because most raters lack some conditions" in notes()


def test_unsteered_text_with_a_style_of_its_own_is_left_out(draw, notes):
    ratings = draw().with_columns(style=pl.when(strength=0).then(pl.lit("none")).otherwise("style"))
    steered = by_rater(ratings.filter(pl.col("strength") > 0))
    assert by_rater(ratings)["style:strength"]["f"] == pytest.approx(steered["style:strength"]["f"])
    assert "The baseline is left out" in notes()


def test_a_grid_with_a_hole_is_one_factor(draw):
    assert list(by_rater(draw().remove(style="joy", strength=0.2))) == ["condition"]


def test_constant_ratings_have_no_f(draw, notes):
    assert stats.anova(draw().with_columns(rating=0.1))["f"].is_null().all()
    assert "no error variance" in notes()
