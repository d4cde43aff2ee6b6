"""What the report concludes from designs other than the emotion paper's."""

import numpy as np
import polars as pl
import pytest

from humaneval_steer import Study
from humaneval_steer.report.blocks import Table
from humaneval_steer.report.data import Data
from humaneval_steer.report.page.document import build_report
from humaneval_steer.report.sections.ratings import leaderboard
from humaneval_steer.report.text.summary import paragraphs
from tests.report.studies import ingest, stimuli_of, systems
from tests.report.test_sections import drawn_rows, printed_rows


def claims(report):
    return [finding.claim for finding in report.findings]


def model_of(report):
    (text,) = (method.text for method in report.methods if method.topic == "Model")
    return text


def noisy(rows, **truths):
    rng = np.random.default_rng(0)
    return rows.with_columns(
        **{
            name: (truth + pl.Series(rng.normal(0, 0.3, rows.height))).round(1)
            for name, truth in truths.items()
        }
    )


def rated(stimuli, **truths):
    seats = stimuli.join(pl.DataFrame({"seat": range(3)}), how="cross")
    return noisy(seats.with_columns(rater=pl.concat_str("prompt", "seat")).drop("seat"), **truths)


def test_the_leaderboard_opens_a_study_without_strengths_and_no_other(study, report_of):
    report = systems(study, {"a": 3, "b": 6, "c": 4.5}).build_report()
    assert next(name for name, section in report.sections.items() if section.blocks) == "leaderboard"
    assert claims(report)[:2] == ["“b” led on fluency.", "“b” was rated higher than “a” and “c”."]
    assert [(row[1], row[4]) for row in printed_rows(report.tables["leaderboard"])] == [
        ("b", "1"),
        ("c", "2"),
        ("a", "3"),
    ]
    assert "leaderboard" not in report_of("rated").sections


def test_no_lead_is_claimed_over_a_close_rival_or_without_a_headline(source_of):
    source = source_of("many_systems")
    board = source["leaderboard"].sort("rank")
    close = board.with_columns(rank_low=pl.when(pl.col("rank") > 2).then("rank").otherwise(1), rank_high=2)
    (finding,) = leaderboard.build(Data(source | {"leaderboard": close})).findings
    first, second = board["condition"][:2]
    assert finding.claim == f"“{first}” had the best mean on fluency, but “{second}” could also rank first."
    unclaimed = source["effects"].with_columns(is_headline=False)
    assert leaderboard.build(Data(source | {"effects": unclaimed})).findings == []
    untested = board.with_columns(rank_low=pl.lit(None, pl.Int32), rank_high=pl.lit(None, pl.Int32))
    (finding,) = leaderboard.build(Data(source | {"leaderboard": untested})).findings
    assert (finding.claim.endswith("but may not be first."), finding.kind) == (True, "inconclusive")


def test_where_lower_is_better_the_lowest_leads(study):
    study = Study(study.warehouse.path, design={"lower_is_better": ["rank"]})
    systems(study, {"best": 2, "middle": 4, "worst": 6}, "rank", scales="rank")
    report = study.build_report()
    assert claims(report)[:2] == ["“best” led on rank.", "“best” was rated better than “worst” and “middle”."]
    gap = study.effects()["estimate"].abs().max()
    assert report.findings[1].evidence.startswith(f"It led “worst” by {gap:.2f}, 95% CI [3.")
    assert "“worst” against “best”, ratings of rank were higher (that is, worse)" in report.html()


def test_many_systems_are_all_drawn_and_briefly_told(report_of, source_of):
    report = report_of("many_systems")
    order = source_of("many_systems")["leaderboard"].sort("rank")["condition"].to_list()
    assert [row["condition"] for row in drawn_rows(report.figures["leaderboard"])] == order
    assert len(repr(report)) < 1500
    assert not any(isinstance(block, Table) for block in report.sections["effects"].blocks)


