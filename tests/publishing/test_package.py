import csv
import re
import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from humaneval_steer import Study, stats
from humaneval_steer.errors import UserError
from humaneval_steer.participants.outputs import recorded_outputs
from humaneval_steer.report.blocks import Figure
from humaneval_steer.resources import data_path

_DIFFERS = "these tables differ"
RATING_TABLES = (
    "descriptives",
    "effects",
    "anova",
    "icc",
    "agreement",
    "alignment",
    "imputations",
    "scales",
    "leaderboard",
    "variance_components",
)


@pytest.fixture(scope="module")
def package(fieldwork):
    """Drawing the figures is most of an export's time, so only one is drawn. No check is run again."""
    draw = Figure.svg
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Figure, "svg", lambda figure: draw(figure) if figure.name == "effects" else "<svg/>")
        patch.setattr(stats, "robustness", None)
        return fieldwork.export()


@pytest.fixture(scope="module")
def restored(package, tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("restored") / "new.duckdb")
    study.ingest(package)
    return study


def assert_same(first, second, names):
    with first.warehouse.read() as one, second.warehouse.read() as other:
        for reader in (one, other):
            reader.pin("raters", "analysis_ratings")
        for name in names:
            query = f"select columns(lambda c: c <> 'scorer') from {name} order by all"
            found = one.query(query)
            assert found.height
            assert_frame_equal(found, other.query(query), rel_tol=1e-9, abs_tol=1e-12)


def assert_nothing_moved(package):
    """An export analyses the shared rows afresh, and its README names each result that differs."""
    assert _DIFFERS not in (package / "README.md").read_text(encoding="utf-8")


def test_the_package_ingests_into_the_same_results(fieldwork, restored):
    assert_same(
        fieldwork, restored, [*RATING_TABLES, "exclusion_flow", "recommendations", "moderators", "design"]
    )
    excluded = restored.sql("select reason from raters where not is_included order by 1")["reason"]
    assert excluded.to_list() == ["manual", "rejected", "too_fast", "withdrawn"]
    assert restored.sql("select count(*) from analysis_ratings where is_imputed").item() == 1
    assert restored.sql("select is_simulated from design").item()
    assert restored.sql("from moderators").height > 0
    assert restored.settings.design.imputation == "text_mean"


def test_the_readme_names_the_results_that_de_identifying_changed(package):
    # The scorer is named after a local folder, which the package leaves out.
    assert re.search(rf"{_DIFFERS}.*\n.*alignment", (package / "README.md").read_text(encoding="utf-8"))


def test_the_full_checks_are_copied_less_those_on_absent_people(fieldwork, package):
    own = fieldwork.robustness().sort("kind", "variant")
    shared = pl.read_csv(package / "results/robustness.csv").drop("simulated")
    assert "without the rule rejected" in own["variant"]
    assert_frame_equal(shared, own.remove(variant="without the rule rejected"), check_dtypes=False)
    assert "without each prompt in turn" in (package / "report.html").read_text(encoding="utf-8")


def test_nothing_in_it_points_to_a_person_or_a_folder(fieldwork, package):
    files = [path for path in package.rglob("*") if path.is_file()]
    text = "\n".join(
        str(pl.read_parquet(path).rows()) if path.suffix == ".parquet" else path.read_text(encoding="utf-8")
        for path in files
    )
    secrets = ["2031-05", "CODE4242", "Liechtenstein", "neighbour", "/home/ada", str(fieldwork.folder)]
    pseudonyms = fieldwork.sql("select rater from raters union all select attempt from attempts")["rater"]
    assert [secret for secret in [*secrets, *pseudonyms] if secret in text] == []
    assert not re.search(r"5f0{15}", text)
    durations = set(pl.read_parquet(package / "warehouse/stored_attempts.parquet")["duration"])
    assert len(durations & set(fieldwork.raters()["duration"])) <= 1  # the median


def test_withdrawn_and_rejected_people_are_only_counted(package):
    people = pl.read_csv(package / "data/raters.csv")
    assert people.height == 28
    assert set(people["reason"]) == {None, "manual", "too_fast"}
    assert pl.read_parquet(package / "warehouse/stored_ratings.parquet")["attempt"].n_unique() == 28
    assert set(pl.read_csv(package / "data/ratings_long.csv")["rater"]) == set(
        people.filter("is_included")["rater"]
    )


