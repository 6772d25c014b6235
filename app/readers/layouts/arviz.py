"""ArviZ's netCDF files: the groups `log_likelihood`, `observed_data` and `posterior`."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app import limits
from app.readers.cells.column import listed
from app.readers.cells.roles import ROLES, SYNONYMS, fold
from app.readers.cells.table import INDEX, Table
from app.readers.formats.files import check_limit, check_size, damaged, open_unpacked
from app.readers.formats.hdf5 import check_self_contained
from app.readers.layouts.fits import FitTable
from app.readers.layouts.log_likelihood import convergence_notes, elpd_fit
from app.readers.options import ReadOptions
from scoring.arrays import FloatArray
from scoring.errors import RefusalError

_LIKELIHOOD, _OBSERVED, _POSTERIOR = "log_likelihood", "observed_data", "posterior"
_SAMPLE_DIMENSIONS = ("chain", "draw")
_CF_TIME = re.compile(r"(day|hour|minute|second|millisecond|microsecond|nanosecond)s? since (.+)")
# The names that ArviZ makes up for dimensions that were given none.
_MADE_UP = re.compile(r".*_dim_?\d+")
_NUMBERS = "biuf"
Columns = dict[str, NDArray[Any]]


def netcdf_fit(name: str, path: Path, options: ReadOptions) -> FitTable:
    with open_unpacked(path, path.name) as opened:
        file = opened if isinstance(opened, io.BufferedReader) else io.BytesIO(opened.read())
        try:
            with h5py.File(file, "r") as raw:
                check_self_contained(raw, path.name, (_LIKELIHOOD, _OBSERVED))
            with h5netcdf.File(file, "r", decode_vlen_strings=True) as root:
                chosen = _variable(root, path.name, options.variable)
                own = root.groups[_LIKELIHOOD].variables
                axes = _row_axes(own[chosen])
                check_limit(math.prod(axes.values()), limits.MAX_ROWS, path.name, "rows")
                draws, columns = _draws(own[chosen]), _keys(own, axes, path.name)
                outcomes = _outcomes(root, chosen, options.y_column)
                notes = convergence_notes(name, chain([(chosen, draws)], _parameters(root)))
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError):
            raise damaged(path.name, "netCDF") from None
    remarks: tuple[str, ...] = ()
    if len(outcomes) == 1:
        ((variable, values),) = outcomes.items()
        named = options.y_column is not None and fold(options.y_column) == fold(variable)
        columns[fold(variable) if named else "y"] = values
        remarks = (f"observations from {listed([variable])}",)
    table = Table.of(path.name, columns, options)
    table = replace(table, places=range(1, len(draws) + 1), remarks=remarks)
    fit = elpd_fit(name, table, draws.reshape(len(draws), -1), notes)
    numeric = {key: values for key, values in outcomes.items() if values.dtype.kind in _NUMBERS}
    return replace(fit, possible_outcomes=numeric)


def _variable(root: h5netcdf.File, name: str, wanted: str | None) -> str:
    if _LIKELIHOOD not in root.groups:
        raise RefusalError(
            "missing_column",
            f"{name} has no `{_LIKELIHOOD}` group; add it before saving, as PyMC's "
            "`compute_log_likelihood` does.",
        )
    names = _sampled(root.groups[_LIKELIHOOD])
    if wanted in names:
        return str(wanted)
    if len(names) != 1:
        raise RefusalError(
            "ambiguous_column",
            f"{name} has the log-likelihood of {listed(names)}; name one with `--variable`.",
        )
    return names[0]


def _sampled(group: h5netcdf.Group) -> list[str]:
    return [
        key
        for key, variable in group.variables.items()
        if "draw" in variable.dimensions and key not in _SAMPLE_DIMENSIONS
    ]


def _row_axes(variable: h5netcdf.Variable) -> dict[str, int]:
    sizes = zip(variable.dimensions, variable.shape, strict=True)
    return {dimension: size for dimension, size in sizes if dimension not in _SAMPLE_DIMENSIONS}


def _draws(variable: h5netcdf.Variable) -> FloatArray:
    """Rows x chains x draws."""
    dimensions = variable.dimensions
    last = [dimensions.index(each) for each in _SAMPLE_DIMENSIONS if each in dimensions]
    values = np.moveaxis(np.asarray(variable[...], dtype=np.float64), last, range(-len(last), 0))
    return values.reshape(math.prod(_row_axes(variable).values()), -1, values.shape[-1])


def _parameters(root: h5netcdf.File) -> Iterator[tuple[str, FloatArray]]:
    """The posterior's variables, smallest first, as far as the limit on cells goes."""
    if _POSTERIOR not in root.groups:
        return
    group, room = root.groups[_POSTERIOR], limits.MAX_CELLS
    for key in sorted(_sampled(group), key=lambda key: math.prod(group.variables[key].shape)):
        variable = group.variables[key]
        if cells := math.prod(variable.shape):
            room -= max(cells, math.prod(variable.chunks or ()))
            if room >= 0 and np.dtype(variable.dtype).kind in _NUMBERS:
                yield key, _draws(variable)


