"""Seeded experiments. For one seed, every gate meets the same simulated gains."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import stats

from benchmarks.simulation.gates import Gate, judge_gains, time_tests, trace
from benchmarks.simulation.noise import Noise, independent, shifted
from gate import Attempt, Policy, judge
from scoring.arrays import FloatArray
from scoring.labels import Labels
from scoring.rows import Rows

_RUNS_AT_ONCE = 500


def _timed(steps: int, sites: int = 1) -> Rows:
    return Rows.build(steps * sites, np.repeat(np.arange(steps, dtype=np.float64), sites))


@dataclass(frozen=True)
class OneRound:
    noise: Noise
    steps: int
    timed: bool = True

    def _draw(self, runs: int, seed: int) -> tuple[FloatArray, Rows]:
        gains = self.noise(np.random.default_rng(seed), runs, self.steps).reshape(runs, 1, -1)
        size = gains.shape[-1]
        return gains, _timed(self.steps, size // self.steps) if self.timed else Rows.build(size)

    def promoted(self, gate: Gate, runs: int, seed: int) -> float:
        return float(gate.promotes(*self._draw(runs, seed), ()).mean())

    def covered(self, policy: Policy, runs: int, seed: int) -> float:
        """The share of intervals that hold a true gain of zero. The rows must be timed."""
        rounds, rows = self._draw(runs, seed)
        tests = time_tests(rounds[:, 0], rows, policy)
        return float(np.mean((tests.lower <= 0) & (tests.upper >= 0)))


@dataclass(frozen=True)
class Crowd:
    """Ten no-better challengers in one round with ten that are worse by 7 SE."""

    steps: int

    def promoted(self, gate: Gate, runs: int, seed: int) -> float:
        rng, rows, total = np.random.default_rng(seed), _timed(self.steps), 0
        for start in range(0, runs, _RUNS_AT_ONCE):
            rounds = rng.normal(size=(min(_RUNS_AT_ONCE, runs - start), 20, self.steps))
            rounds[:, 10:] -= 7 / np.sqrt(self.steps)
            total += int(gate.promotes(rounds, rows, ()).sum())
        return total / runs


@dataclass(frozen=True)
class Retries:
    """A new no-better challenger in each round, on one holdout, until one is promoted."""

    steps: int
    tries: int = 50

    def promoted(self, gate: Gate, runs: int, seed: int) -> float:
        rng = np.random.default_rng(seed)
        return _ever(gate, runs, self.tries, lambda _: independent(rng, runs, self.steps))


@dataclass(frozen=True)
class LateWinner:
    """A truly better challenger, on a holdout that many have failed on."""

    steps: int
    try_number: int
    better_by: float
    timed: bool = False

    def promoted(self, gate: Gate, runs: int, seed: int) -> float:
        rng, history = np.random.default_rng(seed), list[Attempt]()
        by_id = Rows.build(self.steps, keys={"id": Labels.of(range(self.steps))})
        rows = _timed(self.steps) if self.timed else by_id
        for _ in range(self.try_number - 1):
            history.append(_failed_round(rng, rows, history)[0])
        gains = shifted(self.better_by)(rng, runs, self.steps)
        return float(gate.promotes(gains[:, None], rows, history).mean())


@dataclass(frozen=True)
class WeeklyLooks:
    """One no-better challenger, judged again on all rows each time that one more arrives."""

    first: int = 8
    looks: int = 52

    def promoted(self, gate: Gate, runs: int, seed: int) -> float:
        gains = independent(np.random.default_rng(seed), runs, self.first + self.looks - 1)
        return _ever(gate, runs, self.looks, lambda look: gains[:, : self.first + look])


def _ever(gate: Gate, runs: int, rounds: int, gains_of: Callable[[int], FloatArray]) -> float:
    """The share of runs with a promotion in any round.

    A failed round leaves the guard the same rows whichever challenger it had, so all runs share
    one history: that of a challenger that belongs to none of them.
    """
    promoted, history = np.zeros(runs, dtype=np.bool_), list[Attempt]()
    bystander = np.random.default_rng(0)
    for number in range(rounds):
        gains = gains_of(number)[~promoted, None, :]
        rows = _timed(gains.shape[-1])
        attempt, level = _failed_round(bystander, rows, history)
        if len(gains):
            promoted[~promoted] = gate.promotes(gains, rows, history, level)
        history.append(attempt)
    return float(promoted.mean())


def _failed_round(rng: Generator, rows: Rows, history: list[Attempt]) -> tuple[Attempt, float]:
    """What it leaves the reuse guard, and the level that the guard gave it."""
    failed = judge_gains(independent(rng, 1, len(rows)) - 1, rows, Policy(), history)
    reuse = failed.verdicts[0].evidence.reuse
    assert failed.attempt is not None
    assert reuse is not None
    return failed.attempt, reuse.level


@dataclass(frozen=True)
class Calibration:
    """The challenger knows a predictor that the champion lacks, and scales its SD by `spread`."""

    steps: int
    spread: float = 1.0
    # The shocks must have variance 1 / `unit` ** 2.
    noise: Noise = independent
    unit: float = 1.0

    def vetoed(self, policy: Policy, runs: int, seed: int) -> float:
        rng, rows, vetoes = np.random.default_rng(seed), _timed(self.steps), 0
        for start in range(0, runs, _RUNS_AT_ONCE):
            size = min(_RUNS_AT_ONCE, runs - start)
            known, unknown = (self.noise(rng, size, self.steps) * self.unit for _ in range(2))
            champion = _normal_scores(0.75 * known + unknown, 1.25)
            challenger = _normal_scores(unknown, self.spread)
            for old, new in zip(champion, challenger, strict=True):
                judgement = judge(trace("old", rows, *old), [trace("new", rows, *new)], policy)
                vetoes += judgement.verdicts[0].calibration_status == "failed"
        return vetoes / runs


def _normal_scores(errors: FloatArray, sd: float) -> FloatArray:
    """Runs x (log score, PIT) x steps."""
    return np.stack([stats.norm.logpdf(errors, scale=sd), stats.norm.cdf(errors, scale=sd)], axis=1)
