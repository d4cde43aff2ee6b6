"""Whether votes favour the text that is shown first, or the longer one."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy import special

from humaneval_steer.stats.arrays import Row, floats, table
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.preferences._preference_leaderboard import MOST_CONDITIONS
from humaneval_steer.stats.preferences.bradley_terry import BradleyTerry, standing
from humaneval_steer.stats.preferences.votes import HUMAN, Votes, each_source_and_scale, tidy_votes
from humaneval_steer.stats.ratings.frames import Frame

COLUMNS = {
    **dict.fromkeys(["source", "scale", "bias"], pl.String),
    "n_votes": pl.Int64,
    **floats("win_rate", "conf_low", "conf_high", "log_odds", "std_error", "df", "p_value"),
}


def preference_biases(votes: Frame) -> pl.DataFrame:
    """Position and length bias, as covariates of the Bradley-Terry model, so that strengths are held equal.

    `win_rate` is how often the first text would win against an equally strong one, or a text against one of
    half its length. Length needs `first_length` and `second_length`. Pairs from a ranking have no position.
    """
    return table((row for each in each_source_and_scale(tidy_votes(votes)) for row in biases(each)), COLUMNS)


def biases(votes: Votes) -> Iterator[Row]:
    for bias, is_known in (("position", votes.screen < 0), ("length", np.isfinite(votes.log_length))):
        own = votes.rows(is_known)
        if (
            not is_known.any()
            or len(own.conditions) > MOST_CONDITIONS
            or not (kept := standing(own)[0]).any()
        ):
            continue
        own = own.among(kept)
        covariate = np.ones(len(own.points)) if bias == "position" else own.log_length / np.log(2)
        fit = BradleyTerry(own, covariate[:, None])
        # Where each pair has one order, as by name, a cycle of pairs would pass for a position.
        met = np.zeros((len(own.conditions),) * 2, dtype=bool)
        met[own.first, own.second] = True
        if not fit.is_identified or (bias == "position" and not (met & met.T).any()):
            who = "people" if votes.source == HUMAN else votes.source
            text = f"The {bias} bias of {who} can't be told apart from the conditions' own merits"
            why = (
                "the sides were never swapped, or one side always won"
                if bias == "position"
                else "the lengths barely vary"
            )
            note("preference_biases", f"{text}, because {why}.", votes.scale)
            continue
        found = {name: each.item() for name, each in fit.estimate(np.eye(len(fit.coefficients))[-1:]).items()}
        yield {
            **found,
            **{name: special.expit(found[name]) for name in ("conf_low", "conf_high")},
            "source": votes.source,
            "scale": votes.scale,
            "bias": bias,
            "n_votes": len(own.points),
            "log_odds": found["estimate"],
            "win_rate": special.expit(found["estimate"]),
        }
