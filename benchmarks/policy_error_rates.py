"""How often a `margin` lets a loss through, and the best set misses the best.

`python -m benchmarks.policy_error_rates [RUNS]`. The column for arch's model confidence set needs
that package.
"""

import importlib.util
import sys
from collections.abc import Callable, Iterator

import numpy as np
from scipy import signal

from benchmarks.table import Line, print_table
from gate import Policy, judge
from scoring import score
from scoring.candidate import Candidate
from scoring.kinds import GivenScores
from scoring.rows import Rows
from scoring.trace import Trace

Random = np.random.Generator


def _traces(losses: np.ndarray, *, timed: bool) -> list[Trace]:
    size = losses.shape[1]
    rows = Rows.build(size, np.arange(float(size)) if timed else None)
    fits = (Candidate(f"fit{n}", GivenScores(loss=each), rows) for n, each in enumerate(losses))
    return [score(fit, None, Policy().scoring_options()) for fit in fits]


def _series(random: Random, rho: float, *shape: int) -> np.ndarray:
    noise = random.normal(size=(*shape[:-1], shape[-1] + 50))
    return signal.lfilter([np.sqrt(1 - rho**2)], [1, -rho], noise)[..., 50:]


def _normal(size: int, rho: float) -> Callable[[Random], np.ndarray]:
    return lambda random: np.array([np.full(size, 10), 10.2 + _series(random, rho, size)])


def _errors(size: int, lost: float, won: float) -> Callable[[Random], np.ndarray]:
    """The challenger errs alone on a share `lost` of the rows, and the champion on `won`."""

    def draw(random: Random) -> np.ndarray:
        u = random.random(size)
        return np.array([(u < 0.1) | (u > 1 - won), u < 0.1 + lost], dtype=float)

    return draw


def _skewed(random: Random) -> np.ndarray:
    old = random.lognormal(size=500)
    return np.array([old, old * 1.05 * random.lognormal(-0.125, 0.5, 500)])


def _steady_loss(random: Random) -> np.ndarray:
    """The champion's score varies far more than the loss against it."""
    old = random.uniform(5, 15, 200)
    return np.array([old, old + random.normal(0.5, 0.1, 200)])


MARGINS = {
    "200 independent rows": (_normal(200, 0), 0.2, False),
    "AR(1) 0.5, 100 steps": (_normal(100, 0.5), 0.2, True),
    "log-normal losses, 500 rows, a margin of 5%": (_skewed, "5%", False),
    "a steady loss, 200 rows, a margin of 5%": (_steady_loss, "5%", False),
    "accuracy, 200 rows, a margin of 0.01": (_errors(200, 0.015, 0.005), 0.01, False),
    "accuracy, 500 rows": (_errors(500, 0.015, 0.005), 0.01, False),
    "accuracy, 5,000 rows": (_errors(5000, 0.03, 0.02), 0.01, False),
}


def margins(runs: int) -> Iterator[Line]:
    for name, (draw, margin, timed) in MARGINS.items():
        random, policy, passed = np.random.default_rng(0), Policy(margin=margin), 0
        for _ in range(runs):
            old, new = _traces(draw(random), timed=timed)
            passed += judge(old, [new], policy).verdicts[0].promote
        share = passed / runs
        yield f"Worse by just the margin: {name}", "at most 3.5%", f"{share:.1%}", share <= 0.035


def _arch_set(losses: np.ndarray, seed: int) -> list[int]:
    from arch.bootstrap import MCS

    found = MCS(losses.T, size=0.05, reps=200, seed=seed)
    found.compute()
    return list(found.included)


def best_sets(runs: int) -> Iterator[Line]:
    """Ten fits, a tenth of an SD apart; the best is the last."""
    has_arch = importlib.util.find_spec("arch") is not None
    for name, rho, size in (("200 independent steps", 0, 200), ("AR(1) 0.5, 50 steps", 0.5, 50)):
        for gaps, gap in (("all but equal", 1e-3), ("0.1 SD apart", 0.1)):
            random, ours, theirs = np.random.default_rng(0), [], []
            for run in range(runs):
                losses = 10 - gap * np.arange(10)[:, None] + _series(random, rho, 10, size)
                champion, *challengers = _traces(losses, timed=True)
                table = judge(champion, challengers, Policy()).table
                ours.append([n for n, row in enumerate(table) if row.in_best_set])
                theirs += [_arch_set(losses, run)] if has_arch else []
            measured = _coverage(ours) + (f"; arch's MCS {_coverage(theirs)}" if theirs else "")
            covered = np.mean([9 in each for each in ours]) >= 0.93
            yield (
                f"The best of ten is in the set: {name}, {gaps}",
                "at least 93%",
                measured,
                covered,
            )


def _coverage(sets: list[list[int]]) -> str:
    size = np.mean(list(map(len, sets)))
    return f"{np.mean([9 in each for each in sets]):.1%}, in sets of {size:.1f}"


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 2000
    print_table([*margins(count), *best_sets(count // 5)])
