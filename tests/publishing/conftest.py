import shutil
import subprocess

import polars as pl
import pytest

from humaneval_steer import Study
from humaneval_steer.report.blocks import Figure
from humaneval_steer.survey.simulation import simulate_ratings, stimulus_grid

FORMULA = '=HYPERLINK("x") & 100% _of_ {it} | <b>é</b>'


def platform_id(number):
    return f"5f{number:022x}"


@pytest.fixture(scope="session")
def fieldwork(tmp_path_factory):
    """A small simulated study with a withdrawal, a rejection, a speeder, gaps, a rare answer and odd text."""
    folder = tmp_path_factory.mktemp("fieldwork")
    prompts = [FORMULA, "007", "third", "fourth", "fifth"]
    wide = simulate_ratings(stimulus_grid(prompts, ["anger", "joy"], [0, 0.1, 0.2, 0.3]), raters_per_prompt=6)
    number = pl.col("rater").str.slice(3).cast(int)
    wide = wide.with_columns(
        joy=pl.when((number != 9) | (pl.col("strength") != 0.1) | (pl.col("style") != "joy")).then("joy"),
        text=pl.format("-{} {} {}", "prompt", "style", "strength"),
        simulated=True,
    )
    scores = wide.group_by("prompt", "style", "strength").agg(
        scale=pl.lit("joy"), score=pl.col("joy").max() / 7
    )
    scores.with_columns(scorer=pl.lit("/home/ada/models/moods")).write_csv(folder / "scores.csv")
    wide.with_columns(rater=number.map_elements(platform_id, pl.String)).write_csv(folder / "ratings.csv")
    people = [
        {
            "Submission id": platform_id(1000 + n),
            "Participant id": platform_id(n),
            "Status": {1: "RETURNED", 7: "REJECTED"}.get(n, "APPROVED"),
            "Started at": "2031-05-06T07:08:09.000000Z",
            "Completed at": "2031-05-06T08:08:09.000000Z",
            "Time taken": 101 if n == 13 else 1777 + 31 * n,
            "Completion code": "CODE4242",
            "Age": 20 + n,
            "Sex": ["Female", "Male"][n % 2],
            "Country of residence": "Liechtenstein" if n == 20 else "Ireland",
            "simulated": True,
        }
        for n in range(1, 31)
    ]
    pl.DataFrame(people).write_csv(folder / "prolific.csv")
    (folder / "study.toml").write_text(
        '[design]\nimputation = "text_mean"\n[decisions]\nquality_margin = 0.2\n'
        '[model]\nname = "/home/ada/models/tiny"\n[survey]\ncompleted_code = "CODE4242"\n'
    )
    study = Study(folder / "study.duckdb")
    study.ingest(*(folder / f"{name}.csv" for name in ("ratings", "prolific", "scores")), range=(0, 7))
    study.decide("exclude", platform_id(25), reason="Ada's neighbour")
    study.analyze(full=True)
    return study


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(Figure, "svg", lambda figure: "<svg/>")


@pytest.fixture
def pilot(fieldwork, tmp_path):
    """A copy that a test may write to."""
    return Study(shutil.copy(fieldwork.warehouse.path, tmp_path / "pilot.duckdb"))


@pytest.fixture(scope="session")
def run_r(unavailable):
    """Run one of a package's scripts, which fails where its numbers are not ours, and return its output."""

    def run(script, *, fails=False):
        if not shutil.which("Rscript"):
            unavailable("needs Rscript on the PATH")
        done = subprocess.run(["Rscript", script], capture_output=True, text=True, check=False)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout

    return run
