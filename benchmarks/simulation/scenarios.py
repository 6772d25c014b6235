"""What is simulated, and the share of runs that each scenario may or must reach."""

from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

from benchmarks.simulation import groups, noise
from benchmarks.simulation.experiments import (
    Calibration,
    Crowd,
    LateWinner,
    OneRound,
    Retries,
    WeeklyLooks,
)
from benchmarks.simulation.groups import SharedLuck

Experiment = TypeVar("Experiment", covariant=True)


@dataclass(frozen=True)
class Scenario(Generic[Experiment]):
    name: str
    experiment: Experiment
    at_most: float | None = None
    at_least: float | None = None
    # The least share of runs whose interval must hold the true gain.
    coverage: float | None = None


def _ordinary(name: str, gains: noise.Noise, steps: int) -> Scenario[OneRound]:
    return Scenario(f"{name}, {steps} steps", OneRound(gains, steps), at_most=0.035, coverage=0.92)


def _better(steps: int, timed: bool, at_least: float | None = None) -> Scenario[OneRound]:
    experiment = OneRound(noise.shifted(2.8), steps, timed)
    name = f"better by 2.8 SE, {steps} {'steps' if timed else 'untimed rows'}"
    return Scenario(name, experiment, at_least=at_least)


_ORDINARY = {
    "independent": noise.independent,
    "AR(1) 0.5": noise.autoregressive(0.5),
    "overlapping 4-step forecasts": noise.overlapping,
    "Student t(3)": noise.heavy_tailed,
    "skewed, large wins": noise.big_wins,
    "skewed, large losses": noise.big_losses,
    "seasonal variance": noise.seasonal,
}
NO_BETTER = [
    *(_ordinary(name, gains, steps) for name, gains in _ORDINARY.items() for steps in (50, 200)),
    _ordinary("50 sites with a common shock", noise.common_shock, 30),
    Scenario("AR(1) 0.8, 50 steps", OneRound(noise.autoregressive(0.8), 50), at_most=0.06),
    Scenario("AR(1) 0.8, 200 steps", OneRound(noise.autoregressive(0.8), 200), at_most=0.045),
]

_SKEWED_SERIES = noise.autoregressive(0.5, noise.big_losses)
HARDER = [
    Scenario("AR(1) 0.95, 30 steps", OneRound(noise.autoregressive(0.95), 30)),
    Scenario("AR(1) 0.9, 1000 steps", OneRound(noise.autoregressive(0.9), 1000)),
    Scenario("AR(1) 0.95, 200 steps", OneRound(noise.autoregressive(0.95), 200)),
    Scenario("AR(1) 0.5, 100 untimed rows", OneRound(noise.autoregressive(0.5), 100, timed=False)),
    Scenario("AR(1) 0.5 with large losses, 100 steps", OneRound(_SKEWED_SERIES, 100)),
    Scenario("rare large losses, 50 steps", OneRound(noise.rare_losses, 50)),
    Scenario("rare large losses, 500 steps", OneRound(noise.rare_losses, 500)),
    Scenario("accuracy, 100 untimed rows", OneRound(noise.accuracy, 100, timed=False)),
]

# Each kind of series, with the share that may be promoted at any of the lengths.
SHORT_SERIES = {
    "AR(1) 0.5": (noise.autoregressive(0.5), 0.045),
    "overlapping 4-step": (noise.overlapping, 0.045),
    "skewed, large losses": (noise.big_losses, 0.045),
    "AR(1) 0.8": (noise.autoregressive(0.8), 0.095),
}
SHORT_LENGTHS = (
    range(8, 12),
    range(12, 16),
    range(16, 21),
    range(21, 26),
    range(26, 36),
    range(36, 50),
)


def _shared(name: str, layout: groups.Layout, **luck: float) -> Scenario[SharedLuck]:
    return Scenario(name, SharedLuck(layout, luck), at_most=0.035)


