"""One model's output in a hub, cut down to the forecasts that were asked for."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from app.readers.cells.column import listed
from app.readers.cells.roles import ORIGINS, fold
from app.readers.cells.table import Table
from app.readers.formats.files import check_shape
from app.readers.hub.layout import Hub, dates, has_value, stack, texts
from scoring.errors import RefusalError

AXES = {"quantile": "quantile_level", "sample": "sample_id", "pmf": "class"}
_REPRESENTATION = ("output_type", "output_type_id", "value")
_ABOUT_THE_MODEL = ("model_id", "model", "team_abbr", "model_abbr", "index")


@dataclass(frozen=True)
class Forecasts:
    # `time`, the task ids, `prediction`, and the level, draw or class.
    table: Table
    origin: str
    target: str | None
    # Other targets of this output type that have a horizon, as a time series of observations would.
    rivals: frozenset[str]


@dataclass
class _Seen:
    """What a model's files hold, for saying why nothing in them matched."""

    values: dict[str, set[str]] = field(default_factory=dict)
    stepped: set[str] = field(default_factory=set)


def read_forecasts(hub: Hub, model: str) -> Forecasts:
    name, filters, seen = f"model-output/{model}", _filters(hub), _Seen()
    parts, origin, lines, skipped = [], "", 0, set()
    for path in hub.model_files(model):
        table = _selected(hub.read(path), filters, seen)
        if len(table):
            origin = _origin(hub, table)
            parts.append(_columns(hub, table, origin))
            skipped |= {*table.columns, *table.skipped} - {origin, *_REPRESENTATION, *parts[-1]}
            lines += len(table)
            check_shape(lines, len(parts[-1]), name)
    if not parts:
        column = list(seen.values)[-1]
        raise RefusalError(
            "no_rows",
            f"{name} has no forecast whose `{column}` is {listed(filters[column])} among those "
            f"selected; it has {listed(sorted(seen.values[column]))}. "
            "See `--target`, `--output-type`, `--horizons` and `--where`.",
        )
    table = stack(name, parts)
    target = _only_target(hub, table)
    dropped = hub.target_columns | {key for key in table.columns if _is_unused(table, key)}
    columns = {key: values for key, values in table.columns.items() if key not in dropped}
    rivals = frozenset(seen.stepped - {target})
    skipped = (skipped | dropped) - hub.target_columns - filters.keys()
    table = replace(table, columns=columns, skipped=tuple(sorted(skipped)))
    return Forecasts(table, origin, target, rivals)


def _filters(hub: Hub) -> dict[str, list[str]]:
    options = hub.options
    filters: dict[str, list[str]] = {"output_type": [options.output_type]}
    filters |= {fold(key): [str(value)] for key, value in (hub.target.target_keys or {}).items()}
    if options.horizons:
        filters["horizon"] = list(map(str, options.horizons))
    for condition in options.where:
        column, equals, value = condition.partition("=")
        if not equals:
            raise RefusalError("bad_option", "`--where` takes a pair such as location=06.")
        filters.setdefault(fold(column), []).append(value.strip())
    return filters


def _selected(table: Table, filters: dict[str, list[str]], seen: _Seen) -> Table:
    if lacking := [name for name in _REPRESENTATION if name not in table.columns]:
        raise table.lacks(listed(lacking), "a hub's model output needs these")
    for column, values in filters.items():
        if column not in table.columns:
            raise table.lacks(listed([column]), "check `--target`, `--horizons` and `--where`")
        labels = table.labels(column)
        seen.values.setdefault(column, set()).update(labels.names.to_pylist())
        table = table.keep(has_value(table, column, values))
        if not len(table):
            break
        if column == "output_type" and {"target", "horizon"} <= table.columns.keys():
            stepped = np.isfinite(table.numbers("horizon"))
            names = table.labels("target")[stepped].to_arrow().unique().dictionary_decode()
            seen.stepped.update(names.drop_null().to_pylist())
    return table


def _origin(hub: Hub, table: Table) -> str:
    stated = [hub.options.time_column] if hub.options.time_column else []
    origin = table.find(*stated, *ORIGINS, *hub.round_columns)
    if origin is None:
        raise table.lacks("`reference_date` or `origin_date`", "name it with `--time-column`")
    return origin


def _columns(hub: Hub, table: Table, origin: str) -> dict[str, pa.Array]:
    """In one type each, since the files of one model may differ in format and in column order."""
    columns = {
        "time": pa.array(table.times(origin)),
        "prediction": pa.array(table.numbers("value")),
    }
    if columns["time"].type != pa.timestamp("us"):
        every = np.ones(len(table), dtype=np.bool_)
        raise table.column(origin).refusal("bad_time", "must hold dates", every)
    axis = AXES.get(hub.options.output_type)
    if axis == "quantile_level" and table.columns["output_type_id"].type != pa.float32():
        columns[axis] = pa.array(table.numbers("output_type_id")).cast(pa.string())
    elif axis is not None:
        columns[axis] = texts(table, "output_type_id")
    for name in table.columns:
        is_task_id = name in hub.task_ids if hub.task_ids else name not in _ABOUT_THE_MODEL
        if is_task_id and name not in (origin, *_REPRESENTATION, *columns):
            columns[name] = (dates if name.endswith("date") else texts)(table, name)
    return columns


def _only_target(hub: Hub, table: Table) -> str | None:
    found = []
    for column in sorted(hub.target_columns & table.columns.keys()):
        names = table.labels(column).names.to_pylist()
        if len(names) > 1:
            message = f"{table.name} has the targets {listed(names)}; name one with `--target`."
            raise RefusalError("bad_hub", message)
        found += names
    return " ".join(found) or hub.target.target_id or None


def _is_unused(table: Table, column: str) -> bool:
    """A task id that this target has no use for is NA throughout. As a location, NA is Namibia."""
    if column in ("time", "prediction", *AXES.values()):
        return False
    names = set(table.labels(column).names.to_pylist())
    return not names or (names == {"NA"} and column != "location")
