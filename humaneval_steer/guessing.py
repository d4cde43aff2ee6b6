"""What a column's name and values say about it, which `ingest` and `stats` must judge alike."""

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Sequence

import polars as pl

from humaneval_steer.vocabulary import CONTROLS, GRID_METHOD

TRUTHS = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)

_BOOKKEEPING = re.compile(
    r"(^|_)(id|index|idx|no|nr|num|number|seed|version|latitude|longitude|age|check|passed"
    r"|ms|msec|sec|secs|seconds|minutes|time|timestamp|date|duration|latency|elapsed)$"
    r"|^(n|num|unnamed|time|duration|age)_|(^|_)rt(_|$)"
    r"|^(x|n|row|list|block|batch|wave|group|session|year|layer|temperature|arm"
    r"|page|round|run|sample|replicate|attention|consent|finished|progress)$"
)
_ABOUT_THE_TEXT = re.compile(r"(^|_)(count|tokens|words|chars|characters|length)$")
_OF_A_RATING = re.compile(
    r"(^|_)(rt|ms|secs?|seconds|minutes|time|timestamp|date|duration|latency|elapsed|position|order|trial"
    r"|comments?|notes?|feedback|status|simulated|confidence|attention)(_|$)|_at$"
)
_OF_A_PERSON = re.compile(
    r"(^|_)(age|sex|gender|nationality|country|ethnicity|education|native|browser|device|handedness"
    r"|expertise|finished|progress|email|ip|city|region|rater|worker|annotator|participant)(_|$)"
)
_FACTOR = re.compile(
    r"(^|_)(sys|system|model|llm|method|engine|language|lang|variant)(_(id|name|type|size|version))?$"
)
_NO_OPINION = re.compile(r"(^|_)(gold|truth|expected|label|target|auto|pred|predicted|len)(_|$)")
_ENOUGH_REPEATS = 12


def scale_name(heading: str) -> str:
    return unicodedata.normalize("NFKC", heading).strip().lower()


def heading_words(heading: str) -> str:
    """`trialRT (ms)` as `trial_rt_ms`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", heading).strip("_").lower()


def describes_a_rating(heading: str) -> bool:
    """Whether a column is named like a fact about the act of rating, such as its time."""
    return bool(_OF_A_RATING.search(heading_words(heading)))


def describes_a_person(heading: str) -> bool:
    return bool(_OF_A_PERSON.search(heading_words(heading)))


def names_a_factor(heading: str) -> bool:
    return bool(_FACTOR.search(heading_words(heading)))


def is_bookkeeping(heading: str) -> bool:
    """Whether a column is named like an id, a time or a counter."""
    return bool(_BOOKKEEPING.search(heading_words(heading)))


def is_computed(numbers: pl.Series) -> bool:
    """Whether most numbers have more decimals than people give."""
    return bool(2 * ((numbers - numbers.round(2)).abs() > 1e-6).sum() > numbers.count())


def may_be_rated(heading: str, groups: pl.DataFrame, values: pl.Series) -> bool:
    """Whether a column of numbers may be a scale. `groups` has each row's `rater` and `stimulus`."""
    words = heading_words(heading)
    if _BOOKKEEPING.search(words):
        return False
    if _ABOUT_THE_TEXT.search(words):
        # A length on which raters differ is their opinion of it.
        said = groups.select("stimulus", value=values).drop_nulls()
        return said.n_unique() > said["stimulus"].n_unique()
    return True


def is_unlike(values: pl.Series, siblings: list[pl.Series]) -> bool:
    """Whether numbers are larger than any rating, or larger or finer than those of most other scales."""

    def size(numbers: pl.Series, share: float) -> float:
        return float(numbers.abs().quantile(share) or 0)  # type: ignore[arg-type]

    # The bulk, so that one stray value is reported as such and not as an odd column.
    bulk = size(values, 0.9)
    if bulk > 100:
        return True
    if not siblings:
        return False
    is_larger = bulk > 11 >= statistics.median(size(sibling, 0.99) for sibling in siblings)
    return is_larger or (is_computed(values) and 2 * sum(map(is_computed, siblings)) <= len(siblings))


