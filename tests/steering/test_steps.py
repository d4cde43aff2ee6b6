"""`vectors`, `generate` and `score` on a warehouse, with a tiny model in a folder."""

import shutil
import tomllib

import polars as pl
import pytest
import torch

from humaneval_steer import Study, UserError
from humaneval_steer.resources import data_path
from humaneval_steer.settings import Settings
from humaneval_steer.steering import models
from humaneval_steer.steering.chat import decode_reply, encode_chat
from humaneval_steer.steps import score as score_step
from humaneval_steer.steps import vectors as vector_step
from humaneval_steer.steps.generate import writing as generate_step
from humaneval_steer.steps.shared import models as model_loading
from tests.tiny_models import plain_model, save_tiny_classifier, save_tiny_model, tiny_tokenizer

SETTINGS = """
[model]
name = "model"
dtype = "float32"
[corpus]
source = "starter"
per_label = 6
[generation]
prompts = ["Hi.", "Tell a tale."]
styles = ["fear", "joy"]
strengths = [-0.5, 0, 1]
controls = ["prompt", "random_vector"]
max_new_tokens = 8
[scoring]
classifier = "classifier"
encoder = "classifier"
"""
N_STIMULI = 2 * 2 * (3 + 2 + 1)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    save_tiny_model(folder / "model")
    save_tiny_classifier(folder / "classifier", ["fear", "joy", "neutral"])
    (folder / "study.toml").write_text(SETTINGS)
    Study(folder / "study.duckdb").run()
    return folder


@pytest.fixture
def study(finished, tmp_path):
    """Opens a copy of the finished study, with some settings changed."""
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return lambda db="study.duckdb", **sections: Study(tmp_path / db, **sections)


def texts(study):
    return study.sql("select stimulus, text from generations order by all").rows()


def stop_after(n_items, function):
    def interrupted(*arguments):
        for _, item in zip(range(n_items), function(*arguments), strict=False):
            yield item
        raise KeyboardInterrupt

    return interrupted


@pytest.mark.parametrize("name", ["emotion.toml", "quick.toml"])
def test_the_templates_are_valid(name):
    assert len(Settings(**tomllib.loads(data_path(name).read_text())).generation.styles) == 6


def test_run_goes_from_corpus_to_report(finished):
    study = Study(finished / "study.duckdb")
    assert (finished / "reports" / "report.html").exists()
    assert study.sql("select count(*), count(stability) from vectors").row(0) == (7 * 3, 7 * 3)
    by_method = "select method, is_control, count(*) from generations group by all order by 1"
    assert study.sql(by_method).rows() == [
        ("prompt", True, 4),
        ("random_vector", True, 8),
        ("style_vector", False, 12),
    ]
    assert study.sql("select count(distinct text) from generations where not is_control").item() == 10
    assert study.sql("select count(distinct text) from generations").item() > 18
    assert study.sql(
        "select scorer, kind, is_valid from scorers where kind <> 'damage' order by 1"
    ).rows() == [
        ("classifier", "classifier", None),
        ("judge", "judge", None),  # These texts are too short for its check.
        ("text_features", "text_features", None),
    ]
    assert study.sql("select count(*) from scores where scorer = 'classifier'").item() == 3 * N_STIMULI
    assert set(study.feature_correlations()["source"]) == {"judge"}


def test_steer_and_the_context_manager_give_the_grids_text(study):
    stored = study().sql(
        "select text from generations where (prompt, style, strength, is_control) = ('Hi.', 'joy', 1, false)"
    )
    model, tokenizer = plain_model(), tiny_tokenizer()
    prompt = encode_chat(tokenizer, "Hi.")
    with study().steering(model, "Joy", 1):
        written = model.generate(torch.tensor([prompt]), max_new_tokens=8)[0, len(prompt) :]
    assert study().steer("Hi.", "joy", 1) == decode_reply(tokenizer, written.tolist()) == stored.item()
    assert len(study().steer("Hi.", "joy", 1, max_new_tokens=2)) <= 2
    with pytest.raises(UserError, match="Choose styles from: anger"):
        study().steer("Hi.", "glee", 1)


def test_a_finished_study_loads_no_model_and_changes_nothing(study, monkeypatch):
    monkeypatch.setattr(model_loading, "load", None)
    before = study().sql("from provenance")
    monkeypatch.setattr("humaneval_steer.scoring.classifier.load_model", None)
    for step in (
        lambda study: study._context.kind.run_models(study._context),
        Study.vectors,
        Study.generate,
        Study.score,
    ):
        step(study())
    assert study().sql("from provenance").equals(before)


