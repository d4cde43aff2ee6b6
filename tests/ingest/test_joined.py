"""Files with the same columns, as one table."""

import polars as pl

from humaneval_steer.ingest.joined import join
from humaneval_steer.ingest.table.files import read_frame


def test_joined_files_give_every_number_after_one_was_read_alone():
    first, second = (read_frame(pl.DataFrame({"rating": values})) for values in ([1, 2], [3]))
    assert first.numbers(0).to_list() == [1, 2]
    assert join([first, second]).numbers(0).to_list() == [1, 2, 3]
