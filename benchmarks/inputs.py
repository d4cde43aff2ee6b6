"""The files that each study of the walkthrough starts from, at `times` its usual size.

Ratings, votes and triplet judgments are simulated. The models are three-layer random ones, so that
the package's own work is what shows.
"""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import torch
from main_job import write_study
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, logging

from humaneval_steer.resources import data_path
from humaneval_steer.stats.preferences.synthetic import simulate_votes
from humaneval_steer.survey.ratings.scales import EMOTIONS

_WORDS = "the a of rain door letter morning quiet small loud friend road house walked said bright".split()  # noqa: SIM905
_N_TOKENS = 1000
_LABELS = [*EMOTIONS, "neutral"]
_STEERING = """
[model]
name = "model"
dtype = "float32"
[corpus]
source = "corpus.csv"
[scoring]
classifier = "classifier"
encoder = "encoder"
judge = {has_judge}
[generation]
prompts = "prompts.txt"
max_new_tokens = 16
temperature = 1.0
"""
_INTERVENTIONS = """styles = ["anger", "joy"]
strengths = [0, 0.1, 0.2]
[[interventions]]
name = "mean difference"
[[interventions]]
name = "one layer"
layers = [1]
[[interventions]]
name = "prompting"
instructions = ["Show some {style}.", "Show intense {style}."]
"""
_JUDGING = """
[model]
name = "model"
dtype = "float32"
[triplets]
items = "items.csv"
n_test = {n_test}
n_selection = 20
n_examples = 30
n_starts = 2
[judge]
methods = ["prompt", "diffmean"]
"""
_SERVING = """
[survey]
scales = ["fluency", "relevance"]
raters_per_prompt = 3
screening = false
demographics = false
"""


def _scaled(usual: int, times: float, fewest: int = 3) -> int:
    return max(round(usual * times), fewest)


def _sentences(n: int, rng: np.random.Generator) -> list[str]:
    return [f"{' '.join(rng.choice(_WORDS, rng.integers(4, 12)))} {i}." for i in range(n)]


def _texts(n_prompts: int, rng: np.random.Generator) -> pl.DataFrame:
    """Five systems' answers to each prompt."""
    prompts, systems = pl.DataFrame({"prompt": _sentences(n_prompts, rng)}), {"system": [*"ABCDE"]}
    grid = prompts.join(pl.DataFrame(systems), how="cross", maintain_order="left_right")
    return grid.with_columns(text=pl.Series(_sentences(len(grid), rng)))


def _items(times: float, rng: np.random.Generator) -> pl.DataFrame:
    n = round(46 * max(times, 1) ** 0.5)
    names = [f"thing {i}" for i in range(n)]
    return pl.DataFrame(
        {"item": names, "kind": rng.choice(["tool", "fruit"], n), "size": rng.lognormal(2, 1, n)}
    )


def _write_models(folder: Path) -> None:
    """Their tokens are words and parts of words. Random bytes would fail the checks of damage."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    tiny = importlib.import_module("tiny_models")
    logging.disable_progress_bar()
    tokenizer = tiny.tiny_tokenizer().train_new_from_iterator(
        [data_path("starter_corpus.csv").read_text("utf-8"), *_WORDS * 20], _N_TOKENS, show_progress=False
    )
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(tiny.tiny_config("llama", vocab_size=_N_TOKENS))
    model.save_pretrained(folder / "model")
    tiny.save_tiny_classifier(folder / "classifier", _LABELS, vocab_size=_N_TOKENS)
    AutoModel.from_config(AutoConfig.from_pretrained(folder / "classifier")).save_pretrained(
        folder / "encoder"
    )
    for name in ("model", "classifier", "encoder"):
        tokenizer.save_pretrained(folder / name)


def balanced(folder: Path, times: float, rng: np.random.Generator) -> None:
    """The emotion paper's 19 prompts and 190 raters, and a second wave of five."""
    write_study(folder, _scaled(19, times), int(rng.integers(1000)))
    rank = pl.col("participant_id").rank("dense")
    late = pl.read_csv(folder / "ratings.csv").filter(rank <= 5)
    shuffled = (
        pl.col(pl.Float64).exclude("strength").shuffle(0)
    )  # `ingest` would refuse a copy of the first wave.
    late.with_columns(shuffled, participant_id=pl.format("late{}", rank)).write_csv(folder / "wave2.csv")