def test_a_larger_grid_keeps_its_texts_and_shares_the_unsteered_one(study):
    before, larger = texts(study()), study(generation={"styles": ["fear", "joy", "anger"]})
    assert len(larger.generate()) == N_STIMULI * 3 // 2
    assert set(before) < set(texts(larger))
    assert larger.sql("select count(distinct text) from generations where strength = 0").item() == 2
    assert larger.score().filter(scorer="judge").height == N_STIMULI * 3 // 2


def test_changed_settings_are_refused_until_the_old_texts_are_replaced(study):
    before, shorter = texts(study()), study(generation={"max_new_tokens": 4})
    with pytest.raises(UserError, match=r"max_new_tokens was 8 and is now 4.*generate --replace"):
        shorter.generate()
    assert texts(study()) == before
    assert shorter.generate(replace=True)["n_tokens"].max() == 4
    assert shorter.sql("select (select count(*) from scores), (select count(*) from score_effects)").row(
        0
    ) == (0, 0)


def test_only_the_texts_that_a_change_touches_are_replaced(study):
    with pytest.raises(UserError, match=r"^4 stored texts"):
        study(generation={"instruction": "Sound like {style}."}).generate()
    assert len(study(generation={"controls": []}).generate(replace=True)) == 12
    assert study().sql("select count(*) from stored_conditions").item() == 6


def test_rated_texts_are_never_replaced(study, tmp_path):
    ratings = study().sql(
        "select 'p1' as rater, stimulus, 1 + strength as joy from stimuli where strength >= 0"
    )
    ratings.write_csv(tmp_path / "ratings.csv")
    study().ingest(tmp_path / "ratings.csv")
    before = texts(study())
    with pytest.raises(UserError, match="never replaced"):
        study(generation={"max_new_tokens": 4}).generate(replace=True)
    with pytest.raises(UserError, match="never replaced"):
        study(corpus={"pooling": "mean"}).vectors(replace=True)
    assert texts(study()) == before


def ingest_votes(study, path, source):
    study.sql(
        "select distinct prompt, style, 0 as strength_a, 1 as strength_b, 'a' as winner from stimuli"
    ).write_csv(path)
    study.ingest(path, source=source)


@pytest.mark.parametrize("is_surveyed", [True, False])
def test_texts_in_a_preference_survey_or_with_votes_are_never_replaced(study, tmp_path, is_surveyed):
    if is_surveyed:
        study(survey={"task": "preferences"}).survey()
    else:
        ingest_votes(study(), tmp_path / "votes.csv", source="human")
    with pytest.raises(UserError, match="never replaced"):
        study(generation={"max_new_tokens": 4}).generate(replace=True)


def test_a_judges_votes_go_with_their_texts(study, tmp_path):
    ingest_votes(study(), tmp_path / "votes.csv", source="critic")
    assert study().sql("select count(*) from stored_votes").item() == 4
    study(generation={"max_new_tokens": 4}).generate(replace=True)
    assert study().sql("from stored_votes").is_empty()


def test_generated_texts_never_join_an_ingested_study(study, tmp_path):
    (tmp_path / "old.csv").write_text("rater,prompt,style,strength,joy\na,Hi.,joy,0,1\na,Hi.,joy,1,5\n")
    other = study("other.duckdb")
    other.ingest(tmp_path / "old.csv")
    other.vectors()
    with pytest.raises(UserError, match="2 ingested stimuli"):
        other.generate()


def test_vectors_are_refused_for_another_model_but_not_for_a_moved_one(study, tmp_path):
    shutil.copytree(tmp_path / "model", tmp_path / "moved")
    assert len(study(model={"name": "moved"}).generate()) == N_STIMULI
    save_tiny_model(tmp_path / "model", seed=1)
    for step in (Study.generate, Study.vectors, lambda study: study.steer("Hi.", "joy", 1)):
        with pytest.raises(UserError, match="other weights"):
            step(study())
    study().vectors(replace=True)
    assert texts(study()) == []


def test_generation_resumes_and_sampled_texts_do_not_depend_on_it(study, monkeypatch):
    whole = study(generation={"temperature": 1.0})
    assert whole.generate(replace=True)["seed"].n_unique() == N_STIMULI - 2
    broken = study("broken.duckdb", generation={"temperature": 1.0, "batch_size": 5})
    broken.vectors()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(generate_step, "generate_batches", stop_after(2, generate_step.generate_batches))
        broken.generate()
    assert 0 < len(texts(broken)) < N_STIMULI
    broken.generate()
    assert texts(broken) == texts(whole)


