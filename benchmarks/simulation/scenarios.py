"""What is simulated, and the share of runs that each scenario may or must reach."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from benchmarks.simulation import noise
from benchmarks.simulation.experiments import Calibration, Crowd, OneRound, Retries, WeeklyLooks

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
    experiment = OneRound(noise.shifted(2.8), steps, timed, true_gain=2.8 / steps**0.5)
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
    Scenario("independent, 8 steps", OneRound(noise.independent, 8)),
    Scenario("skewed, large losses, 12 steps", OneRound(noise.big_losses, 12)),
    Scenario("AR(1) 0.5, 20 steps", OneRound(noise.autoregressive(0.5), 20)),
    Scenario("AR(1) 0.8, 14 steps", OneRound(noise.autoregressive(0.8), 14)),
    Scenario("AR(1) 0.9, 1000 steps", OneRound(noise.autoregressive(0.9), 1000)),
    Scenario("AR(1) 0.95, 200 steps", OneRound(noise.autoregressive(0.95), 200)),
    Scenario("AR(1) 0.5, 100 untimed rows", OneRound(noise.autoregressive(0.5), 100, timed=False)),
    Scenario("AR(1) 0.5 with large losses, 100 steps", OneRound(_SKEWED_SERIES, 100)),
    Scenario("rare large losses, 50 steps", OneRound(noise.rare_losses, 50)),
    Scenario("rare large losses, 500 steps", OneRound(noise.rare_losses, 500)),
    Scenario("accuracy, 100 untimed rows", OneRound(noise.accuracy, 100, timed=False)),
]

BETTER = [_better(200, True, 0.72), _better(200, False), _better(50, True), _better(50, False)]

MANY_TRIES: list[Scenario[Retries | Crowd | WeeklyLooks]] = [
    Scenario("50 retries on one holdout of 100 steps", Retries(100), at_most=0.06),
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
