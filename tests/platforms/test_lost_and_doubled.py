"""Answers that a reader could lose, or count twice, without a word."""

import json

import pytest

from humaneval_steer import UserError

TOTALS = "select count(distinct rater), sum(rating) from ratings"


@pytest.mark.parametrize(
    ("place", "kind", "answer", "other"),
    [
        ("Zone Name", "Zone Type", "response_slider_endValue", "response_slider_initialValue"),
        ("Object Name", "Response Type", "response", "action"),
    ],
)
@pytest.mark.parametrize("spoiled", ["", "rsponse"])
def test_a_gorilla_answer_of_a_spoiled_type_is_refused(
    study, tmp_path, make, codebook, place, kind, answer, other, spoiled
):
    events = [
        {"Event Index": n, "UTC Timestamp": n, "Participant Private ID": who, place: "z", kind: event}
        | {"Response": n}
        for n, (who, event) in enumerate([(1, other), (1, answer), (2, spoiled)])
    ]
    with pytest.raises(UserError, match=f"row 4, column '{kind}'.*other rows of this question"):
        study.ingest(make.records(tmp_path / "task.csv", events), codebook=codebook(make.rating("z", "t")))


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *((column, cell) for column in ("stimulus", "response", "choices") for cell in (None, "")),
        ("trial_category", ""),
    ],
)
def test_jspsych_triplets_that_lack_a_column_are_not_taken_for_ratings(study, tmp_path, make, column, cell):
    trials = [
        {"worker_id": "w", "stimulus": anchor, "choices": json.dumps(options), "response": n % 2}
        | (
            {"trial_category": "random"}
            if (column, cell) in [("choices", None), ("trial_category", "")]
            else {}
        )
        | {column: cell}
        for n, (anchor, *options) in enumerate(["abc", "bcd", "cda"])
    ]
    records = [{name: value for name, value in trial.items() if value is not None} for trial in trials]
    with pytest.raises(UserError, match=f"column '{column}'"):
        study.ingest(make.records(tmp_path / "trials.csv", records))


@pytest.mark.parametrize(
    ("named", "is_cancelled"),
    [({}, False), ({"from_name": ""}, False), ({"from_name": None}, False), ({"from_name": "joy"}, "false")],
)
def test_a_spoiled_label_studio_annotation_is_refused(study, write, named, is_cancelled):
    annotation = {
        "completed_by": 1,
        "was_cancelled": is_cancelled,
        "result": [named | {"value": {"rating": 3}}],
    }
    tasks = [{"id": 1, "data": {"system": "A"}, "annotations": [annotation]}]
    with pytest.raises(UserError, match="not the JSON that Label Studio writes"):
        study.ingest(write(json.dumps(tasks), "tasks.json"))


@pytest.mark.parametrize("slip", [{"when": "block = mian"}, {"labels": "Good = | Poor ="}])
def test_a_codebook_that_reads_none_of_the_answers_is_refused(study, tmp_path, make, codebook, slip):
    path = make.qualtrics(tmp_path / "q.csv", [{"block": "main", "A": answer} for answer in ("Good", "Poor")])
    with pytest.raises(UserError, match=r"has 2 answers to this question, and .* reads no rating"):
        study.ingest(path, codebook=codebook(make.rating("A", "a", **slip)))


@pytest.fixture
def form(study, tmp_path, make, codebook):
    book = codebook(*(make.rating(name, name) for name in "ABC"))

    def ingest(responses, hour=10, **flags):
        rows = [
            {"Timestamp": f"2025/03/01 {hour}:{minute:02}:00", "A": value, "B": 0, "C": 0}
            for minute, value in responses.items()
        ]
        study.ingest(make.records(tmp_path / "form.csv", rows), codebook=book, **flags)
        return study.rows(TOTALS)[0]

    return ingest


@pytest.mark.parametrize(("flag", "totals"), [("replace", (2, 6)), ("add", (3, 8))])
def test_an_edited_google_response_counts_once_unless_it_is_another_persons(form, study, flag, totals):
    form({1: 1})
    form({1: 1, 2: 2})
    with pytest.raises(UserError, match="row 3: it lacks 1 of this form's stored responses"):
        form({1: 1, 30: 5})
    assert form({1: 1, 30: 5}, **{flag: True}) == totals
    assert len(study.ledger()) == totals[0]


def test_another_time_zone_is_told_from_another_form(form):
    responses = {1: 1, 2: 2, 3: 3, 4: 4}
    form(responses)
    with pytest.raises(UserError, match="lacks 4 of this form's"):
        form(responses, hour=11)
    assert form({1: 2, 2: 2, 3: 1, 4: 5}, hour=12) == (8, 20)
    assert form({1: 1, 2: 2}) == (8, 20)  # An older export.
    assert form(responses | {5: 7}, hour=11, replace=True) == (9, 27)


def test_rows_without_raters_are_not_people_in_the_ledger(study, tmp_path, make):
    rows = [{"prompt": "p", "system": system, "joy": n} for n, system in enumerate("AABB")]
    study.ingest(make.records(tmp_path / "r.csv", rows), no_rater=True)
    assert study.ledger().is_empty()
    assert study.ledger_summary().startswith("The 4 rows of ratings have no rater ids")
    study.decide("exclude", study.rows("select min(rater) from raters")[0][0], reason="A test run")
    assert study.ledger()["account", "note"].rows() == [("no_rater", "A test run")]
    assert study.rows("select sum(n_people) from ledger_counts") == [(0,)]
