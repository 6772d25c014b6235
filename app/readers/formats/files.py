"""A file's name, format and bytes. Libraries get bytes or an open file, never a name to resolve."""

import gzip
import zlib
from pathlib import Path
from typing import BinaryIO, Literal, cast

import pyarrow as pa

from app import limits
from scoring.errors import RefusalError

Format = Literal["text", "json", "json_lines", "parquet", "xlsx", "netcdf", "folder"]
JSON_LINES = (".jsonl", ".ndjson")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".tab", ".parquet", ".pq", ".xlsx", ".xlsm", *JSON_LINES)
FIT_ENDINGS = (*TABLE_ENDINGS, ".json", ".nc", ".netcdf")
_GZIP = b"\x1f\x8b"
_SIGNATURES: dict[bytes, Format] = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx", b"\x89HDF": "netcdf"}
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook; save it as plain .xlsx",
    b"CDF\x01": "netCDF 3, which has no groups; write it with ArviZ's `to_netcdf`",
    b"CDF\x02": "netCDF 3, which has no groups; write it with ArviZ's `to_netcdf`",
    b"ARROW1": "an Arrow IPC file; save it as Parquet",
    b"\x93NUMPY": "a NumPy array; save it with `numpy.savetxt`",
    b"\x80\x04\x95": "a pickle, which is never loaded; save its values as CSV or Parquet",
    b"\x80\x05\x95": "a pickle, which is never loaded; save its values as CSV or Parquet",
}
_BLOCK = 1 << 20


def fit_name(path: Path) -> str:
    name = path.name
    for endings in ((".gz",), FIT_ENDINGS):
        if Path(name).suffix.lower() in endings:
            name = Path(name).stem
    # camdl gives every trace this name, in a folder named after the fit.
    return (path.resolve().parent.name or name) if name == "prequential" else name


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_unpacked(path: Path, name: str) -> BinaryIO:
    """The file's content, through gzip if it is packed, once its size is known to be allowed."""
    try:
        if not _is_packed(path):
            check_size(path.stat().st_size, name)
            return path.open("rb")
        with gzip.open(path) as packed:
            # The size that gzip records can be false, so count, and keep nothing.
            while packed.read(_BLOCK):
                check_size(packed.tell(), name)
        return cast(BinaryIO, gzip.open(path))
    except (OSError, EOFError, zlib.error) as error:
        raise _not_opened(name, error) from None


def format_of(path: Path, name: str) -> Format:
    if path.is_dir():
        return "folder"
    try:
        with gzip.open(path) if _is_packed(path) else path.open("rb") as file:
            start = file.read(8)
    except (OSError, EOFError, zlib.error) as error:
        raise _not_opened(name, error) from None
    for signature, what in _FOREIGN.items():
        if start.startswith(signature):
            raise RefusalError("bad_file", f"{name} is {what}.")
    if ending(path) in JSON_LINES:
        return "json_lines"
    return _SIGNATURES.get(start[:4], "json" if ending(path) == ".json" else "text")


def arrow_copy(data: bytes) -> pa.Buffer:
    """Arrow's threads let go of their input late. If it is Python's memory and Python is exiting,
    they are killed as they ask for its lock, and the process aborts."""
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return copy


def check_limit(amount: int, limit: int, name: str, unit: str) -> None:
    if amount > limit:
        raise RefusalError(
            "too_large", f"{name} has over {limit:,} {unit}, which is the limit; send less of it."
        )


def check_size(size: int, name: str) -> None:
    check_limit(size, limits.MAX_UNPACKED_BYTES, name, "bytes when unpacked")


def check_shape(lines: int, columns: int, name: str) -> None:
    check_limit(columns, limits.MAX_COLUMNS, name, "columns")
    check_limit(lines * columns, limits.MAX_CELLS, name, "cells")


def damaged(name: str, what: str) -> RefusalError:
    return RefusalError("bad_file", f"{name} is not a whole, valid {what} file; save it again.")


def _is_packed(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == _GZIP


def _not_opened(name: str, error: Exception) -> RefusalError:
    if isinstance(error, OSError) and error.strerror:
        return RefusalError("bad_file", f"Cannot open {name}: {error.strerror.lower()}.")
    return damaged(name, "gzip")
