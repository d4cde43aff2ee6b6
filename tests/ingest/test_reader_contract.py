"""One contract for every reader: a mutated file gives the right result, or a clear error and no change."""

import csv
import json
import random
import shutil
from collections import Counter
from dataclasses import dataclass

import pytest

from humaneval_steer import Study, UserError
from tests.shortcuts import empty_warehouse  # noqa: F401

ANSWERS = [(1, "A", 2), (1, "B", 4), (2, "A", 3), (2, "B", 5)]
BY_PERSON = {1: (2, 4), 2: (3, 5)}
TRIPLETS = [
    (1, "cat", "dog", "cup"),
    (1, "cup", "mug", "cat"),
    (2, "dog", "cat", "mug"),
    (2, "mug", "cup", "dog"),
]
WIDE = "question,role,stimulus,scale,minimum,maximum\nQA,rating,A,joy,1,5\nQB,rating,B,joy,1,5\n"
LONG = "question,role,stimulus,scale,minimum,maximum\n{},rating,{{shown}},joy,1,5\n"


@dataclass(frozen=True)
class Case:
    records: list[dict]
    codebook: str | None = None
    query: str = "select rating from stored_ratings"
    right: tuple = (2, 3, 4, 5)

    def rows(self):
        header = list(dict.fromkeys(name for record in self.records for name in record))
        return [header, *([str(record.get(name, "")) for name in header] for record in self.records)]


def pid(who):
    return f"f0f0{who:020x}"


def wide(columns):
    return Case([columns(who) | {"QA": a, "QB": b} for who, (a, b) in BY_PERSON.items()], WIDE)


def triplets(columns):
    right = tuple(sorted(chosen for _, _, chosen, _ in TRIPLETS))
    return Case([columns(*each) for each in TRIPLETS], None, "select chosen from stored_trials", right)


CASES = {
    "tidy": Case([{"rater": pid(w), "prompt": "p", "system": s, "joy": v} for w, s, v in ANSWERS]),
    "mturk": Case(
        [
            {"HITId": f"H{s}", "WorkerId": f"W{w}", "AssignmentStatus": "Approved", "Input.prompt": "p"}
            | {"Input.system": s, "Answer.joy": v}
            for w, s, v in ANSWERS
        ]
    ),
    "label_studio": Case(
        [
            {"annotation_id": v, "annotator": w, "lead_time": 1.5, "prompt": "p", "system": s}
            | {"joy": json.dumps([{"rating": v}])}
            for w, s, v in ANSWERS
        ]
    ),
    "potato": Case([{"user": f"u{w}", "instance_id": s, f"joy:::scale_{v}": v} for w, s, v in ANSWERS]),
    "qualtrics": wide(
        lambda who: {"StartDate": f"2025-05-16 08:0{who}:00", "Finished": "True", "ResponseId": f"R_{who}x"}
    ),
    "limesurvey": wide(lambda who: {"id": who, "submitdate": "2025-05-16 08:00:00", "seed": 7 * who}),
    "google_forms": wide(lambda who: {"Timestamp": f"2025/05/16 8:0{who}:10 AM GMT"}),
    "microsoft_forms": wide(
        lambda who: {"ID": who, "Start time": "5/16/25 8:00:10", "Completion time": "5/16/25 8:09:10"}
    ),
    "jspsych": Case(
        [
            {"trial_type": "slider", "trial_index": "AB".index(s), "time_elapsed": 900 * v}
            | {"subject": pid(w), "shown": s, "response": v}
            for w, s, v in ANSWERS
        ],
        LONG.format("slider"),
    ),
    "gorilla": Case(
        [
            {"Event Index": v, "UTC Timestamp": 900 * v, "Participant Private ID": w, "Trial Number": v}
            | {"Zone Name": "z", "Zone Type": "response_slider_endValue", "Response": v, "shown": s}
            for w, s, v in ANSWERS
        ],
        LONG.format("z"),
    ),
    "prolific": Case(
        [
            {"Submission id": pid(who + 9), "Participant id": pid(who), "Status": status}
            | {"Started at": "2025-05-16T08:00:00Z", "Time taken": 600.5, "Completion code": "C1", "Age": 30}
            for who, status in enumerate(["APPROVED", "AWAITING REVIEW", "RETURNED"])
        ],
        None,
        "select status from stored_submissions",
        ("approved", "awaiting_review", "returned"),
    ),
    "triplets": triplets(
        lambda w, a, c, o: {"rater": f"p{w}", "anchor": a, "left": o, "right": c, "chosen": c}
    ),
    "jspsych_triplets": triplets(
        lambda w, a, c, o: {"worker_id": f"p{w}", "stimulus": a, "choices": json.dumps([o, c]), "response": 1}
    ),
    "odd_one_out": triplets(lambda w, a, c, o: {"rater": f"p{w}", "pair1": a, "pair2": c, "odd": o}),
    "embedding": Case(
        [
            {"item": item, "dim_0": n + 0.5, "dim_1": -n * n}
            for n, item in enumerate(["cat", "dog", "cup", "mug"])
        ],
        None,
        "select unnest(coordinates) from stored_coordinates",
        (0.5, 1.5, 2.5, 3.5, 0, -1, -4, -9),
    ),
}

