"""What every step works with: the warehouse, the settings, the models and the kinds of study."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from humaneval_steer.errors import UserError
from humaneval_steer.progress import say
from humaneval_steer.settings import Flags, Resolved, Settings, resolve
from humaneval_steer.steps import shared
from humaneval_steer.warehouse import Reader, Step, Warehouse, Writer

if TYPE_CHECKING:
    import polars as pl

    from humaneval_steer.export.sheets import Sheet
    from humaneval_steer.survey.instrument import Instrument
    from humaneval_steer.survey.simulation.visits import Rehearsal

Shown = TypeVar("Shown", bound="Instrument")


@dataclass
class Analysis:
    """One kind's analysis under way. Each analyser adds to it, and may build on earlier results."""

    warehouse: Warehouse
    reader: Reader
    settings: Settings
    is_full: bool
    results: dict[str, "pl.DataFrame"] = field(default_factory=dict)
    notes: list[tuple[str, str | None, str]] = field(default_factory=list)
    """The result table concerned, the scale or None, and the remark."""
    writes: list[Callable[[Writer], object]] = field(default_factory=list)
    """Further changes to commit with the results, such as fits worth keeping."""


@dataclass(frozen=True, kw_only=True)
class SurveyTask(Generic[Shown]):
    """What a kind of study provides to `survey`, `links` and `simulate`."""

    instrument: type[Shown]
    design: Callable[["Context"], Shown]
    plan: Callable[[Settings], Mapping[str, object]]
    """The settings that decide whose responses count, by `section.key`."""
    cells: Callable[[Reader, str], "pl.DataFrame"]
    """A survey's cells to recruit for, each with its `arm`."""
    counts_raters: bool
    """Whether the cells have `n_needed` and `n_unplaced`, as `survey_cells` does."""
    material: Callable[["Context", str], "pl.DataFrame"]
    """What simulated participants go by when they answer a survey."""
    rehearse: Callable[[Shown, "pl.DataFrame", int, int], "Rehearsal"]
    """Simulates visits from the instrument, the material, the raters per arm and a seed."""
    most_raters: Callable[[Shown], int]
    """The most raters per arm that a rehearsal takes."""
    review: Callable[[Reader, str, Path], None] = lambda *_: None
    """Checks a survey before it is committed, and may write notes on it to the folder."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    """All that the steps know about one kind of study. `kinds.py` holds the records."""

    name: str
    """The topic of its result tables in `sql/`."""
    applies: Callable[[Settings, Callable[[str], bool]], bool]
    """Whether a study is of this kind, given its settings and a test of whether a table has rows."""
    inputs: tuple[str, ...]
    """The tables that its analysis reads. While all are empty, the analysis is not even imported."""
    analyse: Callable[[Analysis], None]
    section: str
    """The section of the settings that makes `run` call `run_models`."""
    run_models: Callable[["Context"], None]
    survey: Callable[[], SurveyTask]
    power: Callable[["Context"], "pl.DataFrame"] | None = None
    """Sizes a study, where that is not done as for ratings."""
    evidence: tuple[str, ...]
    """The relations of which one must have rows before there is anything to share."""
    shared: Mapping[str, str]
    """The relations that a package holds whole, by file name."""
    sheets: Callable[[Reader], Iterable[tuple[str, "Sheet"]]] = lambda _: ()
    """A package's further data files."""
    counts: Mapping[str, str]
    """The tables that `status` counts, each with the name for its rows."""
    responses: str
    """The one among them that holds people's answers."""
    model_responses: str | None = None
    summary: Callable[[Reader], list[str]] = lambda _: []
    """Further lines for `status`."""


