"""The gates that are compared, each fed with simulated gains per row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gate import Attempt, Judgement, Policy, judge
from gate.pairing.alignment import align
from gate.pairing.pair import Pair
from gate.pairing.significance import mean_tests
from gate.stats.diebold_mariano import MeanTests
from scoring.arrays import BoolArray, FloatArray
from scoring.hashing import hash_numbers
from scoring.rows import Rows
from scoring.trace import Scores, Trace


class Gate(Protocol):
    def promotes(
        self, rounds: FloatArray, rows: Rows, earlier: Sequence[Attempt], level: float = 1.0
    ) -> BoolArray:
        """For each round of rounds x challengers x rows, whether any challenger is promoted.

        `level` is what the reuse guard will ask for, where that is known. It only saves time.
        """


def trace(name: str, rows: Rows, log_score: FloatArray, pit: FloatArray | None = None) -> Trace:
    scores = Scores({"log_score": log_score}, pit)
    return Trace(name, "scores", rows, None, scores, hash_numbers(log_score))


def judge_gains(
    gains: FloatArray, rows: Rows, policy: Policy, earlier: Sequence[Attempt] = ()
) -> Judgement:
    """One round, from challengers x rows."""
    challengers = [trace(f"challenger {number}", rows, each) for number, each in enumerate(gains)]
    return judge(trace("champion", rows, np.zeros(len(rows))), challengers, policy, earlier)


def time_tests(lines: FloatArray, rows: Rows, policy: Policy) -> MeanTests:
    """The paired test on the time steps of many lines of gains at once."""
    if rows.time is not None and policy.test != "paired_t":
        starts = np.flatnonzero(np.r_[True, rows.time[1:] != rows.time[:-1]])
        lines = np.add.reduceat(lines, starts, axis=1) if len(starts) < len(rows) else lines
    return mean_tests(lines, np.full(len(lines), policy.test != "paired_t"), policy)


@dataclass(frozen=True)
class Dethrone:
    policy: Policy

    def promotes(
        self, rounds: FloatArray, rows: Rows, earlier: Sequence[Attempt], level: float = 1.0
    ) -> BoolArray:
        promoted = np.zeros(len(rounds), dtype=np.bool_)
        level = min(level if self.policy.reuse_guard else 1.0, self.policy.alpha)
        for index in np.flatnonzero(self._worth_judging(rounds, rows, level)):
            judgement = judge_gains(rounds[index], rows, self.policy, earlier)
            promoted[index] = judgement.winner is not None
        return promoted

    def _worth_judging(self, rounds: FloatArray, rows: Rows, level: float) -> BoolArray:
        """No round promotes without a gain that reaches the level, which is far quicker to test."""
        lines = rounds.reshape(-1, len(rows))
        ahead = lines.mean(axis=1) > 0
        if ahead.any() and (rows.timed or self.policy.test == "paired_t"):
            ahead[ahead] = time_tests(lines[ahead], rows, self.policy).p_value < level
        champion = trace("champion", rows, np.zeros(len(rows)))
        for at in np.flatnonzero(ahead):
            aligned = align(champion, [trace("challenger", rows, lines[at])], self.policy)
            test = Pair(aligned, aligned.challengers[0], self.policy).test
            ahead[at] = test.p_value < level * test.level_share
        return np.asarray(ahead.reshape(rounds.shape[:2]).any(axis=1))


class Mixle:
    """`mixle.evolve.verify` at its defaults, with rounds pooled by BH as its docstring directs."""

    name = "gain"
    lower_is_better = False

    def __init__(self) -> None:
        from mixle.evolve.verify import challenger_beats_champion
        from mixle.inference.multiple_testing import adjust_pvalues

        self._compare, self._adjust = challenger_beats_champion, adjust_pvalues

    def pointwise(self, model: FloatArray, data: Any) -> FloatArray:
        """This class is also the objective that mixle calls: a model is its own scores."""
        return model

    def promotes(
        self, rounds: FloatArray, rows: Rows, earlier: Sequence[Attempt], level: float = 1.0
    ) -> BoolArray:
        return np.array([self._promotes(gains) for gains in rounds], dtype=np.bool_)

    def _promotes(self, gains: FloatArray) -> bool:
        # A paired t-test finds nothing under 1.9 SE.
        if (gains.mean(axis=1) * np.sqrt(gains.shape[1]) <= 1.9 * gains.std(axis=1)).all():
            return False
        zeros = np.zeros(gains.shape[1])
        verdicts = [self._compare(zeros, each, zeros, objective=self) for each in gains]
        if len(verdicts) == 1:
            return bool(verdicts[0].promote)
        adjusted = self._adjust([each.p_value for each in verdicts], method="bh")["pvals_adjusted"]
        return any(each.promote and p < 0.05 for each, p in zip(verdicts, adjusted, strict=True))