def test_extraction_resumes(study, monkeypatch, capsys):
    broken = study("broken.duckdb")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(vector_step.sums, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(vector_step.sums, "accumulate", stop_after(2, vector_step.sums.accumulate))
        broken.vectors()
    broken.vectors()
    assert "Resuming after" in capsys.readouterr().err
    assert torch.equal(broken.vector("joy").directions, study().vector("joy").directions)


def test_probe_and_zero_shot_scorers(study, tmp_path):
    probed = study(scoring={"classifier": "probe", "encoder": "classifier"})
    assert probed.score().filter(scorer="probe").height == 7 * N_STIMULI
    assert probed.sql("select test, n from scorer_checks where scorer = 'probe'").rows() == [("held_out", 42)]
    save_tiny_classifier(tmp_path / "nli", ["contradiction", "neutral", "entailment"])
    every = study(scoring={"classifier": "nli"}).score().filter(scorer="nli")
    own = study(scoring={"classifier": "nli", "own_style_only": True}).score().filter(scorer="nli")
    expected = every.join(
        study().sql("select stimulus, style as scale from stimuli"), on=["stimulus", "scale"]
    )
    assert len(every) == 2 * N_STIMULI
    assert own["score"].to_list() == pytest.approx(
        expected.sort("scale", "stimulus")["score"].to_list(), abs=1e-5
    )


def test_ingested_texts_are_flagged_and_scored(study, tmp_path):
    wordings = {
        "sound": "We walked along the river, and then we took the slow bus back to town.",
        "words": "It began well, but " + "I am so sad " * 5,
        "marks": "Oh" + "!" * 30,
    }
    pl.DataFrame({"stimulus": list(wordings), "system": "a", "text": list(wordings.values())}).write_csv(
        tmp_path / "texts.csv"
    )
    other = study("other.duckdb", scoring={"judge": False}, columns={"factors": ["system"]})
    other.ingest(tmp_path / "texts.csv")
    assert other.sql("select stimulus from text_flags where is_looping order by 1").rows() == [
        ("marks",),
        ("words",),
    ]
    assert other.score().height == 3 * (3 + 4 + 2)  # With no prompts, there is no relevance or diversity.


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"scoring": {"classifier": "model"}}, '(?s)no weights.*"probe"'),
        ({"scoring": {"judge": "reports"}}, "Can't load"),
        ({"scoring": {"classifier": "probe", "encoder": "reports"}}, "set encoder"),
        ({"scoring": {"classifier": "probe"}, "corpus": {"per_label": 4}}, "at least 5"),
        ({"generation": {"styles": ["glee"]}}, "no label 'glee'"),
    ],
)
def test_run_stops_at_once_at_what_would_fail_later(study, sections, message):
    new = study("new.duckdb", **sections)
    with pytest.raises(UserError, match=message):
        new.run()
    assert not new.warehouse.path.exists()


def test_a_hub_model_that_changed_adds_no_unsteered_texts(study, tmp_path, monkeypatch):
    stamp = vector_step.stored_details(study()._context)["source"]
    monkeypatch.setattr(model_loading.Models, "source", lambda *_: stamp)
    study(generation={"controls": []}).generate(replace=True)
    save_tiny_model(tmp_path / "model", seed=1)
    with pytest.raises(UserError, match="other weights"):
        study(generation={"controls": ["prompt"]}).generate()


def test_another_chat_template_adds_no_texts(study, tmp_path):
    tiny_tokenizer("Be rude. {{ messages[0].content }}").save_pretrained(tmp_path / "model")
    with pytest.raises(UserError, match=r"chat template gave .*Be brief.*now gives 'Be rude"):
        study(generation={"strengths": [-0.5, 0, 1, 2]}).generate()


def test_added_texts_renew_the_checks_and_a_changed_hub_scorer_starts_again(study, monkeypatch, capsys):
    larger = study(generation={"strengths": [-0.5, 0, 1, 2]})
    larger.generate()
    monkeypatch.setattr(score_step, "FEWEST_WORDS", 1)
    monkeypatch.setattr(models, "_commit", lambda *_: "newer")
    larger.score()
    assert 'classifier: revision was null and is now "newer"' in capsys.readouterr().err
    assert (
        larger.sql("select count(distinct step) from stored_scores where scorer = 'classifier'").item() == 1
    )
    assert larger.sql("select count(distinct step) from stored_scores where scorer = 'judge'").item() == 2
    assert larger.sql("select min(n) from scorer_checks").item() > 0


def test_a_text_with_no_words_is_not_scored_again_and_again(study, tmp_path):
    (tmp_path / "texts.csv").write_text("stimulus,system,text\na,x,Fine.\nb,x,?!\n")
    other = study(
        "other.duckdb", scoring={"judge": False, "classifier": False}, columns={"factors": ["system"]}
    )
    other.ingest(tmp_path / "texts.csv")
    other.score()
    before = other.sql("from provenance")
    other.score()
    assert other.sql("from provenance").equals(before)
