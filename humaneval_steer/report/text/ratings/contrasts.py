"""The rows of `effects`, in plain words. Whether a contrast is significant is read, never worked out."""

from dataclasses import dataclass

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Finding
from humaneval_steer.report.columns import Row
from humaneval_steer.report.conditions import Conditions, level_labels
from humaneval_steer.report.text.inference import left_out
from humaneval_steer.report.text.measures import on_scale
from humaneval_steer.report.text.ratings import caveats

UNSTEERED, MARGINAL, BASELINE, PAIR = KINDS = ("unsteered", "marginal", "baseline", "pair")
"""A contrast is with unsteered text, of two marginal means, with a baseline at equal strength, or a pair."""

_FIELDS = (
    *("scale", "family", "contrast", "reference", "reference_mean", "estimate", "std_error", "df"),
    *("conf_low", "conf_high", "p_adjusted", "is_significant", "is_headline", "is_better", "effect_size"),
    *("marginal_factor", "unit"),
)

_MOST_WINNERS = 4
_MOST_BEATEN = 3
_MOST_SCALES = 5


def kind_of(conditions: Conditions) -> pl.Expr:
    """Which of `KINDS` a row of `effects` is."""
    return (
        pl.when(pl.col("marginal_factor").is_not_null())
        .then(pl.lit(MARGINAL))
        .when(pl.col("reference") == UNSTEERED)
        .then(pl.lit(UNSTEERED))
        .otherwise(pl.lit(BASELINE if conditions.has_strengths and conditions.baselines else PAIR))
    )


def tidy(frame: pl.DataFrame, conditions: Conditions, *more: str) -> pl.DataFrame:
    """Tidy rows of `effects`, with their `kind`.

    `rival` is the level that is set against a named baseline, and `parts` the levels that make up `group`.
    """
    frame = conditions.sort(frame.sort("marginal_factor", "contrast", "reference"))
    levels = [pl.lit(level_labels(frame.get_column(name))) for name in conditions.baselines]
    rival = pl.concat_str(levels, separator=", ") if levels else pl.lit("")
    parts = [pl.lit(level_labels(frame.get_column(name))) for name in conditions.groups]
    named = frame.select(
        kind=kind_of(conditions), rival=rival, parts=pl.concat_list(parts or [pl.col("scale")])
    )
    return conditions.tidy(frame, *_FIELDS, *more).hstack(named)


