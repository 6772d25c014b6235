"""Divides a dataset into segments: one for each series and training end."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoring.arrays import BoolArray, HashArray, IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.hashing import combine
from scoring.labels import Labels
from scoring.models.parameters import ParamSet, PosteriorDraws, bad_model, listed, too_large
from scoring.outcomes import unobserved
from scoring.rows import Rows
from scoring.times import TimeArray, check_comparable, parse_times

MAX_SEGMENTS = 50_000


@dataclass(frozen=True, eq=False)
class Segment:
    # Of the parameter set that it runs.
    posterior: PosteriorDraws
    # The dataset's rows of one series in time order, from its first to the last that is forecast.
    history: IntArray
    # The rows from here on are this parameter set's to forecast; earlier ones only feed the filter.
    first: int

    def targets(self, wanted: BoolArray) -> IntArray:
        """Where in `history` the wanted rows of this segment are."""
        return self.first + np.flatnonzero(wanted[self.history[self.first :]])


def training_ends(sets: Sequence[ParamSet]) -> TimeArray | None:
    ends = [each.train_end for each in sets if each.train_end is not None]
    if ends and len(ends) < len(sets):
        raise bad_model("Give every one of `param_sets` a `train_end`, or none.")
    return parse_times(ends, "train_end") if ends else None


def key_hashes(rows: Rows, names: Sequence[str]) -> HashArray:
    """One hash per row, of its values in these key columns."""
    return _hash_columns([rows.keys[name] for name in names], len(rows))


def param_set_of_rows(sets: Sequence[ParamSet], rows: Rows) -> IntArray:
    """For each row, the set with its keys and the latest training end before it; else -1."""
    names = sorted(sets[0].keys)
    if any(sorted(each.keys) != names for each in sets):
        raise bad_model("Every one of `param_sets` must name the same `keys`.")
    if unknown := [name for name in names if name not in rows.keys]:
        raise bad_model(f"`param_sets` names {listed(unknown)}, but the dataset has no such key.")
    columns = [Labels.of([each.keys[name] for each in sets]) for name in names]
    set_group, groups = pd.factorize(_hash_columns(columns, len(sets)))
    row_group = pd.Index(groups).get_indexer(key_hashes(rows, names))
    set_era, row_era, eras = _eras(training_ends(sets), rows, len(sets))
    slots = set_group * eras + set_era
    if len(np.unique(slots)) < len(sets):
        raise bad_model("Two of `param_sets` have the same `keys` and `train_end`.")
    order = np.argsort(slots)
    found = np.searchsorted(slots[order], row_group * eras + row_era, side="right") - 1
    owned = (found >= 0) & (set_group[order[found]] == row_group)
    return np.asarray(np.where(owned, order[found], -1), dtype=np.intp)


def segments_of(
    sets: Sequence[ParamSet], draws: list[PosteriorDraws], dataset: Dataset, series_keys: list[str]
) -> list[Segment]:
    """The segments that have an observation to forecast, series by series."""
    if split := sorted(set(sets[0].keys) & set(dataset.rows.keys) - set(series_keys)):
        raise bad_model(f"The streams share their parameters; drop {listed(split)} from `keys`.")
    owner = param_set_of_rows(sets, dataset.rows)
    hashes = key_hashes(dataset.rows, series_keys)
    order = dataset.order[np.argsort(hashes[dataset.order], kind="stable")]
    series, owner = hashes[order], owner[order]
    # Training ends before the holdout own rows that are never scored.
    needed = dataset.scored if sets[0].train_end is not None else ~unobserved(dataset.y)
    at = np.flatnonzero(needed[order] & (owner >= 0))
    if not at.size:
        raise RefusalError("no_rows", "No observed row has the keys and times of `param_sets`.")
    breaks = np.flatnonzero((series[at][1:] != series[at][:-1]) | (np.diff(owner[at]) != 0)) + 1
    if len(breaks) >= MAX_SEGMENTS:
        raise too_large(
            f"It needs {len(breaks) + 1:,} runs, one for each series and training end; the limit "
            f"is {MAX_SEGMENTS:,}. Each combination of keys is a series."
        )
    firsts, lasts = at[np.r_[0, breaks]], at[np.r_[breaks - 1, -1]]
    starts = np.searchsorted(series, series[firsts])
    return [
        Segment(draws[owner[first]], order[start : last + 1], int(first - start))
        for start, first, last in zip(starts, firsts, lasts, strict=True)
    ]


def _hash_columns(columns: Sequence[Labels], size: int) -> HashArray:
    hashes = np.zeros(size, dtype=np.uint64)
    for column in columns:
        hashes = combine(hashes, column.hashes())
    return hashes


def _eras(ends: TimeArray | None, rows: Rows, sets: int) -> tuple[IntArray, IntArray, int]:
    """Numbers the stretches between training ends: each set's first, each row's, and how many."""
    if ends is None:
        return np.zeros(sets, dtype=np.intp), np.zeros(len(rows), dtype=np.intp), 1
    if rows.time is None:
        raise RefusalError("bad_time", "A `train_end` in `param_sets` needs rows with a `time`.")
    check_comparable(rows.time, ends[0], "train_end")
    distinct, rank = np.unique(ends, return_inverse=True)
    return rank + 1, np.searchsorted(distinct, rows.time), len(distinct) + 1