def crowd(folder: Path, times: float, rng: np.random.Generator) -> None:
    """Five systems, 100 prompts and two five-point scales. Each text has 3 of 30 unevenly busy raters."""
    texts, n_raters = _texts(_scaled(100, times), rng), _scaled(30, times, 6)
    appeal = rng.normal(0, 1, n_raters) + rng.gumbel(size=(len(texts), n_raters))
    rater, text = np.argsort(-appeal)[:, :3].ravel(), np.arange(len(texts)).repeat(3)
    prompt, system = np.divmod(text, 5)

    def ratings() -> np.ndarray:
        parts = ((0.3, prompt), (0.5, text), (0.5, rater), (0.2, 5 * rater + system))
        shared = sum(rng.normal(0, sd, codes.max() + 1)[codes] for sd, codes in parts)
        return np.rint(2.6 + 0.2 * system + shared + rng.normal(0, 0.7, len(text))).clip(1, 5).astype(int)

    texts[text].with_columns(rater=rater, fluency=ratings(), relevance=ratings()).write_csv(
        folder / "ratings.csv"
    )


def votes(folder: Path, times: float, rng: np.random.Generator) -> None:
    """10,000 votes on 20 systems, from 100 unevenly busy raters and 200 prompts."""
    sizes = (_scaled(usual, times) for usual in (10_000, 200, 100))
    drawn = simulate_votes(rng.normal(0, 0.7, 20), *sizes, int(rng.integers(1000)))
    winner = pl.col("outcome").replace({"first": "model_a", "second": "model_b"})
    drawn.select("rater", "prompt", model_a="first", model_b="second", winner=winner).write_csv(
        folder / "votes.csv"
    )


def pairs(folder: Path, times: float, rng: np.random.Generator) -> None:
    """A preference survey of 600 pairs of texts."""
    _texts(_scaled(60, times), rng).write_csv(folder / "texts.csv")
    settings = 'task = "preferences"\nscales = ["overall"]\nraters_per_prompt = 3'
    settings += f"\nmax_pairs = {_scaled(600, times)}"
    (folder / "study.toml").write_text(f"[survey]\n{settings}\n")


def hosted(folder: Path, times: float, rng: np.random.Generator) -> None:
    """A rating survey of 10 prompts, which 30 people fill."""
    _texts(_scaled(10, times), rng).write_csv(folder / "texts.csv")
    (folder / "study.toml").write_text(_SERVING)


def steering(folder: Path, times: float, rng: np.random.Generator) -> None:
    """The emotion paper's grid on 19 prompts, from a corpus of 2,100 texts."""
    n_texts = _scaled(2100, times)
    corpus = {"text": _sentences(n_texts, rng), "label": rng.choice(_LABELS, n_texts)}
    pl.DataFrame(corpus).write_csv(folder / "corpus.csv")
    (folder / "prompts.txt").write_text("\n".join(_sentences(_scaled(19, times), rng)))
    (folder / "study.toml").write_text(_STEERING.format(has_judge="false"))
    _write_models(folder)


def interventions(folder: Path, times: float, rng: np.random.Generator) -> None:
    """Three interventions and two styles, on the same prompts and corpus. The model also judges quality."""
    steering(folder, times, rng)
    (folder / "study.toml").write_text(_STEERING.format(has_judge="true") + _INTERVENTIONS)


def triplets(folder: Path, times: float, rng: np.random.Generator) -> None:
    """The triplet paper's 46 items and 2,500 triplets. The items grow with the root of the size."""
    _items(times, rng).write_csv(folder / "items.csv")
    settings = f'items = "items.csv"\nn_test = {_scaled(2500, times)}'
    (folder / "study.toml").write_text(f"[triplets]\n{settings}\n")


def judging(folder: Path, times: float, rng: np.random.Generator) -> None:
    """A model's judgments of 250 triplets of 46 items by two methods, with two starts for each embedding."""
    _items(1, rng).write_csv(folder / "items.csv")
    (folder / "study.toml").write_text(_JUDGING.format(n_test=_scaled(250, times)))
    _write_models(folder)


def new(folder: Path, times: float, rng: np.random.Generator) -> None:
    """An empty folder."""


STUDIES: dict[str, Callable[[Path, float, np.random.Generator], None]] = {
    write.__name__: write
    for write in (new, balanced, crowd, votes, pairs, hosted, steering, interventions, triplets, judging)
}
