"""Joins a round's tables into a dataset and the fits on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from app.readers.cells.column import NOTED, counted, listed, not_used
from app.readers.cells.roles import column_name
from app.readers.cells.table import INDEX, Table
from app.readers.join.attributes import agreed_weights, described
from app.readers.join.keys import (
    Side,
    check_about_rows,
    keys_among_fits,
    keys_of_each,
    keys_with_observations,
    stated_keys,
    with_seed,
)
from app.readers.join.linking import check_spelling, locate, on_one_clock, onto, over_fit_rows
from app.readers.join.observations import read_dataset, y_column
from app.readers.layouts.fits import FitTable
from app.readers.layouts.lines import Identity, RowLines, pivot
from app.readers.sources import Reading
from scoring.arrays import BoolArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.matching import check_join, places_by_value
from scoring.outcomes import unobserved
from scoring.rows import Rows


@dataclass
class Assembler:
    """Reads tables by one choice of keys, and notes how it read each."""

    identity: Identity
    # Whether the fits' files may give the weights: not where a dataset was given outright.
    weighted: bool = True
    notes: list[str] = field(default_factory=list)
    _read: list[tuple[Table, Identity, Rows]] = field(default_factory=list)

    def rows(self, table: Table) -> Rows:
        """A round's files often list the same rows in the same order; those are worked out once."""
        identity = self.identity.within(table)
        for other, its_identity, rows in self._read:
            if identity == its_identity and _same_cells(table, other, identity):
                return rows
        self._read.append((table, identity, identity.rows(table)))
        return self._read[-1][2]

    def dataset(self, side: Side, fits: Sequence[FitTable]) -> Dataset:
        column = y_column(side.table)
        classes = any(fit.classifies for fit in fits)
        dataset = read_dataset(side, self.rows(side.table), classes=classes)
        self.note(side, f"observations from `{column}`", dataset.rows, [*dataset.covariates])
        return dataset

    def candidate(self, fit: FitTable) -> Candidate:
        table = fit.table
        if fit.axis is None:
            row_lines = RowLines(table, self.rows(table))
        else:
            row_lines = pivot(table, self.identity.within(table), fit.axis)
        try:
            candidate = fit.build(row_lines)
        except RefusalError as refusal:
            named = table.name in refusal.message
            message = refusal.message if named else f"{table.name}: {refusal.message}"
            raise RefusalError(refusal.code, message, refusal.rows) from None
        column, y = table.role("y"), None
        if column is not None and column not in fit.used:
            y = row_lines.per_row(column, table.outcomes(column, classes=fit.classifies))
        side = Side.of(fit)
        rows = described(row_lines, side, weighted=self.weighted)
        self.note(side, fit.kind, rows)
        return replace(candidate, rows=rows, y=y)

    def note(self, side: Side, kind: str, rows: Rows, covariates: Sequence[str] = ()) -> None:
        table = side.table
        parts = [kind, f"time {listed(table.time_columns if rows.time is not None else ())}"]
        parts.append(f"keys {listed(rows.keys)}")
        count = counted(len(rows)) + ("" if rows.identified else ", paired by position")
        parts.append(count)
        if rows.weights is not None:
            parts.append(f"rows weighted by `{side.weight}` (`--weight-column none` if not meant)")
        if rows.attributes:
            parts.append(f"groups and slices by {listed(rows.attributes, NOTED)}")
        if covariates:
            parts.append(f"covariates, for models only, {listed(covariates, NOTED)}")
        used = {*side.used - side.describing, *rows.columns, *covariates, table.role("y")}
        used |= {*table.time_columns} if rows.time is not None else set()
        used |= {side.weight} if rows.weights is not None else set()
        parts[-1] += not_used(
            [name for name in (*table.columns, *table.skipped) if name not in used]
        )
        self.notes.append(f"{table.name}: {'; '.join([*parts, *table.remarks])}")


def observations_alone(side: Side) -> Reading:
    keys = stated_keys([side.table])
    assembler = Assembler(Identity(True, tuple(side.own_keys() if keys is None else keys)))
    return Reading(assembler.dataset(side, []), (), tuple(assembler.notes))


def with_observations(side: Side, fits: Sequence[FitTable]) -> Reading:
    y_column(side.table)
    keys = stated_keys([side.table, *(fit.table for fit in fits)])
    if keys is None:
        keys = keys_with_observations(side, [Side.of(fit) for fit in fits])
    keys = with_seed(keys, [side, *map(Side.of, fits)])
    assembler = Assembler(Identity(True, tuple(keys)))
    dataset = assembler.dataset(side, fits)
    candidates = [assembler.candidate(fit) for fit in fits]
    if not dataset.rows.identified:
        return _by_position(dataset, candidates, fits, assembler.notes)
    _account_for_rows(candidates, fits, dataset, assembler.notes)
    candidates = on_one_clock(_linked(candidates, fits, dataset.rows), dataset.rows)
    own = [
        (candidate.rows or dataset.rows, fit.table.name)
        for candidate, fit in zip(candidates, fits, strict=True)
    ]
    check_same_columns(own)
    follows = own[0][0].columns_text != dataset.rows.columns_text
    if follows:
        places = [(rows, locate(rows, owner, dataset.rows)) for rows, owner in own]
        dataset = over_fit_rows(dataset, places)
    dataset = _weighted(dataset, candidates)
    return Reading(dataset, tuple(candidates), tuple(assembler.notes), rows_follow_fits=follows)


