"""A table that is a folder of parts, as Spark, Arrow and Dask write it."""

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
    visible = (file for file in found if not file.name.startswith((".", "_", "~$")))
    return sorted(file for file in visible if ending(file) in endings and file.is_file())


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
    first, read, lines, size = None, [], 0, 0
    for part in parts:
        first = first or part
        read.append(pa.table(dict(part.columns)))
        check_shape(lines := lines + len(part), len(part.columns), name)
        check_size(size := size + read[-1].nbytes, name)
        if not read[-1].schema.equals(read[0].schema):
            raise RefusalError(
                "bad_file",
                f"{name} is a folder, so its files must be parts of one table, but {first.name} "
                f"({listed(first.columns)}) and {part.name} ({listed(part.columns)}) differ in "
                "their columns or types.",
            )
    if first is None:
        raise RefusalError("no_rows", f"{name} is a folder that holds no table with rows.")
    whole = pa.concat_tables(read)
    return replace(
        first,
        name=name,
        columns=dict(zip(whole.column_names, whole.columns, strict=True)),
        places=range(1, lines + 1),
        place_word="row",
        remarks=(*first.remarks, f"from {len(read)} of the folder's files"),
    )