def test_every_csv_is_marked_described_and_safe_in_a_spreadsheet(package):
    codebook = pl.read_csv(package / "codebook.csv")
    assert codebook.filter(pl.col("meaning").fill_null("") == "").is_empty()
    for path in package.glob("*/*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        described = codebook.filter(file=path.relative_to(package).as_posix())["column"].drop_nulls()
        assert header == described.to_list()
        assert header[-1] == "simulated"
        assert not [cell for row in rows for cell in row if re.match(r"[=+@]|-(?![\d.e+-]+$)", cell)]
    assert "'=HYPERLINK" in (package / "data/stimuli.csv").read_text(encoding="utf-8")
    assert "simulated" in (package / "README.md").read_text()
    assert "SIMULATED" in (package / "figures/effects.svg").read_text(encoding="utf-8").upper()


def test_the_wide_files_hold_the_long_file_s_ratings(package):
    long, wide, by_rater = (
        pl.read_csv(package / f"data/ratings_{n}.csv") for n in ("long", "wide", "by_rater")
    )
    joy = long.filter(scale="joy")
    assert wide["joy"].null_count() == 1
    assert wide["joy"].sum() == pytest.approx(joy.filter(~pl.col("is_imputed"))["rating"].sum())
    cell = joy.filter(style="anger", strength=0.2).sort("rater")
    assert by_rater["joy_anger_0.2"].to_list() == pytest.approx(cell["rating"].to_list())


def test_r_gives_our_numbers_and_notices_others(fieldwork, package, run_r, tmp_path):
    copy = shutil.copytree(package, tmp_path / "a package")
    printed = run_r(copy / "analysis.R")
    assert printed.count(": agrees") == 8
    ours, theirs = (
        frame.filter(scale="joy", family="primary").sort("contrast")
        for frame in (fieldwork.effects(), pl.read_csv(copy / "reproduced/effects.csv"))
    )
    assert theirs["p_adjusted"].to_list() == pytest.approx(ours["p_adjusted"].to_list())

    for name in ("ratings_long", "model_frame"):
        path = copy / f"data/{name}.csv"
        pl.read_csv(path).with_columns(pl.col("rating").round()).write_csv(path)
    printed = run_r(copy / "analysis.R", fails=True)
    assert {"anova", "effects", "leaderboard", "variance_components"} <= set(
        re.findall(r"(\w+) .*DIFFERS", printed)
    )


def test_a_file_of_the_package_brings_the_whole_and_only_once(package, restored, pilot, capsys):
    restored.ingest(package / "data/ratings_long.csv")
    assert "Nothing in it is new" in capsys.readouterr().err
    with pytest.raises(UserError, match="already holds data"):
        pilot.ingest(package)


def test_the_long_file_with_its_texts_gives_the_same_effects(fieldwork, package, study, write):
    study = Study(study.warehouse.path, design={"imputation": "text_mean"})
    long, stimuli = (
        pl.read_csv(package / f"data/{name}.csv", infer_schema=False) for name in ("ratings_long", "stimuli")
    )
    study.ingest(write(long.join(stimuli.select("stimulus", "text"), on="stimulus")))
    assert_same(fieldwork, study, ["effects", "anova"])


def test_an_edited_package_is_neither_read_nor_overwritten(package, pilot, study, tmp_path):
    copy = shutil.copytree(package, tmp_path / "copy")
    (copy / "data/ratings_long.csv").write_text("rater,rating\n1,2\n")
    with pytest.raises(UserError, match="has changed since"):
        study.ingest(copy)
    with pytest.raises(UserError, match="would be overwritten"):
        pilot.export(out=copy)
    with pytest.raises(UserError, match="is in use"):
        pilot.export(out=tmp_path)
    assert not study.warehouse.path.exists()


def test_forget_can_name_the_package(fieldwork, package):
    assert recorded_outputs(fieldwork.warehouse.path)[package.resolve()] == "export"


@pytest.mark.parametrize(("layout", "n_raters"), [("crossed", 5), ("crossed", 20), ("sparse", 12)])
def test_other_designs_keep_their_results_and_agree_with_r(layout, n_raters, study, write, run_r, undrawn):
    drawn = (
        stats.SyntheticStudy(layout, 20 if n_raters == 20 else 6, n_raters, ["a", "b"], [0.0, 1.0])
        .draw(1)
        .filter(scale="a")
    )
    ratings = drawn.select(
        "rater",
        "prompt",
        "rating",
        condition=pl.col("style").replace({"a": "NA.", "b": "+1"}),
        system=pl.when(pl.col("strength") == 0).then(pl.lit("old")).otherwise(pl.lit("new")),
    )
    baseline = {"system": "old"} if layout == "crossed" else None
    study.ingest(write(ratings), factors="system,condition", baseline=baseline, range=(-5, 11))
    package = study.export()
    assert_nothing_moved(package)
    assert re.search(r"effects .* agrees", run_r(package / "analysis.R"))


@pytest.mark.parametrize(("spread", "errors"), [(0.5, "model-based"), (3, "cluster-robust")])
def test_lmertest_refits_a_crowd_s_model_and_new_settings_travel(
    spread, errors, study, write, run_r, undrawn, tmp_path
):
    rng = np.random.default_rng(0)
    leniency, level = rng.normal(0, 0.7, 15), rng.normal(0, 0.5, 20)
    rows = [
        (
            f"w{rater}",
            f"p{prompt}",
            system,
            round(20 + mean + leniency[rater] + level[prompt] + rng.normal(0, sd), 1),
        )
        for prompt in range(20)
        for system, mean, sd in (("a", 0, 0.5), ("b", 0.1, 0.5), ("c", 2, spread))
        for rater in rng.choice(15, 3, replace=False)
    ]
    ratings = pl.DataFrame(rows, schema=["rater", "prompt", "system", "errors"], orient="row")
    study = Study(study.warehouse.path, design={"lower_is_better": ["errors"], "quality_scales": ["errors"]})
    study.ingest(write(ratings), range=(0, 40))
    assert study.table("effect_models").select("test", "standard_errors").rows() == [("mixed model", errors)]
    package = study.export()
    printed = run_r(package / "analysis.R")
    assert {"effects", "leaderboard", "variance_components"} <= set(re.findall(r"(\w+) .*: agrees", printed))
    if errors == "model-based":
        return  # The settings are the same in both cases.
    again = Study(tmp_path / "again" / "new.duckdb")
    again.ingest(package)
    assert_same(study, again, ["effects", "leaderboard", "effect_models", "scales"])
    assert again.sql("select condition from leaderboard where rank = 3").item() == "c"
    assert again.settings.design.quality_scales == study.settings.design.quality_scales


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("reprohum", {"rater": "participant", "factors": "method,domain", "rating": "score"}),
        ("snow2008", {"prompt": "block", "scale": "emotion", "rating": "rating"}),
    ],
)
def test_real_studies_keep_their_results_and_agree_with_r(name, flags, shared, study, run_r, undrawn):
    study.ingest(shared / "data" / name / "ratings_long.csv", stimulus="item", **flags)
    package = study.export()
    assert_nothing_moved(package)
    assert re.search(r"agreement .* agrees", run_r(package / "analysis.R"))


