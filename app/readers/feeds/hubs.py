"""A hub, or one file of a hub, as a feed: its time is the date that is forecast."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from app.readers.cells.column import counted, listed, not_used
from app.readers.cells.roles import fold
from app.readers.cells.table import Table
from app.readers.formats.files import fit_name
from app.readers.hub.forecasts import Forecasts, read_forecasts
from app.readers.hub.layout import Hub, has_value
from app.readers.hub.reading import forecasts_fit, task_ids, with_target_date
from app.readers.hub.targets import TARGET_DATE, TARGET_DATES, read_observations
from app.readers.join.time_column import with_time
from app.readers.layouts.fits import FitTable
from app.readers.layouts.lines import Identity
from app.readers.options import ReadOptions
from scoring.arrays import BoolArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.rows import Rows
from scoring.times import is_calendar

_TARGET = "target"
_OF_OUTCOMES = ("location", "age_group", _TARGET)
_ROUND_ID = re.compile(r"^\d{4}-\d\d-\d\d-(?=.)")


@dataclass(frozen=True)
class _OneFile(Hub):
    """A hub of which one file was sent, and no configuration."""

    table: Table

    def model_files(self, model: str) -> list[Path]:
        return [self.root]

    def read(self, path: Path) -> Table:
        return self.table


def is_model_output(table: Table) -> bool:
    return {"output_type", "output_type_id", "value"} <= table.columns.keys()


def is_target_data(table: Table) -> bool:
    """Oracle output, or a dated series with vintages or with the hubverse's name for its values."""
    if table.find("oracle_value"):
        return True
    date = table.find(*TARGET_DATES)
    if date is None or table.options.time_column not in (None, date):
        return False
    if table.role("y"):
        marked = table.find("as_of") or table.options.target
    else:
        marked = table.find("observation", "value")
    return bool(marked) and is_calendar(table.times(date))


def model_of(path: Path) -> str:
    return _ROUND_ID.sub("", fit_name(path))


def hub_fit(
    path: Path, table: Table | None, name: str, options: ReadOptions, like: Rows | None
) -> tuple[FitTable, Identity]:
    """`table` is that of a single file."""
    hub = _hub(path, table, options, like)
    if hub.options.target is None and not options.where:
        hub = _with_target(hub, _stepped_target(hub, name))
    forecasts = with_target_date(hub, read_forecasts(hub, name))
    fit = forecasts_fit(name, forecasts)
    keys = [key for key in task_ids(hub, fit, like or Rows.build(0)) if key != TARGET_DATE]
    columns = dict(fit.table.columns)
    columns[forecasts.origin] = columns.pop("time")
    dated = TARGET_DATE in columns
    if not (dated and "horizon" in keys) and forecasts.origin != TARGET_DATE:
        keys.append(forecasts.origin)
    if forecasts.target is not None:
        codes = np.zeros(len(fit.table), np.int32)
        cells = pa.DictionaryArray.from_arrays(codes, [forecasts.target])
        columns[_TARGET] = pa.chunked_array([cells])
        keys.append(_TARGET)
    if like is not None and all(fold(key) in columns for key in like.keys):
        keys = [fold(key) for key in like.keys]
    own = replace(fit.table, name=(table or fit.table).name, columns=columns)
    return replace(fit, table=with_time(own, TARGET_DATE)), Identity(dated, tuple(keys))


def hub_outcomes(
    path: Path, table: Table | None, options: ReadOptions, like: Rows | None, predicted: Rows | None
) -> tuple[Dataset, list[str]]:
    hub, model = _hub(path, table, options, predicted or like), like or predicted
    names = options.keys or (model.keys if model else [*_OF_OUTCOMES, *hub.task_ids])
    columns = {fold(name) for name in names} - {*TARGET_DATES}
    columns |= {TARGET_DATE} if model is None or model.time is not None else set()
    # Observations are looked up by the columns and the target of the forecasts, not their lines.
    headings = Table.of("", {name: [] for name in columns}, options)
    wanted = Forecasts(headings, "", hub.options.target, frozenset())
    found, read = read_observations(hub, wanted, None if table is None else path)
    kept, source = _selected(found.rows, options), read.name
    if not kept.any():
        raise RefusalError("no_rows", f"{source} has no row that `--where` and `--horizons` keep.")
    rows = found.rows[kept]
    keys, time = dict(rows.keys), None
    if (dates := keys.pop(TARGET_DATE, None)) is not None:
        time = Table.of(source, {"date": dates.to_arrow()}, options).time
    rows = Rows.build(len(rows), time, keys, source)
    of_target = f" of {listed([wanted.target])}" if wanted.target else ""
    note = f"{source}: observations{of_target}; rows by {rows.columns_text}; {counted(len(rows))}"
    unused = not_used([*read.skipped, *found.rows.captions.keys() & read.columns.keys()])
    return Dataset(found.y[kept], rows), [note + unused]


def _hub(path: Path, table: Table | None, options: ReadOptions, earlier: Rows | None) -> Hub:
    """The target need be named only for a feed's first batch."""
    if table is None:
        hub = Hub.at(path, options)
    else:
        hub = _OneFile(path, options, (), frozenset(), (), None, table)
    if options.target is None and earlier is not None and _TARGET in earlier.keys:
        return _with_target(hub, earlier.keys[_TARGET][:1].tolist()[0])
    return hub


def _with_target(hub: Hub, target: str | None) -> Hub:
    return replace(hub, options=hub.options.model_copy(update={"target": target}))


def _stepped_target(hub: Hub, model: str) -> str | None:
    """The one target that has horizons. A season's peak, beside it, is observed only once."""
    table = hub.read(hub.model_files(model)[-1])
    if not {_TARGET, "horizon", "output_type"} <= table.columns.keys():
        return None
    table = table.keep(has_value(table, "output_type", [hub.options.output_type]))
    targets = {*table.labels(_TARGET)[np.isfinite(table.numbers("horizon"))].tolist()}
    return targets.pop() if len(targets) == 1 else None


def _selected(rows: Rows, options: ReadOptions) -> BoolArray:
    """The options that chose the forecasts, as far as the outcomes have their columns."""
    wanted = {"horizon": list(map(str, options.horizons))}
    for column, _, value in (condition.partition("=") for condition in options.where):
        wanted.setdefault(fold(column), []).append(value.strip())
    kept = np.ones(len(rows), dtype=np.bool_)
    for column, values in wanted.items():
        if values and column in rows.keys:
            kept &= np.isin(np.array(rows.keys[column].tolist()), values)
    return kept