N_SPOILED = 3
JUNK = ["", "NA", "junk", "1,5,", "inf", "{}", "[", '"', "=1+1", "</script>", "\0", "a\nb", "^x$"]


def resaved(rows, chance):
    """Changes that leave the meaning as it is."""
    header, *body = rows
    body = [[chance.choice(["{}", " {} "]).format(cell) for cell in row] for row in body]
    body.insert(chance.randrange(len(body)), chance.choice([[], [""] * len(header), header]))
    return [*chance.choice([[], [["My study"], []]]), header, *body]


def spoiled(rows, chance):
    """One change that may lose an answer, but can't justify a new one."""
    row, column = chance.randrange(1, len(rows)), chance.randrange(len(rows[0]))
    match chance.choice(["cell", "cell", "heading", "drop column", "cut row", "drop row"]):
        case "cell":
            rows[row][column] = chance.choice(JUNK)
        case "heading":
            rows[0][column] = chance.choice([*JUNK, *rows[0]])
        case "drop column":
            rows = [each[:column] + each[column + 1 :] for each in rows]
        case "cut row":
            rows[row] = rows[row][:column]
        case _:
            del rows[row]
    return rows


def test_a_triplet_with_spoiled_options_is_not_passed_over(study, write):
    records = [dict(record) for record in CASES["jspsych_triplets"].records]
    records[0]["choices"] = "junk"
    with pytest.raises(UserError, match="not a JSON list of two options"):
        study.ingest(write(json.dumps(records), "trials.json"))


@pytest.mark.parametrize("name", CASES)
def test_a_mutated_file_is_read_rightly_or_refused(name, empty_warehouse, tmp_path, write, monkeypatch):  # noqa: F811
    monkeypatch.setattr(Study, "analyze", lambda _: None)
    case, chance, path = CASES[name], random.Random(name), tmp_path / "mutated.csv"
    codebook = case.codebook and write(case.codebook, "codebook.csv")
    for mutate in [resaved, *[spoiled] * N_SPOILED]:
        study = Study(shutil.copy(empty_warehouse, tmp_path / "study.duckdb"))
        with path.open("w", newline="", encoding=chance.choice(["utf-8", "utf-8-sig", "utf-16"])) as file:
            csv.writer(file, delimiter=chance.choice(",;\t")).writerows(mutate(case.rows(), chance))
        try:
            study.ingest(path, codebook=codebook)
        except UserError as error:
            assert mutate is spoiled, error
            assert "mutated.csv" in str(error) or "codebook.csv" in str(error)
            assert study.warehouse.path.read_bytes() == empty_warehouse.read_bytes()
        else:
            found, right = Counter(study.sql(case.query).to_series()), Counter(case.right)
            assert found == right if mutate is resaved else (found - right).total() == 0
