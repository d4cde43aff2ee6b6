"""Simulated visits to a survey of any task, with the mishaps of real recruiting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from humaneval_steer.survey.protocol import PROLIFIC_PARAMETERS, Protocol


@dataclass(frozen=True)
class Page:
    code: str
    seconds: float
    response: object


@dataclass(frozen=True)
class Visit:
    """One attempt. It has no `outcome` if broken off, and no `status` if Prolific does not list it."""

    participant_id: str
    session_id: str
    status: str | None
    sex: str
    age: int
    arm: int
    started_at: datetime
    pages: tuple[Page, ...]
    outcome: str | None

    @property
    def seconds(self) -> float:
        return round(sum(page.seconds for page in self.pages), 2)

    @property
    def ended_at(self) -> datetime:
        return self.started_at + timedelta(seconds=round(self.seconds))


@dataclass(frozen=True)
class Rehearsal:
    study_id: str
    visits: list[Visit]  # What the survey platform saw.
    submissions: list[Visit]  # What Prolific saw.

    def link_parameters(self, visit: Visit) -> dict[str, str]:
        ids = visit.participant_id, self.study_id, visit.session_id
        return dict(zip(PROLIFIC_PARAMETERS, ids, strict=True))


@dataclass(frozen=True)
class Habit:
    """A kind of participant, and how many come for each careful one."""

    share: float
    seconds: float
    guesses: bool = False
    status: str = "APPROVED"


def crowd(
    visit: Callable[[Habit, int, datetime], Visit],
    n_careful: int,
    seconds: tuple[float, float],
    rng: np.random.Generator,
) -> Rehearsal:
    """Careful people, and besides them some who guess, rush or leave.

    `visit` gets a habit, the person's number among those who have it, and the time of arrival. `seconds` is
    the usual time on a page, and that of someone who rushes.
    """
    usual, rushed = seconds
    careless = Habit(0.05, usual, guesses=True), Habit(0.03, rushed), Habit(0.03, usual, status="RETURNED")
    people = [
        (habit, number)
        for habit in (Habit(1, usual), *careless)
        for number in range(max(round(habit.share * n_careful), 1))
    ]
    return with_mishaps([visit(*person, arrival(place)) for place, person in enumerate(people)], rng)


def arrival(number: int) -> datetime:
    """Participants arrive one minute apart."""
    return datetime(2026, 1, 5, 9) + timedelta(minutes=number)


def simulated_id(rng: np.random.Generator) -> str:
    """An id of Prolific's shape. Real ones start with their date of issue, and this is decades away."""
    return "fade" + rng.bytes(10).hex()


def with_mishaps(visits: list[Visit], rng: np.random.Generator) -> Rehearsal:
    """Add a restart, the researcher's own test, a refusal of consent, and someone paid who left no data."""

    def stranger(like: Visit) -> Visit:
        return replace(like, participant_id=simulated_id(rng), session_id=simulated_id(rng))

    model = next(visit for visit in visits if visit.outcome == "completed" and visit.status == "APPROVED")
    false_start = replace(model, started_at=model.started_at - timedelta(minutes=5), pages=model.pages[:2])
    false_start = replace(false_start, status=None, outcome=None)
    own_test = replace(false_start, participant_id="{{%PROLIFIC_PID%}}", session_id="{{%SESSION_ID%}}")
    refusal = (replace(model.pages[0], response="N"),)
    declined = replace(stranger(model), status="RETURNED", pages=refusal, outcome="no_consent")
    visits = sorted([*visits, false_start, own_test, declined], key=lambda visit: visit.started_at)
    paid_with_no_data = stranger(model)
    return Rehearsal(
        simulated_id(rng), visits, [visit for visit in visits if visit.status] + [paid_with_no_data]
    )


def about_pages(
    protocol: Protocol, sex: str, age: int, seconds: float, rng: np.random.Generator
) -> list[Page]:
    """The page of demographic answers, if the survey has one."""
    answers, gender = {}, {"Female": "Woman", "Male": "Man"}[sex]
    for code, question in protocol.questions.items():
        if gender in question.choices:
            answers[code] = f"c{question.choices.index(gender) + 1}"
        elif question.choices:
            answers[code] = f"c{min(rng.geometric(0.6), len(question.choices))}"
        else:
            answers[code] = str(age if question.name == "age" else rng.integers(10))
    return [Page("about", seconds, answers)] if answers else []
