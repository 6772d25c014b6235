"""ArviZ's netCDF files: the groups `log_likelihood` and `observed_data`."""

import io
import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5netcdf
import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from app import limits
from app.readers.cells.column import listed
from app.readers.cells.roles import fold
from app.readers.cells.table import INDEX, Table
from app.readers.formats.files import check_limit, check_size, damaged, open_unpacked
from app.readers.layouts.fits import FitTable
from app.readers.layouts.log_likelihood import elpd_fit
from app.readers.options import ReadOptions
from scoring.errors import RefusalError

_LIKELIHOOD, _OBSERVED = "log_likelihood", "observed_data"
_SAMPLE_DIMENSIONS = ("chain", "draw")
_CF_TIME = re.compile(r"(day|hour|minute|second|millisecond|microsecond|nanosecond)s? since (.+)")
_FEW_TEXTS = 8
# The names that ArviZ makes up for dimensions that were given none.
_MADE_UP = re.compile(r".*_dim_?\d+")


def netcdf_fit(name: str, path: Path, options: ReadOptions) -> FitTable:
    with open_unpacked(path, path.name) as opened:
        file = opened if isinstance(opened, io.BufferedReader) else io.BytesIO(opened.read())
        try:
            with h5py.File(file, "r") as raw:
                _check_self_contained(raw, path.name)
            with h5netcdf.File(file, "r", decode_vlen_strings=True) as root:
                matrix, columns = _read(root, path.name, options.variable)
        except (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError):
            raise damaged(path.name, "netCDF") from None
    table = Table.of(path.name, columns, options)
    return elpd_fit(name, replace(table, places=range(1, len(matrix) + 1)), matrix)


def _check_self_contained(raw: h5py.File, name: str) -> None:
    """HDF5 can point into other files, and can declare far more than it stores."""
    links: list[tuple[str, object]] = []
    raw.visititems_links(lambda path, link: links.append((path, link)))
    outside = RefusalError("bad_file", f"{name} links to other data; save it as one whole file.")
    if not all(isinstance(link, h5py.HardLink) for _, link in links):
        raise outside
    _check_attributes(raw, name)
    for path, _ in links:
        item = raw[path]
        _check_attributes(item, name)
        if not isinstance(item, h5py.Dataset):
            continue
        if item.is_virtual or item.external:
            raise outside
        if path.startswith((f"{_LIKELIHOOD}/", f"{_OBSERVED}/")):
            check_limit(item.size or 0, limits.MAX_CELLS, name, "cells")
            check_size(
                max(item.size or 0, math.prod(item.chunks or ())) * item.dtype.itemsize, name
            )
            if item.dtype.hasobject and item.shape:
                _check_texts(item, name)


def _check_attributes(item: h5py.HLObject, name: str) -> None:
    """Each value of no fixed length is a reference, and all may be to the longest in the file."""
    for attribute in map(item.attrs.get_id, item.attrs):
        count = math.prod(attribute.shape or ())
        if count > _FEW_TEXTS and h5py.check_vlen_dtype(attribute.dtype):
            check_size(count * item.file.id.get_filesize(), name)


def _check_texts(item: h5py.Dataset, name: str) -> None:
    """Measures texts of no fixed length, in steps too short to pass the limit unseen."""
    if h5py.check_string_dtype(item.dtype) is None:
        raise RefusalError("bad_file", f"{name} has a variable that is neither numbers nor text.")
    check_limit(item.size, limits.MAX_ROWS, name, "rows")
    size, step = 0, max(1, limits.MAX_UNPACKED_BYTES // item.file.id.get_filesize())
    for line in np.ndindex(item.shape[:-1]):
        for start in range(0, item.shape[-1], step):
            size += sum(map(len, item[(*line, slice(start, start + step))]))
            check_size(size, name)


def _read(
    root: h5netcdf.File, name: str, wanted: str | None
) -> tuple[NDArray[np.float64], dict[str, NDArray[Any]]]:
    if _LIKELIHOOD not in root.groups:
        raise RefusalError(
            "missing_column",
            f"{name} has no `{_LIKELIHOOD}` group; add it before saving, as PyMC's "
            "`compute_log_likelihood` does.",
        )
    group = root.groups[_LIKELIHOOD]
    chosen = _variable(group, name, wanted)
    variable = group.variables[chosen]
    axes = [axis for axis, each in enumerate(variable.dimensions) if each not in _SAMPLE_DIMENSIONS]
    dimensions = [variable.dimensions[axis] for axis in axes]
    shape = [variable.shape[axis] for axis in axes]
    check_limit(math.prod(shape), limits.MAX_ROWS, name, "rows")
    values = np.moveaxis(np.asarray(variable[...], dtype=np.float64), axes, range(len(axes)))
    matrix = values.reshape(math.prod(shape), -1)

    columns = {}
    for dimension, places in zip(dimensions, np.indices(shape), strict=True):
        made_up = _MADE_UP.fullmatch(dimension)
        if dimension in group.variables and not (made_up and len(dimensions) > 1):
            coordinate = _coordinate(group.variables[dimension])
            # Each label is written out for every row that has it.
            texts = sum(map(len, coordinate)) if coordinate.dtype.kind in "OSU" else 0
            check_size(texts * len(matrix) // len(coordinate), name)
            columns[INDEX if made_up else fold(dimension)] = coordinate[places.ravel()]
    observed = root.groups[_OBSERVED].variables if _OBSERVED in root.groups else {}
    if chosen in observed and _same_rows(observed, group.variables, chosen, dimensions):
        columns["y"] = np.ravel(observed[chosen][...])
    return matrix, columns


def _variable(group: h5netcdf.Group, name: str, wanted: str | None) -> str:
    names: list[str] = [
        key
        for key, variable in group.variables.items()
        if "draw" in variable.dimensions and key not in _SAMPLE_DIMENSIONS
    ]
    if wanted in names:
        return str(wanted)
    if len(names) != 1:
        raise RefusalError(
            "ambiguous_column",
            f"{name} has the log-likelihood of {listed(names)}; name one with `--variable`.",
        )
    return names[0]


def _same_rows(observed: Any, own: Any, chosen: str, dimensions: list[str]) -> bool:
    return list(observed[chosen].dimensions) == dimensions and all(
        np.array_equal(_coordinate(observed[each]), _coordinate(own[each]))
        for each in dimensions
        if each in observed and each in own
    )


def _coordinate(variable: h5netcdf.Variable) -> NDArray[Any]:
    values = np.asarray(variable[...])
    # Dates are stored as counts from an origin, as the CF conventions have it.
    if time := _CF_TIME.fullmatch(str(variable.attrs.get("units", ""))):
        since = values * pd.Timedelta(1, unit=time[1])
        return np.asarray(pd.Timestamp(time[2]).to_datetime64() + since, dtype="datetime64[us]")
    return values