def never_varies(groups: pl.DataFrame, values: pl.Series, *units: str) -> bool:
    """Whether a column has one value for each rater, or each of another unit, over many repeats."""
    filled = groups.with_columns(value=values).drop_nulls([*units, "value"])
    n_units = filled.n_unique(units)
    return len(filled) - n_units >= _ENOUGH_REPEATS and filled.n_unique([*units, "value"]) == n_units


def describes_the_design(groups: pl.DataFrame, values: pl.Series) -> bool:
    """Whether a column never varies within a rater or within a text."""
    return never_varies(groups, values, "rater") or never_varies(groups, values, "stimulus")


def is_agreed_rating(
    heading: str, groups: pl.DataFrame, values: pl.Series, siblings: list[pl.Series]
) -> bool:
    """Whether a column that never varies within a text holds ratings on which everyone agrees.

    It does if its values could be its siblings', or are yes and no. A constant must be a yes or a no, or
    their highest value.
    """
    if not never_varies(groups, values, "stimulus") or _NO_OPINION.search(heading_words(heading)):
        return False
    own = values.drop_nulls()
    others = pl.concat([each.alias(own.name) for each in siblings]) if siblings else own
    if own.n_unique() == 1:
        return bool(own[0] == others.max() or pl.concat([own, others]).is_in([0.0, 1.0]).all())
    is_as_fine = (own % 1 == 0).all() or not (others % 1 == 0).all()
    top = max(others.max(), 1)  # type: ignore[type-var]
    top = next((end for end in (1, 5, 7, 10, 100) if top <= end), top)  # type: ignore[operator]
    fits = own.is_between(min(others.min(), 0), top).all()  # type: ignore[type-var]
    return is_as_fine and fits and not is_computed(own) and not never_varies(groups, values, "rater")


def is_counter(groups: pl.DataFrame, values: pl.Series) -> bool:
    """Whether no rater has any whole number twice, as in a column of trial numbers."""
    filled = groups.with_columns(value=values).drop_nulls()
    has_long_runs = len(filled) > 20 and len(filled) >= 8 * filled["rater"].n_unique() > 8
    if not has_long_runs or not (filled["value"] % 1 == 0).all():
        return False
    # Ratings from 0 to 100 may not repeat either, but they leave gaps.
    is_dense = filled.select(pl.col("value").max() <= 2 * pl.len().over("rater").max()).item()
    return is_dense and filled.select("rater", "value").is_unique().all()


def are_equivalent(role: str, first: pl.Series, second: pl.Series) -> bool:
    """Whether two candidates for one role hold the same values or, if labels, group the rows alike."""
    pairs = pl.DataFrame({"first": first, "second": second}).unique()
    if role in ("rating", "strength", "duration"):
        return pairs["first"].equals(pairs["second"])
    return all(column.is_unique().all() for column in pairs)


def are_steering_methods(labels: pl.Series) -> bool:
    """Whether a `method` column says how a grid's texts and their controls were steered."""
    return labels.str.to_lowercase().is_in([GRID_METHOD, *CONTROLS]).all()


def numeric_levels(numbers: pl.Series) -> pl.Series:
    """A factor's levels without binary noise, such as 0.15000000000000002 from 3 * 0.05, and without -0."""
    return numbers.round_sig_figs(12).round(12) + 0.0


def unify(labels: pl.Series, known: Sequence[str]) -> pl.Series:
    """Give labels that differ only in case or spacing one spelling: the stored one, else the commonest."""
    counts = Counter(dict(labels.drop_nulls().alias("label").value_counts().sort("label").iter_rows()))
    folded = {label: _fold(label) for label in {*known, *counts}}
    spelling: dict[str, str] = {}
    for label in [*known, *(label for label, _ in counts.most_common())]:
        spelling.setdefault(folded[label], label)
    changes = {label: chosen for label in counts if (chosen := spelling[folded[label]]) != label}
    return labels.replace(changes) if changes else labels


def _fold(label: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", label).casefold().split())