def with_dataset(dataset: Dataset, fits: Sequence[FitTable], *, of_hub: bool = False) -> Reading:
    """The dataset's keys are the keys, and keep the names that it gave them."""
    if not dataset.rows.identified:
        _check_same_order(fits)
        for fit in fits:
            _check_in_step(fit.table, dataset)
        own_keys = keys_of_each([Side.of(fit) for fit in fits])
        assembler = Assembler(Identity(True, tuple(own_keys)), weighted=False)
        candidates = [_in_order_of(dataset.rows, assembler.candidate(fit)) for fit in fits]
        return Reading(dataset, tuple(candidates), tuple(assembler.notes))
    names = {column_name(name): name for name in dataset.rows.keys}
    assembler = Assembler(Identity(dataset.rows.time is not None, tuple(names)), weighted=False)
    candidates = [assembler.candidate(fit) for fit in fits]
    for position, (candidate, fit) in enumerate(zip(candidates, fits, strict=True)):
        rows = candidate.rows
        if rows is not None and any(names[key] != key for key in rows.keys):
            keys = {names[key]: labels for key, labels in rows.keys.items()}
            renamed = Rows.build(len(rows), rows.time, keys, fit.table.name)
            renamed = replace(renamed, attributes=rows.attributes, zoned=rows.zoned)
            candidates[position] = replace(candidate, rows=renamed)
    if not of_hub:
        _account_for_rows(candidates, fits, dataset, assembler.notes)
    linked = _linked(candidates, fits, dataset.rows)
    return Reading(dataset, tuple(linked), tuple(assembler.notes))


def without_observations(fits: Sequence[FitTable]) -> Reading:
    keys = stated_keys([fit.table for fit in fits])
    if keys is None:
        keys = keys_among_fits([Side.of(fit) for fit in fits])
    assembler = Assembler(Identity(True, tuple(with_seed(keys, [*map(Side.of, fits)]))))
    candidates = [assembler.candidate(fit) for fit in fits]
    first = candidates[0]
    rows = first.rows or Rows.build(0)
    if first.y is None and (needy := next((fit for fit in fits if fit.needs_y), None)):
        # Another fit's `y` will not do: rows that it skipped would pass as not yet observed.
        raise fits[0].table.lacks(
            f"observations to score {needy.table.name} against",
            "pass them with `--observed`, or name their column with `--y-column`",
        )
    differ = any(each.rows and (rows.positions_of(each.rows) < 0).any() for each in candidates)
    if differ and not fits[0].table.options.keys:
        check_about_rows([Side.of(fit) for fit in fits], keys)
    if not rows.identified:
        _check_same_order(fits)
        candidates = [_in_order_of(rows, candidate) for candidate in candidates]
    candidates = _linked(candidates, fits, rows)
    # One fit's own columns stay out of the digest, which the next round's fits must match.
    rows = agreed_weights(replace(rows, attributes={}), candidates, f"fit '{first.name}'")
    dataset = None if first.y is None else Dataset(first.y, rows)
    if dataset is None:
        # With no dataset to follow, a fit that has no keys follows the first fit.
        candidates = [_following(each, rows) for each in candidates]
    return Reading(dataset, tuple(candidates), tuple(assembler.notes), rows_follow_fits=True)


def _following(candidate: Candidate, rows: Rows) -> Candidate:
    own = candidate.rows
    if (own is not None and own.identified) or candidate.predictions.size != len(rows):
        return candidate
    return replace(candidate, rows=rows if own is None else rows.described_as(own))


def _in_order_of(observed: Rows, candidate: Candidate) -> Candidate:
    """Paired by position. What would have identified its rows can still group them."""
    own = candidate.rows
    if own is None or observed.ambiguous or not (own.columns or own.weights is not None):
        return replace(candidate, rows=None)
    if len(own) != len(observed):
        return replace(candidate, rows=None)
    return replace(candidate, rows=replace(observed, attributes={}, weights=None).described_as(own))


def _weighted(dataset: Dataset, candidates: Sequence[Candidate]) -> Dataset:
    rows = agreed_weights(dataset.rows, candidates, "the observations")
    return dataset if rows is dataset.rows else replace(dataset, rows=rows)


