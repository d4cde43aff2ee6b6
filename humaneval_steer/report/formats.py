"""Numbers and names as a results section prints them. Nothing here is HTML."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

NO_VALUE = "–"
POINTS = " percentage points"


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    """`1,234.50`, with a real minus sign, and no sign on a value that rounds to zero."""
    if value is None or math.isnan(value):
        return NO_VALUE
    sign = "+" if signed and round(value, digits) else ""
    return f"{value:{sign}z,.{digits}f}".replace("-", "−").replace("inf", "∞")


def bounded(value: float | None, digits: int = 2) -> str:
    """A number that cannot pass 1, such as a correlation, without its leading zero: `.83`."""
    text = number(value, digits)
    return text.replace("0.", ".", 1) if text.lstrip("−").startswith("0.") else text


def p_value(value: float | None) -> str:
    """`.032` or `< .001`. A value just under .05 is never rounded up to it."""
    if value is None or math.isnan(value):
        return NO_VALUE
    if value < 0.001:
        return "< .001"
    if value > 0.999:
        return "> .999"
    return "< .050" if 0.0495 <= value < 0.05 else bounded(value, 3)


def p_phrase(value: float | None) -> str:
    """`p = .032` or `p < .001`."""
    text = p_value(value)
    return f"p {text}" if text[0] in "<>" else f"p = {text}"


def interval(low: float | None, high: float | None, digits: int = 2, *, is_bounded: bool = False) -> str:
    """`[0.12, 0.48]`."""
    write = bounded if is_bounded else number
    ends = write(low, digits), write(high, digits)
    return NO_VALUE if ends == (NO_VALUE, NO_VALUE) else f"[{ends[0]}, {ends[1]}]"


def span(values: Iterable[float | None], write: Callable[[float], str] = bounded) -> str:
    """`.24 to .43`, or the one number if that is all there is."""
    known = [value for value in values if value is not None and not math.isnan(value)]
    return " to ".join(dict.fromkeys([write(min(known)), write(max(known))])) if known else NO_VALUE


def percent(share: float | None, digits: int = 0) -> str:
    """0.42 as `42%`."""
    text = number(None if share is None else 100 * share, digits)
    return text if text == NO_VALUE else f"{text}%"


def mean(value: float | None, is_rate: bool) -> str:
    """A mean, which on a yes/no scale is a rate: `62.5%`."""
    return percent(value, 1) if is_rate else number(value)


def difference(value: float | None, is_rate: bool, *, signed: bool = False) -> str:
    """A difference of means, or of rates in percentage points."""
    return (
        number(100 * value, 1, signed=signed)
        if is_rate and value is not None
        else number(value, signed=signed)
    )


def ends(row: Mapping[str, Any], write: Callable[[float | None, bool], str] = difference) -> str:
    """A row's interval, in the unit of its estimate."""
    low, high = (write(row[end], row.get("is_rate", False)) for end in ("conf_low", "conf_high"))
    return NO_VALUE if low == high == NO_VALUE else f"[{low}, {high}]"


def money(amount: float, currency: str | None, digits: int = 2) -> str:
    """`GBP 1,234.50`. A plan made before the currency was recorded has none."""
    return f"{currency or ''} {number(amount, digits)}".lstrip()


def count(n: int, noun: str, plural: str | None = None) -> str:
    """`1 rater`, `1,900 raters`."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def label(value: object) -> str:
    """A factor level or any other cell as text. A number keeps just the digits it needs."""
    if value is None:
        return NO_VALUE
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:z.12g}".replace("-", "−") if isinstance(value, float) else str(value)


def heading(name: str) -> str:
    """A factor's or scale's name at the head of a column or an axis."""
    return name[:1].upper() + name[1:]


def shortened(text: str, most: int) -> str:
    """At most so many characters, and an ellipsis if there were more."""
    return text if len(text) <= most else f"{text[:most]}…"


def listing(names: Iterable[object], *, most: int = 8, last: str = "and", between: str = ", ") -> str:
    """`a, b and c`. A list longer than `most` ends in `and 12 more`."""
    words = [label(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{between.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)
