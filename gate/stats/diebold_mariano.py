"""Diebold-Mariano tests of "the mean gain is zero", each with the interval that inverts it.

Every function takes a matrix with one series of at least two steps per line, so that thousands of
slices cost one call.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from gate.stats.variance import cosine_se, lag1_autocorrelation, newey_west_se, ratio
from scoring.arrays import BoolArray, FloatArray, IntArray

# Its cube is still finite.
LARGEST_T = 1e50
# Capping leaves so few steps nearly equal by luck: on three, it would triple the error rate.
_FEWEST_CAPPED = 8
# Of g t: halfway to where Hall's cubic is flat. Its tangent there is t / 4 - 1 / (2 g).
_TANGENT_FROM = -1.5


@dataclass(frozen=True, eq=False)
class MeanTests:
    se: FloatArray
    df: IntArray
    statistic: FloatArray
    p_value: FloatArray
    lower: FloatArray
    upper: FloatArray
    # Whether the capped steps, not the raw ones, gave the p-value.
    capped: BoolArray
    # Of the mean, where the test allows for it; otherwise 0.
    skew: FloatArray


def critical_t(df: IntArray | int, alpha: float) -> FloatArray:
    """Two-sided. SciPy gives an infinity of either sign for the very smallest `alpha`."""
    return np.asarray(np.minimum(np.abs(special.stdtrit(df, alpha / 2)), LARGEST_T))


def newey_west_test(steps: FloatArray, lag: int, alpha: float) -> MeanTests:
    """Student's t on n - 1 degrees of freedom, with the Newey-West SE at `lag`."""
    mean, se = steps.mean(axis=1), newey_west_se(steps, lag)
    df = np.full(len(steps), steps.shape[1] - 1)
    statistic = _t_ratio(mean, se)
    reach = critical_t(df, alpha) * se
    p_value = 2 * special.stdtr(df, -np.abs(statistic))
    none = np.zeros(len(df))
    return MeanTests(se, df, statistic, p_value, mean - reach, mean + reach, none > 0, none)


def looks_serial(steps: FloatArray) -> BoolArray:
    """Whether the lag-1 autocorrelation is positive at the one-sided 10% level."""
    size = steps.shape[1]
    return np.asarray(lag1_autocorrelation(steps) + 1 / size > 1.28 / np.sqrt(size))


def diebold_mariano(steps: FloatArray, serial: BoolArray, terms: int, alpha: float) -> MeanTests:
    """The default test, `auto`: Diebold and Mariano's (1995), two-sided, on n steps d.

    t = mean(d) / sqrt(V / n), against Student's t on v degrees of freedom.

    For a serial line, v = `terms` and V = (c_1^2 + ... + c_v^2) / v, where c is the orthonormal
    DCT-II of d (Lazarus, Lewis, Stock and Watson 2018). Otherwise v = n - 1 and V is the sample
    variance. With g = min(skewness, 0) / sqrt(n), the leader's t is lowered to
    t + g t^2 / 3 + g^2 t^3 / 27 + g / 6 (Hall 1992). That cubic is flat at g t = -3, far outside
    the range of its expansion, so from g t = -3/2 it may not fall under its tangent there. From 8
    steps, the test is run again with the leader's wins capped at median |d|, and the larger t
    counts.
    """
    df = np.where(serial, terms, steps.shape[1] - 1)
    return tests_against(steps, serial, terms, critical_t(df, alpha))


def tests_against(
    steps: FloatArray, serial: BoolArray, terms: int, critical: FloatArray
) -> MeanTests:
    """`diebold_mariano`, with the interval that ends where each line's t would be `critical`."""
    df = np.where(serial, terms, steps.shape[1] - 1)
    cap = _median(np.abs(steps))[:, None] if steps.shape[1] >= _FEWEST_CAPPED else np.inf
    raw = _Moments.of(steps, serial, terms)
    # Capping from above can only lower the mean, so a lower bound for it holds for the raw mean.
    gains = (raw, _Moments.of(np.minimum(steps, cap), serial, terms))
    losses = (raw.mirrored(), _Moments.of(np.maximum(steps, -cap), serial, terms).mirrored())
    ahead = raw.mean >= 0
    plain, capped = (
        np.where(ahead, gain.statistic(), loss.statistic())
        for gain, loss in zip(gains, losses, strict=True)
    )
    lead = np.maximum(np.maximum(plain, capped), 0)
    return MeanTests(
        se=raw.se,
        df=df,
        statistic=np.where(ahead, lead, -lead),
        p_value=2 * special.stdtr(df, -lead),
        lower=np.maximum(*(side.lower_bound(critical) for side in gains)),
        upper=-np.maximum(*(side.lower_bound(critical) for side in losses)),
        capped=(capped > plain) & (capped > 0),
        skew=raw.skew,
    )


def needed_t(critical: FloatArray, skew: FloatArray) -> FloatArray:
    """The t that is still `critical` after the correction for skew."""
    g = np.minimum(skew, 0)
    target = critical - g / 6
    root = np.cbrt(1 + g * target)
    # The inverse of Hall's cubic, 3 (root - 1) / g, in a form that holds at g = 0.
    cubic = 3 * target / (root**2 + root + 1)
    tangent = np.where(
        g * cubic < _TANGENT_FROM, 4 * target + 2 * ratio(np.ones_like(g), g), np.inf
    )
    return np.asarray(np.maximum(critical, np.minimum(cubic, tangent)))


@dataclass(frozen=True, eq=False)
class _Moments:
    mean: FloatArray
    se: FloatArray
    # Skewness / sqrt(n): the skewness of the mean.
    skew: FloatArray

    @classmethod
    def of(cls, steps: FloatArray, serial: BoolArray, terms: int) -> "_Moments":
        size = steps.shape[1]
        mean = steps.mean(axis=1)
        centred = steps - mean[:, None]
        squares = np.vecdot(centred, centred)
        se = np.sqrt(squares / (size * (size - 1)))
        if serial.any():
            se[serial] = cosine_se(centred if serial.all() else centred[serial], terms)
        skew = ratio(np.vecdot(centred * centred, centred), squares**1.5)
        return cls(mean, se, np.where(np.isfinite(skew), skew, 0.0))

    def mirrored(self) -> "_Moments":
        return _Moments(-self.mean, self.se, -self.skew)

    def statistic(self) -> FloatArray:
        """t, lowered by Hall's cubic transformation where the long tail is the losses'."""
        t, g = _t_ratio(self.mean, self.se), np.minimum(self.skew, 0)
        finite = np.clip(t, -LARGEST_T, LARGEST_T)
        cubic = finite + g * finite**2 / 3 + g**2 * finite**3 / 27
        tangent = np.where(
            g * finite < _TANGENT_FROM, finite / 4 - ratio(np.ones_like(g), 2 * g), -np.inf
        )
        shrunk = np.maximum(cubic, tangent) + g / 6
        return np.asarray(np.where(np.isinf(t), t, np.minimum(t, shrunk)))

    def lower_bound(self, critical: FloatArray) -> FloatArray:
        """The mean at which `statistic` would equal `critical`."""
        return np.asarray(self.mean - self.se * needed_t(critical, self.skew))


def _t_ratio(mean: FloatArray, se: FloatArray) -> FloatArray:
    return np.where(mean == 0, 0.0, ratio(mean, se))


def _median(values: FloatArray) -> FloatArray:
    """Reorders `values`. One partition: `np.median` takes three and is several times slower."""
    size = values.shape[1]
    values.partition(size // 2, axis=1)
    return np.asarray((values[:, size // 2] + values[:, : (size + 1) // 2].max(axis=1)) / 2)
