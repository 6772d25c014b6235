"""The gates that are compared, each fed with simulated gains per row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from gate import Attempt, Judgement, Policy, judge
from gate.pairing.significance import mean_tests
from scoring.arrays import BoolArray, FloatArray
from scoring.hashing import hash_numbers
from scoring.rows import Rows
from scoring.trace import Scores, Trace


class Gate(Protocol):
    def promotes(self, rounds: FloatArray, rows: Rows, earlier: Sequence[Attempt]) -> BoolArray:
        """For each round of rounds x challengers x rows, whether any challenger is promoted."""


def trace(name: str, rows: Rows, log_score: FloatArray, pit: FloatArray | None = None) -> Trace:
    scores = Scores({"log_score": log_score}, pit)
    return Trace(name, "scores", rows, None, scores, hash_numbers(log_score))


def judge_gains(
    gains: FloatArray, rows: Rows, policy: Policy, earlier: Sequence[Attempt] = ()
) -> Judgement:
    """One round, from challengers x rows."""
    challengers = [trace(f"challenger {number}", rows, each) for number, each in enumerate(gains)]
    return judge(trace("champion", rows, np.zeros(len(rows))), challengers, policy, earlier)


@dataclass(frozen=True)
class Dethrone:
    policy: Policy

    def promotes(self, rounds: FloatArray, rows: Rows, earlier: Sequence[Attempt]) -> BoolArray:
        promoted = np.zeros(len(rounds), dtype=np.bool_)
        for index in np.flatnonzero(self._worth_judging(rounds, rows)):
            judgement = judge_gains(rounds[index], rows, self.policy, earlier)
            promoted[index] = judgement.winner is not None
        return promoted

    def _worth_judging(self, rounds: FloatArray, rows: Rows) -> BoolArray:
        """No round promotes without a significant gain, and one call finds those that have one."""
        if not rows.timed or rows.ambiguous:
            return np.ones(len(rounds), dtype=np.bool_)
        lines = rounds.reshape(-1, len(rows))
        serial = np.full(len(lines), self.policy.test != "paired_t")
        ahead = mean_tests(lines, serial, self.policy).lower > 0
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

    def promotes(self, rounds: FloatArray, rows: Rows, earlier: Sequence[Attempt]) -> BoolArray:
        return np.array([self._promotes(gains) for gains in rounds], dtype=np.bool_)

    def _promotes(self, gains: FloatArray) -> bool:
        if (gains.mean(axis=1) <= 0).all():
            return False
        zeros = np.zeros(gains.shape[1])
        verdicts = [self._compare(zeros, each, zeros, objective=self) for each in gains]
        if len(verdicts) == 1:
            return bool(verdicts[0].promote)
        adjusted = self._adjust([each.p_value for each in verdicts], method="bh")["pvals_adjusted"]
        return any(each.promote and p < 0.05 for each, p in zip(verdicts, adjusted, strict=True))
