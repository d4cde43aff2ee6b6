"""What kind of answer a scale holds, judged from the ratings that were observed."""

import numpy as np

from humaneval_steer.stats.ratings._prepare import Prepared

_MOST_LIKERT_POINTS = 7


def yes_no_scales(data: Prepared) -> list[str]:
    """The scales of 0s and 1s. One where everyone said the same counts only beside no other kind."""
    values = {scale: set(found) for scale, found in _distinct(data).items()}
    is_all = all(found <= {0, 1} for found in values.values())
    return [scale for scale, found in values.items() if found == {0, 1} or is_all]


def likert_scales(data: Prepared) -> list[str]:
    """The scales with three to seven distinct answers."""
    return [scale for scale, found in _distinct(data).items() if 3 <= len(found) <= _MOST_LIKERT_POINTS]


def _distinct(data: Prepared) -> dict[str, list[float]]:
    """Each scale's lowest distinct answers. The mean of a rater's repeated answers is not one."""
    if "answers" in data.cache:
        return dict(data.cache["answers"])
    found = data.cache["answers"] = {}
    for scale, panel in data.by_scale():
        values, counts = np.unique(panel.observed().values, return_counts=True)
        is_whole = values % 1 == 0
        if counts[is_whole].sum() >= 0.9 * counts.sum() > 0:
            values = values[is_whole | (values < values[is_whole][0]) | (values > values[is_whole][-1])]
        found[scale] = values[: _MOST_LIKERT_POINTS + 1].tolist()
    return found