@dataclass
class Context:
    """A study as the steps see it. Nothing is opened or created until a step needs it."""

    warehouse: Warehouse
    kinds: Sequence[Kind]
    study_file: Path
    reads_file: bool | None = None
    """Whether the settings file must be read. With None it is read if it exists."""
    flags: dict[str, Any] = field(default_factory=dict)
    _announced: set[str] = field(default_factory=set)

    @property
    def folder(self) -> Path:
        return self.warehouse.path.parent

    @property
    def served(self) -> Path:
        """Where `serve` keeps the answers that it takes."""
        return self.warehouse.path.with_suffix(".answers.sqlite")

    @property
    def settings(self) -> Settings:
        """The settings in force."""
        if not self.warehouse.path.exists():
            return self.resolve(None).settings
        with self.warehouse.read() as reader:
            return self.resolve(reader).settings

    @cached_property
    def models(self) -> "shared.models.Models":
        return shared.models.Models(self.locate)

    @property
    def kind(self) -> Kind:
        """The last kind that applies, since the first is the default."""
        with self.warehouse.staying_open():
            settings = self.settings
            return next(kind for kind in reversed(self.kinds) if kind.applies(settings, self._has_rows))

    def collect(self) -> None:
        """Ingest what `serve` has taken since the last time."""
        if self.served.exists() and (account := shared.served.collect(self)):
            say("\n".join(account))

    def locate(self, path: str | os.PathLike[str]) -> Path:
        """A path from the settings, which is relative to the settings file."""
        return self.study_file.parent / Path(path).expanduser()

    def as_stored(self, warehouse: Warehouse) -> "Context":
        """A context that follows a warehouse's stored settings, with no flags and no settings file."""
        return Context(warehouse, self.kinds, self.study_file, reads_file=False)

    def query(self, sql: str, *parameters: Any) -> "pl.DataFrame":
        with self.warehouse.read() as reader:
            return shared.display.shown(reader.query(sql, parameters))

    @contextmanager
    def overriding(self, flags: Flags) -> Iterator[None]:
        """Let a call's arguments override settings, by `section.key`. They stay unless the call fails."""
        before = self.flags
        self.flags = before | {key: value for key, value in flags.items() if value is not None}
        try:
            yield
        except Exception:
            self.flags = before
            raise

    @contextmanager
    def transaction(self, adds_levels: bool = False) -> Iterator[tuple[Writer, Settings]]:
        """Open the warehouse to write, with the settings in force stored first.

        A caller that `adds_levels` stores the baselines itself, afterwards.
        """
        with self.warehouse.write() as writer:
            stored, resolved = writer.settings(), self.resolve(writer)
            if resolved.unstored:
                shared.stored_settings.store_settings(writer, resolved)
                if not adds_levels:
                    shared.stored_settings.store_baselines(writer, resolved.settings)
            yield writer, resolved.settings
        for key in resolved.changes.keys() & stored.keys():
            say(
                f"{'The default of' if key in resolved.defaults else 'Setting'} {key} changed "
                f"from {json.dumps(stored[key])} to "
                f"{json.dumps(resolved.changes[key])}."
            )

    @contextmanager
    def write(self, step: Step) -> Iterator[Writer]:
        """One transaction for one step."""
        with self.transaction() as (writer, _), writer.step(step):
            yield writer

    def resolve(self, reader: Reader | None) -> Resolved:
        if self.reads_file and not self.study_file.exists():
            raise UserError(
                f"There is no settings file at {self.study_file}. Check the path given to --study."
            )
        file = self.study_file if self.reads_file is not False and self.study_file.exists() else None
        stored, unchosen = (reader.settings(), reader.default_settings()) if reader else ({}, set())
        resolved = resolve(stored, file, self.flags, unchosen)
        for key, value in resolved.stored_overrides.items():
            if key not in self._announced:
                self._announced.add(key)
                say(f"Setting {key} stays {json.dumps(value)}, as stored. Set it in {file} to change it.")
        return resolved

    def _has_rows(self, table: str) -> bool:
        if not self.warehouse.path.exists():
            return False
        with self.warehouse.read() as reader:
            return has_rows(reader, table)


def has_rows(reader: Reader, *relations: str) -> bool:
    """Whether any of these relations has a row."""
    return any(reader.value(f"select exists (from {name})") for name in relations)


def need_models() -> None:
    """Without the `models` extra, stop with its install command before any module trips over torch."""
    import_module("humaneval_steer.steering")
