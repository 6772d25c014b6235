"""Numbers as reports and pages print them. NaN, which means "does not apply", prints as nothing."""

import math
from collections.abc import Sequence
from statistics import median_low

_SMALLEST_FIXED, _LARGEST_FIXED = 1e-4, 1e9
_MOST_DECIMALS = 8


def number(value: float, digits: int = 3) -> str:
    """At least `digits` significant digits: 0.0123, 12.3, 12,345, 1.23e+12, -inf."""
    if math.isnan(value):
        return ""
    if 10**digits - 0.5 <= abs(value) < _LARGEST_FIXED:
        return f"{value:,.0f}"
    return f"{value + 0.0:.{digits}g}"


def signed(value: float, digits: int = 3) -> str:
    return f"{'+' if value > 0 else ''}{number(value, digits)}"


def exp(nats: float) -> str:
    """e to this power, or a bound where that is past meaning anything."""
    if math.log(1e300) < abs(nats) < math.inf:
        return ">1e+300" if nats > 0 else "<1e-300"
    return number(math.exp(nats))


def p_value(value: float) -> str:
    return "<1e-12" if value < 1e-12 else number(value)


def percent(share: float) -> str:
    text = number(100 * share, 2 if abs(share) < 0.99 else 3)
    # "100% lower error" would claim that there is none left.
    return "99.9%" if text == "100" and share < 1 else text and f"{text}%"


def column(
    values: Sequence[float], digits: int = 3, *, decimals: int = 0, sign: bool = False
) -> list[str]:
    """One number of decimals for all, so that the points line up and close values still differ."""
    loose = signed if sign else number
    finite = {value for value in values if math.isfinite(value)}
    largest = max(map(abs, finite), default=0.0) or 1.0
    if not _SMALLEST_FIXED <= largest < _LARGEST_FIXED:
        return [loose(value, digits) for value in values]
    smallest = min((abs(value) for value in finite if value), default=largest)
    places = max(decimals, digits - 1 - _magnitude(largest), min(-_magnitude(smallest), 4))
    # A far larger value must not cost the ordinary ones their digits.
    ordinary = median_low([abs(value) for value in finite if value] or [largest])
    if largest > 100 * ordinary:
        places = max(places, min(digits - 1 - _magnitude(ordinary), 4))
    places = next(
        (n for n in range(places, _MOST_DECIMALS) if _told_apart(finite, n)),
        places,
    )
    return [
        loose(value, digits)
        if math.isnan(value) or (value and not round(value, places))
        else f"{value + 0.0:{'+' if sign and value else ''}.{places}f}"
        for value in values
    ]


def _magnitude(value: float) -> int:
    return math.floor(math.log10(value))


def _told_apart(values: set[float], places: int) -> bool:
    """Values that round to zero are written another way."""
    rounded = [each for value in values if (each := round(value, places))]
    return len(set(rounded)) == len(rounded)