def test_a_yes_no_scale_reads_as_rates(report_of, source_of):
    report, source = report_of("yes_no"), source_of("yes_no")
    rate, gap = source["leaderboard"]["estimate"].max(), source["effects"]["estimate"].item()
    assert f"Its adjusted rate was {rate:.1%}" in report.findings[0].evidence
    assert f"It led by {100 * gap:.1f} percentage points" in report.findings[1].evidence
    wide = source["leaderboard"].with_columns(conf_low=-0.1, conf_high=1.1)
    (finding,) = leaderboard.build(Data(source | {"leaderboard": wide})).findings
    assert "95% CI [0.0%, 100.0%]" in finding.evidence
    assert "linear probability model" in model_of(report)
    assert "percentage points" not in repr(report_of("pairwise"))


def test_a_named_baseline_is_compared_at_equal_strength(study):
    stimuli = stimuli_of(10, method=["caa", "pca", "probe"], style=["joy"], strength=[0.0, 1.0, 2.0])
    slope = pl.col("method").replace_strict({"caa": 2.0, "pca": 1.0, "probe": 0.0})
    ratings = rated(stimuli, joy=2 + slope * pl.col("strength"))
    ingest(study, ratings, factors="method,style,strength", baseline={"method": "pca"}, range=(0, 9))
    told = claims(study.build_report())
    assert "At equal strength, “caa” was rated higher than “pca” on joy." in told
    assert "At equal strength, “probe” was rated lower than “pca” on joy." in told
    assert not any("lowered" in claim for claim in told)


def test_a_named_baseline_without_strengths_is_not_called_unsteered(study):
    report = systems(study, {"gpt": 3, "tuned": 5}, baseline={"system": "gpt"}).build_report()
    assert "“tuned” was rated higher than “gpt”." in claims(report)
    assert "where “gpt” had a mean of 2.96 on a scale from 1 to 6 (inferred)." in report.findings[1].evidence
    assert study.effects()["reference"].to_list() == ["gpt"]


@pytest.mark.parametrize("quality", ["fluency", "coherence"])
def test_a_collapse_of_quality_is_a_finding(study, quality):
    strength = pl.col("strength")
    stimuli = stimuli_of(10, style=["joy"], strength=[-0.2, 0.0, 0.2, 0.3])
    ratings = rated(stimuli, joy=3.5 + 5 * strength, **{quality: 5.5 - 3 * (strength > 0.25)})
    report = ingest(study, ratings, range=(0, 7)).build_report()
    collapse, choice = report.sections["decisions"].findings
    assert collapse.claim == f"{quality.title()} collapsed at strength 0.3 for joy."
    assert (
        f"by {-study.table('tradeoffs')['quality_change'].min():.2f} on a scale from 0 to 7."
        in collapse.evidence
    )
    assert choice.claim == "Use strength 0.2 for joy and −0.2 for lowering joy."


def test_the_model_is_named_with_its_formula_and_its_limits(source_of):
    source = source_of("yes_no")
    models = source["effect_models"]
    text = model_of(build_report(source))
    assert all(
        part in text
        for part in ("linear mixed model", models["formula"].item(), "Satterthwaite", "observed ratings only")
    )
    assert "approximate" not in text
    other = models.with_columns(standard_errors=pl.lit("cluster-robust"), is_approximate=True)
    text = model_of(build_report(source | {"effect_models": other}))
    assert ("cluster-robust" in text, "approximate" in text, "model-based" in text) == (True, True, False)


def test_block_iccs_are_quoted_only_where_they_cover_most_blocks(source_of):
    source = source_of("pairwise")
    average = source["agreement"]["icc_average"][0]
    for coverage, is_quoted in ((0.5, False), (0.6, True)):
        icc = source["icc"].with_columns(block_coverage=coverage, icc_2_k=0.99)
        text = paragraphs(Data(source | {"icc": icc}))["Reliability"]
        assert ("ICC(2,k) = .99" in text) == is_quoted
        assert f"mean rating, ICC = {average:.2f}".replace("0.", ".") in text
