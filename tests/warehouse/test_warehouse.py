import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pandera.errors
import polars as pl
import pytest

from humaneval_steer import UserError
from humaneval_steer.steps.ingest.restore import store_tables
from humaneval_steer.warehouse import Step, catalog, database


def test_every_relation_and_column_has_a_comment(study, load, write, wide):
    load(write(wide))
    bare = study.sql("""
        select table_name, column_name from duckdb_columns() where not internal and coalesce(comment, '') = ''
        union all select table_name, null from duckdb_tables() where coalesce(comment, '') = ''
        union all select view_name, null from duckdb_views() where not internal and coalesce(comment, '') = ''
    """)
    assert bare.rows() == []


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("stored_ratings", {"rating": float("inf")}, "finite"),
        ("stored_ratings", {"rating": float("nan")}, "null"),
        ("stored_ratings", {"scale": None}, "null"),
        ("stored_ratings", {"extra": 1}, "extra"),
        ("stored_ratings", {"attempt": "a", "stimulus": "s", "scale": "joy"}, "unique"),
        ("stored_ratings", {"stimulus": "unknown"}, "references stored_stimuli"),
        ("stored_attempts", {"duration": -1.0}, "duration >= 0"),
        ("stored_scales", {"maximum": -1.0}, "maximum >= minimum"),
        ("stored_identities", {"kind": "other"}, "kind in"),
    ],
)
def test_a_write_that_fails_a_check_changes_nothing(study, load, write, wide, name, change, message):
    load(write(wide))
    before = [study.sql(f"from {each}") for each in (name, "stored_steps", "stored_erasures")]
    rows = before[0].head(2 if message == "unique" else 1)
    with (
        pytest.raises(pandera.errors.SchemaError, match=message),
        study.warehouse.write() as writer,
        writer.step(Step("test")),
    ):
        writer.insert("stored_erasures", pl.DataFrame({"erased": ["r1"]}))
        writer.upsert(name, rows.with_columns(**{key: pl.lit(value) for key, value in change.items()}))
    after = [study.sql(f"from {each}") for each in (name, "stored_steps", "stored_erasures")]
    assert all(old.equals(new) for old, new in zip(before, after, strict=True))


def test_no_write_gets_round_the_schemas(study, load, write, wide):
    load(write(wide))
    with study.warehouse.write() as writer, writer.step(Step("test")) as step:
        with pytest.raises(pandera.errors.SchemaError, match="duration >= 0"):
            writer.update("stored_attempts", {"duration": -1})
        for run in (writer.query, writer.rows, writer.value, writer.ask):
            with pytest.raises(UserError, match="not a query"):
                run("update stored_attempts set duration = -1")
        assert (step.n_changes, writer.rows("from stored_attempts where duration < 0")) == (0, [])


def test_results_are_checked_up_to_rounding(study):
    row = pl.DataFrame({"scale": ["joy"], "scorer": ["judge"], "n_texts": [3]})
    with study.warehouse.write() as writer, writer.step(Step("test")):
        with pytest.raises(pandera.errors.SchemaError, match="between -1 and 1"):
            writer.insert("stand_in", row.with_columns(r=1.01))
        assert writer.insert("stand_in", row.with_columns(r=1 + 1e-15)) == 1


def test_every_declared_rule_reaches_a_schema():
    for relation in catalog.relations().values():
        assert not re.search(r"\b(check \(|references )", re.sub("--.*", "", relation.sql)), relation.name
        assert set(relation.references.values()) <= catalog.relations().keys()
        for column, condition in relation.checks.items():
            assert column in pl.sql_expr(condition).meta.root_names()


def test_a_write_clears_the_results_that_rest_on_it(study, load, write, wide):
    study.ingest(write(wide.head(30)))
    assert study.sql("select max(n_units) from anova").item() == 5
    load(write(wide))
    assert study.sql("select count(*) from anova").item() == 0
    assert study.table("anova")["n_units"].max() == 6


def test_provenance_has_the_files_hash_and_the_versions(study, load, write, wide):
    import hashlib

    load(path := write(wide))
    (step,) = study.sql("from provenance where verb = 'ingest'").rows(named=True)
    assert (step["file"], step["sha256"]) == ("ratings.csv", hashlib.sha256(path.read_bytes()).hexdigest())
    assert duckdb.__version__ in step["versions"]
    assert "exclusions.speed_share" in step["settings"]


def test_a_newer_format_is_refused(study, load, write, wide):
    load(write(wide))
    with duckdb.connect(study.warehouse.path) as connection:
        connection.execute("update stored_meta set format_version = format_version + 1")
    for action in (study.status, lambda: load(write(wide))):
        with pytest.raises(UserError, match=r"newer release.*Upgrade"):
            action()


def test_other_files_are_left_alone(study, load, write, wide):
    study.warehouse.path.write_text("my notes")
    with pytest.raises(UserError, match="can't be opened as a warehouse"):
        load(write(wide))
    study.warehouse.path.unlink()
    with duckdb.connect(study.warehouse.path) as connection:
        connection.execute("create table ratings as select 1 as mine")
    with pytest.raises(UserError, match="not a study"):
        load(write(wide))


def test_a_warehouse_held_by_another_client_is_reported(study, load, write, wide, monkeypatch):
    load(write(wide.head(12)))
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, study.warehouse.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        with pytest.raises(UserError, match=r"locked by another program\. Close"):
            load(write(wide))
        client.communicate(b"\n")
    load(write(wide))
    assert study.sql("select count(*) from ratings").item() == 108


