"""How often the gate is wrong: `python -m benchmarks.error_rates [--runs N] [--table NAME]`.

Prints the tables of docs/error-rates.md in their order, and exits 1 if a target is missed. The
`mixle` column needs that package.
"""

import argparse
import importlib.util
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.simulation import scenarios
from benchmarks.simulation.experiments import OneRound, Retries
from benchmarks.simulation.gates import Dethrone, Gate, Mixle
from benchmarks.simulation.plot import save_plot
from benchmarks.simulation.scenarios import Scenario
from gate import Policy

DEFAULT = Dethrone(Policy())
# Past this many tries, a gate with no memory has promoted in every run.
_MOST_RIVAL_TRIES = 50
# A method of an experiment, what it is to measure, and the name that seeds it.
Cell = tuple[Callable[..., float], Gate | Policy, str]


class ErrorRateTables:
    def __init__(self, runs: int, seed: int, pool: Executor) -> None:
        self.runs, self.seed, self.pool = runs, seed, pool
        self.rivals: dict[str, Gate] = {
            "`paired_t`": Dethrone(Policy(test="paired_t", reuse_guard=False)),
            "`newey_west`": Dethrone(Policy(test="newey_west", reuse_guard=False)),
        }
        if importlib.util.find_spec("mixle"):
            self.rivals["mixle"] = Mixle()
        self.plotted: dict[str, dict[str, float]] = {}
        self.missed = 0

    def one_round(self) -> None:
        listed = scenarios.NO_BETTER
        _header("promoted", "default", *self.rivals, "`ci` covers", "target", "met")
        covered = self._measured(
            [(each.experiment.covered, Policy(), each.name) for each in listed]
        )
        for each, shares, held in zip(
            listed, self._shares(listed, self.rivals), covered, strict=True
        ):
            self.plotted[each.name] = shares
            _row(each.name, *shares.values(), held, *self._target(each, shares["default"], held))

    def short_series(self) -> None:
        _header("most promoted at any length", *scenarios.SHORT_SERIES)
        worst = dict.fromkeys(scenarios.SHORT_SERIES, 0.0)
        for lengths in scenarios.SHORT_LENGTHS:
            most = {
                name: max(
                    self._measured(
                        [(OneRound(noise, n).promoted, DEFAULT, f"{name}, {n}") for n in lengths]
                    )
                )
                for name, (noise, _) in scenarios.SHORT_SERIES.items()
            }
            worst = {name: max(share, most[name]) for name, share in worst.items()}
            _row(f"{lengths[0]} to {lengths[-1]} steps", *most.values())
        targets = [
            self._target(Scenario(name, None, at_most), worst[name])
            for name, (_, at_most) in scenarios.SHORT_SERIES.items()
        ]
        for title, cells in zip(("target", "met"), zip(*targets, strict=True), strict=True):
            _row(title, *cells)

    def promoted(
        self, listed: Sequence[Scenario[Any]], rivals: dict[str, Gate], title: str = "promoted"
    ) -> dict[str, dict[str, float]]:
        targets = any(each.at_most or each.at_least for each in listed)
        _header(title, "default", *rivals, *(("target", "met") if targets else ()))
        found = self._shares(listed, rivals)
        for each, shares in zip(listed, found, strict=True):
            cells = (shares.get(name, "") for name in ("default", *rivals))
            _row(each.name, *cells, *(self._target(each, shares["default"]) if targets else ()))
        return {each.name: shares for each, shares in zip(listed, found, strict=True)}

    def many_tries(self) -> None:
        found = self.promoted(scenarios.MANY_TRIES, self.rivals, "any promoted")
        self.plotted |= {name: shares for name, shares in found.items() if len(shares) > 1}

    def winners(self) -> None:
        self.promoted(scenarios.BETTER, self.rivals)
        self.promoted(scenarios.BETTER_UNDER_RULES, {})

    def calibration(self) -> None:
        listed = scenarios.CALIBRATION
        _header("vetoed", "default", "target", "met")
        vetoed = self._measured([(each.experiment.vetoed, Policy(), each.name) for each in listed])
        for each, share in zip(listed, vetoed, strict=True):
            _row(each.name, share, *self._target(each, share))

    def _measured(self, cells: Sequence[Cell]) -> list[float]:
        """Each scenario has its own seed, so adding one changes no other."""
        started = [
            self.pool.submit(measure, what, self.runs, zlib.crc32(name.encode(), self.seed))
            for measure, what, name in cells
        ]
        return [each.result() for each in started]

    def _shares(
        self, listed: Sequence[Scenario[Any]], rivals: dict[str, Gate]
    ) -> list[dict[str, float]]:
        gates = [{"default": DEFAULT, **({} if _is_long(each) else rivals)} for each in listed]
        cells = [
            (each.experiment.promoted, gate, each.name)
            for each, named in zip(listed, gates, strict=True)
            for gate in named.values()
        ]
        shares = iter(self._measured(cells))
        return [{name: next(shares) for name in named} for named in gates]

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


TABLES: dict[str, Callable[[ErrorRateTables], object]] = {
    "one-round": ErrorRateTables.one_round,
    "short-series": ErrorRateTables.short_series,
    "groups": lambda report: report.promoted(scenarios.GROUPS, {}),
    "many-tries": ErrorRateTables.many_tries,
    "winners": ErrorRateTables.winners,
    "calibration": ErrorRateTables.calibration,
    "harder": lambda report: report.promoted(scenarios.HARDER, report.rivals),
}


def _is_long(scenario: Scenario[Any]) -> bool:
    experiment = scenario.experiment
    return isinstance(experiment, Retries) and experiment.tries > _MOST_RIVAL_TRIES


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
    parser.add_argument("--table", action="append", choices=TABLES, help="default: all of them")
    parser.add_argument("--jobs", type=int, help="processes; default: one a core")
    parser.add_argument("--plot", type=Path, help="an SVG file to draw the false promotions in")
    options = parser.parse_args(arguments)
    with ProcessPoolExecutor(options.jobs) as pool:
        report = ErrorRateTables(options.runs, options.seed, pool)
        for name in options.table or TABLES:
            TABLES[name](report)
    if options.plot and not options.table:
        save_plot(report.plotted, options.plot)
    return 1 if report.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
