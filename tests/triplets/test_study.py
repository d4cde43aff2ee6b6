"""A whole study: simulated people, and stand-ins for a model's methods."""

import shutil

import polars as pl
import pytest

from humaneval_steer import Study
from humaneval_steer.errors import UserError
from humaneval_steer.stats.triplets.fits import Fitter
from humaneval_steer.warehouse import Step

SLIPS = {"prompt": 0.1, "task_vector": 0.3, "diffmean": 0.5}
AWKWARD = "</script><b>m"


@pytest.fixture(scope="module")
def finished(tmp_path_factory, judge):
    folder = tmp_path_factory.mktemp("triplets")
    study = Study(folder / "study.duckdb", triplets={"n_starts": 1})
    study.triplet_design()
    with study._context.write(Step("judge")) as writer:
        for seed, (method, slips) in enumerate(SLIPS.items()):
            for dimension in ("kind", "size"):
                labels = {
                    "source": f"{AWKWARD}/{method}",
                    "model": AWKWARD,
                    "method": method,
                    "dimension": dimension,
                }
                answers = judge(dimension, slips=slips, seed=seed, **labels)
                writer.insert("model_judgments", answers.drop("other", "is_first_chosen"))
        sweep = {
            "layer": [0, 1],
            "multiplier": 2.0,
            "n": 240,
            "accuracy": [0.5, 0.6],
            "is_chosen": [False, True],
        }
        writer.insert("layer_sweeps", pl.DataFrame(labels | sweep))
        writer.insert(
            "methods_not_run", pl.DataFrame({"model": [AWKWARD], "method": "sae", "reason": "no SAE"})
        )
    people = pl.concat(judge(name, slips=0.15, seed=9, dimension=name) for name in ("kind", "size"))
    people.with_columns(rater=pl.int_range(pl.len()) // 200).write_csv(folder / "people.csv")
    study.ingest(folder / "people.csv")
    return study


@pytest.fixture
def copy(finished, tmp_path):
    return Study(shutil.copy(finished.warehouse.path, tmp_path))


def test_accuracy_and_regression_recover_the_slips(finished):
    size = finished.triplet_accuracy().filter(dimension="size", truth="size")
    expected = {f"{AWKWARD}/{method}": 1 - slips for method, slips in SLIPS.items()} | {"human": 0.85}
    assert dict(size["source", "accuracy"].rows()) == pytest.approx(expected, abs=0.025)
    methods = finished.table("triplet_regression").filter(term="method")
    assert dict(methods["level", "estimate"].rows()) == pytest.approx(
        {"task_vector": -0.2, "diffmean": -0.4}, abs=0.03
    )
    refuted = finished.table("triplet_claims").filter(~pl.col("is_supported"))
    assert refuted["source"].to_list() == [f"{AWKWARD}/diffmean"] * 2


def test_alignment_falls_with_the_slips_and_has_its_yardsticks(finished):
    aligned = finished.table("triplet_alignment").filter(reference="size").sort("r2", descending=True)
    assert [source.rpartition("/")[2] for source in aligned["source"]] == list(SLIPS)
    yardsticks = dict(
        finished.table("alignment_yardsticks").filter(reference="size")["yardstick", "r2"].rows()
    )
    assert yardsticks["other_dimension"] < 0.1 < 0.6 < yardsticks["split_half"] < yardsticks["ceiling"]
    assert yardsticks["ground_truth"] > 0.7
    assert len(finished.procrustes()) == 8 * 7
    assert len(finished.table("alignment_differences")) == 2 * 3


def test_only_changed_judgments_are_fitted_again(copy, write, monkeypatch):
    before, fitted, fit = copy.embeddings(), [], Fitter._fit
    monkeypatch.setattr(
        Fitter, "_fit", lambda self, judged: fitted.append(len(judged.triplets)) or fit(self, judged)
    )
    copy.ingest(write("anchor,chosen,other\npea,lime,marble\n"), source="pilot")
    assert fitted == [1]
    assert copy.embeddings().filter(pl.col("source") != "pilot").equals(before)
    assert "poorly placed: lime, marble, pea" in " ".join(copy.table("analysis_notes")["note"])


def test_results_do_not_depend_on_row_order_or_pseudonyms(judge, tmp_path, write):
    people = judge("size", slips=0.2).head(600).with_columns(rater=pl.int_range(600) % 6)
    fits = []
    for number, rows in enumerate([people, people.reverse()]):
        study = Study(tmp_path / f"{number}.duckdb", triplets={"n_starts": 1, "n_dims": [1, 2]})
        study.ingest(write(rows))
        fits.append(study.embedding_fits())
    assert fits[0].equals(fits[1])
    assert study.table("embedding_dimensions")["is_chosen"].sum() == 1


def test_the_report_shows_every_part_with_valid_charts(finished):
    report = finished.build_report()
    assert {"triplet_accuracy_chart", "triplet_alignment_chart", "procrustes", "layer_sweep_1"} < set(
        report.figures
    )
    assert {"triplet_regression", "alignment_yardsticks", "alignment_differences"} < set(report.tables)
    for figure in report.figures.values():
        figure.chart.to_dict(validate=True)
    assert "wrecking ball" in report.figures["embedding_map_1"].svg()
    assert "Asked for size, 2 of 3 sources beat chance." in [finding.claim for finding in report.findings]
    assert report.tables["triplet_alignment"].frame["source"][0] == "diffmean"
    page = report.html()
    assert AWKWARD not in page
    assert "sae was not run" in page
    assert "model-labelled" in page


def test_noise_makes_no_headline_and_groups_of_raters_no_regression(study, write, judge, items):
    coin = judge("size", slips=0.5, dimension="size").head(300)
    groups = [coin.with_columns(source=pl.lit(name)) for name in ("human", "adults", "children")]
    write("[triplets]\nn_starts = 1\n", "study.toml")
    study.ingest(
        write(items, "items.csv"), write(pl.concat(groups).with_columns(rater=pl.int_range(900) % 2))
    )
    assert study.table("triplet_alignment")["r2"].min() > 0.99
    assert study.table("triplet_regression").is_empty()
    assert {finding.kind for finding in study.build_report().findings} == {"inconclusive"}


def test_an_unfinished_judge_is_named(study, judge):
    study.triplet_design()
    part = judge("size", source="m/prompt", model="m", method="prompt", dimension="size").head(4)
    with study._context.write(Step("judge")) as writer:
        writer.insert("model_judgments", part.drop("other", "is_first_chosen"))
    study.analyze()
    assert "judged only 4 of the 3,000" in " ".join(study.table("analysis_notes")["note"])


def test_items_come_from_the_settings_with_the_dimensions_named(study, write, items):
    write(items.with_columns(weight=pl.col("size") ** 3), "things.csv")
    write('[triplets]\nitems = "things.csv"\n', "study.toml")
    with pytest.raises(UserError, match="Name two"):
        study.triplet_design()
    write('[triplets]\nitems = "things.csv"\ndimensions = ["kind", "weight"]\nn_test = 100\n', "study.toml")
    assert study.triplet_items().columns == ["item", "kind", "weight"]
    assert (
        study.triplet_design().rows()
        == study.sql("select * exclude (step) from triplet_splits order by 1").rows()
    )


def test_two_analyses_at_once_keep_each_fit_once(study, judge, write, load, monkeypatch):
    load(write(judge("size", slips=0.1, seed=0, dimension="size").head(200)))
    store = study.warehouse.write

    def overtaken():
        monkeypatch.setattr(study.warehouse, "write", store)
        Study(study.warehouse.path).analyze()
        return store()

    monkeypatch.setattr(study.warehouse, "write", overtaken)
    study.analyze()
    assert study.sql("select count(*), count(distinct digest) from stored_fits").row(0) == (1, 1)
