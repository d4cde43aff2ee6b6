"""The conditions of a study: which are unsteered, and which texts belong to which scale."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.stats.arrays import Codes, Columns, Mask, Row
from humaneval_steer.vocabulary import (
    COEFFICIENTS,
    NO_STEERING,
    STEERING_FACTORS,
    is_steering,
    means_unsteered,
)

Baselines = Mapping[str, Any]


@dataclass(frozen=True)
class Series:
    """One style, or one combination of the factors besides strength, at each of its strengths."""

    levels: Row
    reference: Mask
    codes: dict[Any, int]  # strength to condition

    @property
    def style(self) -> Any:
        return self.levels.get("style")

    def of_sign(self, sign: int) -> dict[float, int]:
        """The conditions with positive or with negative strengths, weakest first."""
        doses = sorted(filter(None, self.codes), key=abs)
        return {dose: self.codes[dose] for dose in doses if dose * sign > 0}


@dataclass(frozen=True)
class Grid:
    """Conditions are numbered by their place in `levels`."""

    columns: Columns  # the factors and their types
    levels: list[Row]
    baselines: Baselines  # the levels that mean unsteered
    rivals: Baselines  # named baselines that are steered themselves, and so are met at equal strength
    dose: str | None  # the factor that is the strength

    @property
    def factors(self) -> list[str]:
        return list(self.columns)

    @property
    def named(self) -> Baselines:
        """The baselines that give another frame of these factors the same grid."""
        return {**self.baselines, **self.rivals}

    @cached_property
    def is_unsteered(self) -> Mask:
        """At a baseline. Without strengths, that is at every factor's baseline, if any condition is."""
        at = [self.where(**{name: level}) for name, level in self.baselines.items()]
        at_any = np.any([np.zeros(len(self.levels), dtype=bool), *at], axis=0)
        empty = [self.where(**{name: None}) for name in self.baselines]
        at_all = at_any & np.all(np.logical_or(at, empty), axis=0)
        if self.dose is None:
            return at_all if at_all.any() else at_any
        # A method that never has a strength, such as prompting, is not unsteered for being filed at 0.
        for name in (name for name in self.factors if name not in ("style", self.dose)):
            dosed = {levels[name] for levels, is_at in zip(self.levels, at_any, strict=True) if not is_at}
            has_own_zero = any(self.levels[code][name] in dosed for code in np.flatnonzero(at_any))
            if name in self.named or (name in ("method", "intervention") and has_own_zero):
                plain = {None, self.baselines.get(name), *dosed}
                at_any &= [each[name] in plain or _says_unsteered(each[name]) for each in self.levels]
        return at_any

    @cached_property
    def cells(self) -> Codes:
        """Numbers the conditions, with one number for unsteered copies filed under several styles."""
        numbers: dict[object, int] = {}
        keys = (
            tuple(levels[name] for name in self._held) if self.is_unsteered[code] else code
            for code, levels in enumerate(self.levels)
        )
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys])

    def cell_label(self, code: int) -> str:
        levels = self.levels[code]
        if not self.is_unsteered[code] or (self.dose is None and (self.cells == self.cells[code]).sum() == 1):
            return label(levels)
        return label({**{name: levels[name] for name in self._held}, "": "unsteered"})

    def reference_label(self, codes: list[int]) -> str:
        """What these conditions at the baseline are called: unsteered, or else by their shared levels."""
        is_steered = is_steering({name: self.baselines.get(name) for name in self.factors})
        if self.has_doses or (is_steered and all(map(_says_unsteered, self.baselines.values()))):
            return "unsteered"
        shared = [name for name in self.factors if len({self.levels[code][name] for code in codes}) == 1]
        return label({name: self.levels[codes[0]][name] for name in shared} or dict(self.baselines))

    @cached_property
    def styles(self) -> list[Any]:
        """The styles that were steered towards."""
        steered = (self.levels[code].get("style") for code in np.flatnonzero(~self.is_unsteered))
        return [style for style in dict.fromkeys(steered) if style is not None]

    @cached_property
    def series(self) -> list["Series"]:
        """The steered conditions, grouped by every factor but strength."""
        groups: dict[tuple[Any, ...], Series] = {}
        for code in np.flatnonzero(~self.is_unsteered).tolist():
            levels = {name: level for name, level in self.levels[code].items() if name != self.dose}
            new = Series(levels, self.reference_for(levels), {})
            groups.setdefault(tuple(levels.values()), new).codes[self.levels[code].get(self.dose or "")] = (
                code
            )
        return list(groups.values())

    @property
    def has_doses(self) -> bool:
        """Whether there are numeric strengths, and unsteered text to measure them from."""
        return (
            self.dose is not None and self.columns[self.dose].is_numeric() and bool(self.is_unsteered.any())
        )

    def towards(self, series: Series) -> list[int]:
        """The conditions that steer towards a series' style: a negative strength steers away."""
        return list((series.of_sign(1) if self.has_doses else series.codes).values())

    def where(self, **wanted: Any) -> Mask:
        found = [all(levels[name] == level for name, level in wanted.items()) for levels in self.levels]
        return np.array(found, dtype=bool)

    def style_of(self, scale: str) -> Any:
        """The style that a scale is named after, if any."""
        return next((style for style in self.styles if str(style).lower() == scale.lower()), None)

    def of_style(self, style: Any) -> Mask:
        """A style's conditions. Where it has no unsteered copy, unsteered texts of no style are its too."""
        own = self.where(style=style)
        if (own & self.is_unsteered).any():
            return own
        return (
            own | np.array([levels["style"] not in self.styles for levels in self.levels]) & self.is_unsteered
        )

    def own_texts(self, scale: str) -> Mask:
        """A scale named after a style is judged on that style's conditions, any other on all."""
        style = self.style_of(scale)
        return np.ones(len(self.levels), dtype=bool) if style is None else self.of_style(style)

    def reference_for(self, levels: Row) -> Mask:
        """The unsteered conditions that a steered one is contrasted with.

        Copies filed under different styles are pooled. Any further factor, such as the model, is held equal.
        The mask is empty where no unsteered text can stand for that level.
        """
        reference = self.is_unsteered
        for name in self._held:
            matched = reference & self.where(**{name: levels[name]})
            if not matched.any():
                steered = {self.levels[code][name] for code in np.flatnonzero(~self.is_unsteered)} - {None}
                found = {self.levels[code][name] for code in np.flatnonzero(reference)}
                # One level that is never steered is a placeholder. Of two, either could be a treatment.
                if len(found - steered - {None}) < 2 and name in STEERING_FACTORS:
                    matched = reference
                elif len(found - steered - {None}) < 2:
                    matched = reference & np.array([each[name] not in steered for each in self.levels])
            reference = matched
        return reference

    @property
    def _held(self) -> list[str]:
        return [name for name in self.factors if name not in ("style", self.dose, *self.baselines)]


