"""A round from a hub: time is the date a forecast was made, and the other task ids are its keys."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from app.readers.cells.column import counted, listed, not_used
from app.readers.cells.labels import date_labels
from app.readers.hub.forecasts import Forecasts, read_forecasts
from app.readers.hub.layout import Hub
from app.readers.hub.targets import ORIGIN, TARGET_DATE, TARGET_DATES, read_observations
from app.readers.join.assembly import Assembler, check_same_columns, left_out, with_dataset
from app.readers.join.keys import Side
from app.readers.join.linking import locate, over_fit_rows
from app.readers.layouts.fits import FitTable, required_fit
from app.readers.layouts.lines import Identity
from app.readers.options import ReadOptions
from app.readers.sources import Reading
from scoring.arrays import IntArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.outcomes import unobserved
from scoring.rows import Rows

_USUAL_TASK_IDS = (TARGET_DATE, "horizon", "location", "age_group", "scenario_id")
_DAYS = {"day": 1, "week": 7}


def read_hub(
    root: Path,
    models: Sequence[str],
    options: ReadOptions,
    observed: Path | None,
    dataset: Dataset | None,
) -> Reading:
    hub = Hub.at(root, options)
    if not models:
        raise RefusalError("bad_hub", "Name at least one of the hub's models.")
    forecasts = [with_target_date(hub, read_forecasts(hub, model)) for model in models]
    fits = [forecasts_fit(model, each) for model, each in zip(models, forecasts, strict=True)]
    if len({each.target for each in forecasts}) > 1:
        targets = listed(str(each.target) for each in forecasts)
        raise RefusalError("bad_hub", f"The models forecast {targets}; name one with `--target`.")
    if dataset is not None:
        return with_dataset(dataset, fits, of_hub=True)

    rivals = frozenset().union(*(each.rivals for each in forecasts))
    truth, source = read_observations(hub, replace(forecasts[0], rivals=rivals), observed)
    keys, count = listed(truth.rows.keys), counted(len(truth.rows))
    notes = [f"{source.name}: observations; keys {keys}; {count}{not_used(source.skipped)}"]
    candidates, placed = [], []
    for fit, each in zip(fits, forecasts, strict=True):
        assembler = Assembler(Identity(True, task_ids(hub, fit, truth.rows)), weighted=False)
        candidate = assembler.candidate(fit)
        rows = candidate.rows or Rows.build(0)
        places = locate(_by_origin(rows), fit.table.name, truth.rows)
        unused = [name for name in Side.of(fit).spare if name not in rows.keys]
        rows = _without_derived(rows, fit.table.name)
        candidates.append(replace(candidate, rows=rows))
        placed.append((rows, places))
        notes.append(
            f"{fit.table.name}: {fit.kind}; time `{each.origin}`; keys {listed(rows.keys)}; "
            f"{counted(len(rows))}{not_used([*unused, *fit.table.skipped])}"
        )
        waiting = np.append(unobserved(truth.y), True)[places]
        notes += left_out(rows, fit.table.name, waiting, "no observation")
    check_same_columns(
        [(rows, fit.table.name) for (rows, _), fit in zip(placed, fits, strict=True)]
    )
    dataset = _captioned(truth, placed)
    return Reading(dataset, tuple(candidates), tuple(notes), rows_follow_fits=True)


def _captioned(truth: Dataset, placed: Sequence[tuple[Rows, IntArray]]) -> Dataset:
    """Over the fits' rows, with each one's place name and target date kept only for showing."""
    dates = {name: cells for name, cells in truth.rows.keys.items() if name == TARGET_DATE}
    rows = replace(truth.rows, attributes={**truth.rows.captions, **dates})
    dataset = over_fit_rows(replace(truth, rows=rows), placed)
    rows = replace(dataset.rows, attributes={}, captions=dataset.rows.attributes)
    return replace(dataset, rows=rows)


def forecasts_fit(model: str, forecasts: Forecasts) -> FitTable:
    fit = required_fit(model, forecasts.table)
    of_target = f" of {listed([forecasts.target])}" if forecasts.target else ""
    return replace(fit, kind=fit.kind.removesuffix(" from `prediction`") + of_target)


def task_ids(hub: Hub, fit: FitTable, observed: Rows) -> tuple[str, ...]:
    """Without tasks.json to name them: the usual ones, and any other that tells forecasts apart."""
    side = Side.of(fit)
    sure = {*hub.task_ids, *_USUAL_TASK_IDS, *observed.keys}
    names = [name for name in side.spare if name in sure]
    return (*names, *side.needed(names, side.spare))


def with_target_date(hub: Hub, forecasts: Forecasts) -> Forecasts:
    """With the date that is forecast under one name, worked out from the horizon if need be."""
    table = forecasts.table
    columns = dict(table.columns)
    if name := table.find(*filter(None, [hub.date_column]), *TARGET_DATES):
        columns[TARGET_DATE] = columns.pop(name)
    elif "horizon" in columns and table.time is not None:
        unit, steps = hub.target.time_unit, table.numbers("horizon")
        if unit not in _DAYS or not (np.abs(steps) < 10_000).all():
            raise table.lacks(
                f"`{TARGET_DATE}`",
                "it needs one, or horizons whose `time_unit` in tasks.json is day or week",
            )
        dates = table.time + (steps * _DAYS[unit]).astype("timedelta64[D]")
        columns[TARGET_DATE] = pa.chunked_array([pa.array(dates)])
    return replace(forecasts, table=replace(table, columns=columns))


def _by_origin(rows: Rows) -> Rows:
    """For observations that hold for one round only, and so carry its date as a key."""
    origins = {} if rows.time is None else {ORIGIN: date_labels(rows.time)}
    return replace(rows, keys={**rows.keys, **origins})


def _without_derived(rows: Rows, owner: str) -> Rows:
    if "horizon" not in rows.keys:
        return rows
    keys = {name: labels for name, labels in rows.keys.items() if name != TARGET_DATE}
    return Rows.build(len(rows), rows.time, keys, owner)
