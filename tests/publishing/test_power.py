from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as scipy_stats

from benchmarks import power as benchmark
from humaneval_steer import Study, stats
from humaneval_steer.cli import main
from humaneval_steer.errors import UserError
from humaneval_steer.report.data import Data
from humaneval_steer.report.sections.ratings import power as section
from humaneval_steer.stats.ratings.power.designs import Pace, Prices, designs_of
from humaneval_steer.stats.ratings.power.inference import as_normal
from humaneval_steer.stats.ratings.power.model import Shares
from humaneval_steer.stats.ratings.power.pilot import fit_pilot
from humaneval_steer.stats.ratings.power.simulation import analytic_power, holm_rejects, power_table

FREE = Prices(0, 0, 0, 0, 0)
SMALL = {"styles": ("anger", "joy"), "strengths": (0.0, 0.1, 0.2)}


def models_of(ratings, floor=-20, **options):
    data = stats.prepare(ratings, **options)
    with stats.collect_notes():
        return fit_pilot(data, dict.fromkeys(data.scales, (floor, 20)))


def plan(models, prompts, raters, prices=FREE, workloads=("prompt",), **options):
    designs = designs_of(workloads, prompts, raters, int(models[0].copies.sum()))
    return power_table(models, designs, Pace(1, 5), prices, **options)


@pytest.fixture(scope="module")
def models():
    return models_of(stats.SyntheticStudy("nested", 800, 2400, **SMALL).draw(0))


@pytest.mark.parametrize(("layout", "n_raters"), [("nested", 3000), ("crossed", 60)])
@pytest.mark.parametrize("floor", [-20, 3])
def test_a_pilot_s_components_are_recovered(layout, n_raters, floor):
    spread = stats.Spread(text=0.6, rater_by_condition=0.3, residual=0.9)
    pilot = stats.SyntheticStudy(layout, 500, n_raters, spread=spread, floor=floor, **SMALL)
    for model in models_of(pilot.draw(1), floor):
        found = model.components()
        wanted = {"prompt": 0.4, "text": 0.6, "rater": 0.7, "rater_by_text": 0.3, "residual": 0.9}
        for name, sd in wanted.items():
            assert found[f"sd_{name}"] ** 2 == pytest.approx(sd**2, abs=0.12)


@pytest.mark.parametrize("n_prompts", [2, 12])
def test_one_contrast_has_the_power_of_a_t_test(n_prompts):
    (model,) = models_of(stats.SyntheticStudy("nested", 50, 150, ["joy"], [0.0, 0.2]).draw(0))
    model = replace(model, spreads=np.array([2.0, 2.0]), shares=Shares(0.2, 0.1, 0.3, 0, 0.4))
    sd = 2 * np.sqrt(2 * (0.1 + 0.4 / 4))
    df, shift = n_prompts - 1, 0.8 / sd * np.sqrt(n_prompts)
    found = plan([model.with_effect(0.8)], [n_prompts], [4], n_simulations=20_000)
    assert found["power"].item() == pytest.approx(
        scipy_stats.nct.sf(scipy_stats.t.isf(0.025, df), df, shift), abs=0.015
    )


def test_predicted_power_is_the_rate_in_the_real_analysis():
    floor = 3  # Half of the unsteered ratings lie there.

    def truth(scale, style, strength):
        return 3 + (scale == style) * 6.5 * strength

    planned = stats.SyntheticStudy("nested", 10, 30, truth=truth, floor=floor, **SMALL)
    tests = pl.concat(stats.effects(planned.draw(seed)).with_columns(seed=seed) for seed in range(300))
    found = tests.filter(family="primary").group_by("seed", "style").agg(pl.col("is_significant").any())
    pilot = models_of(replace(planned, n_prompts=3000, n_raters=9000).draw(300), floor)
    predicted = plan(pilot, [10], [3])["power"].item()
    assert 0.3 < predicted < 0.8
    assert predicted == pytest.approx(found["is_significant"].mean(), abs=0.05)


@pytest.mark.parametrize(("workload", "n_raters"), [(3, 2), ("all", 6)])
def test_blocked_and_crossed_designs_have_the_power_of_the_real_analysis(workload, n_raters):
    case = benchmark.CASES[0]
    case = replace(case, plans=((workload, 15, n_raters),))
    (predicted,) = benchmark.predicted(case, (24, 300, 2), seed=10**6)
    rate, error = benchmark.seen(case, case.plans[0], 120)
    assert 0.3 < predicted < 0.8
    assert predicted == pytest.approx(rate, abs=3 * error)


