"""The opening claims follow `effects`, and nothing else."""

import polars as pl
import pytest

from humaneval_steer.report.data import Data
from humaneval_steer.report.sections.ratings import anova, control_tests, robustness
from humaneval_steer.report.sections.ratings import effects as section
from humaneval_steer.report.text.summary import paragraphs

STEERED = {"factor": ["style", "strength"], "is_numeric": [False, True], "baseline": [None, "0"]}


def contrast(style, strength, estimate, is_significant, **changes):
    row = {"style": style, "strength": strength, "scale": style, "family": "primary", "unit": "prompt"}
    row |= {"contrast": f"{style}, {strength}", "reference": "unsteered", "reference_mean": 1.0, "df": 18.0}
    row |= {"estimate": estimate, "conf_low": estimate - 0.25, "conf_high": estimate + 0.5}
    row |= {
        "p_adjusted": 0.01 if is_significant else 0.6,
        "is_significant": is_significant,
        "is_headline": is_significant,
    }
    row |= {"std_error": 0.5, "effect_size": estimate / 2, "is_better": estimate > 0, "marginal_factor": None}
    return row | changes


def data_of(*rows, factors=STEERED, **others):
    effects = pl.DataFrame(rows, schema_overrides={"p_adjusted": pl.Float64, "marginal_factor": pl.String})
    source = {"effects": effects, "factors": pl.DataFrame(factors), "descriptives": pl.DataFrame({"n": [1]})}
    return Data(source | others)


def findings(*rows, factors=STEERED):
    return section.build(data_of(*rows, factors=factors)).findings


def test_an_interval_that_misses_zero_is_no_claim_unless_it_survives_adjustment():
    raised, open_ = findings(
        contrast("joy", 0.1, 1.0, True), contrast("joy", 0.2, 3.0, False), contrast("fear", 0.1, 2.0, False)
    )
    assert raised.claim == "Steering raised ratings of joy."
    assert "1 of 3 contrasts" in raised.evidence
    assert "joy at strength 0.1: +1.00, 95% CI [0.75, 1.50]" in raised.evidence
    assert (open_.claim, open_.kind) == ("No effect was established on ratings of fear.", "inconclusive")


@pytest.mark.parametrize(
    ("strength", "estimate", "claim"),
    [
        (0.2, -1.0, "Steering lowered ratings of joy."),
        (-0.2, -1.0, "Negative steering lowered ratings of joy."),
        (-0.2, 1.0, "Negative steering raised ratings of joy."),
    ],
)
def test_the_direction_is_the_estimates(strength, estimate, claim):
    assert [finding.claim for finding in findings(contrast("joy", strength, estimate, True))] == [claim]


def test_spill_over_makes_no_claim():
    spilt = contrast("joy", 0.2, 2.0, True, scale="fear", family="spillover")
    assert [finding.kind for finding in findings(contrast("joy", 0.2, 0.1, False), spilt)] == ["inconclusive"]


def test_a_shared_scale_names_the_styles_that_moved_it():
    quality = {"scale": "comprehensibility", "family": "quality"}
    (finding,) = findings(
        contrast("joy", 0.2, 0.1, False, **quality), contrast("fear", 0.2, -2.0, True, **quality)
    )
    assert finding.claim == "Steering lowered ratings of comprehensibility (for fear)."


def test_a_third_factor_says_where_the_effect_is():
    factors = pl.DataFrame(STEERED).vstack(
        pl.DataFrame({"factor": ["model"], "is_numeric": [False], "baseline": [None]})
    )
    rows = contrast("joy", 0.2, 2.0, True, model="big"), contrast("joy", 0.2, 0.1, False, model="small")
    assert [finding.claim for finding in findings(*rows, factors=factors)] == [
        "Steering raised ratings of joy (for big).",
        "No effect was established on ratings of joy (for small).",
    ]


def test_a_manuscript_tells_both_directions_of_steering():
    rows = contrast("joy", -0.2, -3.0, True), contrast("joy", 0.2, 2.0, True)
    text = paragraphs(data_of(*rows))["Effects"]
    assert (
        0
        < text.index("strength 0.2, ratings of joy were higher")
        < text.index("−0.2, ratings of joy were lower")
    )


