"""A hub's observations: its oracle output, its time series, or a file of its own design."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from app.readers.cells.column import listed
from app.readers.cells.roles import ORIGINS, fold, loose
from app.readers.cells.table import Table
from app.readers.formats.files import check_shape, fit_name
from app.readers.formats.tables import read_table
from app.readers.hub.forecasts import AXES, Forecasts
from app.readers.hub.layout import Hub, dates, has_value, stack, tables_under, texts
from app.readers.layouts.lines import Identity, group
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.labels import Labels
from scoring.outcomes import outcome_hashes
from scoring.rows import Rows

# The name under which forecasts and observations meet on the date that was forecast.
TARGET_DATE = "target_end_date"
TARGET_DATES = (TARGET_DATE, "target_date", "date")
ORIGIN = "origin"
_STANDARD = ("oracle_output", "time_series")
_VALUES = ("oracle_value", "observation", "value", "y", "observed", "actual")
_VERSIONS = ("as_of", "version")
_PLACE_NAME = "location_name"
_LISTS_OF_PLACES = ("auxiliary-data/locations.csv", "target-data/locations.csv")


def read_observations(hub: Hub, forecasts: Forecasts, given: Path | None) -> tuple[Dataset, Table]:
    """With the table that they came from. `forecasts` has its target date as `TARGET_DATE`."""
    for path in [given] if given else _candidates(hub, forecasts):
        name = path.name if given else path.relative_to(hub.root).as_posix()
        tables = [read_table(path, hub.options)] if given else map(hub.read, tables_under(path))
        parts, lines, skipped = [], 0, set()
        for table in tables:
            if part := _columns(hub, forecasts, table):
                parts.append(part)
                skipped |= _passed_over(hub, forecasts, table) - part.keys()
                lines += len(part["y"])
                check_shape(lines, len(part), name)
        if parts:
            whole = replace(stack(name, parts), skipped=tuple(sorted(skipped)))
            return _dataset(whole, hub, forecasts), whole
    remedy = "name the file with `--target-file`, or send it as the observations"
    if hub.options.output_type == "pmf":
        remedy = "a pmf needs the observed category, which `target-data/oracle-output` gives"
    elif given:
        remedy = "check its `target` column, or `--target`"
    source = given.name if given else "The hub's target-data"
    raise RefusalError(
        "bad_hub",
        f"{source} has nothing that is clearly the observations of "
        f"{listed([forecasts.target or 'the target'])}; {remedy}.",
    )


def _candidates(hub: Hub, forecasts: Forecasts) -> Iterator[Path]:
    folder = hub.root / "target-data"
    paths = (
        sorted(path for path in folder.iterdir() if tables_under(path)) if folder.is_dir() else []
    )
    if wanted := hub.options.target_file:
        named = [path for path in paths if path.name == wanted.removeprefix("target-data/")]
        if not named:
            has = listed(path.name for path in paths)
            raise RefusalError("bad_hub", f"`--target-file` must be one of {has}.")
        yield from named
        return
    standard = [path for name in _STANDARD for path in paths if loose(fit_name(path)) == name]
    own = [path for path in paths if path not in standard and path.is_file()]
    yield from standard
    # Beside the observations there may be a list of locations, say.
    valued = (path for path in own if _value_column(hub, hub.read(path)))
    yield from _about_target(hub, own, forecasts) or _about_target(hub, list(valued), forecasts)


def _about_target(hub: Hub, paths: Sequence[Path], forecasts: Forecasts) -> list[Path]:
    """The hub's own file for this target: the only one possible, or the one named after it."""
    if len(paths) == 1 and (not forecasts.rivals or _names_targets(hub, hub.read(paths[0]))):
        return list(paths)
    overlaps = {path: _overlap(forecasts.target or "", path) for path in paths}
    return [
        path
        for path, overlap in overlaps.items()
        if all(overlap > other for each, other in overlaps.items() if each != path)
        and all(overlap > _overlap(rival, path) for rival in forecasts.rivals)
    ]


def _overlap(target: str, path: Path) -> int:
    """How many of the target's words begin a word of the file's name, as hosp does hospital."""
    words = re.findall(r"[^\W_]+", fold(fit_name(path)))
    parts = set(re.findall(r"[^\W_]{2,}", fold(target)))
    return sum(any(word.startswith(part) for word in words) for part in parts)


def _names_targets(hub: Hub, table: Table) -> bool:
    return bool(hub.target_columns & table.columns.keys())