def _keys(own: Any, axes: dict[str, int], name: str) -> Columns:
    columns: Columns = {}
    rows, repeats = math.prod(axes.values()), False
    for dimension, places in zip(axes, np.indices(tuple(axes.values())), strict=True):
        made_up = _MADE_UP.fullmatch(dimension)
        if dimension in own and not (made_up and len(axes) > 1):
            coordinate = _coordinate(own[dimension])
            # Each label is written out for every row that has it.
            texts = sum(map(len, coordinate)) if coordinate.dtype.kind in "OSU" else 0
            check_size(texts * rows // len(coordinate), name)
            repeats |= pd.Index(coordinate).has_duplicates
            columns[INDEX if made_up else fold(dimension)] = coordinate[places.ravel()]
    if repeats:
        # Such labels name groups of rows, which only their places tell apart.
        columns["row"] = np.arange(1, rows + 1)
    return columns


def _outcomes(root: h5netcdf.File, chosen: str, named: str | None) -> Columns:
    """The observed variable that `chosen` is the log-likelihood of, or all that it may be of."""
    if _OBSERVED not in root.groups:
        return {}
    group, own = root.groups[_OBSERVED], root.groups[_LIKELIHOOD].variables
    axes = _row_axes(own[chosen])
    fitting = [
        key
        for key, variable in group.variables.items()
        if key not in group.dimensions and (key == chosen or key not in own)
        if sorted(variable.shape) == sorted(axes.values())
    ]
    # Stan users call the log-likelihood of `deaths` `log_lik_deaths`, or just `log_lik`.
    stem = re.sub(r"_?log_?lik(elihood)?_?", "", chosen)
    for wanted in (named or "", chosen, stem, *ROLES["y"], *SYNONYMS["y"]):
        if same := [key for key in fitting if fold(key) == fold(wanted)]:
            return {same[0]: _on_rows(group.variables, same[0], own, axes)}
    return {
        key: _on_rows(group.variables, key, own, axes)
        for key in fitting
        if np.dtype(group.variables[key].dtype).kind in _NUMBERS
    }


def _on_rows(observed: Any, key: str, own: Any, axes: dict[str, int]) -> NDArray[Any]:
    """Dimensions pair by name, else by size. Their places pair by label, else in order."""
    values, theirs = np.asarray(observed[key][...]), list(observed[key].dimensions)
    if set(theirs) == axes.keys():
        order = [theirs.index(dimension) for dimension in axes]
    else:
        ranks = np.argsort(np.argsort(list(axes.values()), kind="stable"))
        order = np.argsort(values.shape, kind="stable")[ranks].tolist()
    values = values.transpose(order)
    for axis, dimension in enumerate(axes):
        if dimension in own and (other := theirs[order[axis]]) in observed:
            ours, labels = _coordinate(own[dimension]), pd.Index(_coordinate(observed[other]))
            if labels.is_unique and set(labels) == set(pd.Index(ours)):
                values = values.take(labels.get_indexer(ours), axis)
    return values.ravel()


def _coordinate(variable: h5netcdf.Variable) -> NDArray[Any]:
    values = np.asarray(variable[...])
    # Dates are stored as counts from an origin, as the CF conventions have it.
    if time := _CF_TIME.fullmatch(str(variable.attrs.get("units", ""))):
        since = values * pd.Timedelta(1, unit=time[1])
        return np.asarray(pd.Timestamp(time[2]).to_datetime64() + since, dtype="datetime64[us]")
    return values
