"""Error rates with many looks: `python -m benchmarks.sequential [--runs N] [--flusight FILE]`.

Prints the table under "Looking at every step" in docs/error-rates.md, and exits 1 if a target is
missed.
"""

import argparse
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.optimize import brentq
from scipy.signal import lfilter

from benchmarks.simulation import noise
from benchmarks.table import Line, print_table
from gate import Look, Policy, Verdict, judge
from gate.pairing.significance import FEWEST_RARE_ROWS, mean_tests
from scoring import score
from scoring.arrays import BoolArray, FloatArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds import Distribution, GivenScores
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.trace import Trace

POLICY = Policy(test="sequential", common_rows=True)
WEEKLY = range(8, 105)
LONG = [*WEEKLY, *range(110, 1001, 10)]
SHADOW = np.rint(np.geomspace(8, 100_000, 200)).astype(int).tolist()
_DATA = Path(os.environ.get("DETHRONE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
# Past this many rows, a look with a plain t under 2 is skipped: the boundary is above 3.
_SCREENED = 1000


def first_wins(
    gains: FloatArray,
    looks: Iterable[int],
    series: bool = True,
    rivals: int = 1,
    rare: BoolArray | None = None,
) -> FloatArray:
    """For each run, the first look that the gate's test passes; infinite if there is none.

    `rare` marks a classifier's rows of the rarer class.
    """
    earliest = 0 if rare is None else 1 + (rare.cumsum(axis=1) < FEWEST_RARE_ROWS).sum(axis=1)
    first = np.full(len(gains), np.inf)
    totals, squares = gains.cumsum(axis=1), (gains * gains).cumsum(axis=1)
    for size in looks:
        least = 2 * np.sqrt(squares[:, size - 1]) if size > _SCREENED else 0
        runs = np.flatnonzero(np.isinf(first) & (size >= earliest) & (totals[:, size - 1] > least))
        tests = mean_tests(gains[runs, :size], np.full(len(runs), series), POLICY, anytime=True)
        first[runs[tests.p_value * rivals < POLICY.alpha]] = size
    return first


def overlapping_8(rng: Generator, runs: int, steps: int) -> FloatArray:
    return np.asarray(lfilter(np.ones(8), [1.0], rng.normal(size=(runs, steps + 7)))[:, 7:])


def very_heavy_tailed(rng: Generator, runs: int, steps: int) -> FloatArray:
    return rng.standard_t(1.5, size=(runs, steps))


def epidemic(rng: Generator, runs: int, steps: int) -> FloatArray:
    """AR(1) 0.5, with a spread that swells twentyfold for some weeks of each year."""
    return noise.autoregressive(0.5)(rng, runs, steps) * np.exp(1.5 * _season(rng, runs, steps))


def seasonal_gain(rng: Generator, runs: int, steps: int) -> FloatArray:
    """Better by up to half an SD for half of the year, and as much worse for the other half."""
    return noise.independent(rng, runs, steps) + 0.5 * _season(rng, runs, steps)


def rare_class_log_loss(rng: Generator, runs: int, rows: int) -> tuple[FloatArray, BoolArray]:
    """About 2% are positive. The champion doubles each risk; the challenger errs as far down."""
    risks = np.geomspace(0.002, 0.08, 50)

    def gain(factor: float, positive: BoolArray | bool, risk: FloatArray) -> FloatArray:
        return np.log(np.where(positive, factor / 2, (1 - factor * risk) / (1 - 2 * risk)))

    def mean_gain(factor: float) -> float:
        return float(risks @ gain(factor, True, risks) + (1 - risks) @ gain(factor, False, risks))

    risk = rng.choice(risks, (runs, rows))
    positive = rng.random((runs, rows)) < risk
    return gain(brentq(mean_gain, 0.01, 1), positive, risk), positive


def _season(rng: Generator, runs: int, steps: int) -> FloatArray:
    return np.asarray(np.sin(2 * np.pi * (np.arange(steps) / 52 + rng.random((runs, 1)))))


def _rng(name: str) -> Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def _line(name: str, hits: BoolArray, most: float | None = None, least: float = 0) -> Line:
    share = 100 * float(hits.mean())
    target = f"≥ {least:g}%" if least else "none" if most is None else f"≤ {most:g}%"
    return name, target, f"{share:.1f}%", least <= share <= (most or 100)


def no_better(runs: int) -> Iterator[Line]:
    ar_5, ar_8 = noise.autoregressive(0.5), noise.autoregressive(0.8)
    for name, draw, most in (
        ("independent", noise.independent, 4),
        ("AR(1) 0.5", ar_5, 4),
        ("overlapping 4-step", noise.overlapping, 4),
        ("skewed, large losses", noise.big_losses, 4),
        ("skewed, large wins", noise.big_wins, 4),
        ("t(3)", noise.heavy_tailed, 4),
        ("AR(1) 0.8", ar_8, 15),
        ("t(1.5)", very_heavy_tailed, None),
        ("a loss of 20 SD on one step in 50", noise.rare_losses, None),
        ("AR(1) 0.5 with an epidemic's spread", epidemic, None),
        ("seasonal gain", seasonal_gain, None),
        ("overlapping 8-step", overlapping_8, None),
    ):
        first = first_wins(draw(_rng(name), runs, 104), WEEKLY)
        yield _line(f"no better: {name}", np.isfinite(first), most)
    for name, draw in (
        ("independent", noise.independent),
        ("AR(1) 0.5", ar_5),
        ("AR(1) 0.8", ar_8),
    ):
        first = first_wins(draw(_rng(name), runs // 2, 1000), LONG)
        yield _line(f"no better, 1,000 steps: {name}", np.isfinite(first))
    for name, draw, most in (
        ("independent", noise.independent, 3.5),
        ("AR(1) 0.5", ar_5, None),
        ("overlapping 4-step", noise.overlapping, None),
    ):
        first = first_wins(draw(_rng(name), 5 * runs, 104), WEEKLY, rivals=5)
        yield _line(
            f"any of five no better: {name}", np.isfinite(first).reshape(-1, 5).any(1), most
        )


def shadow_traffic(runs: int) -> Iterator[Line]:
    rng, batches = _rng("shadow"), range(max(runs // 100, 1))

    def ever(gains: FloatArray, rare: BoolArray | None = None) -> BoolArray:
        return np.isfinite(first_wins(gains, SHADOW, False, rare=rare))

    for name, draw in (("normal", noise.independent), ("accuracy", noise.accuracy)):
        won = np.concatenate([ever(draw(rng, 50, SHADOW[-1])) for _ in batches])
        yield _line(f"no better, shadow traffic: {name}", won, 3.5)
    won = np.concatenate([ever(*rare_class_log_loss(rng, 50, SHADOW[-1])) for _ in batches])
    yield _line("no better, shadow traffic: log loss, 2% positive", won, 3.5)
    gains = rare_class_log_loss(rng, 50 * len(batches), 2000)[0]
    for start in (8, 500):
        first = first_wins(gains, [size for size in SHADOW if start <= size <= 2000], False)
        yield _line(f"the same as bare scores, rows {start} to 2,000", np.isfinite(first))
    won = np.concatenate([ever(noise.accuracy(rng, 50, SHADOW[-1]) + 0.005) for _ in batches[::10]])
    yield _line("shadow traffic: accuracy better by 0.005", won)


def better(runs: int) -> Iterator[Line]:
    first = first_wins(noise.independent(_rng("better"), runs, 104) + 0.4, WEEKLY)
    yield _line("better by 0.4 SD, by step 52", first <= 52, least=35)
    yield _line("better by 0.4 SD, by step 104", first <= 104, least=80)
    first = first_wins(noise.independent(_rng("far better"), runs, 26) + 1, range(8, 27))
    yield _line("better by 1 SD, by step 26", first <= 26)


def flusight(file: Path) -> Iterator[Line]:
    """Either model of a pair may be the champion. Better and worse are by all 68 weeks."""
    weekly = pd.read_csv(file).sort_values(["model_a", "model_b", "reference_date"])
    a, b = (weekly[column].to_numpy().reshape(-1, 68) for column in ("wis_a", "wis_b"))
    old, new = np.concatenate([a, b]), np.concatenate([b, a])
    lead, won = 1 - new.mean(1) / old.mean(1), np.isfinite(first_wins(old - new, range(8, 57)))
    yield _line(f"FluSight: {np.sum(lead > 0.1)} pairs over 10% better", won[lead > 0.1], least=45)
    wrong = int(won[lead < 0].sum())
    yield f"FluSight: {np.sum(lead < 0)} pairs that are worse", "≤ 1", str(wrong), wrong <= 1


def _look(old: Trace, new: Trace, rows: int) -> Verdict:
    return judge(old[:rows], [new[:rows]], POLICY, look=Look()).verdicts[0]


def _on_customers(rng: Generator, customers: int) -> bool:
    """Ten rows a step, of customers who each bring luck of half a row's SD."""
    customer, time = rng.integers(customers, size=1040), np.arange(1040) // 10
    keys = {"id": Labels.of(list(range(1040))), "customer": Labels.of(customer.tolist())}
    rows = Rows.build(1040, time.astype(np.float64), keys)
    gains = rng.normal(size=1040) + rng.normal(0, 0.5, customers)[customer]
    old, new = (
        score(Candidate(name, GivenScores(log_score=values), rows), None, POLICY.scoring_options())
        for name, values in (("old", np.zeros(1040)), ("new", gains))
    )
    sums = gains.reshape(1, 104, 10).sum(axis=2)
    first = first_wins(sums, WEEKLY)[0]
    return any(_look(old, new, 10 * size).promote for size in WEEKLY if size >= first)


def _with_every_check(rng: Generator) -> tuple[float, float]:
    """Two calibrated forecasts of 8 sites: when the test is passed, and when all checks are."""
    known, unknown = rng.normal(0, 0.3, 832), rng.normal(size=832)
    sites = {"site": Labels.of(list(range(8)) * 104)}
    data = Dataset(known + unknown, Rows.build(832, np.arange(832.0) // 8, sites))
    old, new = (
        score(
            Candidate(name, Distribution(family="normal", params=p)), data, POLICY.scoring_options()
        )
        for name, p in (("old", {"mean": 0, "sd": 1.09**0.5}), ("new", {"mean": known, "sd": 1}))
    )
    gains = new.scores.objectives["log_score"] - old.scores.objectives["log_score"]
    first = first_wins(gains.reshape(1, 104, 8).sum(axis=2), WEEKLY)[0]
    promoted = (size for size in WEEKLY if size >= first and _look(old, new, 8 * size).promote)
    return first, next(promoted, np.inf)


def whole_gate(runs: int) -> Iterator[Line]:
    rng = _rng("whole gate")
    won = np.array([_on_customers(rng, 60) for _ in range(runs)])
    yield _line("whole gate, no better: 60 customers with their own luck", won)
    tested, promoted = np.array([_with_every_check(rng) for _ in range(runs)]).T
    yield _line("whole gate, better: passes the test by step 104", np.isfinite(tested))
    yield _line("the same: promoted at that very look", np.isfinite(tested) & (tested == promoted))
    yield _line("the same: promoted by step 104", np.isfinite(promoted))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=4000)
    parser.add_argument("--flusight", type=Path, default=_DATA / "flusight_weekly/pairs.csv.gz")
    args = parser.parse_args()
    lines = [*no_better(args.runs), *better(args.runs), *shadow_traffic(args.runs)]
    lines += whole_gate(max(args.runs // 20, 1))
    if args.flusight.exists():
        lines += flusight(args.flusight)
    else:
        print(f"No FluSight rows: {args.flusight} is not there.")
    print_table(lines)
    return 0 if all(met for *_, met in lines) else 1


if __name__ == "__main__":
    raise SystemExit(main())
