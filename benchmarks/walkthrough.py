"""Every verb, in the order of each kind of study. `inputs.py` describes the studies."""

import argparse
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import walk_packages
from typing import Literal

import numpy as np
from inputs import STUDIES

import humaneval_steer
from humaneval_steer import Study


@dataclass(frozen=True)
class Verb:
    folder: str
    command: str
    call: Callable[[Study], object]
    writes: Literal["warehouse", "files", "nothing"] = "warehouse"
    db: str = "study.duckdb"

    @property
    def study(self) -> str:
        return self.folder.partition("/")[0]

    @property
    def arguments(self) -> list[str]:
        return [*shlex.split(self.command), "--db", self.db]


def _ingest(folder: str, *files: str, db: str = "study.duckdb") -> Verb:
    return Verb(folder, f"ingest {' '.join(files)}", lambda s: s.ingest(*files), db=db)


def _rehearsal(study: str, export: str) -> list[Verb]:
    return [
        Verb(study, "simulate", Study.simulate, "files"),
        _ingest(f"{study}/rehearsal", export, "simulated_prolific.csv", db=_REHEARSAL),
    ]


_REHEARSAL = "rehearsal.duckdb"

VERBS = [
    Verb("new", "init example", lambda s: s.init("example"), "files"),
    _ingest("balanced", "ratings.csv", "scores.csv"),
    Verb("balanced", "status", Study.status, "nothing"),
    Verb("balanced", "sql 'from descriptives'", lambda s: s.sql("from descriptives"), "nothing"),
    Verb("balanced", "report", Study.report, "files"),
    _ingest("balanced", "wave2.csv"),
    Verb(
        "balanced",
        "decide exclude late1 --reason test",
        lambda s: s.decide("exclude", "late1", reason="test"),
    ),
    Verb("balanced", "forget late2", lambda s: s.forget("late2")),
    Verb("balanced", "ingest --remove wave2.csv", lambda s: s.ingest(remove="wave2.csv")),
    Verb("balanced", "analyze --full", lambda s: s.analyze(full=True)),
    Verb("balanced", "power", Study.power),
    Verb("balanced", "export", Study.export, "files"),
    Verb("balanced", "export manuscript", lambda s: s.export("manuscript"), "files"),
    _ingest("balanced", "exports/package", db="restored.duckdb"),
    _ingest("crowd", "ratings.csv"),
    Verb("crowd", "report", Study.report, "files"),
    Verb("crowd", "analyze --full", lambda s: s.analyze(full=True)),
    Verb("crowd", "power", Study.power),
    Verb("crowd", "export", Study.export, "files"),
    _ingest("votes", "votes.csv"),
    Verb("votes", "power", Study.power),
    Verb("votes", "report", Study.report, "files"),
    Verb("votes", "export", Study.export, "files"),
    _ingest("pairs", "texts.csv"),
    Verb("pairs", "survey", Study.survey),
    *_rehearsal("pairs", "simulated_jspsych.jsonl"),
    _ingest("hosted", "texts.csv"),
    Verb("hosted", "serve --port 0", lambda s: s.serve(port=0)),
    Verb("hosted", "analyze", Study.analyze),
    Verb("steering", "vectors", Study.vectors),
    Verb("steering", "generate", Study.generate),
    Verb("steering", "score", Study.score),
    Verb("steering", "export vectors", lambda s: s.export("vectors"), "files"),
    Verb("steering", "survey --format limesurvey", lambda s: s.survey("limesurvey")),
    Verb("steering", "survey --links", Study.links),
    *_rehearsal("steering", "simulated_limesurvey.csv"),
    Verb("steering/rehearsal", "ledger", Study.ledger_summary, "nothing", _REHEARSAL),
    Verb("steering/rehearsal", "pay --bonus 1", lambda s: s.pay(bonus=1), db=_REHEARSAL),
    Verb("interventions", "calibrate", Study.calibrate),
    Verb("interventions", "run", Study.run),
    Verb("triplets", "survey", Study.survey),
    *_rehearsal("triplets", "simulated_jspsych.jsonl"),
    Verb("triplets/rehearsal", "report", Study.report, "files", _REHEARSAL),
    Verb("triplets/rehearsal", "export", Study.export, "files", _REHEARSAL),
    Verb("judging", "judge", Study.judge),
]


def package_modules() -> list[str]:
    """All that the verbs import as they go, for a process that is to have it loaded beforehand."""
    own = [module.name for module in walk_packages(humaneval_steer.__path__, "humaneval_steer.")]
    models = [f"transformers.models.{name}.modeling_{name}" for name in ("llama", "roberta")]
    return [*(name for name in own if not name.endswith("__main__")), *models, "pingouin"]


def add_studies_option(parser: argparse.ArgumentParser) -> None:
    def names(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(STUDIES):
            parser.error(f"There is no study {min(unknown)!r}.")
        return text.split(",")

    parser.add_argument(
        "--only", type=names, default=list(STUDIES), metavar="A,B", help=f"Some of {', '.join(STUDIES)}."
    )


def prepare(root: Path, study: str, times: float, seed: int) -> Sequence[Verb]:
    """Write one study's inputs to its folder under `root`, and return its verbs."""
    (root / study).mkdir(parents=True)
    STUDIES[study](root / study, times, np.random.default_rng(seed))
    return [verb for verb in VERBS if verb.study == study]
