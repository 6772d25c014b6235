"""How often the gate is wrong: `python -m benchmarks.error_rates [--runs N] [--plot FILE.svg]`.

Prints the tables of docs/error-rates.md in their order, and exits 1 if a target is missed. The
`mixle` column needs that package.
"""

import argparse
import importlib.util
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.simulation import scenarios
from benchmarks.simulation.experiments import OneRound
from benchmarks.simulation.gates import Dethrone, Gate, Mixle
from benchmarks.simulation.plot import save_plot
from benchmarks.simulation.scenarios import Scenario
from gate import Policy


class ErrorRateTables:
    def __init__(self, runs: int, seed: int) -> None:
        self.runs, self.seed = runs, seed
        self.rivals: dict[str, Gate] = {
            "`paired_t`": Dethrone(Policy(test="paired_t", reuse_guard=False)),
            "`newey_west`": Dethrone(Policy(test="newey_west", reuse_guard=False)),
        }
        if importlib.util.find_spec("mixle"):
            self.rivals["mixle"] = Mixle()
        self.shares: dict[str, dict[str, float]] = {}
        self.missed = 0

    def in_detail(self, listed: Sequence[Scenario[OneRound]]) -> None:
        details = ("`ci` covers", "`short_series`", "target", "met")
        _header("promoted", "default", *self.rivals, *details)
        for scenario in listed:
            promoted, covered, warned = scenario.experiment.in_detail(
                Policy(), *self._size(scenario)
            )
            shares = self._beside_rivals(scenario, promoted)
            _row(
                scenario.name, *shares, covered, warned, *self._target(scenario, promoted, covered)
            )

    def promoted(self, title: str, listed: Sequence[Scenario[Any]]) -> None:
        targets = any(scenario.at_most or scenario.at_least for scenario in listed)
        _header(title, "default", *self.rivals, *(("target", "met") if targets else ()))
        for scenario in listed:
            promoted = scenario.experiment.promoted(Dethrone(Policy()), *self._size(scenario))
            shares = self._beside_rivals(scenario, promoted)
            _row(scenario.name, *shares, *(self._target(scenario, promoted) if targets else ()))

    def calibration(self) -> None:
        _header("vetoed", "default", "target", "met")
        for scenario in scenarios.CALIBRATION:
            vetoed = scenario.experiment.vetoed(Policy(), *self._size(scenario))
            _row(scenario.name, vetoed, *self._target(scenario, vetoed))

    def _size(self, scenario: Scenario[Any]) -> tuple[int, int]:
        """Each scenario has its own seed, so adding one changes no other."""
        return self.runs, zlib.crc32(scenario.name.encode(), self.seed)

    def _beside_rivals(self, scenario: Scenario[Any], default: float) -> list[float]:
        shares = self.shares[scenario.name] = {"default": default}
        for name, gate in self.rivals.items():
            shares[name] = scenario.experiment.promoted(gate, *self._size(scenario))
        return list(shares.values())

    def _target(self, scenario: Scenario[Any], share: float, covered: float = 1) -> tuple[str, str]:
        if scenario.at_most is not None:
            target, met = f"≤ {scenario.at_most:.1%}", share <= scenario.at_most
        elif scenario.at_least is not None:
            target, met = f"≥ {scenario.at_least:.0%}", share >= scenario.at_least
        else:
            return "", ""
        if scenario.coverage is not None:
            target += f", covers ≥ {scenario.coverage:.0%}"
            met = met and covered >= scenario.coverage
        self.missed += not met
        return target, "yes" if met else "**no**"


def _header(*titles: str) -> None:
    print()
    _row(*titles)
    _row(*["---"] * len(titles))


def _row(*cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:.1%}" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5000, help="simulated runs per cell")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, help="an SVG file to draw the false promotions in")
    options = parser.parse_args(arguments)
    report = ErrorRateTables(options.runs, options.seed)
    report.in_detail(scenarios.NO_BETTER)
    report.promoted("any promoted", scenarios.MANY_TRIES)
    if options.plot:
        save_plot(report.shares, options.plot)
    report.promoted("promoted", scenarios.BETTER)
    report.calibration()
    report.promoted("promoted", scenarios.HARDER)
    return 1 if report.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
