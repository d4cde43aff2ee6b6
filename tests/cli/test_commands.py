import json
import subprocess
import sys

import pytest

from humaneval_steer import Study, UserError
from humaneval_steer.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        return end.value.code, *capsys.readouterr()

    return run


def test_the_main_job_loads_no_model_library(tmp_path, write, wide):
    command = [sys.executable, "-X", "importtime", "-m", "humaneval_steer.ingest", write(wide), "--report"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stdout == ""
    assert "6 of 6 people are included" in done.stderr
    assert (tmp_path / "reports" / "report.html").stat().st_size > 100_000
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"torch", "transformers", "pingouin", "statsmodels", "sklearn"}


def test_status_loads_no_data_frame_library(tmp_path, load, write, wide):
    load(write(wide))
    command = [sys.executable, "-X", "importtime", "-m", "humaneval_steer", "status"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "108 ratings" in done.stdout
    assert "Next: `humaneval-steer analyze`" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"polars", "pandas", "altair", "scipy"}


def test_the_next_step_names_a_warehouse_that_is_not_the_default(run):
    assert "`humaneval-steer ingest FILE --db 'my own.duckdb'`" in run("status", "--db", "my own.duckdb")[1]


def test_sql_prints_each_format(run, load, write, wide):
    load(write(wide))
    query = "select count(*) as n, '=1+1' as formula, [1, 2] as pair from ratings"
    assert json.loads(run("sql", query, "--format", "json")[1]) == [
        {"n": 108, "formula": "=1+1", "pair": [1, 2]}
    ]
    assert run("sql", query, "--format", "csv")[1].splitlines()[1] == '108,\'=1+1,"[1,2]"'
    assert "| 108 | =1+1" in run("sql", query)[1]
    assert "prints them whole" in run("sql", "select repeat('a', 101)")[1]
    assert "empty until `humaneval-steer analyze`" in run("sql", "from effects")[2]
    odd = """select interval 1 day as "*", [1] as "^x$", ['a'::blob] as b, 1 as b"""
    assert run("sql", odd, "--format", "csv")[1].splitlines() == ["*,^x$,b,b_1", "1 day,[1],[a],1"]
    assert json.loads(run("sql", odd, "--format", "json")[1])[0]["*"] == "1 day"
    assert [run("sql", other)[0] for other in ("-- nothing", "", "delete from stored_ratings")] == [2, 2, 2]


def test_settings_that_are_not_in_force_are_announced(run, study, load, write, wide):
    study.study_file.write_text("[exclusions]\nspeed_share = 0.3")
    load(write(wide))
    study.study_file.write_text("[exclusions]\nspeed_share = 0.4")
    assert "what-if with exclusions.speed_share = 0.4" in run("sql", "from rules")[2]
    study.study_file.write_text("")
    assert "speed_share stays 0.3" in run("sql", "from rules")[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ingest", "absent.csv"], "absent.csv can't be read"),
        (["ingest", "a.csv", "--range", "wide"], "--range wide is not a range"),
        (["report"], "There is no warehouse"),
        (["run"], "humaneval-steer init emotion"),
        (["run", "--study", "absent.toml"], "no settings file at absent.toml"),
    ],
)
def test_a_mistake_exits_2_with_a_message(run, arguments, message):
    code, out, err = run(*arguments)
    assert (code, out) == (2, "")
    assert message in err


@pytest.mark.parametrize(
    ("flag", "bounds"), [("0,10", (0, 10)), ("0-10", (0, 10)), ("Joy=-1:7.5", (-1, 7.5))]
)
def test_range_spellings(run, study, write, wide, flag, bounds, monkeypatch):
    monkeypatch.setattr(Study, "analyze", lambda self: None)
    assert run("ingest", write(wide), "--range", flag)[0] == 0
    assert study.sql("select minimum, maximum from scales where scale = 'joy'").row(0) == bounds


def test_init_never_overwrites(run, tmp_path):
    (tmp_path / "prompts.txt").write_text("Mine.")
    assert run("init", "emotion")[0] == 0
    assert (tmp_path / "prompts.txt").read_text() == "Mine."
    assert len(Study().settings.generation.strengths) == 8
    assert run("init", "triplets")[0] == 2


def test_settings_resolve_from_flag_then_file_then_warehouse(study, load, write, wide, capsys):
    path = study.warehouse.path
    study.study_file.write_text("[exclusions]\nspeed_share = 0.3")
    load(write(wide))
    assert Study(path, exclusions={"speed_share": 0.4}).settings.exclusions.speed_share == 0.4
    study.study_file.write_text("[exclusions]\nmax_missing = 0.2")
    Study(path).analyze()
    assert study.sql("select speed_share, max_missing, screening_share from rules").row(0) == (0.3, 0.2, 0.6)
    told = capsys.readouterr().err
    assert "exclusions.max_missing changed from 0.1 to 0.2" in told
    assert "exclusions.speed_share stays 0.3" in told


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[exclusions]\nspeed = 0.2", "exclusions.speed is not a setting.*speed_share"),
        ("[scales]\nformal = [1, 7]", "as in ranges = { formal = "),
        ("[exclusion]\nspeed_share = 0.2", r"\[exclusion\] is not a section"),
        ("[exclusions]\nspeed_share = 20", "speed_share = 20 is not allowed"),
        ("[exclusions]\nstraight_line_share = true", "give a number"),
        ("speed_share = 0.2", "under a section heading"),
        ("[exclusions\n", "line 1"),
    ],
)
def test_a_bad_study_file_is_explained(study, toml, message):
    study.study_file.write_text(toml)
    with pytest.raises(UserError, match=f"study.toml.*{message}"):
        _ = study.settings


def test_results_show_whole_in_a_notebook(study, write, wide):
    study.ingest(write(wide))
    assert study.descriptives()._repr_html_().count("<tr>") == 1 + 18
    assert "108 ratings" in study._repr_html_()
