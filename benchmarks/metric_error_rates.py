"""How often the gate promotes on each metric of the whole sample: no better, and better."""

import argparse
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from scipy import special, stats

from benchmarks.table import Line, print_table
from gate import Policy, judge
from gate.checks.effect import rows_lacking
from gate.pairing.alignment import align
from gate.pairing.pair import Pair
from scoring import score
from scoring.arrays import BoolArray, FloatArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds import Distribution, Point, Probabilities
from scoring.labels import Labels
from scoring.predictions import Predictions
from scoring.rows import Rows

TARGET = 3.5
OF_CLASSES = (
    *("auc", "average_precision", "recall_at_precision"),
    *("f1", "precision", "recall", "balanced_accuracy"),
)
OF_FORECASTS = ("mase", "rmsse", "wape", "mape", "rmse", "scaled_wis", "scaled_crps")
# Rows, the share of positives, and how many draws they get for each one of `--runs`.
SIZES = ((200, 0.02, 0.3), (200, 0.1, 1), (200, 0.5, 1), (2000, 0.02, 1), (20_000, 0.02, 1))
Sample = tuple[Dataset, Sequence[Predictions]]
# From a generator and `--runs`: the target, what was measured, and whether that meets it.
Cell = Callable[[Generator, int], tuple[str, str, bool]]


def _pairs(sample: Sample, policies: Sequence[Policy], looks: Sequence[int]) -> Iterator[Pair]:
    """For each look at the first so many rows, one for each policy."""
    named = frozenset().union(*(each.scoring_options().objectives for each in policies))
    options = replace(policies[0].scoring_options(), objectives=named)
    fits = [score(Candidate(f"{n}", fit), sample[0], options) for n, fit in enumerate(sample[1])]
    for size in looks:
        old, new = (fit[:size] if size < len(fit) else fit for fit in fits)
        aligned = align(old, [new], policies[0])
        for policy in policies:
            own = replace(aligned, objective=str(policy.objective))
            yield Pair(own, aligned.challengers[0], policy)


def _lead(pair: Pair) -> float:
    """1 where the challenger passes the paired test, and -1 where the champion would.

    The other checks could only veto that.
    """
    test = pair.test
    return float(np.sign(test.delta) * (test.p_value < pair.policy.alpha * test.level_share))


def passes(sample: Sample, policies: Sequence[Policy]) -> list[bool]:
    """Whether it passes the paired test, on enough rows."""
    pairs = _pairs(sample, policies, [len(sample[0].rows)])
    return [_lead(pair) > 0 and not rows_lacking(pair, pair.policy.alpha) for pair in pairs]


def leads(sample: Sample, policies: Sequence[Policy], looks: Sequence[int] = ()) -> FloatArray:
    """Looks x policies."""
    pairs = _pairs(sample, policies, looks or [len(sample[0].rows)])
    return np.reshape(list(map(_lead, pairs)), (-1, len(policies)))


def _class_policies(share: float, test: str = "auto") -> list[Policy]:
    stated = {"threshold": 1.2, "min_precision": min(0.85, 0.2 + 3 * share), "test": test}
    return [Policy.model_validate({"objective": name, **stated}) for name in OF_CLASSES]


