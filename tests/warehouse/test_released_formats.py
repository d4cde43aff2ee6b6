"""Warehouses that a release wrote open whole. Their contents are simulated, or from tiny random models.

The files are never made again: a change that fails here needs a migration.
"""

import lzma
from pathlib import Path

import duckdb
import pytest
from polars.testing import assert_frame_equal

from humaneval_steer import Study
from humaneval_steer.vocabulary import QUALITY_SCALES
from humaneval_steer.warehouse import FORMAT_VERSION, catalog, migrations

RELEASED = sorted((Path(__file__).parent / "released").glob("*.duckdb.xz"))
EMOTIONS = "1-emotions.duckdb.xz"
DATA = [
    "ratings",
    "raters",
    "generations",
    "scores",
    "vectors",
    "triplets",
    "survey_slots",
    "stored_identities",
    "preferences",
]


def unpacked(name, folder, *statements):
    """A released warehouse, after some changes that its release could have made."""
    path = folder / "study.duckdb"
    path.write_bytes(lzma.decompress((RELEASED[0].parent / name).read_bytes()))
    with duckdb.connect(path) as connection:
        for statement in statements:
            connection.execute(statement)
    return path


@pytest.mark.parametrize("archive", RELEASED, ids=lambda path: path.name)
def test_a_released_warehouse_opens_whole(archive, tmp_path):
    path = unpacked(archive.name, tmp_path)
    with duckdb.connect(path) as connection:
        listed = connection.sql("show tables").fetchall()
        before = {name: connection.sql(f"from {name}").pl() for name in DATA if (name,) in listed}
        tables = connection.sql("select table_name from duckdb_tables()").fetchall()
        stored = {name: connection.sql(f"from {name}").pl() for (name,) in tables if _is_kept(name)}
    assert any(before[name].height for name in DATA if name in before)

    study = Study(path)
    with study.warehouse.read() as reader:
        for name, frame in stored.items():
            now = reader.table(name).select(frame.columns)
            assert frame.join(now, on=frame.columns, how="anti", nulls_equal=True).is_empty(), name
    assert study.build_report().findings
    before["raters"] = before["raters"].drop("median_duration")  # It follows each person's workload now.
    for name, frame in before.items():
        assert_frame_equal(study.table(name).select(frame.columns), frame, check_row_order=False)


def _is_kept(name):
    """Every stored row survives, but for the records of the format, the settings and the last analysis."""
    is_stored = name in catalog.relations() and catalog.relations()[name].layer == "stored"
    return is_stored and name not in ("stored_meta", "stored_settings", "stored_analyses")


def test_there_is_one_for_each_kind_of_study():
    assert {path.name.split(".")[0] for path in RELEASED} >= {
        "1-emotions",
        "1-triplets",
        "2-interventions",
        "2-preferences",
        "2-systems",
    }


def test_format_1_is_analysed_again_and_says_so_once(tmp_path, capsys):
    study = Study(unpacked(EMOTIONS, tmp_path, "update effects set estimate = 1234"))
    assert study.sql("from effects").is_empty()  # Any command may be the one that upgrades.
    study.analyze()
    told = capsys.readouterr().err
    assert f"upgraded from format 1 to {FORMAT_VERSION}" in told
    assert "analysed again" in told
    assert study.effects()["estimate"].max() < 7
    study.analyze(full=True)
    assert "analysed again" not in capsys.readouterr().err


def test_an_upgraded_file_has_the_tables_of_a_new_one(tmp_path, study):
    (tmp_path / "old").mkdir()
    old = Study(unpacked("1-triplets.duckdb.xz", tmp_path / "old"))
    with study._context.transaction():
        pass
    query = (
        "select table_name, column_name, column_index, data_type, is_nullable, comment from duckdb_columns() "
        "where not internal order by all"
    )
    assert_frame_equal(old.sql(query), study.sql(query))


def test_a_default_that_format_1_stored_gives_way_and_a_choice_does_not(tmp_path):
    study = Study(unpacked("1-triplets.duckdb.xz", tmp_path))
    assert study.settings.design.quality_scales == list(QUALITY_SCALES)
    assert study.settings.triplets.n_test == 125
    chosen = study.sql("select key from settings where not is_default and key like 'triplets.%'")["key"]
    assert {key.removeprefix("triplets.") for key in chosen} == {
        *("items", "n_test", "n_selection", "n_examples", "n_starts")
    }


@pytest.mark.parametrize(
    ("change", "expected"), [("""value = '["clarity"]'""", ["clarity"]), ("step = 9", ["comprehensibility"])]
)
def test_quality_scales_that_were_chosen_in_format_1_stay(tmp_path, change, expected):
    path = unpacked(
        EMOTIONS, tmp_path, f"update stored_settings set {change} where key = 'design.quality_scales'"
    )
    assert Study(path).settings.design.quality_scales == expected


def test_format_1_gains_its_baseline_and_the_direction_of_a_rank(tmp_path, capsys):
    renamed = [
        f"update {table} set scale = 'rank' where scale = 'comprehensibility'"
        for table in ("stored_scales", "stored_ratings", "stored_screening")
    ]
    coefficient = [
        "alter table stored_conditions rename strength to multiplier",
        "update stored_factors set factor = 'multiplier', baseline = null where factor = 'strength'",
    ]
    study = Study(unpacked(EMOTIONS, tmp_path, *renamed, *coefficient))
    assert study.table("factors").select("factor", "baseline").rows() == [
        ("style", None),
        ("multiplier", "0"),
    ]
    assert study.sql("select scale from scales where is_lower_better").rows() == [("rank",)]
    assert "lower now counts as better for rank" in capsys.readouterr().err


def test_migrations_run_in_order_and_a_failure_undoes_them_all(tmp_path, monkeypatch):
    def later(connection):
        assert connection.execute("select count(is_default) from stored_settings").fetchone()[0]
        raise KeyboardInterrupt

    monkeypatch.setattr(migrations, "MIGRATIONS", (*migrations.MIGRATIONS, later))
    path = unpacked(EMOTIONS, tmp_path)
    with pytest.raises(KeyboardInterrupt):
        Study(path).status()
    with duckdb.connect(path) as connection:
        assert connection.execute("select format_version from stored_meta").fetchall() == [(1,)]
        assert connection.sql("from stored_settings").columns == ["key", "value", "step"]
