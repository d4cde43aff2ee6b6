"""Leaving out each prompt, from one fit wherever that will do."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from humaneval_steer import stats
from humaneval_steer.stats.ratings import model


def rated(layout, n_prompts, n_raters):
    def truth(scale, style, strength):
        return 3 + 4 * strength * (scale == style)

    design = stats.SyntheticStudy(layout, n_prompts, n_raters, ["joy"], [0, 0.1, 0.2], ["fluency"], truth)
    return design.draw(0).drop("text_value")


def assert_same_as_refits(data, prompts):
    quick = [variant for variant in stats.without_each_prompt(data) if variant.left_out in prompts]
    slow = [stats.Variant(v.kind, v.name, data.keeping(lambda p, v=v: p.item != v.left_out)) for v in quick]
    ours, refitted = (stats.robustness(data, each, 0.7, ["fluency"]) for each in (quick, slow))
    assert_frame_equal(ours.variants, refitted.variants)
    assert_frame_equal(ours.changes, refitted.changes)


def test_a_small_study_with_both_tests_gets_the_results_of_refits():
    spread = pl.when(scale="joy").then(1 + 40 * pl.col("strength")).otherwise(1)
    data = stats.prepare(rated("nested", 8, 24).with_columns(rating=(pl.col("rating") - 3) * spread))
    assert dict(stats.effect_models(data)["scale", "test"].rows()) == {
        "fluency": "mixed model",
        "joy": "paired t-test",
    }
    assert_same_as_refits(data, range(8))


def test_a_prompt_that_holds_all_the_variance_is_refitted():
    is_odd = (pl.col("prompt") == 0) & (pl.col("strength") > 0)
    flat = pl.when(scale="fluency").then(5.0 - is_odd).otherwise("rating")
    assert_same_as_refits(stats.prepare(rated("nested", 32, 64).with_columns(rating=flat)), [0, 1])


@pytest.mark.parametrize(("layout", "n_raters"), [("nested", 80), ("crossed", 30), ("crowd", 12)])
def test_many_prompts_take_no_further_fit(layout, n_raters, monkeypatch):
    data = stats.prepare(rated(layout, 40, n_raters))
    stats.effects(data, quality=["fluency"])
    monkeypatch.delattr(model, "sampling_of")
    assert stats.robustness(data, stats.without_each_prompt(data), 0.7, ["fluency"]).variants.height == 40
