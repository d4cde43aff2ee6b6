"""Does one scorer follow people's ratings more closely than another?"""

from itertools import combinations, groupby

import polars as pl

from humaneval_steer.stats.arrays import (
    table,
)
from humaneval_steer.stats.contrasts import adjusted
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import collect_notes
from humaneval_steer.stats.ratings._alignment import COMPARISON_COLUMNS, compared, match_scores
from humaneval_steer.stats.ratings._prepare import Factors, Frame, Ratings, prepare


def scorer_comparisons(
    ratings: Ratings, scores: Frame, factors: Factors = None, baselines: Baselines | None = None
) -> pl.DataFrame:
    """Test the difference between two scorers' Pearson correlations with the same texts' mean ratings.

    Their absolute values are compared, since a scorer may run the other way, as an error rate does.
    The standard error is a jackknife over prompts (texts, without them). Williams's test takes texts as
    independent and errors as normal, and is too liberal where a prompt's texts are alike; where its
    assumptions hold, the two agree. Holm's adjustment runs over all the pairs and scales.
    """
    with collect_notes():  # `alignment` gives them
        found = list(match_scores(prepare(ratings, factors, baselines), scores, "scorer_comparisons"))
    pairs = (pair for _, own in groupby(found, lambda each: each.scale) for pair in combinations(own, 2))
    rows = [row for pair in pairs if (row := compared(*pair))]
    return table(adjusted(rows), COMPARISON_COLUMNS, sort=["scale", "scorer", "reference"])
