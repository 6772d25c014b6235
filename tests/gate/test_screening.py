"""A screen must let through every earlier round that the whole footprints would match."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gate import Attempt
from gate.reuse.footprint import Footprint
from gate.reuse.outline import HashProbe, Outline
from gate.reuse.screening import TimeSpan
from scoring.hashing import hash_numbers
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.trace import Scores, Trace

POPULATION = 100_000
OUTCOMES = {
    "continuous": lambda random: random.normal(size=POPULATION),
    "rounded": lambda random: random.normal(size=POPULATION).round(3),
    "single precision": lambda random: random.normal(size=POPULATION).astype(np.float32),
    "counts": lambda random: random.negative_binomial(1, 0.2, POPULATION),
    "classes": lambda random: random.random(POPULATION) < 0.5,
    "rare class": lambda random: random.random(POPULATION) < 0.08,
}
PLACES = ("bare", "ids", "respelled ids", "renumbered", "one time", "timed")


def champion(random, y, guesses, members, places, classifier):
    size, time, keys = len(members), None, {}
    if places == "timed":
        time = members.astype(np.float64)
    elif places != "bare":
        prefix = random.choice(["a", "b"]) if places == "respelled ids" else ""
        ids = range(size) if places == "renumbered" else members
        keys = {"id": Labels.of([f"{prefix}{each}" for each in ids])}
        time = np.full(size, float(random.integers(2))) if places == "one time" else None
    observed = y[members].astype(np.float64)
    # Some outcomes are revised, and a champion may draw its predictions afresh.
    revised = random.random(size) < random.choice([0, 0, 0.05, 0.12, 1])
    observed[revised] = random.choice(y, revised.sum())
    predicted = guesses[members] + random.choice([0, 0, random.random()])
    scores = Scores({"brier" if classifier else "crps": np.zeros(size)})
    trace = Trace(
        "old", "point", Rows.build(size, time, keys), observed, scores, hash_numbers(predicted)
    )
    return replace(trace, kind=random.choice(["point", "point", "point", "samples"]))


def passes(earlier, later):
    if isinstance(earlier.screen, TimeSpan) != isinstance(later.screen, TimeSpan):
        return True
    if isinstance(later.screen, TimeSpan):
        return (
            earlier.screen.first <= later.screen.last and earlier.screen.last >= later.screen.first
        )
    return later.screen.may_match([earlier.screen.outline()])[0]


@pytest.mark.parametrize("outcomes", OUTCOMES)
@pytest.mark.simulation
def test_no_match_is_screened_out(outcomes):
    random, seen = np.random.default_rng(0), Counter()
    y, classifier = OUTCOMES[outcomes](random), "class" in outcomes
    exact = random.normal(size=POPULATION)
    for _ in range(900):
        guesses = exact.round() if random.random() < 0.2 else exact
        size, other_size = random.choice([30, 200, 200, 200], 2)
        start = random.integers(POPULATION - 1000)
        shift = random.choice([0, 0, size // 2, size - 8, size - 1, size, 500])
        first, second = np.arange(start, start + size), np.arange(other_size) + start + shift
        places = random.choice(PLACES, 2) if random.random() < 0.2 else [random.choice(PLACES)] * 2
        earlier, later = (
            Footprint(champion(random, y, guesses, members, each, classifier))
            for members, each in zip((first, second), places, strict=True)
        )
        (matches,), _ = later.overlap([Attempt(earlier.hashed.to_keep(), {})])
        seen[matches, passes(earlier, later)] += 1
    assert seen[True, False] == 0
    assert min(seen[True, True], seen[False, False]) > 30


@pytest.mark.parametrize("size", [1, 100, 50_000])
def test_one_shared_hash_is_enough(size):
    ours, theirs = np.random.default_rng(0).integers(2**64, size=(2, size), dtype=np.uint64)
    probe = HashProbe(ours)
    apart = Outline.of(theirs, b"")
    for shared in (ours[0], ours.min(), ours.max()):
        theirs[-1] = shared
        assert probe.meets([apart, Outline.of(theirs, b""), apart]) == [False, True, False]