def _columns(hub: Hub, forecasts: Forecasts, table: Table) -> dict[str, pa.Array] | None:
    """The file's observations of the target, with the columns that forecasts have too."""
    options = hub.options
    value = _value_column(hub, table)
    if value is None:
        raise table.lacks("column of observations", "name it with `--y-column`")
    wanted = hub.target.target_keys or {"target": forecasts.target}
    for column, name in wanted.items():
        if name is not None and fold(column) in table.columns:
            table = table.keep(has_value(table, fold(column), [name]))
    table, y = _outcomes(table, value, options.output_type)
    if y is None or not len(table):
        return None
    columns = {"y": y}
    if version := table.find(*_VERSIONS):
        columns["as_of"] = texts(table, version)
    if forecasts.origin in table.columns:
        columns[ORIGIN] = texts(table, forecasts.origin)
    own = forecasts.table.columns.keys() - {"time", "prediction", *AXES.values(), TARGET_DATE}
    columns |= {name: texts(table, name) for name in {*own, _PLACE_NAME} & {*table.columns}}
    date = _date_column(hub, table)
    if TARGET_DATE in forecasts.table.columns:
        if date is None:
            raise table.lacks("date", f"call its column `{TARGET_DATE}` or `date`")
        columns[TARGET_DATE] = dates(table, date)
    elif date is not None and value != "oracle_value" and table.varies(date):
        # A time series does not hold the outcome of a target that has no date, such as a peak.
        return None
    return columns


def _passed_over(hub: Hub, forecasts: Forecasts, table: Table) -> set[str]:
    """The columns that neither select the observations nor give their value, version or dates."""
    date = _date_column(hub, table) if TARGET_DATE in forecasts.table.columns else None
    read = {_value_column(hub, table), table.find(*_VERSIONS), date, forecasts.origin}
    read |= {*hub.target_columns, "output_type", "output_type_id"}
    return {*table.columns, *table.skipped} - read


def _date_column(hub: Hub, table: Table) -> str | None:
    """One with a usual name, or else the only one that could be the date of an observation."""
    if named := table.find(*filter(None, [hub.date_column]), *TARGET_DATES, "time"):
        return named
    others = table.columns.keys() - {*_VERSIONS, *ORIGINS}
    dated = [name for name in others if table.holds_dates(name) and table.varies(name)]
    # A label of the week may stand beside its date.
    dated = [name for name in dated if not table.holds_weeks(name)] or dated
    return dated[0] if len(dated) == 1 else table.find("week_ending_date")


def _value_column(hub: Hub, table: Table) -> str | None:
    return table.find(*filter(None, [hub.options.y_column]), *_VALUES)


def _outcomes(table: Table, value: str, output_type: str) -> tuple[Table, pa.Array | None]:
    pmf = output_type == "pmf"
    if "output_type" in table.columns:
        # These four have the observed value itself, so any of them serves for the others.
        kinds = ["pmf"] if pmf else ["quantile", "sample", "mean", "median"]
        table = table.keep(has_value(table, "output_type", kinds))
    if not len(table):
        return table, None
    if not pmf:
        return table, pa.array(table.numbers(value))
    if "output_type_id" in table.columns:
        table = table.keep(table.numbers(value) == 1)
        return table, texts(table, "output_type_id")
    return table, texts(table, value) if table.content(value) == "text" else None


def _dataset(table: Table, hub: Hub, forecasts: Forecasts) -> Dataset:
    names = [name for name in table.columns if name in (ORIGIN, *forecasts.table.columns)]
    names = [name for name in names if name not in ("y", "as_of")]
    keys = tuple(name for name in names if set(table.labels(name).names.to_pylist()) - {"NA"})
    keys += ("location",) if "location" in names and "location" not in keys else ()
    identity = Identity(keys=keys)
    table = table.keep(~np.any([table.labels(key).missing for key in keys], axis=0))
    if not len(table):
        raise RefusalError("missing_key", f"{table.name} has no row with all of {listed(keys)}.")
    unit, count = group(len(table), identity.codes(table))
    if "as_of" in table.columns:
        version = table.labels("as_of").codes
        latest = np.full(count, -1)
        np.maximum.at(latest, unit, version)
        table, unit = table.keep(version == latest[unit]), unit[version == latest[unit]]
    y = table.labels("y") if hub.options.output_type == "pmf" else table.numbers("y")
    # A value may be there once for each output type; two different values are refused.
    lines = np.flatnonzero(~pd.MultiIndex.from_arrays([unit, outcome_hashes(y)]).duplicated())
    rows = identity.rows(table, lines)
    places = table.labels(_PLACE_NAME)[lines] if table.find(_PLACE_NAME) else _listed(hub, rows)
    return Dataset(y[lines], replace(rows, captions={_PLACE_NAME: places} if places else {}))


def _listed(hub: Hub, rows: Rows) -> Labels | None:
    """The names of the rows' places. They are only shown, so no fault in their list is refused."""
    for path in filter(Path.is_file, map(hub.root.joinpath, _LISTS_OF_PLACES)):
        with suppress(RefusalError, KeyError):
            table, places = hub.read(path), rows.keys["location"]
            lines = pc.index_in(places.names, texts(table, "location")).take(places.codes)
            return Labels.from_arrow(texts(table, _PLACE_NAME).take(lines))
    return None
