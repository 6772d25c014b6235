"""What every family provides.

Methods take the parameters as a tuple in the order of `domains`, and broadcast. They run inside
`in_blocks`, where floating-point warnings are off.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from scoring.arrays import BoolArray, FloatArray
from scoring.families.recurrence import Recurrence

Params = tuple[FloatArray, ...]
WEIGHT = "weight"
# The probability beyond a family's `bounds`, on each side.
TAIL = 1e-13
DEPTH = -math.log(TAIL)


@dataclass(frozen=True)
class Domain:
    words: str
    holds: Callable[[FloatArray], BoolArray]


REAL = Domain("finite", np.isfinite)
POSITIVE = Domain("above 0", lambda values: values > 0)
PROBABILITY = Domain("between 0 and 1", lambda values: (values >= 0) & (values <= 1))


@dataclass(frozen=True)
class Family(ABC):
    domains: ClassVar[Mapping[str, Domain]]
    # What a user who knows other parameters of the family needs to convert them.
    convention: ClassVar[str] = ""
    # The work of one CDF value, where that of one density is 1.
    cdf_cost: ClassVar[int] = 20
    # A finite mixture of the family: parameters are rows x components, and one more weighs them.
    mixture: bool = False

    @property
    def parameters(self) -> tuple[str, ...]:
        return (*self.domains, WEIGHT) if self.mixture else tuple(self.domains)

    @abstractmethod
    def log_density(self, y: FloatArray, params: Params) -> FloatArray: ...

    def density(self, x: FloatArray, params: Params) -> FloatArray:
        """What the CDF rises by. For counts it is smooth in x, and need be right above 0 only."""
        return np.exp(self.log_density(x, params))

    @abstractmethod
    def cdf(self, x: FloatArray, params: Params) -> FloatArray: ...

    def mean(self, params: Params) -> FloatArray:
        return params[list(self.domains).index("mean")]

    @abstractmethod
    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        """Values between which all but a negligible part of the probability lies."""

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        """The closed form, with NaN where there is no accurate one: those rows are integrated."""
        return np.full(np.broadcast(y, *params).shape, np.nan)


class ContinuousFamily(Family):
    # Whether its CRPS and quantiles take only a few elementary functions.
    is_elementary: ClassVar[bool] = False

    @abstractmethod
    def quantile(self, level: FloatArray, params: Params) -> FloatArray: ...

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        return self.quantile(np.array(TAIL), params), self.quantile(np.array(1 - TAIL), params)


class CountFamily(Family):
    """On 0, 1, 2, ... Between whole numbers, `cdf` is the smooth curve through its values."""

    has_closed_form: ClassVar[bool] = True

    @abstractmethod
    def variance(self, params: Params) -> FloatArray: ...

    def recurrence(self, params: Params) -> Recurrence | None:
        """None for a family that has none."""
        return None

    @abstractmethod
    def masses(self, counts: FloatArray, params: Params) -> FloatArray:
        """The probabilities of counts that are consecutive along the first axis."""
