"""A valid file, spoiled at random, gives a result or a message and never a traceback."""

import csv
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humaneval_steer import Study, UserError

TIDY = [
    ["rater", "prompt", "style", "strength", "duration", "expected", "joy", "anger"],
    *(
        [f"p{rater}", f"q{rater % 2}", style, strength, "600", "", str(1 + rater), str(len(style))]
        for rater in range(3)
        for style in ("joy", "anger")
        for strength in ("0", "0.5")
    ),
    ["p0", "", "", "", "600", "joy", "5", "1"],
]
PROLIFIC = [
    ["Submission id", "Participant id", "Status", "Started at", "Time taken", "Completion code", "Age"],
    ["s0", "p0", "APPROVED", "", "600", "CODE", "31"],
    ["s1", "p1", "RETURNED", "", "", "", "CONSENT_REVOKED"],
    ["s2", "p2", "AWAITING REVIEW", "", "500", "CODE", "40"],
]
CELLS = [
    *("", "NA", "0", "-99", "1e308", "1,5", "007", "true", "joy", "p0", "s0", "REJECTED", "prompt"),
    *("^x$", "*", "{}", "'", '"', "=1+1", "</script>", "\0", "a\nb"),
    *("item", "text", "scale", "rating", "score", "method", "system", "trial", "status", "is_imputed", "sex"),
    *("consent", "rejected", "language", "zone", "slot"),
]
EDITS = st.tuples(
    st.sampled_from(["cell", "heading", "column", "drop row", "copy row", "drop column"]),
    st.integers(0, 20),
    st.integers(0, 20),
    st.sampled_from(CELLS),
)


def spoiled(table, edits):
    rows = [list(row) for row in table]
    for kind, row, column, cell in edits:
        row, column = row % len(rows), column % len(rows[0])
        if kind in ("cell", "heading"):
            rows[row if kind == "cell" else 0][column] = cell
        elif kind == "column":
            for each in rows[1:]:
                each[column] = cell
        elif kind == "drop column":
            rows = [each[:column] + each[column + 1 :] for each in rows]
        else:
            rows[row : row + 1] = [list(rows[row]), rows[row]] if kind == "copy row" else []
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue().encode()


@pytest.mark.parametrize("table", [TIDY, PROLIFIC], ids=["tidy", "prolific"])
@settings(max_examples=12)
@given(edits=st.lists(EDITS, min_size=1, max_size=3))
def test_a_spoiled_file_gives_a_result_or_a_message(table, edits):
    with tempfile.TemporaryDirectory() as folder:
        path, study = Path(folder, "spoiled.csv"), Study(Path(folder, "study.duckdb"))
        path.write_bytes(spoiled(table, edits))
        try:
            study.ingest(path)
        except UserError as error:
            assert "spoiled.csv" in str(error)
            assert not study.warehouse.path.exists()
        else:
            assert study.status().lines
