"""A table that is a folder of parts, as Spark, Arrow and Dask write it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from app.readers.cells.column import listed
from app.readers.cells.roles import fold
from app.readers.cells.table import Table
from app.readers.formats.files import check_shape, check_size, ending
from scoring.errors import RefusalError


def files_under(path: Path, endings: Collection[str]) -> list[Path]:
    found = path.rglob("*") if path.is_dir() else [path]
    files = (file for file in found if ending(file) in endings and file.is_file())
    return sorted((file for file in files if not _is_hidden(file, path)), key=_by_number)


def _is_hidden(file: Path, root: Path) -> bool:
    parts = file.relative_to(root).parts
    return file.name.startswith((".", "_", "~$")) or any(part.startswith(".") for part in parts)


def _by_number(file: Path) -> list[str]:
    """Dask does not pad its numbers, and `part.10` comes after `part.9`."""
    return [re.sub(r"\d+", lambda number: number[0].zfill(20), part) for part in file.parts]


def with_partitions(table: Table, folders: Sequence[str]) -> Table:
    """With a column for each Hive partition, `name=value`, among the folders that it is in."""
    columns = dict(table.columns)
    for name, equals, value in (folder.partition("=") for folder in folders):
        if equals and fold(name) not in columns:
            text = "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            cells = pa.DictionaryArray.from_arrays(np.zeros(len(table), np.int32), [text])
            columns[fold(name)] = pa.chunked_array([cells])
    return replace(table, columns=columns)


def whole_of(name: str, parts: Iterable[Table]) -> Table:
    first, read, lines, size, names = None, [], 0, 0, set[str]()
    for part in parts:
        first = first or part
        read.append(pa.table(dict(part.columns)))
        check_shape(lines := lines + len(part), len(names := names | part.columns.keys()), name)
        check_size(size := size + read[-1].nbytes, name)
        # A line of JSON leaves out its empty fields, so a whole part may lack one.
        if not (first.is_log and part.is_log) and read[-1].schema != read[0].schema:
            hint = "" if part.separator is None else " Each part needs a header."
            raise RefusalError(
                "bad_file",
                f"{name} is a folder, so its files must be parts of one table, but {first.name} "
                f"({listed(first.columns)}) and {part.name} ({listed(part.columns)}) differ in "
                f"their columns or types.{hint}",
            )
    if first is None:
        raise RefusalError("no_rows", f"{name} is a folder that holds no table with rows.")
    try:
        whole = pa.concat_tables(read, promote_options="default")
    except pa.ArrowTypeError:
        raise RefusalError("bad_file", f"The parts of {name} differ in their types.") from None
    return replace(
        first,
        name=name,
        columns=dict(zip(whole.column_names, whole.columns, strict=True)),
        places=range(1, lines + 1),
        place_word="row",
        remarks=(*first.remarks, f"from {len(read)} of the folder's files"),
    )
