"""Trying strengths on one model: each trial is one short text per prompt, with its gain and damage."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from statistics import fmean

import torch
from torch import Tensor

from humaneval_steer.errors import UserError
from humaneval_steer.scoring.damage import Gauge
from humaneval_steer.scoring.protocol import Passage, Scores
from humaneval_steer.settings.generation import GridSettings
from humaneval_steer.steering.blocks import editing
from humaneval_steer.steering.chat import encode_chat
from humaneval_steer.steering.context import Context
from humaneval_steer.steering.decoding import Request, generate_batches
from humaneval_steer.steering.models import LoadedModel
from humaneval_steer.steering.vectors import Positions, StyleVector
from humaneval_steer.steps.calibrate.search import Trial
from humaneval_steer.steps.generate.plan import derived_seed
from humaneval_steer.steps.generate.writing import decoding_of

Classify = Callable[[Sequence[Passage]], list[Scores]]


@dataclass(frozen=True)
class Dose:
    vectors: list[StyleVector]  # One per style. They take turns over the prompts.
    positions: Positions
    strength: float


class Bench:
    def __init__(
        self,
        loaded: LoadedModel,
        encoder: LoadedModel,
        classify: Classify,
        prompts: list[str],
        grid: GridSettings,
    ) -> None:
        self.loaded, self._classify, self._grid = loaded, classify, grid
        self._requests = [Request(p, seed=derived_seed(grid.seed, p), system=grid.system) for p in prompts]
        self._unsteered = self._write(self._requests)
        self._gauge = Gauge(loaded, encoder, prompts, self._unsteered, grid.system)
        if not self._gauge.anchors:
            raise UserError(
                f"No measure of damage passed its check on the unsteered texts of {loaded.name}, so ruin "
                "can't be found. Under [calibration], give more prompts, or raise max_new_tokens."
            )
        self._norms = _activation_norms(loaded, encode_chat(loaded.tokenizer, prompts[0], self._unsteered[0]))

    @property
    def unchecked(self) -> list[str]:
        """The measures of damage that did not pass their checks, and so are not used."""
        return sorted(self._gauge.measures.keys() - self._gauge.anchors.keys())

    def unit_strength(self, vectors: Sequence[StyleVector]) -> float:
        """The strength at which the offsets, each as a share of its layer's activation, add up to 1."""
        return 1 / fmean(float((each.directions.norm(dim=1) / self._norms).sum()) for each in vectors)

    def run(self, doses: Sequence[Dose]) -> list[Trial]:
        """All doses share their batches."""
        requests = [
            replace(request, vector=vector, strength=dose.strength, positions=dose.positions)
            for dose in doses
            for request, vector in zip(self._requests, cycle(dose.vectors))
        ]
        texts, n, trials = self._write(requests), len(self._requests), []
        written = [texts[start : start + n] for start in range(0, len(texts), n)]
        for dose, own, losses in zip(doses, written, self._gauge.losses(*written), strict=True):
            styles = [vector.style for vector in dose.vectors]
            worst = max(losses, key=losses.__getitem__)
            gain = self._score(own, styles) - self._score(self._unsteered, styles)
            trials.append(Trial(dose.strength, gain, losses[worst], worst))
        return trials

    def _write(self, requests: Sequence[Request]) -> list[str]:
        size = None if self._grid.batch_size == "auto" else self._grid.batch_size
        batches = generate_batches(self.loaded, requests, decoding_of(self._grid), None, size)
        replies = {index: reply for batch in batches for index, reply in batch.items()}
        return [replies[index].text for index in range(len(requests))]

    def _score(self, texts: Sequence[str], styles: list[str]) -> float:
        """The mean score of each text on its own style. An empty text has none of it."""
        passages = [Passage(text, {style: style}, True) for text, style in zip(texts, cycle(styles)) if text]
        scores = zip(passages, self._classify(passages) if passages else [], strict=True)
        return sum(own[style] for passage, own in scores for style in passage.styles) / len(texts)


@torch.inference_mode()
def _activation_norms(loaded: LoadedModel, tokens: list[int]) -> Tensor:
    """Each layer's median over the tokens, since the first token's activation is often enormous."""
    norms = torch.ones(loaded.n_layers)

    def measure(layer: int, hidden: Tensor) -> None:
        norms[layer] = float(hidden.float().norm(dim=-1).median())

    with editing(loaded.model, {layer: partial(measure, layer) for layer in range(loaded.n_layers)}):
        Context(loaded).skim([tokens])
    return norms
