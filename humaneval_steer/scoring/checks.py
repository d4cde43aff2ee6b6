"""The result of testing whether a scorer can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    test: str
    n: int
    accuracy: float | None
    conf_low: float | None
    conf_high: float | None
    chance: float
    is_passed: bool | None
    """None if the texts allowed no test, which is neither a pass nor a failure."""
    anchors: tuple[float, float] | None = None
    """The mean score of intact texts, and of their damaged copies."""


def validity(checks: Sequence[Check]) -> bool | None:
    """False if any check failed, true if all passed, and otherwise None: the scorer is unchecked."""
    outcomes = {each.is_passed for each in checks}
    return False if False in outcomes else True if outcomes == {True} else None


def check(
    test: str, n: int, accuracy: float, chance: float, least: float = 0, n_effective: float = 0
) -> Check:
    """It passes if Wilson's 95% interval lies above chance and the accuracy reaches `least`."""
    from statsmodels.stats.proportion import proportion_confint

    size = n_effective or n
    low, high = map(float, proportion_confint(accuracy * size, size, method="wilson"))
    return Check(test, n, accuracy, low, high, chance, low > chance and accuracy >= least)
