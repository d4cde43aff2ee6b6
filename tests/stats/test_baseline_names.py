"""What `reference` calls the baseline, and the damage that is measured from it."""

from itertools import product

import numpy as np
import polars as pl
import pytest

from humaneval_steer import stats
from humaneval_steer.stats.ratings.damage import control_damage, damage_table


def rated(**factors):
    rows = pl.DataFrame(
        list(product("abc", "pqrs", *factors.values())), ["rater", "prompt", *factors], orient="row"
    )
    return rows.with_columns(scale=pl.lit("fluency"), rating=np.random.default_rng(0).normal(size=len(rows)))


@pytest.mark.parametrize(
    ("factors", "baselines", "expected"),
    [
        ({"system": ["gpt", "tuned"]}, {"system": "gpt"}, {"tuned": "gpt"}),
        ({"condition": ["baseline", "tuned"]}, None, {"tuned": "baseline"}),
        ({"temperature": [0.5, 1.0]}, {"temperature": 0.5}, {"1": "0.5"}),
        ({"style": ["neutral", "joy"]}, {"style": "neutral"}, {"joy": "neutral"}),
        (
            {"system": ["gpt", "tuned"], "domain": ["news", "wiki"]},
            {"system": "gpt"},
            {"tuned, news": "gpt, news", "tuned, wiki": "gpt, wiki"},
        ),
        ({"style": ["none", "joy"]}, None, {"joy": "unsteered"}),
        ({"method": ["no_steering", "caa"]}, None, {"caa": "unsteered"}),
        ({"strength": [0.0, 1.0]}, None, {"1": "unsteered"}),
    ],
)
def test_a_baseline_is_called_unsteered_only_in_a_study_of_steering(factors, baselines, expected):
    data = stats.prepare(rated(**factors), list(factors), baselines)
    found = stats.effects(data).filter(pl.col("marginal_factor").is_null())
    assert dict(found["contrast", "reference"].rows()) == expected
    assert damage_table(data, 0.5)["loss"].to_list() == pytest.approx((-found["estimate"]).to_list())


def test_a_controls_damage_is_its_loss_against_unsteered_text():
    grid = rated(style=["joy"], strength=[0.0, 1.0], method=["style_vector"]).filter(rater="a")
    plain = grid.filter(strength=0)
    controls = [
        plain.with_columns(pl.col("rating") - loss, method=pl.lit(method), strength=strength)
        for method, strength, loss in (("prompt", None, 0.2), ("random_vector", 1.0, 0.7))
    ]
    kept = pl.concat([grid, *controls], how="vertical_relaxed")
    kept = kept.with_columns(is_control=pl.col("method") != "style_vector")
    found = control_damage(kept, ["style", "strength"], {}, 0.5).sort("control_method")
    assert found["control_method", "strength", "is_ruined"].rows() == [
        ("prompt", None, False),
        ("random_vector", 1.0, True),
    ]
    assert found["loss"].to_list() == pytest.approx([0.2, 0.7])
