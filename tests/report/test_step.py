"""From a warehouse to a file."""

import pytest

from humaneval_steer import Study
from humaneval_steer.errors import UserError


def test_the_example_has_the_papers_figures_and_tables(report_of):
    report = report_of("example")
    credits = {block.after.split(" of ")[0] for block in [*report.figures.values(), *report.tables.values()]}
    assert credits >= {"Figure 4", "Figure 5", "Figure 6", "Table II", "Table III", "Table IV"}
    assert report.findings[0].claim.startswith("The responses are simulated")
    assert report.findings[1].claim == "Steering raised ratings of anger, disgust, fear, joy and sadness."
    assert "Of 227 people, 37 (16%) were excluded, which leaves 190 raters." in report.html()
    assert report.is_simulated


def test_the_report_goes_beside_the_warehouse_and_names_nobody(example):
    path = example.report()
    assert path == example.folder / "reports" / "report.html"
    page = path.read_text(encoding="utf-8")
    ids = example.sql("select platform_id from stored_identities").to_series()
    assert ids.len() == 227
    assert not any(platform_id in page for platform_id in ids)


def test_out_cannot_overwrite_data(example):
    before = example.warehouse.path.read_bytes()
    with pytest.raises(UserError, match=r"End its name in \.html"):
        example.report(example.warehouse.path)
    assert example.warehouse.path.read_bytes() == before


def test_a_place_that_cannot_be_written_is_a_users_error(example):
    with pytest.raises(UserError, match="Choose another place"):
        example.report(example.warehouse.path / "report.html")


def test_a_notebook_gets_the_page_in_a_frame(report_of):
    framed = report_of("pairwise")._repr_html_()
    assert framed.startswith('<iframe srcdoc="')
    assert framed.count("<") == 2


def test_reprohum_compares_its_methods(shared, tmp_path):
    study = Study(tmp_path / "study.duckdb")
    path = shared / "data/reprohum/ratings_long.csv"
    study.ingest(path, rater="participant", stimulus="item", factors=["method", "domain"], rating="score")
    report = study.build_report()
    assert report.findings[0].claim.startswith("“SVM-RERANK, ")
    (main,) = (found for found in report.findings if found.claim.startswith("“SVM-RERANK” was rated higher"))
    assert "than “DEXPERT”" in main.claim
    means = dict(study.marginal_means().filter(factor="method").select("level", "estimate").rows())
    assert f"of method, it led “DEXPERT” by {means['SVM-RERANK'] - means['DEXPERT']:.2f}, " in main.evidence
    assert "107.72" in report.html()
    assert "Steering" not in repr(report)


def test_snow_has_reliability_and_no_effects(shared, tmp_path):
    study = Study(tmp_path / "study.duckdb")
    path = shared / "data/snow2008/ratings_long.csv"
    study.ingest(path, rater="rater", stimulus="item", prompt="block", scale="emotion", rating="rating")
    report = study.build_report()
    assert "no effect is tested" in report.findings[0].claim
    surprise = report.tables["reliability"].frame.filter(scale="surprise")
    assert surprise["icc_single"][0] == pytest.approx(0.0988, abs=1e-4)  # from lme4
    assert "reliable for anger, disgust, fear, sadness and valence." in repr(report)
    assert report.tables["icc"].frame.height == 7