def classifiers(
    rng: Generator,
    size: int,
    share: float,
    grouped: bool = False,
    lead: float = 0.0,
    alike: float = 0.5,
    daily: int | None = None,
) -> Sample:
    """Binormal scores that correlate at `alike`. In a group of five, each has luck of its own."""
    y = rng.random(size) < share
    rows = Rows.build(size, np.arange(float(size)) // daily if daily else None)
    own = rng.normal(size=(2, size))
    if grouped:
        group = np.arange(size) // 5
        y = np.where(rng.random(size) < 0.5, y, y[5 * group])
        own = (own + rng.normal(size=(2, size))[:, group]) / np.sqrt(2)
        rows = replace(rows, attributes={"customer": Labels.from_arrow(pa.array(group))})
    noise = np.sqrt(alike) * rng.normal(size=size) + np.sqrt(1 - alike) * own
    scores = noise + np.outer([1.5, 1.5 + lead], y)
    return Dataset(y.astype(np.float64), rows), [Point(values=each) for each in scores]


def five_classes(rng: Generator, size: int) -> Sample:
    """Each class is half as common as the one before."""
    shares = 0.5 ** np.arange(5) / 1.9375
    y = rng.choice(5, size, p=shares)
    noise = (rng.normal(size=(size, 5)) + rng.normal(size=(2, size, 5))) / np.sqrt(2)
    values = special.softmax(np.log(shares) + 1.5 * (noise + 1.5 * np.eye(5)[y]), axis=2)
    fits = [Probabilities(classes=list(range(5)), values=each) for each in values]
    return Dataset(y.astype(np.float64), Rows.build(size)), fits


def forecasts(rng: Generator, steps: int) -> Sample:
    """Ten series that span three magnitudes, with heavy-tailed errors and 24 training steps."""
    time, series = np.divmod(np.arange(10 * (24 + steps)), 10)
    rows = Rows.build(len(time), time * 1.0, {"id": Labels.from_arrow(pa.array(series))})
    level = 2.0**series
    y = level * (20 + rng.normal(size=len(time)))
    means = level * (20 + 0.7 * rng.standard_t(5, (2, len(time))))
    fits = [Distribution(family="normal", params={"mean": each, "sd": level}) for each in means]
    return Dataset(y, rows, holdout_after=23.0), fits


def no_better(
    draw: Callable[[Generator], Sample],
    policies: Sequence[Policy],
    part: float,
    looks: Sequence[int] = (),
) -> Cell:
    """Exchangeable fits make two runs of one draw, each as the challenger in turn."""

    def measure(rng: Generator, runs: int) -> tuple[str, str, bool]:
        found = np.array([leads(draw(rng), policies, looks) for _ in range(round(runs * part))])
        return _rates(policies, np.r_[found > 0, found < 0].any(axis=1))

    return measure


def at_the_margin(size: int, share: float, alike: float, worse: bool = True) -> Cell:
    """Each margin is the worse challenger's loss on a million rows."""
    draw = partial(classifiers, share=share, alike=alike)
    loss = 0.3 if alike <= 0.5 else 0.1

    def measure(rng: Generator, runs: int) -> tuple[str, str, bool]:
        truth = _pairs(draw(rng, 10**6, lead=-loss), _class_policies(share), [10**6])
        policies = [
            pair.policy.model_copy(update={"margin": pair.scores[0] - pair.scores[1]})
            for pair in truth
        ]
        draws = (draw(rng, size, lead=-loss * worse) for _ in range((4 if worse else 1) * runs))
        found = _rates(policies, np.array([passes(each, policies) for each in draws]))
        return found if worse else ("", found[1], True)

    return measure


def moved_threshold(step: float, rng: Generator, runs: int) -> tuple[str, str, bool]:
    """One score, cut as far below its best threshold for the champion as above for the other."""
    policies, found = [Policy(objective="balanced_accuracy", threshold=0.75)], []
    for _ in range(4 * runs):
        y = rng.random(2000) < 0.02
        scores = 1.5 * y + rng.normal(size=2000)
        fits = [Point(values=scores + step), Point(values=scores - step)]
        found.append(passes((Dataset(y * 1.0, Rows.build(2000)), fits), policies))
    return _rates(policies, np.array(found))


def against_choices(lead: float, rng: Generator, runs: int) -> tuple[str, str, bool]:
    """The whole gate, where the champion is sent as its scores cut at 1.2."""
    policy, won = Policy(objective="auc"), np.zeros((2 * runs, 2), np.bool_)
    for run in range(2 * runs):
        dataset, (old, new) = classifiers(rng, 2000, 0.1, lead=lead)
        assert isinstance(old, Point)
        fits = Candidate("old", Point(values=(old.values > 1.2) * 1.0)), Candidate("new", new)
        champion, challenger = (score(each, dataset, policy.scoring_options()) for each in fits)
        (verdict,) = judge(champion, [challenger], policy).verdicts
        won[run] = verdict.promote, verdict.delta > 0 and verdict.p_value < policy.alpha
    promoted, outranking = 100 * won.mean(axis=0)
    measured = f"{promoted:.1f}%, where {outranking:.1f}% win on AUC ({len(won):,} runs)"
    return (
        ("", measured, True) if lead > 0 else (f"at most {TARGET}%", measured, promoted <= TARGET)
    )


def delong_z(positive: BoolArray, scores: FloatArray) -> float:
    """From the placements of each class among the other, by ranks."""
    ranks = stats.rankdata(scores, axis=1)
    placements = [
        np.diff(ranks[:, own] - stats.rankdata(scores[:, own], axis=1), axis=0)[0] / (~own).sum()
        for own in (positive, ~positive)
    ]
    variance = sum(each.var(ddof=1) / len(each) for each in placements)
    return float(placements[0].mean() / np.sqrt(variance))


def auc_power(share: float, lead: float, rng: Generator, runs: int) -> tuple[str, str, bool]:
    ours, theirs = np.zeros((2, runs))
    for run in range(runs):
        dataset, fits = classifiers(rng, 2000, share, False, lead)
        scores = np.array([fit.values for fit in fits if isinstance(fit, Point)])
        ours[run] = leads((dataset, fits), [Policy(objective="auc")])[0, 0] > 0
        theirs[run] = delong_z(np.asarray(dataset.y == 1), scores) > stats.norm.ppf(0.975)
    return (
        "within 5 points of DeLong's test",
        f"{ours.mean():.1%} against {theirs.mean():.1%} ({runs:,} runs)",
        bool(ours.mean() >= theirs.mean() - 0.05),
    )


def _rates(policies: Sequence[Policy], won: BoolArray) -> tuple[str, str, bool]:
    rates = 100 * won.mean(axis=0)
    listed = (f"`{each.objective}` {rate:.1f}" for each, rate in zip(policies, rates, strict=True))
    return f"at most {TARGET}%", f"{', '.join(listed)} ({len(won):,} runs)", rates.max() <= TARGET


def cells() -> Iterator[tuple[str, Cell]]:
    for (size, share, part), grouped in product(SIZES, (False, True)):
        name = f"{size:,} rows, {share:.0%} positive{', grouped' if grouped else ''}"
        draw = partial(classifiers, size=size, share=share, grouped=grouped)
        yield name, no_better(draw, _class_policies(share), part)
    for average in ("macro", "weighted", "micro"):
        names = (name for name in OF_CLASSES if name != "recall_at_precision")
        policies = [Policy.model_validate({"objective": n, "average": average}) for n in names]
        draw = partial(five_classes, size=400)
        yield f"five classes, 400 rows, `{average}`", no_better(draw, policies, 1)
    policies = _class_policies(0.1, "sequential")
    draw = partial(classifiers, size=5000, share=0.1)
    looks = np.geomspace(100, 5000, 20).round().astype(int).tolist()
    yield "`sequential`: 100 to 5,000 rows", no_better(draw, policies, 0.5, looks)
    draw = partial(classifiers, size=2080, share=0.1, daily=20)
    yield "`sequential`: 8 to 104 days", no_better(draw, policies, 0.5, range(160, 2081, 80))
    for size, share, alike in ((200, 0.1, 0.5), (2000, 0.02, 0.5), (2000, 0.02, 0.99)):
        name = f"{size:,} rows, {share:.0%} positive{', near twins' if alike > 0.5 else ''}"
        yield f"worse by the `margin`: {name}", at_the_margin(size, share, alike)
        yield f"equal, under that `margin`: {name}", at_the_margin(size, share, alike, False)
    for step in (0.05, 0.1, 0.2):
        yield f"a threshold moved by {2 * step} SD", partial(moved_threshold, step)
    for lead in (-0.2, 0.0, 0.5):
        yield f"against chosen classes: {lead:+} SD", partial(against_choices, lead)
    policies = [Policy(objective=name) for name in OF_FORECASTS]
    for steps, part in ((20, 1), (200, 4)):
        draw = partial(forecasts, steps=steps)
        yield f"10 series, {steps} steps", no_better(draw, policies, part)
    policies = [Policy(objective=name, test="sequential") for name in OF_FORECASTS]
    draw = partial(forecasts, steps=104)
    yield "`sequential`: 10 series", no_better(draw, policies, 0.5, range(80, 1041, 40))
    for share, lead in ((0.02, 0.45), (0.1, 0.2), (0.5, 0.12)):
        yield f"better AUC: 2,000 rows, {share:.0%} positive", partial(auc_power, share, lead)


def lines(runs: int, only: str) -> Iterator[Line]:
    for name, measure in cells():
        if only in name:
            yield name, *measure(np.random.default_rng(zlib.crc32(name.encode())), runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--only", default="", help="Run the settings whose names hold this text.")
    print_table(lines(**vars(parser.parse_args())))
