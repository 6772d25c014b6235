"""Brings two fits' PITs to the same resolution, so that the kind of a forecast does not count.

A few quantiles hide how wrong the tails are, and a few draws put a calibrated forecast's PIT in
the outer bins too often. So each fit's PIT is blurred in the way that the other's already is.
"""

import math

import numpy as np

from gate.pairing.pair import Pair
from scoring.arrays import FloatArray
from scoring.hashing import uniforms
from scoring.rules.pit import PIT_EDGES
from scoring.trace import Trace

# Larger ensembles move no bin's share enough to matter.
_MOST_DRAWS = 1000


def needs_levelling(pair: Pair) -> bool:
    """Between fits of one kind, a numeric `calib_tol` applies to the PITs as they are."""
    kinds = {pair.champion.kind, pair.challenger.kind}
    if len(kinds) == 1:
        return "samples" in kinds and pair.policy.calib_tol == "auto"
    return not kinds.isdisjoint({"samples", "quantiles"})


def at_one_resolution(
    fits: tuple[Trace, Trace], pits: tuple[FloatArray, FloatArray], seed: int
) -> list[FloatArray]:
    """The champion comes first."""
    # The very numbers that randomized these PITs.
    v = uniforms(fits[0].rows.ids, seed)
    sizes = [_draws(fit) for fit in fits]
    fewest, rng, blurred = min(sizes), np.random.default_rng(seed), []
    for fit, size, pit in zip(fits, sizes, pits, strict=True):
        if math.isfinite(size):
            # The observation's rank among the draws, which is uniform for a calibrated ensemble.
            pit = (size * pit + v) / (size + 1)
        # Blurring quantiles again flatters them, which in a champion would veto its own equal.
        if size > 2 * fewest and not (fit is fits[0] and fit.kind == "quantiles"):
            pit = (rng.binomial(int(fewest), pit) + rng.random(len(pit))) / (fewest + 1)
        blurred.append(pit)
    levels = next((fit.scores.levels for fit in fits if fit.kind == "quantiles"), None)
    if levels is None or _resolve_the_bins(levels):
        return blurred
    edges = np.array([0.0, *levels, 1.0])
    gaps = [np.searchsorted(edges[1:-1], pit) for pit in blurred]
    # A rank already depends on v, so it is spread by other numbers.
    within = rng.random(len(v)) if math.isfinite(fewest) else v
    return [edges[gap] + within * np.diff(edges)[gap] for gap in gaps]


def _resolve_the_bins(levels: tuple[float, ...]) -> bool:
    return bool(np.isclose(np.subtract.outer(PIT_EDGES, levels), 0, atol=1e-6).any(axis=1).all())


def _draws(fit: Trace) -> float:
    draws = fit.scores.draws
    return draws if fit.kind == "samples" and draws and draws <= _MOST_DRAWS else math.inf
