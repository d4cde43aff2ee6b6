"""Studies that are hard to lay out: long names, many rows, and each kind of study."""

import numpy as np
import polars as pl

from benchmarks.selection import draw
from humaneval_steer.resources import data_path
from humaneval_steer.stats.preferences.synthetic import simulate_votes
from humaneval_steer.stats.triplets.truth import true_answers
from humaneval_steer.warehouse import Step
from tests.report.studies import ingest, stimuli_of

MODELS = [
    "example-lab/Large-Language-Model-3.1-70B-Instruct (greedy decoding)",
    "example-lab/Large-Language-Model-3.1-70B-Instruct (nucleus sampling)",
    "example-lab/Large-Language-Model-3.1-8B-Instruct with retrieval",
    "human reference",
]
LONG_PROMPT = (
    "Summarise this report for a reader in a hurry. " + "It rained in the valley. " * 12 + "The end."
)


def long_names(study):
    """Systems on scales from 1 to 4, with two samples of each system for each prompt."""
    rng = np.random.default_rng(0)
    texts = stimuli_of(5, system=MODELS, copy=[1, 2]).with_columns(
        pl.col("prompt").replace({"Write about topic 0.": LONG_PROMPT}),
        text=pl.format("Reply {} of {}.", "copy", "system"),
    )
    rows = texts.drop("copy").join(pl.DataFrame({"rater": list("abcd")}), how="cross")
    merit = rows["system"].replace_strict(MODELS, [2.8, 2.5, 1.8, 3.4]).to_numpy()
    scales = ["fluency", "faithfulness_to_the_source_document"]
    answers = {scale: rng.normal(merit, 0.6).round().clip(1, 4) for scale in scales}
    return ingest(study, rows.with_columns(**answers), factors=["system"], scales=scales, range=(1, 4))


def votes(study):
    names = [*MODELS, *(f"baseline {n}" for n in range(7))]
    cast = simulate_votes(np.linspace(-1, 1, len(names)), 900, 20, 10, 0)
    sides = pl.col("first", "second").replace(sorted(set(cast["first"])), names)
    winner = pl.col("outcome").replace({"first": "model_a", "second": "model_b"})
    cast = cast.with_columns(sides).select(
        "rater", "prompt", model_a="first", model_b="second", winner=winner
    )
    return ingest(study, cast)


def interventions(study):
    """Scores and measures of damage. The weak strengths lie almost on one spot."""
    gains = {
        "difference of means, layers 10 to 14": [0.1, 0.15, 3, 4],
        "sparse autoencoder feature": [1, 1.1],
    }
    rows = draw(gains, 10, 0).filter(scale="joy").with_row_index("stimulus")
    rows = rows.with_columns(pl.col("stimulus").cast(pl.String), text=pl.format("Reply {}.", "stimulus"))
    factors = ["style", "intervention", "strength"]
    study.ingest(_saved(study, rows.select("stimulus", "prompt", "text", *factors)), factors=factors)
    noise = pl.Series(np.random.default_rng(0).normal(0, 0.01, len(rows)))
    scores = {
        "probe": pl.col("rating"),
        "relevance": 0.5 - 0.3 * (pl.col("strength") == 4) + noise,
        "repetition": noise.abs() + pl.col("strength") / 100,
    }
    with study.warehouse.write() as writer, writer.step(Step("score")):
        for name, score in scores.items():
            scale, kind = ("joy", "probe") if name == "probe" else (name, "damage")
            own = rows.select("stimulus", scorer=pl.lit(name), scale=pl.lit(scale), score=score)
            writer.insert("stored_scores", own)
            about = {"scorer": name, "kind": kind, "description": "Made up.", "is_valid": True}
            writer.insert("scorers", pl.DataFrame(about))
        anchors = {"scorer": ["relevance", "repetition"], "intact": [0.5, 0.0], "damaged": [0.1, 0.6]}
        writer.insert("damage_anchors", pl.DataFrame(anchors))
        writer.upsert("stored_texts", rows.select("stimulus", "text", n_tokens=pl.lit(2)))
    return study


def triplets(study):
    """People and two methods of a model judge the round things by size."""
    study = type(study)(study.warehouse.path, triplets={"n_starts": 1})

    asked = study.triplet_design().filter(split="test").head(500)
    is_first = true_answers(pl.read_csv(data_path("round_things.csv")), "size", asked) == asked["first"]

    def judged(seed):
        picks = is_first.fill_null(True) ^ pl.Series(np.random.default_rng(seed).random(len(asked)) < 0.1)
        chosen, other = asked["first"].zip_with(picks, asked["second"]), pl.col("second", "first")
        return asked.select("anchor", other, chosen=chosen, dimension=pl.lit("size"))

    with study.warehouse.write() as writer, writer.step(Step("judge")):
        for seed, method in enumerate(["prompt", "task_vector"]):
            labels = pl.DataFrame({"source": f"{MODELS[2]}/{method}", "model": MODELS[2], "method": method})
            writer.insert("model_judgments", judged(seed).join(labels, how="cross"))
        sweep = {"layer": [0, 1], "multiplier": 2.0, "n": 240, "accuracy": [0.5, 0.6], "dimension": "size"}
        sweep = pl.DataFrame(sweep | {"is_chosen": [False, True]})
        writer.insert("layer_sweeps", sweep.join(labels, how="cross"))
    study.ingest(_saved(study, judged(9).with_columns(rater=pl.int_range(pl.len()) // 100)))
    return study


def _saved(study, frame):
    frame.write_csv(path := study.folder / "rows.csv")
    return path


KINDS = {"long_names": long_names, "votes": votes, "interventions": interventions, "triplets": triplets}