GROUPS = [
    *(
        _shared(f"{count} customers{when}", groups.Customers(count, bool(when)), customer=1)
        for when in ("", ", timed")
        for count in (20, 60, 200)
    ),
    _shared("20 customers, faint luck", groups.Customers(20), customer=0.3),
    _shared("60 customers, days with luck too", groups.Customers(60, True), customer=1, date=1),
    _shared("80 questions asked 5 times", groups.Repeats("epoch", 5), id=1),
    _shared("24 week labels in 15 regions", groups.WeekLabels(24), week=1),
    *(_shared(f"{n} seeds", groups.Repeats("seed", n), seed=1) for n in (3, 5, 10)),
    _shared("5 seeds, questions with luck too", groups.Repeats("seed", 5), seed=0.25, id=1),
    *(_shared(f"{n} origins", groups.Origins(n), cutoff=1) for n in (2, 4, 12)),
    _shared("12 origins that overlap, days with luck too", groups.Origins(12, 3), cutoff=1, ds=1),
    Scenario(
        "20 customers, doubled variance, six harmless columns",
        SharedLuck(groups.customers_among_columns, {"customer": 0.18}),
    ),
    Scenario(
        "40 customers, sizes 1/k, doubled variance",
        SharedLuck(partial(groups.unequal_customers, 1), {"customer": 0.095}),
    ),
    Scenario(
        "40 customers, sizes 1/k², doubled variance",
        SharedLuck(partial(groups.unequal_customers, 2), {"customer": 0.072}),
    ),
    Scenario("12 customers", SharedLuck(groups.Customers(12), {"customer": 1})),
    Scenario("24 week labels, AR(1) 0.5", SharedLuck(groups.WeekLabels(24), {"week": 1}, rho=0.5)),
    Scenario("6 origins, AR(1) 0.5", SharedLuck(groups.Origins(6, 3), {"cutoff": 1}, rho=0.5)),
]

BETTER: list[Scenario[OneRound]] = [
    _better(200, True, 0.72),
    _better(200, False),
    _better(50, True),
    _better(50, False),
    Scenario("better by 6 SE, 12 steps", OneRound(noise.shifted(6), 12), at_least=0.8),
]

BETTER_UNDER_RULES: list[Scenario[SharedLuck | LateWinner]] = [
    Scenario("better by 4.5 SE, 1,000 rows, at try 60", LateWinner(1000, 60, 4.5), at_least=0.75),
    Scenario("better by 4.5 SE, 1,000 steps, at try 60", LateWinner(1000, 60, 4.5, timed=True)),
    Scenario(
        "better by 2.8 SE, 2,000 rows beside ten harmless columns",
        SharedLuck(groups.harmless_columns, {}, 2.8),
        at_least=0.72,
    ),
    Scenario(
        "better by 2.8 SE, 60 customers", SharedLuck(groups.Customers(60), {"customer": 1}, 2.8)
    ),
    Scenario("better by 6 SE, 24 week labels", SharedLuck(groups.WeekLabels(24), {"week": 1}, 6)),
    Scenario("better by 6 SE, 5 seeds", SharedLuck(groups.Repeats("seed", 5), {"seed": 1}, 6)),
    Scenario("better by 6 SE, 4 origins", SharedLuck(groups.Origins(4), {"cutoff": 1}, 6)),
]

MANY_TRIES: list[Scenario[Retries | Crowd | WeeklyLooks]] = [
    Scenario("50 retries on one holdout of 100 steps", Retries(100), at_most=0.06),
    Scenario("1,000 retries on one holdout of 100 steps", Retries(100, 1000), at_most=0.085),
    Scenario("ten beside ten clear losers, 100 steps", Crowd(100), at_most=0.035),
    Scenario("52 weekly looks, from 8 steps to 59", WeeklyLooks()),
]

CALIBRATION = [
    *(
        Scenario(f"as well calibrated, {steps} rows", Calibration(steps), at_most=0.065)
        for steps in (50, 200, 1000, 5000)
    ),
    Scenario(
        "as well calibrated, AR(1) 0.6 errors, 200 rows",
        Calibration(200, noise=noise.autoregressive(0.6), unit=0.8),
    ),
    Scenario("SD 0.6 of the right one, 200 rows", Calibration(200, 0.6), at_least=0.95),
    Scenario("SD 0.8 of the right one, 200 rows", Calibration(200, 0.8)),
]
