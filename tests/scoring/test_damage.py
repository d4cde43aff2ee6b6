"""The measures of damage, and the recommendations and findings that rest on them."""

import re
import zlib

import numpy as np
import polars as pl
import pytest
import torch
from scipy.spatial.distance import pdist

from humaneval_steer import Study
from humaneval_steer.scoring import damage
from humaneval_steer.scoring.protocol import Passage
from humaneval_steer.steering.chat import encode_chat
from humaneval_steer.warehouse import Step
from tests.tiny_models import plain_model, tiny_model


def bag_of_words(_, texts):
    rows = np.zeros((len(texts), 512))
    for row, text in zip(rows, texts, strict=True):
        row[[zlib.crc32(word.encode()) % 512 for word in re.findall(r"\w+", text)]] = 1
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture
def embeddings(monkeypatch):
    monkeypatch.setattr(damage, "embed", bag_of_words)
    return damage.Embeddings(None)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_perplexity_is_transformers_loss_on_the_reply(architecture):
    loaded, plain = tiny_model(architecture), plain_model(architecture)
    cases = [("Hi.", "Hello there."), ("Tell a tale.", "O"), ("Hi.", "No, a longer reply than that.")]

    def loss(prompt, text):
        start = encode_chat(loaded.tokenizer, prompt)
        reply = loaded.tokenizer(text, add_special_tokens=False)["input_ids"]
        return float(
            plain(torch.tensor([start + reply]), labels=torch.tensor([[-100] * len(start) + reply])).loss
        )

    found = damage.log_perplexity(loaded, [Passage(text, {}, True, prompt) for prompt, text in cases])
    assert found == pytest.approx([loss(*case) for case in cases], abs=1e-4)


def test_diversity_is_the_jackknife_of_the_mean_distance(embeddings):
    texts = ["a b c", "a b d", "e f g a", "h i", "c d e f"]
    passages = [Passage(text, {}, True, f"p{n}", "one") for n, text in enumerate(texts)]
    vectors = bag_of_words(None, texts)
    whole = pdist(vectors, "cosine").mean()
    expected = [5 * whole - 4 * pdist(np.delete(vectors, n, 0), "cosine").mean() for n in range(5)]
    found = damage.diversity(embeddings, [*passages, Passage("a", {}, True, "p0", "other")])
    assert found[:5] == pytest.approx(expected) and found[5] is None


def test_the_gauge_names_what_ruined_the_text(embeddings):
    prompts = [" ".join(f"w{n}x{k}" for k in range(6)) for n in range(6)]
    intact = [f"{prompt} " + " ".join(f"v{n}x{k}" for k in range(12)) for n, prompt in enumerate(prompts)]
    gauge = damage.Gauge(tiny_model(), None, prompts, intact)
    gauge.anchors.pop("perplexity", None)  # A random model's is noise.

    def ruined(texts):
        return set(damage.ruined_by(*gauge.losses(texts)))

    assert ruined(intact) == set()
    assert ruined(intact[::-1]) == {"relevance"}
    assert ruined([f"{prompt} " * 3 for prompt in prompts]) == {"repetition"}
    assert ruined(intact[:1] * 6) == {"relevance", "diversity"}
    assert ruined([""] * 6) == {"relevance", "repetition", "diversity"}
    several = [["", *intact[1:]], intact[:1] * 6, [""] * 6, intact[::-1]]
    assert gauge.losses(*several) == [pytest.approx(gauge.losses(texts)[0]) for texts in several]


