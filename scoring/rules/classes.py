"""Scores of a forecast that gives each class a probability. `actual` is the observed column."""

import numpy as np

from scoring.arrays import FloatArray, IntArray
from scoring.rules.pit import randomized_pit


def of_actual(values: FloatArray, actual: IntArray) -> FloatArray:
    return np.asarray(values[np.arange(len(actual)), actual])


def brier(values: FloatArray, actual: IntArray) -> FloatArray:
    """The squared error summed over all classes, from 0 to 2 (Brier 1950)."""
    errors = values.copy()
    errors[np.arange(len(actual)), actual] -= 1
    return np.asarray(np.vecdot(errors, errors))


def ranked_pit(values: FloatArray, actual: IntArray, uniforms: FloatArray) -> FloatArray:
    """With the likeliest class first; classes of equal probability form one atom."""
    own = of_actual(values, actual)[:, None]
    return randomized_pit(
        np.vecdot(values, values > own), np.vecdot(values, values >= own), uniforms
    )


def of_two(values: FloatArray, actual: IntArray, uniforms: FloatArray) -> list[FloatArray]:
    """The log score, Brier score, PIT and confidence of two classes.

    NumPy reduces along so short an axis several times more slowly.
    """
    first, second = values.T
    own, other = np.where(actual, second, first), np.where(actual, first, second)
    pit = randomized_pit(other * (other > own), own + other * (other >= own), uniforms)
    return [np.log(own), (own - 1) ** 2 + other**2, pit, np.maximum(own, other)]


def regret(values: FloatArray, actual: IntArray, losses: FloatArray) -> FloatArray:
    """The loss of the action that looked best, less that of the action that was best.

    `losses` is classes x actions. Actions that look equally good are averaged.
    """
    expected = values @ losses
    chosen = expected <= expected.min(axis=1, keepdims=True) + 1e-12 * np.abs(losses).max()
    regrets = (losses - losses.min(axis=1, keepdims=True))[actual]
    return np.asarray(np.vecdot(regrets, chosen) / chosen.sum(axis=1))