def test_the_method_tells_of_the_gate_where_it_applies():
    own = contrast("joy", 0.2, 2.0, True)
    quality = own | {"scale": "comprehensibility", "family": "quality"}
    (plain,), (full,) = (section.build(data).methods for data in (data_of(own), data_of(own, quality)))
    assert ("below .005" in plain.text, "below .005" in full.text) == (False, True)


def test_methods_name_only_the_controls_and_units_that_were_used(source_of):
    compared = pl.DataFrame([contrast("joy", 0.2, 1.0, True, control_method="prompt", scorer="probe")])
    (method,) = control_tests.build(data_of(control_comparisons=compared)).methods
    assert ("prompt control" in method.text, "random" in method.text) == (True, False)
    source = source_of("pairwise")
    (method,) = anova.build(Data(source | {"anova": source["anova"].filter(unit="prompt")})).methods
    assert ("prompts" in method.text, "raters" in method.text) == (True, False)


def test_the_summary_says_what_a_variant_changes_or_that_none_was_tried():
    row = contrast("joy", 0.2, 1.0, True)
    (unchecked,) = robustness.build(Data({"score_effects": pl.DataFrame([row])})).findings
    assert unchecked.claim == "Robustness was not checked."
    variants = pl.DataFrame({"kind": "prompt", "variant": ["a", "b", "c"], "largest_shift": 0.1})
    changes = variants.head(2).with_columns(
        finding=pl.lit("recommendation"),
        subject=pl.lit("joy"),
        main=pl.lit("0.2"),
        changed_to=pl.Series(["0.1", "none"]),
    )
    lost = {"finding": "effect", "subject": "joy, 0.2", "main": "higher", "changed_to": "not supported"}
    changes = changes.vstack(changes.head(1).with_columns(**{k: pl.lit(v) for k, v in lost.items()}))
    chosen = pl.DataFrame({"style": ["joy"], "is_negative": False})
    data = data_of(row, robustness=variants, robustness_changes=changes, recommendations=chosen)
    (finding,) = robustness.build(data).findings
    assert finding.evidence == (
        "A sensitivity analysis had 3 variants. The recommended strength for joy changes from 0.2 to 0.1 "
        "or none in 2 variants. The effect of joy at strength 0.2 is no longer significant in 1 variant."
    )


def test_a_family_that_did_not_pass_the_shared_gate_makes_no_claim():
    (finding,) = findings(
        contrast("joy", 0.2, -2.0, True, scale="sense", family="quality", is_headline=False)
    )
    assert (finding.claim, finding.kind) == ("No effect was established on ratings of sense.", "inconclusive")


def test_a_pair_is_told_with_the_higher_first():
    (finding,) = findings(contrast("a", 1.0, -2.0, True, scale="fluency", contrast="a", reference="b"))
    assert finding.claim == "“b” was rated higher on fluency than “a”."
    assert finding.evidence == "It led by 2.00, 95% CI [1.50, 2.25]."


def test_an_untested_contrast_is_not_called_null():
    (finding,) = findings(contrast("joy", 0.2, 2.0, False, p_adjusted=None))
    assert finding.claim == "Differences in ratings of joy could not be tested."


def test_one_prompt_limits_the_claim(report_of):
    assert "These findings hold for these texts only." in [
        found.claim for found in report_of("one_prompt").findings
    ]


def test_without_ratings_findings_say_that_they_are_automatic(report_of):
    claims = [finding.claim for finding in report_of("unrated").sections["effects"].findings]
    assert claims[0] == "These findings rest on automatic scores."
    assert "Steering raised automatic scores of anger, disgust, fear, joy and sadness." in claims
    assert not any("ratings" in claim for claim in claims)


def test_a_judge_that_failed_its_checks_supports_no_finding(report_of, source_of):
    assert source_of("unrated")["score_effects"].filter(scorer="judge")["is_significant"].any()
    report = report_of("unrated")
    assert not any("comprehensibility" in finding.claim for finding in report.findings)
    assert "Do not rely on the scores of judge" in report.html()
