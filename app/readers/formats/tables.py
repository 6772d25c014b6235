"""Any table's file, whatever its format."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from app.readers.cells.dates import shared_order
from app.readers.cells.table import Table
from app.readers.formats.delimited import read_delimited
from app.readers.formats.files import TABLE_ENDINGS, Format, format_of, open_unpacked
from app.readers.formats.folders import files_under, whole_of, with_partitions
from app.readers.formats.json_lines import read_json_lines
from app.readers.formats.parquet import read_parquet
from app.readers.formats.workbook import read_workbook
from app.readers.options import ReadOptions
from scoring.errors import RefusalError


def read_table(path: Path, options: ReadOptions, name: str | None = None) -> Table:
    name = name or path.name
    kind = format_of(path, name)
    if kind == "folder":
        table = whole_of(name, _parts(path, name, options))
    else:
        table = _read_file(path, name, kind, options)
    if not len(table):
        raise RefusalError("no_rows", f"{name} has no rows.")
    if options.date_order is None and (order := shared_order(map(table.column, table.columns))):
        return replace(table, options=options.model_copy(update={"date_order": order}))
    return table


def _read_file(path: Path, name: str, kind: Format, options: ReadOptions) -> Table:
    if kind in ("json", "netcdf"):
        message = f"{name} must be a table: CSV, TSV, Parquet, xlsx, or JSON Lines named `.jsonl`."
        raise RefusalError("bad_file", message)
    with open_unpacked(path, name) as file:
        if kind == "text":
            return read_delimited(file.read(), name, options)
        readers = {"parquet": read_parquet, "xlsx": read_workbook, "json_lines": read_json_lines}
        return readers[kind](file, name, options)


def _parts(folder: Path, name: str, options: ReadOptions) -> Iterator[Table]:
    """Spark names its JSON Lines `.json`, and writes a part even where it has no rows."""
    for path in files_under(folder, (*TABLE_ENDINGS, ".json")):
        relative = path.relative_to(folder)
        own = f"{name}/{relative.as_posix()}"
        kind = format_of(path, own)
        try:
            part = _read_file(path, own, "json_lines" if kind == "json" else kind, options)
        except RefusalError as refusal:
            if refusal.code == "no_rows":
                continue
            raise
        if len(part):
            yield with_partitions(part, relative.parts[:-1])
