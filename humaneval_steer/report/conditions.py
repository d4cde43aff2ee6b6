"""How a design's factors are laid out: one numeric factor along the x axis, and a panel for the others."""

import polars as pl
import polars.selectors as cs

from humaneval_steer.report import columns, formats
from humaneval_steer.report.data import Data
from humaneval_steer.vocabulary import COEFFICIENTS, NO_STEERING


def level_labels(levels: pl.Series) -> pl.Series:
    """Levels as text. Numbers get equally many decimals, so that 0.1 stands under 0.05 as 0.10."""
    distinct = levels.unique().to_list()
    labels = [formats.label(level) for level in distinct]
    if levels.dtype.is_float() and not any("e" in label for label in labels):
        digits = max((len(label.partition(".")[2]) for label in labels), default=0)
        labels = [formats.number(level, digits).replace(",", "") for level in distinct]
    return levels.replace_strict(distinct, labels, return_dtype=pl.String).cast(pl.String)


class Conditions:
    """A study's factors, split into the `dose`, which is numeric, and the rest, which make `groups`."""

    def __init__(self, data: Data) -> None:
        numeric = [f for f in data.factors if f.is_numeric]
        numeric.sort(key=lambda f: (f.name != "strength", f.name not in COEFFICIENTS, f.baseline is None))
        self.dose = numeric[0].name if numeric else None
        self._baseline = numeric[0].baseline if numeric else None
        self.groups = [factor.name for factor in data.factors if factor.name != self.dose]
        self.names = [*self.groups, *filter(None, [self.dose])]
        self.has_strengths = self.dose in ("strength", *COEFFICIENTS)
        self.is_steering = data.is_steering
        # Each factor's named baseline, such as a method to beat, which is not unsteered text.
        self.baselines = {
            f.name: f.baseline
            for f in data.factors
            if f.baseline is not None
            and not (self.is_steering and f.baseline.lower() in NO_STEERING)
            and not (self.has_strengths and f.name == self.dose)
        }
        self._scales = [scale.name for scale in data.scales]
        self.data = data

    @property
    def dose_title(self) -> str:
        """The dose, as an axis is titled."""
        return "Steering strength λ" if self.dose == "strength" else formats.heading(self.dose or "")

    @property
    def group_title(self) -> str:
        """The other factors, as a column is headed."""
        return formats.heading(", ".join(self.groups))

    @property
    def is_negative(self) -> pl.Expr:
        """Whether a tidy row steers away from its style."""
        return (pl.col("dose") < 0).fill_null(False) & self.has_strengths

    @property
    def has_one_scale(self) -> bool:
        """Whether people rated just one scale, which then needs no naming."""
        return len(self._scales) == 1

    @property
    def baseline(self) -> str:
        """The named baseline in words."""
        return ", ".join(self.baselines.values())

    @property
    def reference(self) -> str:
        """What changes are measured from, in a sentence."""
        return f"“{self.baseline}”" if self.baselines and not self.has_strengths else "unsteered text"

    @property
    def n_distinct(self) -> int:
        """The number of conditions, less controls, where the styles' copies of unsteered text are one."""
        frame = grid(self.data["descriptives" if self.data.has_ratings else "stimuli"])
        if frame.is_empty() or not self.names:
            return 0
        levels = frame.select(cs.by_name(self.names))
        if self.has_strengths and "style" in self.groups:
            is_steered = pl.col(self.dose or "").ne_missing(0)
            levels = levels.with_columns(style=pl.when(is_steered).then("style"))
        return levels.n_unique()

    def context(self, levels: columns.Row) -> str:
        """A row's levels besides style and dose, such as `the intervention “probe” and layer 12`."""
        numeric = [factor.name for factor in self.data.factors if factor.is_numeric]
        return formats.listing(
            f"{name} {formats.label(level)}" if name in numeric else f"the {name} “{level}”"
            for name in self.groups
            if name != "style" and (level := levels.get(name)) not in (None, formats.NO_VALUE)
        )

    def subject(self, levels: columns.Row) -> str:
        """A row's levels besides the dose, such as `joy` or `joy with the intervention “probe”`."""
        style = formats.label(levels.get("style") if "style" in self.groups else None)
        return " with ".join(filter(None, [style * (style != formats.NO_VALUE), self.context(levels)]))

    def subjects(self, frame: pl.DataFrame) -> dict[str, str]:
        """The `subject` of each `group` that `tidy` makes of this frame."""
        groups = zip(self.tidy(frame, "scale")["group"], self.sort(frame).to_dicts(), strict=True)
        return {group: self.subject(row) for group, row in dict(groups).items()}

    def name(self, row: columns.Row) -> str:
        """The condition of a tidy contrast in a sentence, such as `joy at strength 0.20`."""
        dose = "" if row["dose"] is None else f"{self.dose} {row['level']}"
        levels = dict(zip(self.groups, row["parts"], strict=False))
        return " at ".join(filter(None, [self.subject(levels), dose]))

    def after(self, original: str) -> str:
        """The credit for a figure or table of the emotion paper, in a study of that paper's shape."""
        return f"{original} of the emotion-steering paper" if self.names == ["style", "strength"] else ""

    def sort_scales(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Order rows by scale, in the study's order, and otherwise leave them as they are."""
        # Where only a scorer has these, they follow the styles, which then keep their colours.
        trailing = ["neutral", *self.data.quality_scales]
        last = {name: len(self._scales) + place for place, name in enumerate(trailing, 1)}
        places = last | {name: place for place, name in enumerate(self._scales)}
        place = pl.col("scale").replace_strict(places, default=len(self._scales), return_dtype=pl.Int64)
        return frame.sort(place, "scale", maintain_order=True)

    def sort(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Order rows by condition, then by scale."""
        frame = self.sort_scales(frame)
        levels = [pl.lit(frame.get_column(name)) for name in self.names]
        return frame.sort(levels, nulls_last=True, maintain_order=True) if levels else frame

    def share_baseline(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Where the unsteered text is listed under one group only, start every curve from it."""
        if self.dose is None or self._baseline is None or not self.groups:
            return frame
        is_baseline = frame.get_column(self.dose).eq_missing(float(self._baseline))
        unsteered, steered = frame.filter(is_baseline), frame.filter(~is_baseline)
        names = cs.by_name(self.groups)
        own, others = unsteered.select(names).unique(), steered.select(names).unique()
        if own.height != 1 or others.is_empty():
            return frame
        return pl.concat([steered, unsteered.drop(names).join(others, how="cross")], how="diagonal")

    def traits(self, frame: pl.DataFrame) -> dict[str, pl.Expr]:
        """Whether a row's scale is one of quality, is better when lower, and has rates for means."""
        scale = pl.col("scale")
        is_rated = pl.col("scorer").is_null() if "scorer" in frame.columns else pl.lit(True)
        return {
            "is_quality": scale.is_in(self.data.quality_scales),
            "is_lower_better": scale.is_in(self.data.lower_is_better),
            "is_rate": scale.is_in(self.data.yes_no_scales) & is_rated,
        }

    def tidy(self, frame: pl.DataFrame, *fields: str) -> pl.DataFrame:
        """Sorted rows under fixed names, since a chart would read dots and brackets in the user's names.

        Beside `fields` come `group` and `dose`, `level` (the dose as text), `label` (the whole condition),
        `is_own` (whether the scale is named after the row's style) and the scale's `traits`.
        """
        frame = self.sort(frame)
        labels = {name: pl.lit(level_labels(frame.get_column(name))) for name in self.names}
        is_own = pl.col("scale") == pl.col("style") if "style" in self.groups else pl.lit(False)
        return frame.select(
            *fields,
            group=_joined([labels[name] for name in self.groups]),
            dose=pl.lit(frame.get_column(self.dose) if self.dose else None, pl.Float64),
            level=labels[self.dose] if self.dose else pl.lit(""),
            label=_joined(list(labels.values())),
            is_own=is_own.fill_null(False),
            **self.traits(frame),
        )

    def columns(self) -> list[columns.Column]:
        """The columns that name the condition of a tidy row."""
        return [
            *([columns.text(self.group_title, "group")] if self.groups else []),
            *([columns.text(formats.heading(self.dose), "level")] if self.dose else []),
        ]


def _joined(labels: list[pl.Expr]) -> pl.Expr:
    return pl.concat_str(labels, separator=", ") if labels else pl.lit("")


def grid(frame: pl.DataFrame) -> pl.DataFrame:
    """The rows that are not controls."""
    return frame.filter(~pl.col("is_control")) if "is_control" in frame.columns else frame
