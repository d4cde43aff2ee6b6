"""The report claims no check that did not run, and speaks of steering only in a study of steering."""

import re
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from humaneval_steer import Study, report
from humaneval_steer.report.blocks import Table
from humaneval_steer.report.data import Data
from humaneval_steer.report.page.document import build_report
from humaneval_steer.report.sections import sample, scorers
from humaneval_steer.report.sections.ratings import damage, decisions, ratings
from humaneval_steer.resources import data_path
from tests.report.studies import filled, relations, stimuli_of

STEERING = re.compile(r"(?i).{0,40}(?<!humaneval.)(?:steer|strength|\bstyles?\b|vector|\bdose).{0,40}")


class _Words(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.found = []
        self.feed(re.sub(r"(?s)<(script|style)\b.*?</\1>", "", page))

    def handle_data(self, data):
        self.found.append(data)

    def handle_starttag(self, tag, attrs):
        self.found += [value for name, value in attrs if name in ("title", "aria-label", "alt")]


def _drawn(spec, is_shown=False):
    """A chart's titles and the words among its data."""
    if isinstance(spec, dict):
        for key, value in spec.items():
            yield from _drawn(value, is_shown or key in ("title", "datasets"))
    elif isinstance(spec, list):
        for value in spec:
            yield from _drawn(value, is_shown)
    elif is_shown and isinstance(spec, str):
        yield spec


def words_of(report):
    drawn = [words for figure in report.figures.values() for words in _drawn(figure.spec)]
    return "\n".join([*_Words(report.html()).found, *drawn])


def told(section):
    return " ".join(f"{finding.claim} {finding.evidence}" for finding in section.findings)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """Systems against a named baseline, with texts, scores, demographics and a sensitivity analysis."""
    study = Study(tmp_path_factory.mktemp("compared") / "study.duckdb", design={"baseline": {"system": "a"}})
    stimuli = stimuli_of(4, system=["a", "b", "c"]).with_columns(text=pl.format("Reply {}.", "stimulus"))
    features = ["lexical_density", "word_entropy"]
    filled(study, stimuli, ["system"], ["fluency"], {"bleu": ["fluency"], "text_features": features})
    study.analyze(full=True)
    return relations(study)


@pytest.mark.parametrize("name", ["pairwise", "many_systems", "yes_no", "no_factors", "compared"])
def test_a_study_of_systems_has_no_word_of_steering(name, report_of, compared):
    built = build_report(compared) if name == "compared" else report_of(name)
    assert STEERING.findall(words_of(built)) == []


def test_the_search_for_steering_words_finds_them(report_of):
    assert len(STEERING.findall(words_of(report_of("one_prompt")))) > 10


def test_checks_that_did_not_run_are_said_not_to_have(report_of):
    words = words_of(report_of("pairwise"))
    assert "nobody was excluded. The analysis ran no check of the raters' attention or speed." in words
    assert re.search(r"The rules on .*speed.*attention checks.* did not run", words)
    assert "flagged" not in words
    assert "ran no check" not in words_of(report_of("example"))


def test_a_check_that_reached_only_some_raters_says_so(source_of):
    source = source_of("pairwise")
    flow = source["exclusion_flow"].with_columns(is_applied=pl.col("reason").is_in(["no_data", "too_fast"]))
    raters = source["raters"].with_columns(duration=pl.when(pl.int_range(pl.len()) >= 5).then(600.0))
    summary = sample.build(Data(source | {"exclusion_flow": flow, "raters": raters})).blocks[0].text
    assert "The rule on speed could not be applied to 5 of those included" in summary


def test_a_scorer_without_a_check_is_not_said_to_have_passed(source_of):
    source = source_of("rated")
    text = scorers.build(Data(source | {"scorer_checks": source["scorer_checks"].filter(scorer="judge")}))
    assert "None of those failed. No such check was run on probe." in text.blocks[0].text


def test_the_example_shows_its_texts_and_says_that_nobody_rated_them(example, report_of):
    texts, built = example.table("generations"), report_of("example")
    assert set(texts["prompt"]) == set(data_path("prompts.txt").read_text(encoding="utf-8").splitlines())
    assert (texts.height, texts.filter(strength=0)["text"].n_unique()) == (19 * 6 * 8, 19)
    assert built.findings[0].claim == "The responses are simulated, and no person rated these texts."
    note = built.tables["examples"].note
    assert "model-written, and no person rated them" in note
    assert "damage" not in note and "median" not in note


def test_a_recommendation_gives_the_range_the_margin_and_each_gain(example, report_of):
    text = told(report_of("example").sections["decisions"])
    assert (
        "The non-inferiority margin is a loss of 0.70 in comprehensibility on a scale from 0 to 7 (inferred)."
        in text
    )
    assert "the ratings on a scale from 0 to 7 (inferred) changed there by" in text
    best = example.recommendations().drop_nulls("strength")
    assert best.height == 5
    for style, gain, low, high in best["style", "gain", "conf_low", "conf_high"].rows():
        assert f"{gain:+.2f} in {style} (95% CI [{low:.2f}, {high:.2f}])" in text
    assert "on a scale from 0 to 7" in report_of("example").sections["effects"].findings[0].evidence


@pytest.fixture(scope="module")
def two_interventions(source_of):
    """The rated study twice over, the second time at ten times the strengths."""
    source = source_of("rated")
    factor = source["factors"].head(1).with_columns(factor=pl.lit("intervention"), position=pl.lit(9))
    doubled = {
        name: pl.concat(
            source[name].with_columns(pl.col("strength") * size, intervention=pl.lit(level))
            for level, size in (("mean", 1), ("logistic", 10))
        )
        for name in ("recommendations", "tradeoffs", "descriptives", "score_descriptives", "generations")
    }
    return Data(
        source | doubled | {"factors": pl.concat([source["factors"], factor], how="vertical_relaxed")}
    )


def test_each_intervention_has_a_sentence_of_its_own(two_interventions):
    claims = [finding.claim for finding in decisions.build(two_interventions).findings]
    for level in ("mean", "logistic"):
        opening = f"With the intervention “{level}”, use strength "
        assert any(re.fullmatch(rf"{opening}[\d.]+ for anger, .* for sadness\.", claim) for claim in claims)
    course = ratings.build(two_interventions).blocks[0].text
    assert "for anger with the intervention “logistic” (between strength 0.00 and 3.50)" in course
    assert "for anger with the intervention “mean” (between strength 0.00 and 0.35)" in course


def test_damage_tells_of_the_measures_that_were_used_and_of_the_controls(source_of):
    row = {"style": "joy", "strength": 0.1, "scale": "relevance", "loss": 0.7, "margin": 0.5}
    losses = pl.DataFrame([row | {"conf_low": 0.6, "conf_high": 0.8, "is_ruined": True}])
    source = {"factors": source_of("rated")["factors"], "damage": losses}
    source["control_damage"] = losses.with_columns(control_method=pl.lit("random_vector"))
    section = damage.build(Data(source))
    assert ("relevance" in section.methods[0].text, "perplexity" in section.methods[0].text) == (True, False)
    controls = section.blocks[-1].blocks[-1]
    assert isinstance(controls, Table)
    assert controls.groups()[0][1] == [["random vector", "joy", "0.1", "0.70", "[0.60, 0.80]", "0.50", "yes"]]


def test_every_work_that_the_report_cites_is_in_the_bibliography():
    root = Path(__file__).parents[2]
    listed = re.findall(
        r"- ([^,]+),.*?\((\d{4})\)", (root / "docs/reference/bibliography.md").read_text("utf-8")
    )
    code = " ".join(path.read_text("utf-8") for path in Path(report.__file__).parent.rglob("*.py"))
    code = re.sub(r'"\s+f?"', "", code)
    cited = re.findall(
        r"([A-Z]\w+)(?:'s| et al\.|(?:, [A-Z]\w+)* and [A-Z]\w+)?(?:, | \()((?:18|19|20)\d\d)\b", code
    )
    assert len(set(cited)) > 25
    assert set(cited) - set(listed) == set()


def test_a_real_study_without_texts_or_prompts_is_given_true_reasons(study, shared):
    """Four people rated all of ReproHum's texts, and its file holds no wording."""
    study.ingest(shared / "data/reprohum/ratings_long.csv", factors="method,domain")
    study.analyze(full=True)
    plan = {"source": "paper", "prompts": [10], "raters": [3], "simulations": 100}
    Study(study.warehouse.path, power=plan, survey={"scales": ["score"]}).power()
    words = words_of(study.build_report())
    assert STEERING.findall(words) == []
    assert "No text is" not in words and "the same two or more people" not in words
    assert "All texts form one block here" in words
    assert re.search(r"a reward of GBP [\d.]+ for .* costs GBP [\d,.]+\.", words, re.DOTALL)
