"""Small exports in each platform's layout, and a study that loads them without the statistics."""

import csv
import shutil
from types import SimpleNamespace

import pytest

from humaneval_steer import Study
from tests.shortcuts import empty_warehouse  # noqa: F401


class QuickStudy(Study):
    """The views are all that most of these tests read."""

    def analyze(self, full=False):
        pass

    def rows(self, query):
        return self.sql(query).rows()

    def given(self):
        """Each counted rating by its person's id, stimulus and scale."""
        return {row[:3]: row[3] for row in self._with_ids("stimulus, scale, rating", "ratings")}

    def by_id(self, columns, relation="ledger"):
        return {row[0]: row[1] if len(row) == 2 else row[1:] for row in self._with_ids(columns, relation)}

    def _with_ids(self, columns, relation):
        joined = f"{relation} join stored_identities on {relation}.rater = pseudonym"
        return self.rows(f"select platform_id, {columns} from {joined}")


def pid(number):
    return f"f0f0{number:020x}"


def sid(number):
    return f"5e55{number:020x}"


def write_rows(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def write_records(path, records):
    header = list(dict.fromkeys(name for record in records for name in record))
    return write_rows(path, [header, *([record.get(name, "") for name in header] for record in records)])


def read_records(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def write_prolific(path, statuses):
    """`statuses` is by each person's number."""
    return write_records(
        path,
        [
            {
                "Submission id": sid(number),
                "Participant id": pid(number),
                "Status": status,
                "Started at": "2025-05-16T08:00:00Z",
                "Time taken": 300,
                "Completion code": "C1234567",
                "Age": "CONSENT_REVOKED" if status in ("RETURNED", "REJECTED") else 30,
            }
            for number, status in statuses.items()
        ],
    )


def write_qualtrics(path, responses):
    """Each response gives its questions' answers, and may override the standard columns."""
    records = [
        {
            "StartDate": f"2025-05-16 08:{number:02}:00",
            "EndDate": "2025-05-16 09:00:00",
            "Status": "IP Address",
            "IPAddress": f"192.0.2.{number + 100}",
            "Duration (in seconds)": 300,
            "Finished": "True",
            "ResponseId": f"R_response{number:03}",
            "LocationLatitude": "0.607701",
            "LocationLongitude": "-30.626702",
            **response,
        }
        for number, response in enumerate(responses)
    ]
    names = dict.fromkeys(name for record in records for name in record)
    wording = {name: f"About\n{name}" for name in names} | {"ResponseId": "Response ID"}
    return write_records(path, [wording, {name: f'{{"ImportId":"{name}"}}' for name in names}, *records])


def rating(question, stimulus, scale="joy", **cells):
    """A codebook's row for a rating from 0 to 7."""
    row = {"question": question, "role": "rating", "stimulus": stimulus, "scale": scale}
    return row | {"minimum": 0, "maximum": 7} | cells


@pytest.fixture(scope="session")
def make():
    return SimpleNamespace(
        pid=pid,
        sid=sid,
        rows=write_rows,
        records=write_records,
        read=read_records,
        prolific=write_prolific,
        qualtrics=write_qualtrics,
        rating=rating,
    )


@pytest.fixture
def copy_of(tmp_path):
    def copy(warehouse, name="study.duckdb", **sections):
        return QuickStudy(shutil.copy(warehouse, tmp_path / name), **sections)

    return copy


@pytest.fixture
def study(copy_of, empty_warehouse):  # noqa: F811
    return copy_of(empty_warehouse)


@pytest.fixture
def codebook(tmp_path):
    return lambda *rows: write_records(tmp_path / "codebook.csv", rows)


@pytest.fixture(scope="session")
def fieldwork(tmp_path_factory, empty_warehouse):  # noqa: F811
    """A study with one person or more in every account of the ledger."""
    folder = tmp_path_factory.mktemp("fieldwork")

    def visit(who, first=2, **others):
        return {"Q1": who, "consent": "I agree", "A": first, "B": 5, "C": 3, "check": "Blue", **others}

    blank = {"A": "", "B": "", "C": "", "check": ""}
    survey = write_qualtrics(
        folder / "survey.csv",
        [
            visit(pid(1), 1),
            visit(f" {pid(2).upper()}@email.prolific.com", 2),
            visit(pid(3), 7, Finished="False", B="", C=""),
            visit(pid(3), 3),
            visit(pid(3), 6),
            visit(pid(4), **{"Duration (in seconds)": 5}),
            visit(pid(6)),
            visit(pid(7), consent="I do not agree", **blank),
            visit(pid(8)),
            visit("my name is Jo Doe", 4),
            visit("my name is Jo Doe", 5),
            visit("{{%PROLIFIC_PID%}}"),
            visit("", Status="Survey Preview"),
            visit(pid(10), check="Red"),
        ],
    )
    waiting = dict.fromkeys([2, 3, 4, 5, 7, 10], "AWAITING REVIEW")
    prolific = write_prolific(
        folder / "prolific.csv", {1: "APPROVED", 8: "RETURNED", 9: "TIMED-OUT"} | waiting
    )
    book = write_records(
        folder / "codebook.csv",
        [
            {"question": "Q1", "role": "participant"},
            {"question": "consent", "role": "consent", "expected": "I agree"},
            {"question": "check", "role": "attention", "expected": "blue"},
            *(rating(name, name.lower()) for name in "ABC"),
        ],
    )
    study = QuickStudy(shutil.copy(empty_warehouse, folder / "study.duckdb"))
    study.ingest(survey, prolific, codebook=book)
    return SimpleNamespace(warehouse=study.warehouse.path, files=(survey, prolific), codebook=book)