@pytest.mark.parametrize("n_before", [0, 12])
def test_a_kill_in_mid_write_leaves_the_warehouse_as_it_was(study, load, write, wide, n_before):
    if n_before:
        load(write(wide.head(n_before), "first.csv"))
    die = """
import os, sys
from humaneval_steer import Study
from humaneval_steer.ingest import scales
scales.summary = lambda *_: os._exit(9)  # The ratings are inserted by now, and not committed.
Study(sys.argv[1]).ingest(sys.argv[2])
"""
    assert subprocess.run([sys.executable, "-c", die, study.warehouse.path, write(wide)]).returncode == 9
    assert (
        study.sql("select count(*) from ratings").item() if study.warehouse.path.exists() else 0
    ) == 3 * n_before
    load(write(wide))
    assert study.sql("select count(*) from ratings").item() == 108


def test_views_are_rebuilt_when_their_definitions_change(study, load, write, wide):
    load(write(wide))
    with duckdb.connect(study.warehouse.path) as connection:
        connection.execute("drop view descriptives; update stored_meta set sql_digest = 'older'")
    assert study.sql("select count(*) from descriptives").item() == 18


def test_a_change_to_the_code_alone_clears_the_results(study, write, wide, tmp_path, monkeypatch, capsys):
    package = shutil.copytree(Path(catalog.__file__).parents[1], tmp_path / "package")
    monkeypatch.setattr(catalog, "__file__", str(package / "warehouse" / "catalog.py"))
    monkeypatch.setattr(catalog, "digest", catalog.digest.__wrapped__)
    study.ingest(write(wide))
    assert study.sql("from effects").height
    assert "analysed again" not in capsys.readouterr().err

    (package / "stats" / "new_rule.py").write_text("LEVEL = 0.01")
    assert study.sql("from effects").is_empty()
    assert study.effects().height
    assert "analysed again" in capsys.readouterr().err


def test_a_stored_default_follows_the_release_until_it_is_chosen(study, write, wide):
    study.ingest(write(wide))
    key = "key = 'exclusions.speed_share'"
    with duckdb.connect(study.warehouse.path) as connection:
        connection.execute(f"update stored_settings set value = '0.9' where {key}")
    assert study.table("rules")["speed_share"].item() == 0.2
    assert study.sql(f"select is_default from settings where {key}").item()

    study.study_file.write_text("[exclusions]\nspeed_share = 0.2")
    analysed = study.sql("from stored_analyses").rows()
    study.analyze()
    assert not study.sql(f"select is_default from settings where {key}").item()
    assert study.sql("from stored_analyses").rows() == analysed


def test_a_scratch_copy_leaves_the_file_alone(study, load, write, wide):
    load(write(wide))
    with study.warehouse.scratch() as copy, copy.step(Step("test")):
        assert copy.delete("stored_ratings", "scale = ?", ["joy"]) == 36
        assert copy.value("select count(*) from analysis_ratings") == 72
    assert study.sql("select count(*) from ratings").item() == 108


def test_sql_is_read_only(study, load, write, wide):
    load(write(wide))
    with pytest.raises(UserError, match="read-only"):
        study.sql("delete from stored_ratings")


def test_stored_tables_have_keys_and_results_have_topics():
    relations = catalog.relations().values()
    keyless = [r.name for r in relations if r.layer == "stored" and not r.key]
    # Two have one row each, and a file may state one value twice.
    assert keyless == ["power_assumptions", "stored_meta", "stored_sources"]
    assert [r.name for r in relations if r.layer == "results" and not r.topics] == ["analysis_notes"]


@pytest.mark.parametrize(("version", "is_default"), [(1, True), (2, False)])
def test_a_package_of_format_1_does_not_pin_the_defaults_of_its_day(study, version, is_default):
    given = {"design.quality_scales": '["comprehensibility"]', "exclusions.speed_share": "0.5"}
    tables = {"stored_settings": pl.DataFrame({"key": list(given), "value": list(given.values())})}
    with study.warehouse.write() as writer:
        store_tables(writer, tables, {"format_version": version, "origin": "real", "absent": {}})
        assert writer.default_settings() == ({"design.quality_scales"} if is_default else set())


def test_kept_rows_serve_only_an_unchanged_study(study, load, wide, write):
    def n_included(**options):
        with study.warehouse.read() as reader:
            reader.pin("raters", **options)
            return reader.value("select count(*) from raters where is_included")

    load(write(wide))
    assert n_included(keep=True) == n_included(keep=True) == 6
    load(
        write(wide.head(6).with_columns(participant_id=pl.lit("late"), joy=pl.col("joy") / 2), "late.csv"),
        add=True,
    )
    assert n_included() == 7


def test_a_file_that_stays_open_is_released_for_a_write_and_at_the_end(study, load, wide, write):
    load(write(wide))
    with study.warehouse.staying_open():
        assert study.sql("select count(*) from raters where is_included").item() == 6
        with pytest.raises(duckdb.Error):
            duckdb.connect(study.warehouse.path)
        study.decide("exclude", "p0", reason="a test")
        assert study.sql("select count(*) from raters where is_included").item() == 5
    duckdb.connect(study.warehouse.path).close()
