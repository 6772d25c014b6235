"""Families with a density.

The closed forms of the CRPS are those of Jordan, Krüger and Lerch (2019), "Evaluating
probabilistic forecasts with scoringRules", appendix A.
"""

from typing import ClassVar

import numpy as np
from scipy import special

from scoring.arrays import FloatArray
from scoring.families.base import DEPTH, POSITIVE, REAL, TAIL, ContinuousFamily, Domain, Params
from scoring.families.stirling import LOG_ROOT_TAU, half_gamma_ratio, log_poisson


class Normal(ContinuousFamily):
    cdf_cost = 2
    is_elementary = True
    domains: ClassVar = {"mean": REAL, "sd": POSITIVE}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        mean, sd = params
        return np.asarray(-0.5 * ((y - mean) / sd) ** 2 - np.log(sd) - LOG_ROOT_TAU)

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        mean, sd = params
        return np.asarray(special.ndtr((x - mean) / sd))

    def quantile(self, level: FloatArray, params: Params) -> FloatArray:
        mean, sd = params
        return np.asarray(mean + sd * special.ndtri(level))

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        mean, sd = params
        error = np.abs(y - mean)
        z = error / (sd * np.sqrt(2))
        spread = (np.sqrt(2) * np.exp(-z * z) - 1) / np.sqrt(np.pi)
        return np.asarray(error * special.erf(z) + sd * spread)


class StudentT(ContinuousFamily):
    convention = "(y - mean) / scale is a standard t"
    domains: ClassVar = {
        "mean": REAL,
        "scale": POSITIVE,
        "df": Domain("above 1 (a t has no mean otherwise)", lambda values: values > 1),
    }

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        mean, scale, df = params
        peak = half_gamma_ratio(df / 2) / np.sqrt(np.pi * df) / scale
        return np.asarray(np.log(peak) - (df + 1) / 2 * np.log1p(((y - mean) / scale) ** 2 / df))

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        mean, scale, df = params
        return np.asarray(special.stdtr(df, (x - mean) / scale))

    def quantile(self, level: FloatArray, params: Params) -> FloatArray:
        mean, scale, df = params
        # The inverse is slow, and most fits have one df for all rows.
        shared = df.flat[0] if (df == df.flat[0]).all() else df
        return np.asarray(mean + scale * special.stdtrit(shared, level))

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        mean, scale, df = params
        # The heaviest tail among a row's components serves them all.
        heaviest = df.min(axis=-1, keepdims=True)
        reach = scale * self.quantile(np.array(TAIL), (np.zeros(()), np.ones(()), heaviest))
        return mean + reach, mean - reach

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        mean, scale, df = params
        z, ratio = (y - mean) / scale, half_gamma_ratio(df / 2)
        decay = np.exp((1 - df) / 2 * np.log1p(z * z / df))
        spread = 2 * np.sqrt(df / np.pi) * ratio / (df - 1)
        spread *= decay - ratio / half_gamma_ratio(df - 0.5)
        value = scale * (z * (2 * special.stdtr(df, z) - 1) + spread)
        return np.where(df > 1.0001, value, np.nan)


class LogNormal(ContinuousFamily):
    convention = "meanlog and sdlog are the mean and sd of ln y"
    cdf_cost = 1
    is_elementary = True
    domains: ClassVar = {"meanlog": REAL, "sdlog": POSITIVE}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        return np.where(y > 0, Normal().log_density(np.log(y), params) - np.log(y), -np.inf)

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        return Normal().cdf(np.log(np.maximum(x, 0)), params)

    def quantile(self, level: FloatArray, params: Params) -> FloatArray:
        return np.exp(Normal().quantile(level, params))

    def mean(self, params: Params) -> FloatArray:
        meanlog, sdlog = params
        return np.exp(meanlog + sdlog**2 / 2)

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        meanlog, sdlog = params
        z = (np.log(np.maximum(y, 0)) - meanlog) / sdlog
        partial = special.ndtr(z - sdlog) - special.ndtr(-sdlog / np.sqrt(2))
        return np.asarray(y * (2 * special.ndtr(z) - 1) - 2 * self.mean(params) * partial)


class Gamma(ContinuousFamily):
    convention = "the mean is shape / rate, so rate is 1 / scale"
    domains: ClassVar = {"shape": POSITIVE, "rate": POSITIVE}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        shape, rate = params
        inside = log_poisson(shape, rate * y) + np.log(shape) - np.log(y)
        at_zero = np.log(rate) + special.xlogy(shape - 1, 0)
        return np.where(y > 0, inside, np.where(y == 0, at_zero, -np.inf))

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        shape, rate = params
        return np.asarray(special.gammainc(shape, rate * np.maximum(x, 0)))

    def quantile(self, level: FloatArray, params: Params) -> FloatArray:
        shape, rate = params
        shared = shape.flat[0] if (shape == shape.flat[0]).all() else shape
        return np.asarray(special.gammaincinv(shared, level) / rate)

    def bounds(self, params: Params) -> tuple[FloatArray, FloatArray]:
        shape, rate = params
        # Laurent and Massart (2000), lemma 1.
        reach = np.sqrt(2 * DEPTH * shape)
        return np.maximum(shape - reach, 0) / rate, (shape + reach + DEPTH) / rate

    def mean(self, params: Params) -> FloatArray:
        shape, rate = params
        return shape / rate

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        shape, rate = params
        step = np.exp(log_poisson(shape, rate * np.maximum(y, 0)))
        spread = (2 * shape * step - half_gamma_ratio(shape) / np.sqrt(np.pi)) / rate
        return np.asarray((y - shape / rate) * (2 * self.cdf(y, params) - 1) + spread)


class Laplace(ContinuousFamily):
    convention = "the sd is scale x sqrt(2)"
    cdf_cost = 1
    is_elementary = True
    domains: ClassVar = {"mean": REAL, "scale": POSITIVE}

    def log_density(self, y: FloatArray, params: Params) -> FloatArray:
        mean, scale = params
        return np.asarray(-np.abs(y - mean) / scale - np.log(2 * scale))

    def cdf(self, x: FloatArray, params: Params) -> FloatArray:
        mean, scale = params
        tail = np.exp(-np.abs(x - mean) / scale) / 2
        return np.where(x < mean, tail, 1 - tail)

    def quantile(self, level: FloatArray, params: Params) -> FloatArray:
        mean, scale = params
        distance = -np.log(2 * np.minimum(level, 1 - level))
        return np.asarray(mean + scale * np.sign(level - 0.5) * distance)

    def crps(self, y: FloatArray, params: Params) -> FloatArray:
        mean, scale = params
        error = np.abs(y - mean)
        return np.asarray(error + scale * (np.exp(-error / scale) - 0.75))