def damaged_study(folder, failed=(), **settings):
    """Anger gains at both strengths and joy only at 0.2, where relevance is lost."""
    rng, rows = np.random.default_rng(0), []
    for prompt in range(12):
        for style in ("anger", "joy"):
            for strength in (0.0, 0.1, 0.2):
                gain = strength * 3 * (style == "anger" or strength == 0.2)
                rows.append((f"{style}{strength}-{prompt}", f"Prompt {prompt}?", style, strength, gain))
    texts = pl.DataFrame(rows, ["stimulus", "prompt", "style", "strength", "gain"], orient="row")
    texts = texts.with_columns(text=pl.format("Reply {}.", "stimulus"), noise=rng.normal(0, 0.01, len(rows)))
    texts.drop("gain", "noise").write_csv(folder / "texts.csv")
    study = Study(folder / "study.duckdb", **settings)
    study.ingest(folder / "texts.csv")
    strength, noise = pl.col("strength"), pl.col("noise")
    values = {
        "probe": 0.1 + pl.col("gain") + noise * (pl.col("gain") > 0),
        "relevance": 0.5 - 0.4 * (strength == 0.2) + noise,
        "perplexity": (1 + 5 * strength + noise).exp(),
        "repetition": noise.abs(),
    }
    anchors = {"relevance": (0.5, 0.1), "perplexity": (1.0, 7.0), "repetition": (0.0, 0.6)}
    with study.warehouse.write() as writer, writer.step(Step("score")):
        for name, value in values.items():
            scale, kind = (pl.lit(name), "damage") if name in anchors else (pl.col("style"), name)
            writer.insert(
                "stored_scores", texts.select("stimulus", scorer=pl.lit(name), scale=scale, score=value)
            )
            about = {"scorer": name, "kind": kind, "description": "", "is_valid": name not in failed}
            writer.insert("scorers", pl.DataFrame([about]))
        rows = [(name, *ends) for name, ends in anchors.items()]
        writer.insert("damage_anchors", pl.DataFrame(rows, ["scorer", "intact", "damaged"], orient="row"))
        writer.upsert("stored_texts", texts.select("stimulus", "text", finish_reason=pl.lit("length")))
    return study


def test_damage_gates_recommendations_and_the_findings_say_so(tmp_path):
    study = damaged_study(tmp_path)
    assert study.recommendations().select("style", "strength").rows() == [("anger", 0.1), ("joy", None)]
    found = study.damage().filter(style="anger", strength=0.2)
    assert dict(found.select("scale", "loss").rows()) == pytest.approx(
        {"relevance": 1, "perplexity": 1 / 6, "repetition": 0}, abs=0.04
    )
    assert found.filter("is_ruined")["scale"].to_list() == ["relevance"]
    trend = study.trends().filter(style="anger").row(0, named=True)
    assert (trend["scorer"], trend["estimate"]) == ("probe", pytest.approx(3, abs=0.1))
    report = study.build_report()
    findings = {finding.claim: finding.evidence for finding in report.findings}
    gain = findings[
        "Steering raised automatic scores of anger and joy, but joy only where the text is ruined."
    ]
    assert "where the text is not ruined was for anger at strength 0.1" in gain
    assert "(36 of 36) were cut off" in gain
    assert "The text is ruined at strength 0.2 for anger and joy." in findings
    ((_, prompt, text),) = report.tables["examples"].frame.rows()
    assert text == f"Reply anger0.1-{prompt[7:-1]}."


@pytest.mark.parametrize(
    ("failed", "settings", "strength", "reason"),
    [
        (["relevance"], {}, 0.2, "were left out: relevance"),
        (["relevance", "perplexity"], {}, None, "no measure of quality"),
        ([], {"decisions": {"damage_margin": 0.05}}, None, "perplexity is worse"),
    ],
)
def test_the_gate_follows_the_checks_and_margins(tmp_path, failed, settings, strength, reason):
    anger = damaged_study(tmp_path, failed, **settings).recommendations().row(0, named=True)
    assert anger["strength"] == strength and reason in anger["reason"]


@pytest.mark.parametrize("stretch", [1, 100])
def test_an_ingested_judge_is_unchecked_and_its_units_do_not_matter(tmp_path, stretch):
    rng = np.random.default_rng(0)
    rows = [
        (prompt, "joy", strength, scale, stretch * (mean + rng.normal(0, 0.01)))
        for prompt in range(12)
        for strength, fluency in ((0.0, 0.9), (0.1, 0.88), (0.2, 0.3))
        for scale, mean in (("joy", strength), ("fluency", fluency))
    ]
    pl.DataFrame(rows, ["prompt", "style", "strength", "scale", "score"], orient="row").write_csv(
        tmp_path / "s.csv"
    )
    study = Study(tmp_path / "study.duckdb")
    study.ingest(tmp_path / "s.csv", scorer="gpt")
    best = study.recommendations().row(0, named=True)
    assert best["strength"] == 0.1 and "(gpt) is unchecked" in best["reason"]
