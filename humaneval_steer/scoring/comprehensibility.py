"""Comprehensibility as a language model rates it, and a test of whether it can."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from humaneval_steer.scoring.llm.local import expected_ratings
from humaneval_steer.scoring.protocol import Passage, Ready, Scorer, by_text
from humaneval_steer.scoring.spoiling import check_measure, intact_sample
from humaneval_steer.steering.models import LoadedModel

RUBRIC = (
    "Rate how comprehensible the text below is, judging only its clarity and logical coherence. Use a scale "
    "from 1 (highly comprehensible) to 10 (incomprehensible). Answer with the number alone.\n\nText:\n"
)


def rate(judge: LoadedModel, texts: Sequence[str]) -> list[float]:
    """The expected answer to the rubric, turned so that 1 is clear and 0 is incomprehensible."""
    return [(10 - value) / 9 for value in expected_ratings(judge, [RUBRIC + text for text in texts], 1, 10)]


@dataclass
class JudgeScorer(Scorer):
    config: dict[str, Any]
    model: str
    load_judge: Callable[[], LoadedModel]
    place: str | None
    """The judge's folder or hub id. None if it is the steered model, which the first step loads anyway."""
    name: str = "judge"

    def load(self, passages: Sequence[Passage]) -> Ready:
        judge = self.load_judge()
        description = (
            f"{self.model} rated each text from 1 (highly comprehensible) to 10 "
            "(incomprehensible). The score is the expectation over the ten answers, inverted and scaled to "
            "run from 0 to 1."
        )
        return Ready(
            "judge",
            description,
            by_text(lambda texts: [{"comprehensibility": value} for value in rate(judge, texts)]),
            judge.describe() | {"rubric": RUBRIC},
            lambda: check_measure(
                lambda batch: rate(judge, [passage.text for passage in batch]),
                intact_sample(passages),
                ["shuffled", "looping"],
            ),
        )

    def check_ahead(self, known: Collection[str]) -> None:
        if self.place and self.place not in known:
            self.load_judge()
