"""Bradley-Terry strengths, best first, and their differences."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import Mask, Row, table
from humaneval_steer.stats.contrasts import RANKED, rank_ranges
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.preferences.bradley_terry import BradleyTerry, standing
from humaneval_steer.stats.preferences.votes import HUMAN, Votes, each_source_and_scale, tidy_votes
from humaneval_steer.stats.ratings.frames import Frame
from humaneval_steer.stats.roles import Names, roles_of

MOST_CONDITIONS = 500
COLUMNS = {**dict.fromkeys(["source", "scale", "condition"], pl.String), **RANKED}


@dataclass(frozen=True)
class Ranking:
    rows: list[Row]  # one per condition
    differences: dict[str, list[object]]  # columns, with one row per pair of conditions that have strengths


def preference_leaderboard(votes: Frame, lower_is_better: Names = None) -> pl.DataFrame:
    """Bradley-Terry (1952) strengths: log-odds that sum to zero, with a tie as half a win.

    The frame has `first`, `second` and `outcome` (first, second or tie), and any of `rater`, `prompt`,
    `scale`, `source` and `screen`. Standard errors are clustered by prompt and by rater, and rank ranges
    are simultaneous, as in `leaderboard`. Checked against R's `glm` with `sandwich::vcovCL`.
    """
    frame = tidy_votes(votes)
    roles = roles_of(set(frame["scale"].unique()), None, lower_is_better)
    rankings = (ranking(each, roles.sign(each.scale)) for each in each_source_and_scale(frame))
    return table((row for each in rankings for row in each.rows), COLUMNS)


def ranking(votes: Votes, sign: int) -> Ranking:
    k = len(votes.conditions)
    if k > MOST_CONDITIONS:
        note(
            "leaderboard",
            f"There are {k:,} conditions, and at most {MOST_CONDITIONS} are ranked.",
            votes.scale,
        )
        return Ranking([], {})
    is_fitted, is_above, is_below = standing(votes)
    _explain(votes, is_fitted, is_above, is_below)
    counts = np.bincount(votes.first, minlength=k) + np.bincount(votes.second, minlength=k)
    rows: list[Row] = [
        {"source": votes.source, "scale": votes.scale, "condition": name, "n_ratings": n, "rank": None}
        for name, n in zip(votes.conditions, counts.tolist(), strict=True)
    ]
    if not is_fitted.any():
        return Ranking(rows, {})
    own = votes.among(is_fitted)
    fit, eye = BradleyTerry(own), np.eye(len(own.conditions))
    columns = {name: values.tolist() for name, values in fit.estimate(eye - eye.mean(axis=0)).items()}
    first, second = np.triu_indices(len(eye), 1)
    parts = [
        fit.estimate(eye[second[at]] - eye[first[at]])
        for at in np.array_split(np.arange(len(first)), 1 + len(first) // 5000)
    ]
    pairs = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    is_ahead, is_behind = (is_above, is_below)[::sign]
    n_ahead, n_outside = int(is_ahead.sum()), int((is_above | is_below).sum())
    merit = pl.Series(columns["estimate"]).round(8) * sign
    columns["rank"] = (merit.rank("min", descending=True) + n_ahead).to_list()
    # A condition without a strength was not tested, so it may stand on either side of the others.
    columns["rank_low"], worst = rank_ranges(-sign * pairs["estimate"], pairs["p_value"])
    columns["rank_high"] = [rank + n_outside for rank in worst]
    for code, *values in zip(np.flatnonzero(is_fitted), *columns.values(), strict=True):
        rows[code] |= dict(zip(columns, values, strict=True))
    for code in np.flatnonzero(is_ahead | is_behind):
        rows[code]["rank"] = 1 if is_ahead[code] else n_ahead + len(eye) + 1
    names = np.array(own.conditions, dtype=object)
    differences = {
        "contrast": names[second],
        "reference": names[first],
        "reference_mean": fit.coefficients[first],
    }
    found = {name: values.tolist() for name, values in (differences | pairs).items()}
    return Ranking(sorted(rows, key=lambda row: row["rank"] or k + 1), found)


def _explain(votes: Votes, is_fitted: Mask, is_above: Mask, is_below: Mask) -> None:
    if not is_fitted.any():
        text = "No two conditions each won against the other, so the scores would be infinite."
        note("leaderboard", f"{text} Read the win rates.", votes.scale)
        return
    reasons = {
        "never lost or tied against the ranked conditions, so the score would be infinite": is_above,
        "never won or tied against the ranked conditions, so the score would be minus infinity": is_below,
        "can't be placed, because no chain of comparisons runs both ways to the ranked conditions": ~(
            is_fitted | is_above | is_below
        ),
    }
    for reason, is_own in reasons.items():
        if names := [name for name, own in zip(votes.conditions, is_own, strict=True) if own]:
            listed = ", ".join(names[:5]) + f" and {len(names) - 5} more" * (len(names) > 5)
            note(
                "leaderboard",
                f"In the votes of {'people' if votes.source == HUMAN else votes.source}, {listed} {reason}. "
                "Read the win rates.",
                votes.scale,
            )