def test_a_triplet_study_shares_its_judgments_and_embeddings(write, run_r, tmp_path, undrawn):
    items = pl.read_csv(data_path("round_things.csv")).gather_every(5)
    rng = np.random.default_rng(0)
    drawn = rng.random((400, len(items))).argsort(axis=1)[:, :3]
    size = items["size"].to_numpy()[drawn]
    is_swapped = (abs(size[:, 0] - size[:, 1]) > abs(size[:, 0] - size[:, 2])) ^ (rng.random(400) < 0.2)
    names = items["item"].to_numpy()[np.where(is_swapped[:, None], drawn[:, [0, 2, 1]], drawn)].astype(str)
    trials = pl.DataFrame(names, schema=["anchor", "chosen", "other"]).with_columns(
        rater=pl.format("worker{}", pl.int_range(400) % 4),
        dimension=pl.Series(["size"] * 200 + ["neutral"] * 200),
    )
    study = Study(tmp_path / "study.duckdb", triplets={"n_starts": 2})
    study.ingest(write(trials), write(items, "items.csv"))
    package = study.export()
    again = Study(tmp_path / "again" / "new.duckdb")
    again.ingest(package)
    assert_same(study, again, ["embeddings", "embedding_fits", "triplet_accuracy", "procrustes"])
    judgments = pl.read_csv(package / "data/triplets.csv")
    assert (judgments.height, sorted(set(judgments["rater"]))) == (400, ["P1", "P2", "P3", "P4"])
    assert {"x1", "x2"} <= set(pl.read_csv(package / "results/embeddings.csv").columns)
    assert run_r(package / "triplets.R").count(": agrees") == 3
