"""Votes whose prompts stand under an unusual heading."""

import polars as pl
import pytest

from humaneval_steer import UserError

N = pl.int_range(24, eager=True)
VOTES = pl.DataFrame({"rater": N // 6, "qid": N % 6, "winner": N % 5 % 2}).with_columns(
    pl.format("r{}", "rater").alias("rater"),
    pl.col("winner").replace_strict({0: "a", 1: "b"}),
    model_a=pl.lit("base"),
    model_b=pl.lit("tuned"),
)
COUNTS = "select count(*), count(distinct prompt) from preferences"


def test_a_column_that_may_be_the_prompt_is_a_question(study, load, write):
    path = write(VOTES)
    with pytest.raises(UserError, match="--prompt qid if it tells prompts apart"):
        load(path)
    load(path, prompt="qid")
    assert study.sql(COUNTS).row(0) == (24, 6)


def test_columns_about_a_vote_or_a_voter_and_ignored_ones_are_not(study, load, write):
    load(write(VOTES.with_columns(vote_id=N, seconds=N % 3, team=N // 6)), ignore="qid")
    assert study.sql(COUNTS).row(0) == (24, 0)
