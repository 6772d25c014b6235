"""The policy's paired test, applied to gains per row."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gate.pairing.gains import Gains
from gate.pairing.steps import Steps
from gate.policy import Policy
from gate.stats.diebold_mariano import MeanTests, diebold_mariano, looks_serial, newey_west_test
from gate.stats.sequential import anytime_p_values, e_values, sequential_test
from gate.stats.variance import (
    cosine_terms,
    lag1_autocorrelation,
    newey_west_lag,
    short_series_share,
    sparse_widening,
)
from scoring.arrays import BoolArray, FloatArray

# Fewer steps cannot show whether they are a series, and one of many looks would miss it.
_SHOWS_DEPENDENCE = 100
# Outside a classifier's commonest class, before a sequential test decides anything.
FEWEST_RARE_ROWS = 10


@dataclass(frozen=True)
class PairedTest:
    """The SE and the interval are per row. They and `p_value` are NaN when no test could run."""

    delta: float
    steps: int
    p_value: float = math.nan
    ci: tuple[float, float] = (math.nan, math.nan)
    se: float = math.nan
    statistic: float = math.nan
    df: float = math.nan
    series: bool = False
    lag: int | None = None
    capped: bool = False
    skew: float = 0.0
    lag1_autocorr: float = math.nan
    # The share of the level that a win must reach; under 1 for a short series.
    level_share: float = 1.0
    # The sequential test's evidence that the challenger is better.
    e_value: float = math.nan

    @property
    def ran(self) -> bool:
        return not math.isnan(self.p_value)

    def leads(self, level: float) -> bool:
        """Whether it finds a gain at its share of this level."""
        return self.delta > 0 and self.p_value < level * self.level_share


def tested_steps(steps: Steps, policy: Policy) -> Steps:
    """`paired_t` takes the rows as they come, unless the policy names a cluster."""
    if policy.test == "paired_t" and steps.unit != "cluster":
        return Steps(steps.rows, "row", "independent", len(steps.rows))
    return steps


def serial_lines(sums: FloatArray, steps: Steps, policy: Policy) -> BoolArray:
    """Which lines of step sums are to be taken as a series."""
    if steps.dependence == "unknown" and policy.test != "newey_west":
        return looks_serial(sums)
    return np.full(len(sums), steps.dependence != "independent")


def mean_tests(
    sums: FloatArray,
    serial: BoolArray,
    policy: Policy,
    terms: int | None = None,
    anytime: bool = False,
) -> MeanTests:
    # The tests take third powers, which would underflow for gains as small as 1e-110.
    unit = np.maximum(sums.max(axis=1), -sums.min(axis=1))
    unit = np.ldexp(1.0, np.frexp(unit)[1] - 1)
    scaled = sums / unit[:, None]
    if anytime:
        tests = sequential_test(scaled, serial, policy.alpha)
    elif policy.test in ("auto", "sequential"):
        tests = diebold_mariano(scaled, serial, terms or cosine_terms(sums.shape[1]), policy.alpha)
    else:
        lag = newey_west_lag(sums.shape[1]) if serial.any() else 0
        tests = newey_west_test(scaled, lag, policy.alpha)
    return replace(tests, se=tests.se * unit, lower=tests.lower * unit, upper=tests.upper * unit)


def deciding_test(gains: Gains, steps: Steps, policy: Policy) -> PairedTest:
    """The test that a win rests on. Only this one is ever sequential.

    The other checks can only veto, and a sequential test would make them slower to see harm.
    """
    if policy.test != "sequential":
        return paired_test(gains, steps, policy)
    if steps.dependence == "unknown" and steps.unit != "group" and steps.count < _SHOWS_DEPENDENCE:
        steps = replace(steps, dependence="series")
    test = paired_test(gains, steps, policy, anytime=True)
    if not test.ran or gains.barred_rows:
        return replace(test, e_value=0.0 if test.ran else math.nan)
    if gains.constant and not gains.negligible:
        # No spread is no proof on a few steps: the e-value is bounded even for an infinite t.
        series = steps.dependence == "series"
        p_value = float(anytime_p_values(test.statistic, test.steps, series))
        ci = test.ci if p_value < policy.alpha else (-math.inf, math.inf)
        test = replace(test, p_value=p_value, ci=ci, series=series)
    return replace(test, e_value=float(e_values(test.statistic, test.steps, test.series)))


def undecided(test: PairedTest) -> PairedTest:
    """A sequential test whose evidence does not count yet."""
    if not test.ran:
        return test
    return replace(test, p_value=1.0, ci=(-math.inf, math.inf), e_value=1.0, se=math.nan)


def paired_test(
    gains: Gains, steps: Steps, policy: Policy, terms: int | None = None, anytime: bool = False
) -> PairedTest:
    """`terms` replaces the usual number of cosines in the `auto` test."""
    steps = tested_steps(steps, policy)
    delta, count = gains.mean, steps.count
    if gains.barred_rows:
        # One impossible outcome proves that the expected log score is -inf.
        return PairedTest(delta, count, 0.0, (delta, delta), statistic=-math.inf)
    if count < 2 or gains.shortage:
        return PairedTest(delta, count)
    if gains.constant:
        if gains.negligible:
            return PairedTest(0.0, count, 1.0, (0.0, 0.0), 0.0, 0.0, count - 1)
        return PairedTest(delta, count, 0.0, (delta, delta), 0.0, delta * math.inf, count - 1)
    sums = steps.sums(gains.values)[None, :]
    widening = steps.widening
    if gains.of_classes and count < len(gains.values) and policy.test in ("auto", "sequential"):
        widening *= sparse_widening(sums[0], policy.alpha)
    if widening > 1:
        sums = sums.mean() + widening * (sums - sums.mean())
    serial, lag1 = serial_lines(sums, steps, policy), float(lag1_autocorrelation(sums)[0])
    tests = mean_tests(sums, serial, policy, terms, anytime)
    per_row = count / len(gains.values)
    lower, upper = float(tests.lower[0]) * per_row, float(tests.upper[0]) * per_row
    test = PairedTest(
        delta=delta,
        steps=count,
        p_value=float(tests.p_value[0]),
        ci=(lower, upper),
        se=float(tests.se[0]) * per_row,
        statistic=float(tests.statistic[0]),
        df=float(tests.df[0]),
        series=bool(serial[0]),
        lag=newey_west_lag(count) * int(serial[0]) if policy.test == "newey_west" else None,
        capped=bool(tests.capped[0]),
        skew=float(tests.skew[0]),
        lag1_autocorr=lag1,
        level_share=short_series_share(lag1, count) if serial[0] and policy.test == "auto" else 1.0,
    )
    if gains.negligible:
        ci = (min(lower, 0.0), max(upper, 0.0))
        return replace(test, delta=0.0, p_value=1.0, statistic=0.0, ci=ci, capped=False)
    return test


def shifted_test(values: FloatArray, shift: float, steps: Steps, policy: Policy) -> PairedTest:
    """The test of finite `values`, already weighted, when every row gains `shift` more."""
    shifted = values + steps.weighted(shift)
    resolution = 1e-12 * abs(shift)
    gains = Gains(shifted, float(shifted.mean()), resolution, bool(np.ptp(shifted) <= resolution))
    return paired_test(gains, steps, policy)


def is_textbook_sample(steps: Steps, policy: Policy) -> bool:
    """Whether nothing groups or times the rows, so that a published formula applies as it is."""
    steps = tested_steps(steps, policy)
    ungrouped = steps.count == len(steps.rows)
    return steps.unit == "row" or (ungrouped and steps.dependence == "independent")


def total_se(values: FloatArray, steps: Steps, policy: Policy) -> tuple[float, float]:
    """The SE of the sum of weighted `values` over these steps, and its degrees of freedom."""
    if is_textbook_sample(steps, policy):
        return math.sqrt(len(values) * values.var(ddof=1)), math.inf
    test = shifted_test(values, 0.0, steps, policy)
    return test.se * len(values), test.df
