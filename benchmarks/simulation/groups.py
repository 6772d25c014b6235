"""Rows that share their luck, in the files that people keep them in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from numpy.random import Generator

from app.readers import read_sources
from app.readers.options import ReadOptions
from app.readers.sources import FitSource, Sources
from benchmarks.simulation.gates import Gate
from benchmarks.simulation.noise import autoregressive
from scoring.arrays import IntArray
from scoring.options import ScoringOptions
from scoring.rows import Rows
from scoring.tracing import score

# The columns that describe the rows, one line for each row.
Layout = Callable[[Generator], pd.DataFrame]
_RUNS_PER_LAYOUT = 200
_FIRST_DAY = np.datetime64("2025-01-01")


@dataclass(frozen=True)
class Customers:
    """With eight rows each on average. With a time, they come on any of 100 days."""

    count: int
    timed: bool = False

    def __call__(self, rng: Generator) -> pd.DataFrame:
        size, shares = 8 * self.count, rng.dirichlet(np.full(self.count, 4))
        owners = np.r_[np.arange(self.count), rng.choice(self.count, size - self.count, p=shares)]
        names = [f"c{owner}" for owner in rng.permutation(owners)]
        frame = pd.DataFrame({"id": range(size), "customer": names})
        return frame.assign(date=_FIRST_DAY + rng.integers(0, 100, size)) if self.timed else frame


@dataclass(frozen=True)
class Repeats:
    """The same 80 questions, once for each value of a column."""

    column: str
    count: int

    def __call__(self, _: Generator) -> pd.DataFrame:
        return _crossed(id=80, **{self.column: self.count})


@dataclass(frozen=True)
class WeekLabels:
    count: int

    def __call__(self, _: Generator) -> pd.DataFrame:
        frame = _crossed(week=self.count, region=15)
        labels = [f"{2019 + week // 52} W{week % 52 + 1:02}" for week in frame["week"]]
        return frame.assign(week=labels, region="r" + frame["region"].astype(str))


@dataclass(frozen=True)
class Origins:
    """A backtest of five series, 12 days ahead."""

    count: int
    days_apart: int = 12

    def __call__(self, _: Generator) -> pd.DataFrame:
        frame = _crossed(cutoff=self.count, ds=12, unique_id=5)
        cutoff = _FIRST_DAY + self.days_apart * frame["cutoff"].to_numpy()
        return frame.assign(cutoff=cutoff, ds=cutoff + 1 + frame["ds"].to_numpy())


def _crossed(**counts: int) -> pd.DataFrame:
    levels = [range(count) for count in counts.values()]
    return pd.MultiIndex.from_product(levels, names=list(counts)).to_frame(index=False)


def harmless_columns(rng: Generator) -> pd.DataFrame:
    counts = (2, 5, 12, 20, 24, 30, 50, 100, 200, 500)
    columns = {f"x{count}": [f"v{v}" for v in rng.integers(0, count, 2000)] for count in counts}
    return pd.DataFrame({"id": range(2000), **columns})


def customers_among_columns(rng: Generator) -> pd.DataFrame:
    counts = (20, 24, 30, 50, 100, 200)
    columns = {f"x{count}": [f"v{v}" for v in rng.integers(0, count, 600)] for count in counts}
    customers = [f"c{v}" for v in rng.integers(0, 20, 600)]
    return pd.DataFrame({"id": range(600), "customer": customers, **columns})


def unequal_customers(power: float, rng: Generator) -> pd.DataFrame:
    """Of 40 customers, the k-th largest has 300 / k^power rows, rounded up."""
    sizes = np.ceil(300 / np.arange(1, 41) ** power).astype(np.intp)
    owners = rng.permutation(np.repeat(rng.permutation(40), sizes))
    return pd.DataFrame({"id": range(len(owners)), "customer": [f"c{v}" for v in owners]})


@dataclass(frozen=True)
class SharedLuck:
    """Each row's gain is its own standard normal, plus one draw for each of its groups."""

    layout: Layout
    # The SD of that draw, by column.
    luck: Mapping[str, float]
    # The true gain, in standard errors of the mean gain.
    better_by: float = 0.0
    # Between the draws of neighbouring values.
    rho: float = 0.0

    def promoted(self, gate: Gate, runs: int, seed: int) -> float:
        rng, total = np.random.default_rng(seed), 0
        for start in range(0, runs, _RUNS_PER_LAYOUT):
            frame, size = self.layout(rng), min(_RUNS_PER_LAYOUT, runs - start)
            gains, variance = rng.normal(size=(size, len(frame))), float(len(frame))
            for column, sd in self.luck.items():
                group, values = pd.factorize(frame[column], sort=True)
                draws = autoregressive(self.rho)(rng, size, len(values))
                gains += sd * np.sqrt(1 - self.rho**2) * draws[:, group]
                variance += sd**2 * np.sum(np.bincount(group) ** 2)
            gains += self.better_by * np.sqrt(variance) / len(frame)
            rows, lines = _as_read(frame)
            total += int(gate.promotes(gains[:, None, lines], rows, ()).sum())
        return total / runs


def _as_read(frame: pd.DataFrame) -> tuple[Rows, IntArray]:
    """The rows that the readers find in the files, and the line of the frame that each one is."""
    # Each prediction is off by its line's number.
    line = np.arange(len(frame), dtype=np.float64)
    with TemporaryDirectory() as folder:
        table, fit = Path(folder, "table.csv"), Path(folder, "old.csv")
        if "id" in frame and frame["id"].is_unique:
            frame.assign(y=0.5).to_csv(table, index=False)
            frame.filter(["id", "date"]).assign(prediction=line + 0.5).to_csv(fit, index=False)
            sources = Sources((FitSource("old", fit),), observed=table)
        elif "id" in frame:
            frame.assign(loss=line).to_csv(fit, index=False)
            sources = Sources((FitSource("old", fit),))
        else:
            frame.assign(y=0.5, old=line + 0.5).to_csv(table, index=False)
            sources = Sources((FitSource("old"),), table=table)
        reading = read_sources(sources, ReadOptions())
    (candidate,) = reading.fits
    assert candidate is not None
    trace = score(candidate, reading.dataset, ScoringOptions())
    errors = trace.scores.objectives
    return trace.rows, errors["loss" if "loss" in errors else "absolute_error"].astype(np.intp)
