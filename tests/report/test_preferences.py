"""The report, the manuscript and the R script of a preference study."""

import shutil
import subprocess

import polars as pl
import pytest

from humaneval_steer import Study
from humaneval_steer.report.data import Data
from humaneval_steer.report.sections.preferences import preferences
from humaneval_steer.report.text.preferences import summary
from humaneval_steer.stats.preferences.synthetic import simulate_votes
from tests.report.studies import relations
from tests.report.test_words import STEERING, words_of


def ingested(folder, votes):
    winner = pl.col("outcome").replace({"first": "model_a", "second": "model_b"})
    votes.select("rater", "prompt", model_a="first", model_b="second", winner=winner).write_csv(
        folder / "votes.csv"
    )
    study = Study(folder / "study.duckdb")
    study.ingest(folder / "votes.csv")
    return study


@pytest.fixture(scope="module")
def ranked(tmp_path_factory):
    votes = simulate_votes([-1, 0, 2], 1500, 40, 30, 0, position=0.8)
    return ingested(
        tmp_path_factory.mktemp("votes"),
        votes.with_columns(pl.col("first", "second").replace({"s2": "<b>best"})),
    )


def test_the_report_leads_with_the_winner_and_tells_a_bias(ranked):
    report = ranked.build_report()
    assert [finding.claim for finding in report.findings] == [
        "“<b>best” led.",
        "The votes of people favoured the first text.",
    ]
    assert list(report.figures) == ["leaderboard", "outcomes", "head_to_head"]
    assert all("&lt;b&gt;best" in figure.svg() for figure in report.figures.values())
    assert "<b>best" not in report.html()
    words = words_of(report)
    assert STEERING.findall(words) == []
    assert "Length bias was not tested." in words and "lengths." not in words


def test_findings_that_stop_short_say_so(ranked):
    source = relations(ranked)
    for name in ("leaderboard", "effects", "win_rates"):
        source[name] = pl.concat(source[name].with_columns(scale=pl.lit(f"scale {n}")) for n in range(7))
    assert summary.findings(Data(source))[5].claim == "The findings above cover 5 of 7 scales."


def test_a_judges_votes_beside_scores_have_a_finding(ranked):
    source = relations(ranked)
    for name in ("leaderboard", "win_rates"):
        source[f"judge_{name}"] = source[name].with_columns(source=pl.lit("big"))
        source[name] = source[name].clear()
    finding = preferences.build(Data(source)).findings[0]
    assert finding.claim == "In the votes of the judge “big”, “<b>best” led."
    assert "the other findings do not rest on them" in finding.evidence


def test_a_system_that_never_loses_is_explained(tmp_path):
    votes = simulate_votes([0, 0, 50], 300, 20, 10, 0, tie_share=0)
    unranked, rest = ingested(tmp_path, votes).build_report().findings[:2]
    assert "s2 never lost" in unranked.evidence
    assert "a win rate of 100%" in unranked.evidence
    assert rest.claim == "No preference was established among the conditions that can be ranked."


def test_the_manuscript_and_the_r_script_give_the_results(ranked, unavailable):
    assert "Bradley-Terry" in (ranked.export("manuscript") / "manuscript.md").read_text(encoding="utf-8")
    if not shutil.which("Rscript"):
        unavailable("needs R")
    done = subprocess.run(
        ["Rscript", ranked.export("package") / "preferences.R"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": agrees") == 2


def test_a_system_called_unsteered_has_a_strength_like_any_other(tmp_path):
    names = pl.col("first", "second").replace({"s0": "unsteered", "s1": "vector"})
    report = ingested(tmp_path, simulate_votes([0, 2], 400, 40, 30, 0).with_columns(names)).build_report()
    assert report.findings[0].claim == "“vector” led."
    assert "preference_effects" not in report.figures


def test_a_steering_study_is_reported_in_the_direction_of_its_scales(tmp_path):
    wins = {("toxicity", 1): 50, ("toxicity", 2): 20, ("fluency", 1): 100, ("fluency", 2): 20}
    rows = [
        (f"r{n % 23}", f"p{n}", scale, strength, 0, "a" if n < won else "b")
        for (scale, strength), won in wins.items()
        for n in range(200)
    ]
    columns = ["rater", "prompt", "scale", "strength_a", "strength_b", "winner"]
    pl.DataFrame(rows, columns, orient="row").write_csv(tmp_path / "votes.csv")
    study = Study(tmp_path / "study.duckdb")
    study.ingest(tmp_path / "votes.csv", lower_is_better=["toxicity"])
    report = study.build_report()
    assert [finding.claim for finding in report.findings] == [
        "Steered text lost against unsteered text on fluency in 1 of 2 conditions.",
        "Steered text was judged lower than unsteered text on toxicity in 2 of 2 conditions.",
        "Use strength 1 for lowering toxicity.",
    ]
    evidence = report.findings[-1].evidence
    assert evidence.startswith("Its win rate against unsteered text on toxicity was 25%, 95% CI [")
    assert evidence.endswith("The non-inferiority margin is 10 percentage points of win rate.")
    assert "On toxicity, lower is better." in report.html()
    assert "less than 0.10 worse than one half" in " ".join(method.text for method in report.methods)
