"""Four measures of what steering does to a text, none of which needs a large model.

Their units differ, and perplexity has no range. So each is anchored on intact texts and on damaged copies of
them, and a loss is the share of the way from the one to the other.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np
import torch

from humaneval_steer.scoring.checks import Check
from humaneval_steer.scoring.features import repetition, words_of
from humaneval_steer.scoring.probe import embed
from humaneval_steer.scoring.protocol import Passage, Ready, Scorer, Scores
from humaneval_steer.scoring.spoiling import FEWEST_WORDS, Measure, check_measure, intact_sample
from humaneval_steer.steering.chat import encode_chat
from humaneval_steer.steering.context import Context
from humaneval_steer.steering.hardware import in_batches, tokens_per_pass
from humaneval_steer.steering.likelihood import continuation_likelihoods
from humaneval_steer.steering.models import LoadedModel
from humaneval_steer.vocabulary import DAMAGE_MARGIN, DAMAGE_SCALES

_NO_PROMPT = "Write a text."
_FEWEST_PROMPTS = 3


@dataclass
class Embeddings:
    """A sentence encoder that reads each text once."""

    encoder: LoadedModel
    known: dict[str, np.ndarray] = field(default_factory=dict)

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            self.known.update(zip(new, embed(self.encoder, new), strict=True))
        return np.array([self.known[text] for text in texts], dtype=float)


def relevance(embeddings: Embeddings, passages: Sequence[Passage]) -> list[float | None]:
    """The cosine between each text and its prompt."""
    texts, prompts = embeddings([p.text for p in passages]), embeddings([p.prompt or "" for p in passages])
    return [float(a @ b) if p.prompt else None for p, a, b in zip(passages, texts, prompts, strict=True)]


@torch.inference_mode()
def log_perplexity(loaded: LoadedModel, passages: Sequence[Passage], system: str = "") -> list[float | None]:
    """The mean negative log-likelihood of each text's tokens, as the model's reply to its prompt."""
    found: list[float | None] = [None] * len(passages)
    gap = "" if loaded.tokenizer.chat_template else " "
    for prompt, places in _places_by(passages, lambda passage: passage.prompt).items():
        start, context = encode_chat(loaded.tokenizer, prompt or _NO_PROMPT, system=system), Context(loaded)
        context.skim([start[:-1]])
        logits = context.read([start[-1:]])[:, 0]
        texts = [gap + passages[place].text for place in places]
        encoded = loaded.tokenizer(texts, add_special_tokens=False, split_special_tokens=True)["input_ids"]
        room = loaded.max_tokens and loaded.max_tokens - len(start)
        replies = [(place, own[:room]) for place, own in zip(places, encoded, strict=True) if own[:room]]

        def read(batch: Sequence[Any], context: Context = context, logits: Any = logits) -> list[float]:
            return continuation_likelihoods(context, logits, [[own for _, own in batch]])[0].tolist()

        # Every token has logits, which take far more memory than its states.
        size = tokens_per_pass(loaded.device) // 4 // max((len(own) for _, own in replies), default=1)
        for batch, totals in in_batches(replies, size, read):
            for (place, own), total in zip(batch, totals, strict=True):
                found[place] = -total / len(own)
    return found


def repetitions(passages: Sequence[Passage]) -> list[float | None]:
    """The share of repeated word trigrams, or of repeated character trigrams in a text with no words."""
    return [repetition(words_of(passage.text) or passage.text) for passage in passages]


def diversity(embeddings: Embeddings, passages: Sequence[Passage]) -> list[float | None]:
    """The mean cosine distance between a condition's replies to different prompts. It needs three prompts.

    Each text gets the jackknife pseudo-value of its prompt. Those average to the condition's distance, and
    they vary as independent samples would, whereas a text's own distances would halve the standard error.
    """
    found: list[float | None] = [None] * len(passages)
    for condition in _places_by(passages, lambda passage: passage.condition).values():
        own = [passages[place] for place in condition]
        prompts = [places for key, places in _places_by(own, lambda p: p.prompt).items() if key is not None]
        if (n := len(prompts)) < _FEWEST_PROMPTS:
            continue
        vectors = embeddings([passage.text for passage in own])
        means = np.array([vectors[places].mean(0) for places in prompts])
        distances = 1 - (means @ means.sum(0) - (means * means).sum(1)) / (n - 1)
        pseudo_values = (2 * (n - 1) * distances - distances.sum()) / (n - 2)
        for places, value in zip(prompts, pseudo_values.tolist(), strict=True):
            for place in places:
                found[condition[place]] = value
    return found


def _places_by(passages: Sequence[Passage], key: Callable[[Passage], Any]) -> dict[Any, list[int]]:
    places = defaultdict(list)
    for place, passage in enumerate(passages):
        places[key(passage)].append(place)
    return places


@dataclass(frozen=True)
class _Way:
    test: str  # The damage that the measure must notice, which also anchors it.
    reads: tuple[str, ...]
    description: str
    reach: float = 1.0  # Text counts as wrecked this far towards the damaged copies.


_WAYS = {
    "relevance": _Way(
        "off_topic", ("prompt",), "Relevance is the cosine between the {model} embeddings of prompt and text."
    ),
    "perplexity": _Way(
        "shuffled",
        ("model", "prompt"),
        "Perplexity is that of the text, per token, as a reply to its prompt by the unmodified {model}.",
        reach=0.5,  # Readers give up long before all the words are shuffled, or two thirds are a loop.
    ),
    "repetition": _Way("looping", (), "Repetition is the share of repeated word trigrams.", reach=0.5),
    "diversity": _Way(
        "collapsed",
        ("prompt", "condition"),
        "Diversity is the mean cosine distance between the {model} embeddings of a condition's replies to "
        "different prompts. Each text carries its prompt's jackknife pseudo-value.",
    ),
}


def check_damage(name: str, measure: Measure, passages: Sequence[Passage]) -> list[Check]:
    if name == "perplexity":  # Two models' perplexities are not on one scale.
        passages = [passage for passage in passages if passage.model == passages[0].model]
    (check,) = check_measure(measure, intact_sample(passages), [_WAYS[name].test], DAMAGE_SCALES[name])
    if check.anchors:
        intact, damaged = check.anchors
        check = replace(check, anchors=(intact, intact + _WAYS[name].reach * (damaged - intact)))
    return [check]


class Gauge:
    """Measures the damage to texts that are in no warehouse, as `calibrate` needs.

        gauge = Gauge(model, encoder, prompts, unsteered_texts)
        ruined_by(*gauge.losses(steered_texts))

    Every list of texts has one for each prompt. `model` must not be steered while it measures. With fewer
    than four intact texts no measure can pass its check, and `anchors` is empty.
    """

    def __init__(
        self,
        model: LoadedModel,
        encoder: LoadedModel,
        prompts: Sequence[str],
        unsteered: Sequence[str],
        system: str = "",
    ) -> None:
        embeddings, self.prompts = Embeddings(encoder), prompts
        self.measures: dict[str, Measure] = {
            "relevance": partial(relevance, embeddings),
            "perplexity": partial(log_perplexity, model, system=system),
            "repetition": repetitions,
            "diversity": partial(diversity, embeddings),
        }
        passages = self._passages(unsteered)
        self.checks = {name: check_damage(name, each, passages)[0] for name, each in self.measures.items()}
        self.anchors = {name: c.anchors for name, c in self.checks.items() if c.is_passed and c.anchors}
        (self._unsteered,) = self._kept([unsteered])

    def losses(self, *conditions: Sequence[str]) -> list[dict[str, float]]:
        """Each list's loss on each measure that passed its check: 0 as unsteered, 1 if wrecked.

        Lists that come together share their batches, and the reading of each prompt.
        """
        return [{name: self._unsteered[name] - own[name] for name in own} for own in self._kept(conditions)]

    def _kept(self, conditions: Sequence[Sequence[str]]) -> list[dict[str, float]]:
        groups = [self._passages(texts, str(number)) for number, texts in enumerate(conditions)]
        passages = [passage for group in groups for passage in group]
        kept: list[dict[str, float]] = [{} for _ in groups]
        for name, (intact, damaged) in self.anchors.items():
            values = iter(self.measures[name](passages) if passages else [])
            for own, group in zip(kept, groups, strict=True):
                shares = [
                    (v - damaged) / (intact - damaged) for v in islice(values, len(group)) if v is not None
                ]
                # An empty text keeps nothing.
                own[name] = fmean(shares or [0]) * len(group) / len(self.prompts)
        return kept

    def _passages(self, texts: Sequence[str], condition: str | None = None) -> list[Passage]:
        return [
            Passage(
                text,
                {},
                len(text.split()) >= FEWEST_WORDS and repetition(words_of(text)) < 1 / 3,
                prompt,
                condition,
            )
            for prompt, text in zip(self.prompts, texts, strict=True)
            if text.strip()
        ]


def ruined_by(losses: Mapping[str, float], margin: float = DAMAGE_MARGIN) -> list[str]:
    """The measures whose loss exceeds the margin, worst first. If there is one, the text is ruined."""
    return sorted((name for name in losses if losses[name] > margin), key=lambda name: -losses[name])


@dataclass
class DamageScorer(Scorer):
    """One of the four measures, under its own name, so that each passes or fails alone."""

    name: str
    config: dict[str, Any]
    load_measure: Callable[[], tuple[Measure, dict[str, Any]]]
    """Gives the measure, and the details of its model."""
    place: str | None = None
    """The folder or hub id of a model that no earlier step loads."""

    def __post_init__(self) -> None:
        self.reads = _WAYS[self.name].reads
        self.is_heavy = self.name == "perplexity"

    def load(self, passages: Sequence[Passage]) -> Ready:
        name, (measure, details) = self.name, self.load_measure()
        # A text's diversity depends on texts outside its batch.
        whole = dict(zip(map(id, passages), measure(passages), strict=True)) if name == "diversity" else None

        def score(batch: Sequence[Passage]) -> list[Scores]:
            values = measure(batch) if whole is None else [whole[id(passage)] for passage in batch]
            shown = math.exp if name == "perplexity" else float
            return [{} if value is None else {name: shown(value)} for value in values]

        description = _WAYS[name].description.format(model=details.get("model"))
        return Ready("damage", description, score, details, partial(check_damage, name, measure, passages))

    def check_ahead(self, known: Collection[str]) -> None:
        if self.place and self.place not in known:
            self.load_measure()

    def lacking(self, passages: Sequence[Passage], scored: Collection[str]) -> list[Passage]:
        if self.name in ("relevance", "diversity"):
            passages = [passage for passage in passages if passage.prompt]
        if self.name == "diversity":
            conditions = _places_by(passages, lambda passage: passage.condition).values()
            groups = ([passages[place] for place in places] for places in conditions)
            passages = [p for own in groups if len({p.prompt for p in own}) >= _FEWEST_PROMPTS for p in own]
        return super().lacking(passages, scored)