def test_a_rater_s_lasting_views_cap_the_power_of_a_crossed_design(models):
    model = replace(models[0], shares=Shares(0.1, 0.1, 0.2, 0, 0.6, rater_by_condition=0.3)).with_effect(1)
    power = dict(plan([model], [200], [3], workloads=["prompt", "all"])["design", "power"].rows())
    assert power["prompt"] > 0.99 > 0.4 > power["crossed"]


def test_an_effect_goes_down_where_the_scale_has_no_room_above(models):
    level = models[0].means[0]
    assert models[0].with_effect(2).differences.tolist() == [1, 2]
    assert replace(models[0], bounds=(0, level + 1)).with_effect(2).differences.tolist() == [-1, -2]


@given(st.lists(st.floats(-6, 6), min_size=1, max_size=12))
def test_critical_values_reject_what_holm_s_p_values_do(z):
    adjusted = stats.holm(2 * scipy_stats.norm.sf(np.abs(z)))
    assert holm_rejects(np.array([z]))[0].tolist() == (adjusted < 0.05).tolist()


@given(st.floats(1e-4, 0.49), st.floats(1, 500))
def test_the_normal_score_of_t_has_its_p_value(p, df):
    z = as_normal(np.array([-scipy_stats.t.isf(p, df)]), np.array(1.0), np.array(df)).item()
    assert z == pytest.approx(scipy_stats.norm.ppf(p), abs=0.005)


def test_costs_count_the_screened_out_the_excluded_and_the_fee():
    found = Prices(
        hourly_pay=15, screen_out_pay=0.5, fee=0.25, screen_out_share=0.2, exclusion_share=0.05
    ).of(190, minutes=30)
    assert (found["n_paid"], found["n_recruited"]) == (200, 250)
    assert found["cost"] == pytest.approx((200 * 7.5 + 50 * 0.5) * 1.25)


def test_the_cheapest_design_reaches_the_target_or_there_is_none(models):
    planted, prices = [model.with_effect(1.0) for model in models], Prices(8, 1, 0.3, 0.1, 0.1)
    table = plan(planted, [5, 20, 40], [2, 4, 10], prices, ["prompt", 10, "all"], n_simulations=600)
    (cheapest,) = table.filter("is_cheapest").to_dicts()
    hours = table["rater_hours"]
    assert cheapest["rater_hours"] == hours.filter(table["power"] >= 0.8).min() > hours.min()
    blocks = table.filter(design="blocks", n_prompts=20, raters_per_prompt=4).row(0, named=True)
    assert (blocks["n_raters"], blocks["minutes"], blocks["rater_hours"]) == (48, 15, 12)
    assert not plan(planted, [3], [2], prices, n_simulations=600)["is_cheapest"].any()


def test_conditions_without_a_baseline_are_planned_in_pairs():
    ratings = stats.SyntheticStudy("nested", 30, 90, ["a", "b", "c"], [0.1]).draw(0).filter(scale="a")
    (model,) = models_of(ratings.drop("strength").rename({"style": "system"}), factors=["system"])
    assert sorted(abs(model.with_effect(2).differences)) == [0, 2, 2]
    assert plan([model.with_effect(2)], [20], [3])["power"].item() > 0.95


def test_power_does_not_depend_on_the_name_of_a_system_that_is_always_rated_alike():
    ratings = stats.SyntheticStudy("nested", 60, 180, [*"bcdef"], [0.1]).draw(0).filter(scale="b")
    narrowed = pl.when(pl.col("style") == "e").then(0.05).otherwise(1) * pl.col("rating")
    ratings = ratings.select("rater", "prompt", "scale", system="style", rating=narrowed)
    found = []
    for name in "az":
        renamed = ratings.with_columns(pl.col("system").replace({"e": name}))
        planted = models_of(renamed, factors=["system"])[0].with_effect(1)
        assert planted.spreads[planted.profile == 1] == np.median(planted.spreads)
        found.append(plan([planted], [8], [2])["power"].item())
    assert found[0] == pytest.approx(found[1], abs=0.05)


