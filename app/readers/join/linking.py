"""Ties a fit's rows to the observations' where the two are not known by the very same columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.readers.cells.column import flags, listed
from scoring.arrays import HashArray, IntArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.hashing import combine, hash_numbers
from scoring.kinds.base import RowPredictions
from scoring.matching import check_zones
from scoring.outcomes import unobserved
from scoring.rows import Rows, row_ids
from scoring.stacking import stack_rows
from scoring.times import TimeArray, is_calendar


def locate(rows: Rows, owner: str, observed: Rows) -> IntArray:
    """Each row's place among the observed rows, by the columns that both have; or -1."""
    timed = rows.time is not None and observed.time is not None
    keys = [key for key in rows.keys if key in observed.keys]
    if not timed and not keys:
        raise RefusalError(
            "key_mismatch",
            f"{owner} knows its rows by {rows.columns_text}, but the observations by "
            f"{observed.columns_text}; give those columns the same names in both, or name the "
            "time with `--time-column`.",
        )
    check_spelling(rows, owner, observed)
    index = pd.Index(_ids(observed, timed, keys))
    if not index.is_unique:
        raise RefusalError(
            "key_mismatch",
            f"{owner} knows its rows by {rows.columns_text}, which fits several observations, as "
            f"they go by {observed.columns_text}; give both the columns that tell them apart.",
            observed.describe(np.asarray(index.duplicated())),
        )
    places = np.asarray(index.get_indexer(_ids(rows, timed, keys)), dtype=np.intp)
    if (places < 0).all():
        raise RefusalError(
            "no_rows",
            f"{owner} predicts none of the observed rows; check that its times and keys are "
            "spelled as the observations' are.",
            [f"{rows[:1].names()[0]} in the fit", f"{observed[:1].names()[0]} in the observations"],
        )
    return places


def check_spelling(rows: Rows, owner: str, observed: Rows) -> None:
    """Refuse what would otherwise pass as rows that have no observation yet."""
    if rows is observed:
        return
    ours, theirs = rows.time, observed.time
    if ours is not None and theirs is not None and is_calendar(ours) != is_calendar(theirs):
        kinds = ("dates", "numbers") if is_calendar(ours) else ("numbers", "dates")
        raise RefusalError(
            "key_mismatch",
            f"The times of {owner} are {kinds[0]}, but those of the observations are {kinds[1]}; "
            "if these are a spreadsheet's serial numbers, format the column as dates.",
        )
    check_zones(rows, owner, observed)
    for key in rows.keys.keys() & observed.keys.keys():
        names, others = rows.keys[key].names, observed.keys[key].names
        if names.equals(others):
            continue
        names, others = _only_in(names, others), _only_in(others, names)
        twins = pc.index_in(_bare(names), _bare(others))
        if (alike := flags(twins.is_valid())).any():
            first = int(alike.argmax())
            raise RefusalError(
                "key_mismatch",
                f"{owner} has the `{key}` {listed([names[first].as_py()])} where the observations "
                f"have {listed([others[twins[first].as_py()].as_py()])}; keys are text, so spell "
                "them alike (a spreadsheet drops leading zeros unless the column is text).",
            )


def onto(
    candidate: Candidate, rows: Rows, places: IntArray, observed: Rows, owner: str
) -> Candidate:
    """The fit with the observations' time and keys added to its own, on the rows that have any."""
    found = np.flatnonzero(places >= 0)
    own, theirs = rows[found], observed[places[found]]
    time = theirs.time if own.time is None else own.time
    elpd, predictions = candidate.elpd_pointwise, cast(RowPredictions, candidate.predictions)
    both = Rows.build(found.size, time, {**theirs.keys, **own.keys}, owner)
    both = replace(both, zoned=(theirs if own.time is None else own).zoned)
    return replace(
        candidate,
        predictions=predictions.take(found),
        rows=both.described_as(own),
        y=None if candidate.y is None else candidate.y[found],
        elpd_pointwise=None if elpd is None else elpd[found],
        details={name: values[found] for name, values in candidate.details.items()},
    )


def on_one_clock(candidates: list[Candidate], observed: Rows) -> list[Candidate]:
    """Fits that log their own times for the observations' ids all take the first fit's times."""
    fits = [each.rows for each in candidates if each.rows is not None]
    timed = [rows for rows in fits if rows.time is not None]
    if observed.time is not None or not timed or len(fits) < len(candidates):
        return candidates
    if any(rows.keys.keys() != observed.keys.keys() for rows in fits):
        return candidates
    ids = [pd.Index(_ids(rows, False, list(observed.keys))) for rows in (*timed, *fits)]
    mixed = len({is_calendar(np.asarray(rows.time)) for rows in timed}) > 1
    if mixed or not all(each.is_unique for each in ids):
        return candidates
    known = ids[0].append(ids[1 : len(timed)])
    first = ~known.duplicated()
    times = np.concatenate([np.asarray(rows.time) for rows in timed])[first]
    places = [known[first].get_indexer(each) for each in ids[len(timed) :]]
    if any((each < 0).any() for each in places):
        return candidates
    return [
        replace(candidate, rows=_at(rows, times[found], timed[0].zoned))
        for candidate, rows, found in zip(candidates, fits, places, strict=True)
    ]


def _at(rows: Rows, time: TimeArray, zoned: bool | None) -> Rows:
    return replace(rows, ids=row_ids(len(rows), time, rows.keys), time=time, zoned=zoned)


def over_fit_rows(observed: Dataset, fits: Sequence[tuple[Rows, IntArray]]) -> Dataset:
    """A dataset with one row for each observed row of any fit, given the places of those rows.

    Forecasts of what is yet to come stay out, or a fit that looks further would change the digest.
    """
    first, places = fits[0]
    rows = first
    if not all(np.array_equal(other.ids, first.ids) for other, _ in fits):
        fresh = ~pd.Index(np.concatenate([other.ids for other, _ in fits])).duplicated()
        rows = stacked_rows([other for other, _ in fits], np.flatnonzero(fresh), "The dataset")
        places = np.concatenate([places for _, places in fits])[fresh]
    order = rows.canonical_order()
    order = order[np.append(~unobserved(observed.y), False)[places[order]]]
    covariates = {name: values[places[order]] for name, values in observed.covariates.items()}
    theirs = observed.rows[places[order]]
    attributes = {name: cells for name, cells in theirs.attributes.items() if name not in rows.keys}
    rows = replace(rows[order], attributes=attributes, weights=theirs.weights)
    return Dataset(observed.y[places[order]], rows, covariates)


def stacked_rows(parts: Sequence[Rows], index: IntArray, owner: str) -> Rows:
    """These of the parts' rows, which must all differ."""
    rows = stack_rows(parts)[index]
    built = Rows.build(len(rows), rows.time, rows.keys, owner)
    return replace(built, attributes=rows.attributes, weights=rows.weights, zoned=parts[-1].zoned)


def _ids(rows: Rows, timed: bool, keys: Sequence[str]) -> HashArray:
    ids = np.zeros(len(rows), dtype=np.uint64)
    if timed and rows.time is not None:
        ids = rows.time.view(np.uint64) if is_calendar(rows.time) else hash_numbers(rows.time)
    for key in keys:
        ids = combine(ids, rows.keys[key].hashes())
    return ids


def _only_in(names: pa.Array, others: pa.Array) -> pa.Array:
    return names.filter(pc.invert(pc.is_in(names, others)))


def _bare(names: pa.Array) -> pa.Array:
    return pc.utf8_ltrim(pc.utf8_lower(names), "0")
