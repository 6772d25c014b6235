"""How often the gate promotes on each metric of the whole sample: no better, and better."""

import argparse
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from scipy import stats

from benchmarks.table import Line, print_table
from gate import Policy
from gate.pairing.alignment import align
from gate.pairing.pair import Pair
from scoring import score
from scoring.arrays import BoolArray, FloatArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds import Point
from scoring.labels import Labels
from scoring.rows import Rows

TARGET = 3.5
OF_CLASSES = (
    *("auc", "average_precision", "recall_at_precision"),
    *("f1", "precision", "recall", "balanced_accuracy"),
)
OF_FORECASTS = ("mase", "rmsse", "wape", "mape", "rmse")
# Rows, the share of positives, and how many runs they get for each one of `--runs`.
SIZES = ((200, 0.02, 0.3), (200, 0.1, 1), (200, 0.5, 1), (2000, 0.02, 1), (20_000, 0.02, 0.2))


def _pairs(dataset: Dataset, fits: FloatArray, policies: Sequence[Policy]) -> list[Pair]:
    options = policies[0].scoring_options()
    old, new = (
        score(Candidate(f"{n}", Point(values=v)), dataset, options) for n, v in enumerate(fits)
    )
    alignments = ((align(old, [new], policy), policy) for policy in policies)
    return [Pair(each, each.challengers[0], policy) for each, policy in alignments]


def leads(dataset: Dataset, fits: FloatArray, policies: Sequence[Policy]) -> list[float]:
    """1 where the second fit passes the paired test, and -1 where the first would.

    The other checks could only veto that.
    """
    tests = [(pair.test, pair.policy.alpha) for pair in _pairs(dataset, fits, policies)]
    return [np.sign(t.delta) * (t.p_value < alpha * t.level_share) for t, alpha in tests]


def _class_policies(share: float) -> list[Policy]:
    least = min(0.85, 0.2 + 3 * share)
    return [Policy(objective=name, threshold=1.2, min_precision=least) for name in OF_CLASSES]


def classifiers(
    rng: Generator, size: int, share: float, grouped: bool, lead: float = 0.0
) -> tuple[Dataset, FloatArray]:
    """Binormal scores that correlate at 0.5. In a group of five, each fit has luck of its own."""
    y, rows = rng.random(size) < share, Rows.build(size)
    own = rng.normal(size=(2, size))
    if grouped:
        group = np.arange(size) // 5
        y = np.where(rng.random(size) < 0.5, y, y[5 * group])
        own = (own + rng.normal(size=(2, size))[:, group]) / np.sqrt(2)
        rows = replace(rows, attributes={"customer": Labels.from_arrow(pa.array(group))})
    scores = (rng.normal(size=size) + own) / np.sqrt(2) + np.outer([1.5, 1.5 + lead], y)
    return Dataset(y.astype(np.float64), rows), scores


def no_better_classifiers(runs: int) -> Iterator[Line]:
    for (size, share, part), grouped in product(SIZES, (False, True)):
        name = f"{size:,} rows, {share:.0%} positive{', grouped' if grouped else ''}"
        rng, policies = np.random.default_rng(zlib.crc32(name.encode())), _class_policies(share)
        draws = (classifiers(rng, size, share, grouped) for _ in range(round(runs * part)))
        found = [leads(*each, policies) for each in draws]
        yield _rates(f"no better: {name}", OF_CLASSES, _both_ways(found))


def worse_by_the_margin(runs: int) -> Iterator[Line]:
    """Each margin is the challenger's loss on 500,000 rows."""
    rng = np.random.default_rng(2)
    for size, share in ((200, 0.1), (2000, 0.02)):
        truth = _pairs(*classifiers(rng, 500_000, share, False, -0.3), _class_policies(share))
        policies = [pair.policy.model_copy(update={"margin": -pair.test.delta}) for pair in truth]
        found = [leads(*classifiers(rng, size, share, False, -0.3), policies) for _ in range(runs)]
        name = f"worse by the `margin`: {size:,} rows, {share:.0%} positive"
        yield _rates(name, OF_CLASSES, np.array(found) > 0)


def _both_ways(found: list[list[float]]) -> BoolArray:
    """Exchangeable fits make two runs of one, each as the challenger in turn."""
    return np.r_[np.array(found) > 0, np.array(found) < 0]  # type: ignore[no-any-return]


def no_better_forecasts(runs: int) -> Iterator[Line]:
    """Ten series that span three magnitudes, with heavy-tailed errors and 24 training steps."""
    rng, policies = np.random.default_rng(0), [Policy(objective=name) for name in OF_FORECASTS]
    for steps in (20, 200):
        time, series = np.divmod(np.arange(10 * (24 + steps)), 10)
        rows = Rows.build(len(time), time * 1.0, {"id": Labels.from_arrow(pa.array(series))})
        level, found = 2.0**series, []
        for _ in range(runs):
            y = level * (20 + rng.normal(size=len(time)))
            fits = level * (20 + 0.7 * rng.standard_t(5, (2, len(time))))
            dataset = Dataset(y, rows, holdout_after=23.0)
            found.append(leads(dataset, fits, policies))
        yield _rates(f"no better: 10 series, {steps} steps", OF_FORECASTS, _both_ways(found))


def delong_z(positive: BoolArray, scores: FloatArray) -> float:
    """From the placements of each class among the other, by ranks."""
    ranks = stats.rankdata(scores, axis=1)
    placements = [
        np.diff(ranks[:, own] - stats.rankdata(scores[:, own], axis=1), axis=0)[0] / (~own).sum()
        for own in (positive, ~positive)
    ]
    variance = sum(each.var(ddof=1) / len(each) for each in placements)
    return float(placements[0].mean() / np.sqrt(variance))


def auc_power(runs: int) -> Iterator[Line]:
    rng = np.random.default_rng(1)
    for share, lead in ((0.02, 0.45), (0.1, 0.2), (0.5, 0.12)):
        ours, theirs = np.zeros((2, runs))
        for run in range(runs):
            dataset, scores = classifiers(rng, 2000, share, False, lead)
            ours[run] = leads(dataset, scores, [Policy(objective="auc")])[0] > 0
            theirs[run] = delong_z(np.asarray(dataset.y == 1), scores) > stats.norm.ppf(0.975)
        yield (
            f"better AUC: 2,000 rows, {share:.0%} positive",
            "within 5 points of DeLong's test",
            f"{ours.mean():.1%} against {theirs.mean():.1%} ({runs:,} runs)",
            bool(ours.mean() >= theirs.mean() - 0.05),
        )


def _rates(work: str, names: tuple[str, ...], won: BoolArray) -> Line:
    rates = 100 * won.mean(axis=0)
    listed = ", ".join(f"`{name}` {rate:.1f}" for name, rate in zip(names, rates, strict=True))
    return work, f"at most {TARGET}%", f"{listed} ({len(won):,} runs)", rates.max() <= TARGET


def lines(runs: int) -> Iterator[Line]:
    for measure in (no_better_classifiers, worse_by_the_margin, no_better_forecasts, auc_power):
        yield from measure(runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    print_table(lines(parser.parse_args().runs))
