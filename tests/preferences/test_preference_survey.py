"""The preference survey: its design, its rehearsal, its power, and the way back from a browser."""

import json
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import DisjointSet

from humaneval_steer import Study, UserError, stats
from humaneval_steer.settings.survey import Survey
from humaneval_steer.stats.preferences.power import vote_components, win_rate_power
from humaneval_steer.stats.preferences.synthetic import simulate_votes
from humaneval_steer.steps.preferences.power import PUBLISHED
from humaneval_steer.survey.preferences.pairing import choose_pairs, deal, round_robin, with_sides
from humaneval_steer.survey.simulation import stimulus_grid
from tests.survey.conftest import host, jspsych, survey_browser, tab  # noqa: F401
from tests.survey.taking_part import AWKWARD_TEXTS, go_on


def surveyed(study, write, texts, settings):
    write(f'[survey]\ntask = "preferences"\n{settings}', "study.toml")
    study.ingest(write(texts, "texts.csv"))
    study.survey()


@given(st.integers(2, 9), st.integers(1, 6), st.integers(8, 120), st.integers(1, 20))
def test_pairs_are_connected_even_and_within_budget(k, n_prompts, budget, size):
    rng = np.random.default_rng(0)
    texts = {f"c{c}": {f"p{p}": [f"c{c}p{p}"] for p in range(n_prompts)} for c in range(k)}
    matches = round_robin(list(texts))
    pairs = choose_pairs(texts, matches, budget, rng)
    assert (
        len({frozenset(pair.stimuli) for pair in pairs})
        == len(pairs)
        == min(budget, len(matches) * n_prompts)
    )
    groups = DisjointSet(texts)
    for pair in pairs:
        groups.merge(*pair.match)
    assert groups.n_subsets == 1
    assert np.ptp([sum(pair.match == match for pair in pairs) for match in matches]) <= 1
    blocks = with_sides(deal(pairs, size, rng), rng)
    assert Counter(pair for block in blocks for pair, _ in block) == Counter(pairs)
    assert size >= max(map(len, blocks)) <= min(map(len, blocks)) + 1
    leads = Counter()
    for pair, is_swapped in (each for block in blocks for each in block):
        leads[pair.match] += 1 if is_swapped else -1
    assert max(map(abs, leads.values())) <= 1


@pytest.mark.parametrize(("asked", "counts"), [("auto", [1, 1, 2, 4, 4]), (3, [3] * 5)])
def test_catch_pairs_are_in_proportion_unless_they_are_set(asked, counts):
    assert [Survey(catch_pairs=asked).catch_pairs_for(n) for n in (2, 7, 8, 30, 200)] == counts


@pytest.mark.usefixtures("jspsych")
def test_a_tiny_survey_gets_one_catch_pair(study, write):
    surveyed(study, write, "prompt,system,text\np,a,One\np,b,Two\nq,a,Three\nq,b,Four", "")
    pages = "select count(expected), count(*) from survey_pairs where arm = 1"
    assert study.sql(pages).row(0) == (1, 3)


def test_a_budget_that_cannot_connect_is_refused():
    texts = {name: {"p": [name]} for name in "abcd"}
    with pytest.raises(UserError, match="takes 3 pairs"):
        choose_pairs(texts, round_robin("abcd"), 2, np.random.default_rng(0))


@pytest.mark.usefixtures("jspsych")
def test_a_rehearsal_of_steered_texts_finds_the_gain_and_the_careless(study, write):
    grid = stimulus_grid(12, ["fear", "joy"], [0, 0.1, 0.2])
    steered = pl.when(pl.col("strength") > 0).then(pl.format("{} {}", "style", "strength"))
    texts = grid.with_columns(text=pl.concat_str("prompt", steered, ignore_nulls=True))
    surveyed(study, write, texts, "pairs_per_rater = 12\nraters_per_prompt = 8\ncatch_pairs = 8")
    assert study.links()["n_needed"].sum() == 32
    rehearsal = Study(study.simulate())
    rehearsal.ingest(*rehearsal.folder.glob("simulated_*"))
    reasons = Counter(rehearsal.raters()["reason"])
    assert (reasons[None], reasons["failed_catch"], reasons["too_fast"]) == (32, 2, 1)
    assert rehearsal.links().is_empty()
    shown = (
        "select count(*) from analysis_preferences where scale <> 'comprehensibility' and {} = 'unsteered'"
    )
    assert [rehearsal.sql(shown.format(side)).item() for side in ("first", "second")] == [48 * 4] * 2
    strongest = rehearsal.effects().filter(family="primary", strength=0.2)
    assert strongest["scale"].to_list() == strongest["style"].to_list() == ["fear", "joy"]
    assert (strongest["estimate"] > 0.2).all()
    assert rehearsal.table("payments")["is_bonus_due"].sum() == 35
    assert rehearsal.power(prompts=[20, 200], raters=3)["power"].is_sorted()


