"""Counts with an extra chance of zero. `mean` is that of the count before the inflation."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from scoring.arrays import FloatArray
from scoring.families.base import PROBABILITY, CountFamily, Params
from scoring.families.counts import NegativeBinomial, Poisson
from scoring.families.recurrence import Recurrence


class _ZeroInflated(CountFamily):
    count: ClassVar[CountFamily]

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        zero = params[-1]
        counted = np.log1p(-zero) + self.count.log_density(y, params[:-1])
        return np.where(y == 0, np.logaddexp(np.log(zero), counted), counted)

    def density(self, x: FloatArray, params: Params) -> FloatArray:
        return (1 - params[-1]) * self.count.density(x, params[:-1])

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        return params[-1] + (1 - params[-1]) * self.count.cdf(x, params[:-1])

    def mean(self, params: Params) -> FloatArray:
        return (1 - params[-1]) * self.count.mean(params[:-1])

    def variance(self, params: Params) -> FloatArray:
        inner, zero = params[:-1], params[-1]
        return (1 - zero) * (self.count.variance(inner) + zero * self.count.mean(inner) ** 2)

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        _, high = self.count.bounds(params[:-1])
        return np.zeros_like(high), high

    def recurrence(self, params: Params) -> Recurrence | None:
        inner = self.count.recurrence(params[:-1])
        return inner and replace(inner, zero=params[-1])

    def masses(self, counts: FloatArray, params: Params) -> FloatArray:
        zero = params[-1]
        return np.asarray(
            (1 - zero) * self.count.masses(counts, params[:-1]) + zero * (counts == 0)
        )

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        inner, zero = params[:-1], params[-1]
        # A mixture's CRPS is its parts' mean, less w (1 - w) times the integral of (F1 - F2)^2.
        apart = self.count.crps(np.zeros_like(y), inner)
        return zero * y + (1 - zero) * (self.count.crps(y, inner) - zero * apart)


class ZeroInflatedPoisson(_ZeroInflated):
    convention = "mean is the count's before inflation"
    count = Poisson()
    domains: ClassVar = {**count.domains, "zero_probability": PROBABILITY}


class ZeroInflatedNegativeBinomial(_ZeroInflated):
    convention = "mean and size are the count's before inflation"
    count = NegativeBinomial()
    domains: ClassVar = {**count.domains, "zero_probability": PROBABILITY}