# The least n that reaches the target in R, for m levels, with df1 = m - 1 and df2 = (n - 1) * df1:
# pf(qf(0.95, df1, df2), df1, df2, ncp = f^2 * n * m / (1 - 0.5), lower.tail = FALSE).
# The first is also power.t.test(n = 34, delta = 0.5, type = "paired", strict = TRUE).
@pytest.mark.parametrize(
    ("n_levels", "f", "target", "n_raters", "power"),
    [(2, 0.25, 0.8, 34, 0.8077775), (6, 0.1, 0.95, 166, 0.9500727), (8, 0.1, 0.95, 138, 0.9508152)],
)
def test_the_analytic_calculation_is_r_s_noncentral_f(n_levels, f, target, n_raters, power):
    (row,) = analytic_power({"time": n_levels}, [target], f=f).to_dicts()
    assert (row["n_raters"], row["power"]) == (n_raters, pytest.approx(power, abs=1e-6))


def test_the_command_needs_no_warehouse_and_makes_none(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stopped:
        main(["power", "--prompts", "19", "--raters", "10", "--reward", "7.5", "--format", "csv"])
    printed = capsys.readouterr()
    assert stopped.value.code == 0
    assert pl.read_csv(printed.out.encode())["n_raters", "n_recruited"].rows() == [(190, 227)]
    assert "the emotion paper's means" in printed.err
    assert list(tmp_path.iterdir()) == []


def test_a_pilot_s_plan_is_stored_and_reported(pilot):
    table = pilot.power(effect=2, prompts=[5, 30], raters=3)
    assert pilot.sql("select power from power order by n_prompts")["power"].equals(table["power"])
    (assumed,) = pilot.sql("from power_assumptions").to_dicts()
    assert (assumed["source"], assumed["n_raters"], assumed["n_texts"]) == ("simulated pilot", 26, 8)
    names = ["power", "power_assumptions", "power_components", "power_analytic"]
    built = section.build(Data({name: pilot.sql(f"from {name}") for name in names}))
    assert "30 prompts with 3 raters each" in built.blocks[0].text


def test_a_crowd_pilot_s_components_are_recovered():
    pilot = stats.SyntheticStudy("crowd", 600, 40, ["a", "b", "c"], [0.1]).draw(0).filter(scale="a")
    (model,) = models_of(pilot.drop("strength").rename({"style": "system"}), factors=["system"])
    wanted = {"prompt": 0.4, "text": 0.65, "rater_by_condition": 0.3, "residual": np.hypot(0.95, 0.3)}
    assert {name: model.components()[f"sd_{name}"] for name in wanted} == pytest.approx(wanted, abs=0.1)


def test_a_crowd_pilot_sizes_short_surveys(tmp_path, write):
    ratings = stats.SyntheticStudy("crowd", 30, 25, ["a", "b", "c"], [0.1]).draw(0).filter(scale="a")
    study = Study(tmp_path / "crowd.duckdb", power={"minutes_per_text": 0.5, "simulations": 400})
    study.ingest(write(ratings.select("rater", "prompt", system="style", fluency="rating")))
    table = study.power(effect=1, prompts=[4, 60], raters=[2, 10], max_minutes=10)
    assert set(table["design"]) == {"prompt", "blocks", "crossed"}
    assert table["minutes"].max() == 9.5
    assert table.filter("is_cheapest")["design", "n_prompts", "texts_per_rater"].rows() == [
        ("blocks", 60, 15)
    ]


def test_systems_that_nobody_has_rated_are_sized_from_the_paper(tmp_path):
    study = Study(tmp_path / "study.duckdb", power={"simulations": 400})
    study.ingest(pl.DataFrame({"prompt": [*"ppqq"], "system": [*"abab"], "text": [*"wxyz"]}))
    few, many = study.power(prompts=[3, 60], raters=3)["power"]
    assert few < 0.5 < 0.9 < many


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_minutes": 1}, "fits in the time"),
        ({"texts_per_rater": "most"}, "power.texts_per_rater"),
        ({"effect": 8}, "exceeds the scale"),
        ({"target": 80}, "power.target"),
        ({"prompts": 1}, "power.prompts"),
    ],
)
def test_impossible_plans_are_refused(pilot, options, message):
    with pytest.raises(UserError, match=message):
        pilot.power(**options)


def test_a_pilot_must_exist_and_repeat_its_prompts(tmp_path):
    with pytest.raises(UserError, match="has no ratings"):
        Study(tmp_path / "none.duckdb").power(source="pilot")
    with pytest.raises(UserError, match="two or more people"):
        models_of(stats.SyntheticStudy("nested", 10, 10, **SMALL).draw(0))