def test_votes_come_back_from_a_browser(study, write, host, tab, capsys):  # noqa: F811
    systems = dict(zip(AWKWARD_TEXTS, "abc", strict=False))
    texts = pl.DataFrame({"prompt": "Say <i>it</i>", "system": systems.values(), "text": systems.keys()})
    settings = 'scales = ["wit", "fluency"]\ncatch_pairs = 1\ndemographics = false\nreturn_url = ""\n'
    settings += f'endpoint = "{host.url}"'
    surveyed(study, write, texts, settings)
    tab.goto(f"{host.url}/survey/jspsych/index.html?PROLIFIC_PID={'a' * 24}&arm=2")
    go_on(tab, "Yes")
    go_on(tab, "Start")
    expected = []
    for page in range(4):
        assert tab.locator(".prompt").inner_text() == "Say <i>it</i>"
        sides = [systems.get(text) for text in tab.locator(".rated-text").all_text_contents()]
        if None in sides:
            choices = [2 * sides.index(None)] * 2
        else:
            choices = [0 if sides[0] < sides[1] else 2, 1]
            expected += [("wit", *sides, ("first", "", "second")[choices[0]]), ("fluency", *sides, "tie")]
        for question, choice in enumerate(choices):
            if not page:
                go_on(tab)
                assert tab.get_by_role("alert").last.inner_text().endswith("fluency?")
            tab.locator("fieldset").nth(question).get_by_role("radio").nth(choice).check()
        go_on(tab)
    tab.get_by_text("Your answers are saved").wait_for()
    study.ingest(host.answers)
    assert sorted(
        study.sql("select scale, first, second, outcome from analysis_preferences").rows()
    ) == sorted(expected)
    assert study.raters()["catch_share"].to_list() == [1]

    study.decide("exclude", study.raters()["rater"][0], reason="A colleague")
    report = study.build_report()
    assert "0 of 1 people are included.\n  1 manual" in capsys.readouterr().err
    assert report.findings[0].claim == "Nobody's answers could be analysed."
    assert "ingest RATINGS" not in report.html()

    lines = [row | {"response": {"V1": "left"}} if row["code"] == "P1" else row for row in host.rows()]
    with pytest.raises(UserError, match=r"column 'response'.*lacks a vote"):
        study.ingest(write("\n".join(map(json.dumps, lines)), "edited.jsonl"))


def test_power_is_that_of_simulated_studies():
    def studies(n_prompts, n_raters, n_studies):
        """Each study is a scale, and each rater votes on each prompt."""
        rng, shape = np.random.default_rng(0), (n_studies, n_prompts, n_raters)
        chance = (
            0.6 + rng.choice([-0.2, 0.2], (*shape[:2], 1)) + rng.choice([-0.1, 0.1], (n_studies, 1, n_raters))
        )
        study, prompt, rater = np.indices(shape).reshape(3, -1)
        outcome = np.where(rng.random(shape) < chance, "first", "second").ravel()
        return pl.DataFrame(
            {
                "scale": study,
                "prompt": prompt,
                "rater": rater,
                "first": "a",
                "second": "b",
                "outcome": outcome,
            }
        )

    votes = studies(60, 10, 300)
    components = vote_components(votes)
    assert (components.prompt, components.rater) == pytest.approx((0.04, 0.01), abs=0.003)
    rates = stats.win_rates(votes).filter(condition="a")
    assert win_rate_power(components, 0.1, 60, 10, 10) == pytest.approx(
        (rates["p_value"] < 0.05).mean(), abs=0.08
    )


def test_the_default_components_are_llmfaos(shared):
    votes = pl.read_csv(shared / "data/llmfao/crowd-comparisons.csv")
    outcome = pl.col("winner").replace({"left": "first", "right": "second"})
    found = vote_components(votes.select("worker", "prompt", first="left", second="right", outcome=outcome))
    assert vars(PUBLISHED) == pytest.approx(vars(found), abs=5e-4)


def test_a_pilot_with_one_vote_a_prompt_cannot_size_a_study():
    with pytest.raises(UserError, match="several people's votes"):
        vote_components(simulate_votes([0, 0], 100, 10, 10, seed=0).drop("prompt"))
