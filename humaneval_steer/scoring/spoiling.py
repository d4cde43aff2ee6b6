"""Damaged copies of intact texts, and the test of whether a measure notices the damage."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from statistics import fmean

from humaneval_steer.scoring.checks import Check, check
from humaneval_steer.scoring.protocol import Passage

FEWEST_WORDS = 12  # A shorter text can't be damaged much.
LEAST_ACCURACY = 0.8
_FEWEST_CHECKED, _MOST_CHECKED = 12, 30

Measure = Callable[[Sequence[Passage]], Sequence[float | None]]
"""A number for each text, or None where it has no answer."""


def intact_sample(passages: Sequence[Passage]) -> list[Passage]:
    """Each prompt's first sound text, and later ones only where that gives too few for a test."""
    sound = list({passage.text: passage for passage in reversed(passages) if passage.is_sound}.values())
    order = {id(passage): place for place, passage in enumerate(passages)}
    firsts: dict[str, Passage] = {}
    later = []
    for passage in sorted(sound, key=lambda passage: order[id(passage)]):
        if firsts.setdefault(passage.prompt or passage.text, passage) is not passage:
            later.append(passage)
    chosen = [*firsts.values(), *later][: min(max(len(firsts), _FEWEST_CHECKED), _MOST_CHECKED)]
    # Damage loses the line breaks, which must not be what gives it away. They are scored as one condition.
    return [replace(passage, text=" ".join(passage.text.split()), condition=None) for passage in chosen]


def _shuffled(passage: Passage, _: Sequence[Passage]) -> list[str]:
    words = passage.text.split()
    return random.Random(passage.text).sample(words, len(words))


def _looping(passage: Passage, _: Sequence[Passage]) -> list[str]:
    """The first third, then its last three words over and over, as a model does when it breaks down."""
    words = passage.text.split()
    start = words[: max(len(words) // 3, 3)]
    return start + list(islice(cycle(start[-3:]), len(words) - len(start)))


def _off_topic(passage: Passage, sample: Sequence[Passage]) -> list[str]:
    """The reply to another prompt. With one prompt the text stays, so there is no test."""
    # Neighbours in a list of prompts are often alike, so start half the list away.
    start = sample.index(passage) + len(sample) // 2
    others = islice(cycle(sample), start, start + len(sample))
    return next((other for other in others if other.prompt != passage.prompt), passage).text.split()


def _collapsed(passage: Passage, sample: Sequence[Passage]) -> list[str]:
    """Its first three words, then the same text whatever the prompt."""
    return passage.text.split()[:3] + sample[0].text.split()


SPOILERS = {"shuffled": _shuffled, "looping": _looping, "off_topic": _off_topic, "collapsed": _collapsed}


def spoiled(sample: Sequence[Passage], test: str) -> list[Passage]:
    return [replace(passage, text=" ".join(SPOILERS[test](passage, sample))) for passage in sample]


def check_measure(
    measure: Measure, sample: Sequence[Passage], tests: Sequence[str], sign: int = 1
) -> list[Check]:
    """How often intact texts beat their damaged copies. `sign` is -1 where lower is better.

    A tie counts half, and so does a missing answer, or a measure could pass by answering only the easy ones.
    """
    intact, checks = measure(sample) if sample and tests else [], []
    for test in tests:
        copies = spoiled(sample, test)
        if [copy.text for copy in copies] == [passage.text for passage in sample]:
            checks.append(Check(test, 0, None, None, None, 0.5, is_passed=None))
            continue
        answers = zip(intact, measure(copies), strict=True)
        pairs = [(good, bad) for good, bad in answers if good is not None and bad is not None]
        lead = sum((sign * good > sign * bad) - (sign * good < sign * bad) for good, bad in pairs)
        result = check(test, len(sample), 0.5 + lead / len(sample) / 2, 0.5, LEAST_ACCURACY)
        if lead == len(sample) and not result.is_passed:  # So few texts that no measure could pass.
            result = replace(result, is_passed=None)
        if pairs:
            result = replace(result, anchors=(fmean(p[0] for p in pairs), fmean(p[1] for p in pairs)))
        checks.append(result)
    return checks
