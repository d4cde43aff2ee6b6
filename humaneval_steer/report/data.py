"""The study's relations, as the sections see them."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import polars as pl

from humaneval_steer.report.formats import heading, listing
from humaneval_steer.vocabulary import QUALITY_SCALES, is_steering

# A study of systems never asked for these, so it is not told why they are missing.
_OF_STEERING = ("recommendations", "trends", "spillover", "control_comparisons")
_TOPICS = {
    "anova": "Analysis of variance",
    "icc": "Block ICCs",
    "score_effects": "Effects on automatic scores",
    "stand_in": "Noise ceiling",
    "powered_effects": "Prediction-powered inference",
    "alignment_yardsticks": "Reference values for r²",
}
_FILLED_BY_VOTES = ("effects", "leaderboard", "recommendations", "tradeoffs")


class Source(Protocol):
    """Frames by relation name, with `KeyError` for a name it lacks. A dict will do."""

    def __getitem__(self, name: str, /) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Factor:
    """A row of `factors`."""

    name: str
    is_numeric: bool
    baseline: str | None


@dataclass(frozen=True)
class Scale:
    """A row of `scales`."""

    name: str
    minimum: float
    maximum: float
    is_declared: bool
    is_style: bool


class Data:
    """Reads each relation when it is first asked for. One that the source lacks is an empty frame."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._frames: dict[str, pl.DataFrame] = {}

    def __getitem__(self, name: str) -> pl.DataFrame:
        """The tables that votes have filled are empty here, so that no section takes them for ratings."""
        frame = self._read(name)
        return frame.clear() if name in _FILLED_BY_VOTES and self.has("win_rates") else frame

    def of_votes(self, name: str) -> pl.DataFrame:
        """A table that ratings and votes share, with its rows only in a preference study."""
        return self._read(name) if self.has("win_rates") else self._read(name).clear()

    def _read(self, name: str) -> pl.DataFrame:
        if name not in self._frames:
            try:
                self._frames[name] = self._source[name]
            except KeyError:
                self._frames[name] = pl.DataFrame()
        return self._frames[name]

    def has(self, name: str) -> bool:
        """Whether the relation has any rows."""
        return not self[name].is_empty()

    @cached_property
    def has_voters(self) -> bool:
        """Whether any known person has voted, even if all of them are excluded."""
        return self.has("stored_votes") and self["stored_votes"]["attempt"].is_not_null().any()

    def rows(self, name: str) -> list[dict[str, Any]]:
        """The relation's rows, by `position` if it has one."""
        frame = self[name]
        return (frame.sort("position") if "position" in frame.columns else frame).to_dicts()

    @cached_property
    def factors(self) -> list[Factor]:
        """The factors of the design, in order."""
        return [Factor(row["factor"], row["is_numeric"], row["baseline"]) for row in self.rows("factors")]

    @cached_property
    def scales(self) -> list[Scale]:
        """The scales that people rate, in order."""
        return [
            Scale(row["scale"], row["minimum"], row["maximum"], row["is_declared"], row["is_style"])
            for row in self.rows("scales")
        ]

    @cached_property
    def quality_scales(self) -> list[str]:
        """The names that count as text quality. The judge's does, whatever people are asked to rate."""
        return [*(self.setting("design.quality_scales") or QUALITY_SCALES), "comprehensibility"]

    @cached_property
    def lower_is_better(self) -> list[str]:
        """The scales, of ratings or of scores, on which less is better."""
        rated = [row["scale"] for row in self.rows("scales") if row["is_lower_better"]]
        return rated + (self.setting("design.lower_is_better") or [])

    @cached_property
    def yes_no_scales(self) -> list[str]:
        """The rated scales whose means are rates."""
        return sorted({row["scale"] for row in self.rows("rates")})

    @cached_property
    def design(self) -> dict[str, Any]:
        """The one row of `design`."""
        return next(iter(self.rows("design")), {})

    @property
    def has_ratings(self) -> bool:
        """Whether any included rater rated anything."""
        return self.has("descriptives")

    @property
    def is_simulated(self) -> bool:
        """Whether any of the data were simulated."""
        return bool(self.design.get("is_simulated"))

    @property
    def is_unrated(self) -> bool:
        """Whether the responses are all simulated, so that no person saw the texts."""
        return self.is_simulated and not any(row["origin"] == "real" for row in self.rows("provenance"))

    @cached_property
    def is_steering(self) -> bool:
        """Whether this is a study of steering, and so may be told in its words."""
        return is_steering({factor.name: factor.baseline for factor in self.factors})

    def setting(self, key: str) -> Any:
        """A stored setting, by `section.name`, or None."""
        return next((json.loads(row["value"]) for row in self.rows("settings") if row["key"] == key), None)

    def details(self, verb: str) -> dict[str, Any]:
        """How the latest step of this kind was done. Today's settings may differ."""
        steps = [row for row in self.rows("provenance") if row["verb"] == verb]
        return json.loads(max(steps, key=lambda row: row["step"])["details"]) if steps else {}

    def notes(self, *analyses: str) -> list[str]:
        """What did not apply in these analyses. A note on several scales is given once."""
        scales: dict[str, list[str]] = {}
        for row in self.rows("analysis_notes"):
            if row["analysis"] in analyses:
                scales.setdefault(row["note"], []).extend(filter(None, [row["scale"]]))
        return [
            f"For {listing(sorted(set(names)))}: {note}" if names else note
            for note, names in sorted(scales.items())
        ]

    def all_notes(self) -> list[str]:
        """The notes of every analysis, each after the analysis's name."""
        analyses = {row["analysis"] for row in self.rows("analysis_notes")}
        return sorted(
            f"{_TOPICS.get(name, heading(name.replace('_', ' ')))}. {note}"
            for name in analyses - set(() if self.is_steering else _OF_STEERING)
            for note in self.notes(name)
        )