def grid_of(conditions: pl.DataFrame, baselines: Baselines | None) -> Grid:
    """Describe a frame that has one row per condition and one column per factor.

    A named baseline that is not among its conditions is left out: `check_baselines` refuses one that is
    nowhere in the data.
    """
    numeric = [name for name in conditions.columns if conditions.schema[name].is_numeric()]
    doses = [name for name in conditions.columns if name == "strength"]
    dose = next(iter(doses + [name for name in numeric if name.lower() in COEFFICIENTS]), None)
    named = {
        name: found
        for name, level in (baselines or {}).items()
        if name in conditions.columns and (found := _level(conditions[name], level)) is not None
    }
    plain: dict[str, Any] = {}
    if dose is not None and (dose in named or dose in numeric):
        plain[dose] = named.pop(dose, 0)
    strengths = conditions[dose].to_list() if dose else [None] * conditions.height
    is_zero = np.array([each is not None and each == plain.get(dose or "") for each in strengths], dtype=bool)
    is_dosed = np.array([each is not None for each in strengths], dtype=bool) & ~is_zero
    rivals = {}
    for name in (name for name in conditions.columns if name != dose):
        values = conditions[name].to_list()
        usual = (
            each
            for each in values
            if means_unsteered(name, each, conditions.width) or (dose and _says_unsteered(each))
        )
        level = named.get(name, next(usual, None))
        own = np.array([each is not None and each == level for each in values], dtype=bool)
        if name not in named:
            if level is not None and not is_dosed[own].any():
                plain[name] = level
        elif not _says_unsteered(level) and (
            is_dosed[own].any()
            or (is_zero & ~own).any()
            or (any(map(_says_unsteered, values)) and dose is not None)
        ):
            rivals[name] = level
        else:
            plain[name] = level
    levels = conditions.to_dicts() if conditions.width else [{}]
    return Grid(dict(conditions.schema), levels, plain, rivals, dose)


def check_baselines(frame: pl.DataFrame, factors: list[str], baselines: Baselines | None) -> None:
    for name, level in (baselines or {}).items():
        if name not in factors:
            raise UserError(f"A baseline is given for {name!r}, but the factors are {factors}.")
        if not has_level(frame[name], level):
            levels = frame[name].drop_nulls().unique().sort().head(20).to_list()
            raise UserError(f"The baseline {level!r} is not a level of {name}. Its levels are {levels}.")


def has_level(column: pl.Series, wanted: Any) -> bool:
    return _level(column, wanted) is not None


def _level(column: pl.Series, wanted: Any) -> Any:
    """The column's own spelling of a level, or None."""
    if column.dtype.is_numeric():
        wanted = pl.Series([wanted]).cast(pl.Float64, strict=False).item()
        return next((level for level in column.drop_nulls().unique() if level == wanted), None)
    alike = [
        level for level in column.drop_nulls().unique() if str(level).casefold() == str(wanted).casefold()
    ]
    return wanted if wanted in alike else min(alike, default=None)


def _says_unsteered(level: Any) -> bool:
    return isinstance(level, str) and level.lower() in NO_STEERING


def label(levels: Row) -> str:
    """A condition in words, such as 'anger, 0.2'."""
    known = (level for level in levels.values() if level is not None)
    return ", ".join(f"{level:g}" if isinstance(level, float) else str(level) for level in known) or "none"
