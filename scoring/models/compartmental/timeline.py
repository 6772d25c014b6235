"""One series of a dataset as the stops that the filter makes on its way through time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.models.compartmental.structure import MAX_COUNT, Structure
from scoring.models.forecasts import covariate, observations
from scoring.models.parameters import bad_model, listed
from scoring.models.segments import key_hashes
from scoring.models.time_grid import Spacing, days, refuse_digit_dates, regular_grid
from scoring.times import check_comparable, parse_moment


class Timeline(NamedTuple):
    """A stop is a time with rows, or one at which a stream's period begins."""

    # Since the model's start.
    times: FloatArray
    # How many equal steps lead to each stop from the one before.
    substeps: IntArray
    # stops x streams; NaN where there is no observation.
    y: FloatArray
    # stops x streams: whether the stream's tallies start again after this stop.
    resets: BoolArray
    # stops x (streams + 1) x covariates: those of each stream's row, then those for the rates.
    covariates: FloatArray
    # Each stop's place among the scored ones, or -1.
    slots: IntArray


@dataclass(frozen=True, eq=False)
class Layout:
    """What each row of a dataset is to the model."""

    dataset: Dataset
    structure: Structure
    series_keys: list[str]
    stream: IntArray
    time: FloatArray
    # When the row's incidence began to be counted, where that is not at its stream's last row.
    opens: FloatArray

    @classmethod
    def of(
        cls, dataset: Dataset, structure: Structure, key: str, start: str | float, spacing: Spacing
    ) -> Self:
        rows = dataset.rows
        refuse_digit_dates(rows)
        clock = np.arange(1.0, len(rows) + 1) if rows.time is None else rows.time
        origin = parse_moment(start, "start")
        check_comparable(clock, origin, "start")
        offset = days(np.array([origin]))[0]
        with np.errstate(over="ignore"):
            time = days(clock) - offset
        if (time < 0).any():
            message = "The dataset has rows before the model's `start`."
            raise RefusalError("bad_time", message, rows.describe(time < 0))
        y = observations(dataset)
        if (wrong := (y < 0) | (y > MAX_COUNT) | (y > np.floor(y))).any():
            message = f"Its streams are counts, so `y` must be whole, from 0 to {MAX_COUNT:g}."
            raise RefusalError("bad_model", message, rows.describe(wrong))
        stream = _stream_numbers(dataset, structure, key)
        series_keys = [name for name in rows.keys if name != key]
        opens = np.full(len(rows), np.nan)
        for number in np.unique(stream).tolist():
            if spacing == "regular" and rows.time is not None and structure.incidences(number):
                own = dataset.order[stream[dataset.order] == number]
                opens[own] = _period_starts(dataset, own, series_keys) - offset
        return cls(dataset, structure, series_keys, stream, time, opens)

    def one_per_time(self, rows: IntArray) -> IntArray:
        return rows[np.unique(self.time[rows], return_index=True)[1]]

    def stops(self, history: IntArray) -> FloatArray:
        opens = self.opens[history]
        return np.union1d(self.time[history], opens[opens > 0])

    def timeline(
        self, history: IntArray, targets: IntArray, dt: float, covariates: Sequence[str]
    ) -> Timeline:
        """`history` and `targets` are rows of the dataset, in time order."""
        times = self.stops(history)
        stop, stream = np.searchsorted(times, self.time[history]), self.stream[history]
        shape = (len(times), len(self.structure.streams))
        y, resets = np.full(shape, np.nan), np.zeros(shape, dtype=np.bool_)
        y[stop, stream] = observations(self.dataset)[history]
        resets[stop, stream] = True
        opening = self.opens[history] > 0
        resets[np.searchsorted(times, self.opens[history][opening]), stream[opening]] = True
        scored = np.unique(np.searchsorted(times, self.time[targets]))
        slots = np.full(len(times), -1, dtype=np.intp)
        slots[scored] = np.arange(len(scored))
        values = np.zeros((shape[0], shape[1] + 1, len(covariates)))
        for column, name in enumerate(covariates):
            self._fill_covariate(values[:, :, column], name, history, stop)
        return Timeline(times, substeps(times, dt).astype(np.intp), y, resets, values, slots)

    def _fill_covariate(
        self, values: FloatArray, name: str, history: IntArray, stop: IntArray
    ) -> None:
        reads = np.array([any(name in q.names for q in each) for each in self.structure.observed])
        read = reads[self.stream[history]] & ~np.isnan(observations(self.dataset)[history])
        values[stop[read], self.stream[history[read]]] = covariate(
            self.dataset, name, history[read]
        )
        if not any(name in rate.names for rate in self.structure.rates):
            return
        given = covariate(self.dataset, name, history)
        # A row's value drives the time that leads up to it.
        values[:, -1] = given[np.searchsorted(stop, np.arange(len(values)))]
        if (differ := values[stop, -1] != given).any():
            raise RefusalError(
                "bad_model",
                f"Covariate `{name}` drives a rate, so the streams must agree on it at each time.",
                self.dataset.rows[history].describe(differ),
            )


def substeps(times: FloatArray, dt: float) -> FloatArray:
    # The allowance keeps 0.3 / 0.1 from rounding up to 4.
    with np.errstate(over="ignore"):
        return np.ceil(np.diff(times, prepend=0.0) / dt * (1 - 1e-9))


def _stream_numbers(dataset: Dataset, structure: Structure, key: str) -> IntArray:
    names = [stream.name for stream in structure.streams]
    if key not in dataset.rows.keys:
        if len(names) > 1:
            raise bad_model(f"With several streams, the key `{key}` must name each row's stream.")
        return np.zeros(len(dataset.rows), dtype=np.intp)
    column = dataset.rows.keys[key]
    numbers = np.array([names.index(n) if n in names else -1 for n in column.names.to_pylist()])
    stream = np.asarray(numbers[column.codes], dtype=np.intp)
    if (stream < 0).any():
        message = f"The dataset has streams that the model lacks; it has {listed(names)}."
        raise RefusalError("bad_model", message, dataset.rows.describe(stream < 0))
    return stream


def _period_starts(dataset: Dataset, own: IntArray, series_keys: Sequence[str]) -> FloatArray:
    """For one stream's rows, when each period began; NaN where the row before marks that."""
    rows = dataset.rows[own]
    assert rows.time is not None
    series = key_hashes(rows, series_keys)
    if len(np.unique(series)) == len(rows):
        return np.full(len(rows), np.nan)
    grid = regular_grid(rows, series)
    order = np.argsort(series, kind="stable")
    follows = (np.diff(grid.steps[order]) == 1) & (series[order][1:] == series[order][:-1])
    starts = grid.step_before(rows.time)
    starts[order[1:][follows]] = np.nan
    return starts
