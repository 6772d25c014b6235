"""Which classes the observations hold, and which of two is the positive one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.errors import RefusalError
from scoring.labels import Labels, label_text
from scoring.outcomes import Outcomes

_NEGATIVE = frozenset({"0", "-1", "no", "n", "f", "negative", "neg"})
_POSITIVE = frozenset({"1", "yes", "y", "t", "positive", "pos"})
_UNSEEN = "(other)"


@dataclass(frozen=True, eq=False)
class ObservedClasses:
    names: tuple[str, ...]
    # Each row's place among the names.
    actual: IntArray

    @classmethod
    def of(cls, y: Outcomes) -> Self:
        """Those that occur, in natural order."""
        actual, seen = pd.factorize(y.codes if isinstance(y, Labels) else y, sort=True)
        names = y.names.take(seen).to_pylist() if isinstance(y, Labels) else seen.tolist()
        return cls(tuple(map(label_text, names)), actual)


def negative_and_positive(y: Outcomes, positive_class: str | None) -> ObservedClasses | None:
    """None unless the outcome has two values. The positive is the named, larger or true one."""
    if not isinstance(y, Labels):
        low, high = float(y.min()), float(y.max())
        if not ((y == low) | (y == high)).all() or (low == high and low not in (-1, 0, 1)):
            return None
        # A few rows may show only one of the two.
        if low == high:
            low, high = min(low, 0), 1.0
        return _of_two((label_text(low), label_text(high)), y == high, positive_class)
    seen = ObservedClasses.of(y)
    if len(seen.names) > 2:
        return None
    positive = [_is_positive(name, positive_class) for name in seen.names]
    if positive in ([True], [False]):
        names = (_UNSEEN, *seen.names) if positive[0] else (*seen.names, positive_class or _UNSEEN)
        return ObservedClasses(names, seen.actual + bool(positive[0]))
    if positive_class is None and set(positive) != {True, False}:
        shown = " or ".join(f"'{name[:40]}'" for name in seen.names)
        raise RefusalError(
            "positive_class_needed",
            f"Nothing says which class its numbers are about, where the outcome is {shown}; "
            "name that class as `positive_class` in the policy (`--positive-class`).",
        )
    return _of_two(seen.names, seen.actual == 1, positive_class or seen.names[positive.index(True)])


def likeliest(probabilities: FloatArray, names: Sequence[str]) -> IntArray:
    """Each row's column. A tie goes to the class that sorts first, as in scikit-learn."""
    try:
        order = np.argsort(np.array(names, dtype=np.float64), kind="stable")
    except ValueError:
        order = np.argsort(names, kind="stable")
    return np.asarray(order[probabilities[:, order].argmax(axis=1)])


def positive_place(names: Sequence[str], positive_class: str | None) -> int:
    """Where the positive class is among these. If they are one and it is not, it comes next."""
    said = [_is_positive(name, positive_class) for name in names]
    if said.count(True) == 1 and (positive_class is not None or None not in said):
        return said.index(True)
    if said == [False] or _UNSEEN in names:
        return 1
    shown = ", ".join(f"'{name[:40]}'" for name in names[:5])
    if positive_class is not None:
        message = f"The policy's `positive_class` is none of the classes, which are {shown}."
        raise RefusalError("unknown_class", message)
    with suppress(ValueError):
        return int(np.argmax([float(name) for name in names]))
    raise RefusalError(
        "positive_class_needed",
        f"Nothing says which of the classes {shown} is the positive one; name it as "
        "`positive_class` in the policy (`--positive-class`), or set `average`.",
    )


def chosen_among(said: ObservedClasses, places: IntArray, count: int) -> IntArray:
    """Each row's predicted class. Those with no place among the `count` observed come after."""
    return np.where(places < 0, count + np.cumsum(places < 0) - 1, places)[said.actual]


def _is_positive(name: str, positive_class: str | None) -> bool | None:
    if positive_class is not None:
        return meaning(name) == meaning(positive_class)
    word = meaning(name).lower()
    return word in _POSITIVE if word in _POSITIVE | _NEGATIVE else None


def _of_two(names: Sequence[str], is_second: BoolArray, positive: str | None) -> ObservedClasses:
    place = 1 if positive is None else find([positive], names)[0]
    if place < 0:
        raise RefusalError(
            "unknown_class",
            f"The policy's `positive_class` is neither '{names[0][:40]}' nor '{names[1][:40]}', "
            "which are the observed classes.",
        )
    return ObservedClasses((names[1 - place], names[place]), (is_second == place).astype(np.intp))


def meaning(name: str) -> str:
    """One spelling for "1", "01", "1.0" and "TRUE", since observations lose theirs as numbers."""
    with suppress(ValueError):
        return label_text(float({"true": "1", "false": "0"}.get(name.lower(), name)))
    return name


def find(wanted: Sequence[str], names: Sequence[str], by_spelling: bool = True) -> IntArray:
    """Each wanted label's place among `names`, or -1 where it has none or could mean several."""
    exact = {name: place for place, name in enumerate(names)} if by_spelling else {}
    loose: dict[str, int] = {}
    for place, meant in enumerate(map(meaning, names)):
        loose[meant] = -1 if meant in loose else place
    return np.array([exact.get(name, loose.get(meaning(name), -1)) for name in wanted], np.intp)