def _account_for_rows(
    candidates: Sequence[Candidate], fits: Sequence[FitTable], dataset: Dataset, notes: list[str]
) -> None:
    """Refuses a failed join, and notes the rows of each file that are left out."""
    observed, known = dataset.rows, ~unobserved(dataset.y)
    unpredicted = dataset.scored.copy()
    for candidate, fit in zip(candidates, fits, strict=True):
        rows, owner = candidate.rows, fit.table.name
        if rows is None or not rows.identified or observed.ambiguous or rows.ambiguous:
            unpredicted[:] = False
            continue
        if rows.columns_text == observed.columns_text:
            check_spelling(rows, owner, observed)
            places = places_by_value(rows, observed)
        else:
            places = locate(rows, owner, observed)
        check_join(rows, owner, dataset, places)
        unpredicted[places[places >= 0]] = False
        notes.extend(left_out(rows, owner, ~np.append(known, False)[places], "no observation"))
    notes.extend(left_out(observed, "The observations", unpredicted, "no prediction"))


def left_out(rows: Rows, owner: str, marked: BoolArray, reason: str) -> list[str]:
    if not marked.any():
        return []
    count, first = counted(int(marked.sum())), rows.describe(marked)[0]
    return [f"{owner}: not used: {count} with {reason}, first {first}"]


def _linked(
    candidates: Sequence[Candidate], fits: Sequence[FitTable], observed: Rows
) -> list[Candidate]:
    linked = []
    for candidate, fit in zip(candidates, fits, strict=True):
        rows, owner = candidate.rows, fit.table.name
        if rows is None or not rows.identified:
            _check_unidentified(fit, observed)
            candidate = _in_order_of(observed, candidate)
        elif (rows.time is None and observed.time is not None) or (
            observed.keys.keys() - rows.keys.keys()
        ):
            candidate = onto(candidate, rows, locate(rows, owner, observed), observed, owner)
        else:
            check_spelling(rows, owner, observed)
        linked.append(candidate)
    return linked


def _by_position(
    dataset: Dataset, candidates: Sequence[Candidate], fits: Sequence[FitTable], notes: list[str]
) -> Reading:
    """Observations with nothing to identify them follow the fits' order, and take their times."""
    _check_same_order(fits)
    timed = [each.rows for each in candidates if each.rows and each.rows.time is not None]
    if timed and len(timed[0]) == len(dataset.rows):
        rows = replace(timed[0], attributes={}, weights=None).described_as(dataset.rows)
        dataset = replace(dataset, rows=rows)
    following = tuple(_in_order_of(dataset.rows, each) for each in candidates)
    return Reading(_weighted(dataset, following), following, tuple(notes))


def _own_rows(fit: FitTable) -> Rows | None:
    """The rows as the fit's file alone identifies them."""
    identity = Identity(True, tuple(Side.of(fit).own_keys())).within(fit.table)
    if not identity or len(fit.table) < 2:
        return None
    return pivot(fit.table, identity, fit.axis).rows if fit.axis else identity.rows(fit.table)


def _check_unidentified(fit: FitTable, observed: Rows) -> None:
    own = _own_rows(fit) if observed.identified and list(observed.keys) != [INDEX] else None
    if own is not None:
        raise RefusalError(
            "key_mismatch",
            f"{fit.table.name} knows its rows by {own.columns_text}, but the other rows go by "
            f"{observed.columns_text}; give those columns the same names in every file.",
        )


def _check_in_step(table: Table, dataset: Dataset) -> None:
    """An id under any name, which the dataset took for a covariate, must be in the same order."""
    for name, values in dataset.covariates.items():
        column = table.find(name)
        if column is None or len(table) != len(values) or table.content(column) != "integer":
            continue
        own = table.numbers(column)
        if (own != values).any() and np.array_equal(np.sort(own), np.sort(values)):
            raise RefusalError(
                "key_mismatch",
                f"The dataset's rows go by position, but {table.name} has its `{name}` in another "
                f"order; store the dataset again with `--keys {name}`.",
            )


def _check_same_order(fits: Sequence[FitTable]) -> None:
    own = [(rows, fit.table.name) for fit in fits if (rows := _own_rows(fit)) is not None]
    for rows, owner in own[1:]:
        if not np.array_equal(rows.ids, own[0][0].ids):
            raise RefusalError(
                "key_mismatch",
                f"{own[0][1]} (by {own[0][0].columns_text}) and {owner} (by {rows.columns_text}) "
                "do not list the same rows in the same order, so they cannot be paired by "
                "position; give every file the same time or key columns.",
            )


def check_same_columns(parts: Sequence[tuple[Rows, str]]) -> None:
    first, first_owner = parts[0]
    for rows, owner in parts[1:]:
        if rows.columns_text != first.columns_text:
            raise RefusalError(
                "key_mismatch",
                f"{first_owner} knows its rows by {first.columns_text}, but {owner} by "
                f"{rows.columns_text}; give both the same columns.",
            )


def _same_cells(table: Table, other: Table, identity: Identity) -> bool:
    def cells(each: Table) -> list[pa.ChunkedArray]:
        names = [*(each.time_columns if identity.timed else ()), *identity.keys]
        return [each.columns[name] for name in names]

    return len(table) == len(other) and cells(table) == cells(other)