def by_kind(rows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Tidy rows, parted in the order in which they are told."""
    return {kind: rows.filter(kind=kind) for kind in KINDS if kind in rows["kind"]}


def largest(rows: pl.DataFrame) -> pl.DataFrame:
    """The rows by the size of their estimate, largest first."""
    return rows.sort(pl.col("estimate").abs(), descending=True, nulls_last=True, maintain_order=True)


@dataclass(frozen=True)
class Wording:
    """Tells tidy rows of `effects`, or of one scorer's `score_effects`."""

    conditions: Conditions
    scorer: str | None = None
    is_ranked: bool = False  # A leaderboard has told the order, so few pairs need naming.

    @property
    def _measure(self) -> str:
        return "automatic scores" if self.scorer else "ratings"

    @property
    def _verb(self) -> str:
        return "scored" if self.scorer else "was rated"

    def findings(self, rows: pl.DataFrame) -> list[Finding]:
        """What the contrasts establish, and what they leave open. Spill-over is no part of it."""
        tell = {
            UNSTEERED: self._against_unsteered,
            MARGINAL: self._between_levels,
            BASELINE: self._against_baseline,
            PAIR: self._between_conditions,
        }
        findings = []
        for family in ("primary", "quality"):
            part = rows.filter(family=family)
            if part["is_significant"].any() and not part["is_headline"].any():
                findings.append(self._held_back(part))
            else:
                findings += [found for kind, alike in by_kind(part).items() for found in tell[kind](alike)]
        return findings

    def _held_back(self, rows: pl.DataFrame) -> Finding:
        """Gatekeeping: each family is tested at 5%, so claims from all of them would err more often."""
        claim = f"No effect was established on {self._measure} of {self._scales(rows)}."
        evidence = (
            f"{self._source()}{rows['is_significant'].sum():,} of {formats.count(rows.height, 'contrast')} "
            "reached significance after Holm's adjustment, but not after the further adjustment for the "
            "report's other tests, by gatekeeping and Bonferroni's correction."
        )
        return Finding(claim, formats.heading(evidence), "inconclusive")

    def spillover(self, rows: pl.DataFrame) -> str:
        """The exploratory contrasts, in a sentence or two."""
        text = (
            "Spill-over onto other scales is exploratory, and is adjusted as a family of its own: "
            f"{rows['is_significant'].sum():,} of {formats.count(rows.height, 'contrast')} reached "
            "significance."
        )
        moved = largest(rows.filter("is_significant", kind=UNSTEERED))
        if moved.is_empty():
            return text
        top = moved.row(0, named=True)
        where = f"in {top['scale']}, for {self.conditions.name(top)}"
        return f"{text} The largest change was {where}: {_estimate(top, signed=True)}."

    def _moves(self, rows: pl.DataFrame) -> list[tuple[bool, bool, pl.DataFrame, pl.DataFrame]]:
        """Whether the strengths are negative and the change a rise, the rows that show it, and all tested."""
        # A negative strength is meant to lower a scale, so it is told apart.
        return [
            (is_negative, is_rise, moved, tested)
            for is_negative in (False, True)
            for tested in [rows.filter(self.conditions.is_negative == is_negative)]
            for is_rise in (True, False)
            if (moved := tested.filter("is_significant", (pl.col("estimate") > 0) == is_rise)).height
        ]

    def _against_unsteered(self, rows: pl.DataFrame) -> list[Finding]:
        findings = [
            Finding(
                f"{'Negative steering' if is_negative else 'Steering'} {'raised' if is_rise else 'lowered'} "
                f"{self._measure} of {self._targets(moved, rows)}{self._only_ruined(moved, rows)}.",
                self._evidence(moved, tested, "unsteered text", "from an unsteered mean"),
            )
            for is_negative, is_rise, moved, tested in self._moves(rows)
        ]
        unmoved = self._unmoved(rows)
        return findings + self._open(
            unmoved, f"{self._measure} of {self._targets(unmoved, rows)}", "from unsteered text"
        )

    def _against_baseline(self, rows: pl.DataFrame) -> list[Finding]:
        baseline = f"“{self.conditions.baseline}”"
        findings = []
        for (rival,), own in rows.group_by("rival", maintain_order=True):
            findings += [
                Finding(
                    f"At equal {'negative ' * is_negative}{self.conditions.dose}, “{rival}” {self._verb} "
                    f"{'higher' if is_rise else 'lower'} than {baseline} on {self._targets(moved, own)}.",
                    self._evidence(moved, tested, baseline, f"where {baseline} had a mean"),
                )
                for is_negative, is_rise, moved, tested in self._moves(own)
            ]
        unmoved = rows.filter(~pl.col("is_significant").any().over("scale", "rival"))
        for (rival,), own in unmoved.group_by("rival", maintain_order=True):
            what = f"{self._measure} of {self._scales(own)}"
            claim = f"No difference between “{rival}” and {baseline} was established in {what}."
            findings += self._open(own, what, f"at equal {self.conditions.dose}", claim)
        return findings

    def _unmoved(self, rows: pl.DataFrame) -> pl.DataFrame:
        unmoved = rows.filter(~pl.col("is_significant").any().over("scale", "group"))
        # Where a style has no scale of its own, a scale that moved at all has had its finding.
        return unmoved.filter(pl.col("is_own") | ~pl.col("scale").is_in(self._moved_scales(rows)))

    @staticmethod
    def _moved_scales(rows: pl.DataFrame) -> list[str]:
        return rows.filter("is_significant")["scale"].unique().to_list()

    def _targets(self, some: pl.DataFrame, rows: pl.DataFrame) -> str:
        """The scales in `some`, each with its groups unless those are all that were tested on it."""
        names = []
        for (scale,), part in self.conditions.sort_scales(some).group_by("scale", maintain_order=True):
            tested = rows.filter(scale=scale)
            is_plain = part["group"].n_unique() == tested["group"].n_unique()
            names.append(scale if is_plain else f"{scale} (for {formats.listing(_apart(part, tested))})")
        return formats.listing(names)

    def _gains(self, moved: pl.DataFrame) -> pl.DataFrame:
        """The rows, largest first, with `by` where one is a gain in style and its text is ruined."""
        marked = caveats.with_ruin(largest(moved), self.conditions.data)
        return marked.with_columns(
            by=pl.when(pl.col("family") == "primary", ~pl.col("is_quality")).then("by")
        )

    def _only_ruined(self, moved: pl.DataFrame, rows: pl.DataFrame) -> str:
        hollow = self._gains(moved).filter(pl.col("by").is_not_null().all().over("scale", "group"))
        if hollow.is_empty():
            return ""
        some = f"{self._targets(hollow, rows)} " * (hollow.height < moved.height)
        return f", but {some}only where the text is ruined"

    def _evidence(self, moved: pl.DataFrame, tested: pl.DataFrame, reference: str, start: str) -> str:
        gains, data = self._gains(moved), self.conditions.data
        intact, ruined = gains.filter(pl.col("by").is_null()), gains.drop_nulls("by")
        top = (intact if intact.height else gains).row(0, named=True)
        scale = "" if top["is_own"] or moved["scale"].n_unique() == 1 else f" in {top['scale']}"
        where = " where the text is not ruined" * bool(intact.height and gains["by"][0] is not None)
        name = f"“{top['contrast']}”" if top["kind"] == PAIR else self.conditions.name(top)
        opening = (
            f"{moved.height:,} of {tested.height:,} contrasts with {reference} showed this, after Holm's "
            f"adjustment. {'The largest' if moved.height > 1 else 'That one'}{scale}{where} was for {name}:"
            if tested.height > 1
            else f"the difference from {reference} was significant for {name}:"
        )
        text = formats.heading(
            f"{self._source()}{opening} {_estimate(top, signed=True)}, {start} of "
            f"{formats.mean(top['reference_mean'], top['is_rate'])}{self._range(top)}."
            f"{self._direction(moved)}"
        )
        if ruined.height:
            worst, signs = ruined.row(0, named=True), formats.listing(sorted(set(ruined["by"].explode())))
            text += (
                f" In {ruined.height:,} of the {moved.height:,} the text is ruined, judging by {signs}, as "
                f"for {self.conditions.name(worst)}: {_estimate(worst, signed=True)}."
            )
        if "primary" in moved["family"]:
            text += caveats.cut_off(moved, data) + caveats.shared_corpus(self.scorer, data)
        return text

    def _direction(self, rows: pl.DataFrame) -> str:
        scales = self._scales(rows.filter("is_lower_better"))
        return f" On {scales}, lower is better." if scales else ""

    def _range(self, row: Row) -> str:
        return on_scale(self.conditions.data, [row["scale"]], self.scorer)

    def _source(self) -> str:
        return f"By {self.scorer}, " if self.scorer else ""

    def _between_levels(self, rows: pl.DataFrame) -> list[Finding]:
        return [
            found
            for factor in self.conditions.names
            for found in self._between(rows.filter(marginal_factor=factor), f"levels of {factor}", factor)
        ]

    def _between_conditions(self, rows: pl.DataFrame) -> list[Finding]:
        if not self.conditions.baselines or rows.is_empty():
            return self._between(rows, "conditions")
        baseline, findings = f"“{self.conditions.baseline}”", []
        scales = self.conditions.sort_scales(rows.filter("is_significant")).partition_by("scale")
        for own in scales[:_MOST_SCALES]:
            scale = own["scale"][0]
            for moved in own.with_columns(is_rise=pl.col("estimate") > 0).partition_by("is_rise"):
                names = formats.listing((f"“{name}”" for name in largest(moved)["contrast"]), most=6)
                verb = self._verb.replace("was", "were") if moved.height > 1 else self._verb
                way = "higher" if moved["is_rise"][0] else "lower"
                where = f" on {scale}" * (not self.conditions.has_one_scale)
                start = f"where “{largest(moved)['reference'][0]}” had a mean"
                evidence = self._evidence(moved, rows.filter(scale=scale), baseline, start)
                findings.append(Finding(f"{names} {verb} {way}{where} than {baseline}.", evidence))
        unmoved = rows.filter(~pl.col("scale").is_in(self._moved_scales(rows)))
        return [
            *findings,
            *left_out(len(scales[:_MOST_SCALES]), len(scales), "scale"),
            *self._open(unmoved, f"{self._measure} of {self._scales(unmoved)}", f"from {baseline}"),
        ]

    def _between(self, rows: pl.DataFrame, things: str, factor: str = "") -> list[Finding]:
        unmoved = rows.filter(~pl.col("scale").is_in(self._moved_scales(rows)))
        what = f"{self._measure} of {self._scales(unmoved)}"
        claim = f"No effect of {factor} was established on {what}." if factor else ""
        findings = self._open(unmoved, what, f"between {things}", claim)
        wins = _better_first(largest(rows.filter("is_significant")))
        if wins.is_empty():
            return findings
        winners = wins.partition_by("scale", "contrast")
        most = _MOST_WINNERS // 2 if factor else 1 if self.is_ranked else _MOST_WINNERS
        names_scale = not self.conditions.has_one_scale
        told = [self._win(part, names_scale, factor) for part in winners[:most]]
        if len(winners) > len(told) or wins.height < rows.height - unmoved.height:
            tested = formats.count(rows.height, "comparison")
            where = f" on {self._scales(rows)}" * names_scale
            claim = f"In all, {wins.height:,} of {tested} between {things} showed a difference{where}."
            evidence = f"{self._source()}each was significant after Holm's adjustment."
            if wins.height < rows.height:
                untested = ", or could not be tested" * rows["p_adjusted"].has_nulls()
                evidence = f"{self._source()}the rest were not significant after Holm's adjustment{untested}."
            told.append(Finding(claim, formats.heading(evidence)))
        return told + findings

    def _win(self, rows: pl.DataFrame, names_scale: bool, factor: str) -> Finding:
        scale, winner, is_lower_better = rows.select("scale", "contrast", "is_lower_better").row(0)
        beaten = formats.listing((f"“{name}”" for name in rows["reference"]), most=_MOST_BEATEN + 1)
        gaps = formats.listing(
            (
                f"“{row['reference']}” " * (rows.height > 1) + f"by {_estimate(row, signed=False)}"
                for row in rows.head(_MOST_BEATEN).to_dicts()
            ),
            between="; ",
        ).replace("] and “", "]; and “")
        span = self._range(rows.row(0, named=True))
        span = f",{span}" if span else ""
        way = "better" if is_lower_better else "higher"
        basis = f"in the marginal means of {factor}, " if factor else ""
        return Finding(
            f"“{winner}” {self._verb} {way}{f' on {scale}' * names_scale} than {beaten}.",
            formats.heading(f"{self._source()}{basis}it led {gaps}{span}.{self._direction(rows)}"),
        )

    def _scales(self, rows: pl.DataFrame) -> str:
        return formats.listing(self.conditions.sort_scales(rows)["scale"].unique(maintain_order=True))

    def _open(self, rows: pl.DataFrame, what: str, compared: str, claim: str = "") -> list[Finding]:
        if rows.is_empty():
            return []
        tested = rows.drop_nulls("p_adjusted")
        if tested.is_empty():
            reason = "There are too few data, or they do not vary."
            return [Finding(f"Differences in {what} could not be tested.", reason, "inconclusive")]
        is_rate = tested["is_rate"].all()
        low, high = (
            formats.difference(end, is_rate, signed=True)
            for end in tested.select(pl.col("conf_low").min(), pl.col("conf_high").max()).row(0)
        )
        verdict, reach = f"the difference {compared} was not significant", "interval reaches"
        if tested.height > 1:
            verdict = f"none of the {tested.height:,} differences {compared} was significant"
            reach = "intervals reach"
        span = on_scale(self.conditions.data, tested["scale"], self.scorer)
        evidence = (
            f"{self._source()}{verdict} after Holm's adjustment. That does not show that there is no effect: "
            f"the 95% confidence {reach} from {low} to {high}{formats.POINTS * is_rate}{span}."
        )
        claim = claim or f"No effect was established on {what}."
        return [Finding(claim, formats.heading(evidence), "inconclusive")]


def _apart(some: pl.DataFrame, tested: pl.DataFrame) -> list[str]:
    """The names that pick some groups out: one factor's levels if those will do, else the whole groups."""
    groups = some["group"].unique(maintain_order=True)
    for place in range(len(some["parts"][0])):
        levels = some["parts"].list.get(place).unique(maintain_order=True)
        picked = tested.filter(pl.col("parts").list.get(place).is_in(levels.implode()))
        if picked["group"].n_unique() == groups.len():
            groups = levels
            break
    return [f"“{name}”" if ", " in name else name for name in groups]


def _estimate(row: Row, *, signed: bool) -> str:
    size = formats.difference(row["estimate"], row["is_rate"], signed=signed)
    return f"{size}{formats.POINTS * row['is_rate']}, 95% CI {formats.ends(row)}"


def _better_first(rows: pl.DataFrame) -> pl.DataFrame:
    """Each pair with the better of the two as its `contrast`, and its lead as a positive `estimate`."""
    is_worse, is_negative = ~pl.col("is_better"), pl.col("estimate") < 0
    turned = {
        "contrast": (is_worse, pl.col("reference")),
        "reference": (is_worse, pl.col("contrast")),
        "estimate": (is_negative, -pl.col("estimate")),
        "conf_low": (is_negative, -pl.col("conf_high")),
        "conf_high": (is_negative, -pl.col("conf_low")),
    }
    return rows.with_columns(
        pl.when(is_turned).then(new).otherwise(name).alias(name) for name, (is_turned, new) in turned.items()
    )
