"""Any table's file, whatever its format."""

from dataclasses import replace
from pathlib import Path

from app.readers.cells.dates import shared_order
from app.readers.cells.table import Table
from app.readers.formats.delimited import read_delimited
from app.readers.formats.files import format_of, open_unpacked
from app.readers.formats.parquet import read_parquet
from app.readers.formats.workbook import read_workbook
from app.readers.options import ReadOptions
from scoring.errors import RefusalError


def read_table(path: Path, options: ReadOptions, name: str | None = None) -> Table:
    name = name or path.name
    kind = format_of(path, name)
    if kind in ("json", "netcdf"):
        raise RefusalError("bad_file", f"{name} must be a table: CSV, TSV, Parquet or xlsx.")
    with open_unpacked(path, name) as file:
        if kind == "text":
            table = read_delimited(file.read(), name, options)
        else:
            table = (read_parquet if kind == "parquet" else read_workbook)(file, name, options)
    if not len(table):
        raise RefusalError("no_rows", f"{name} has no rows.")
    if options.date_order is None and (order := shared_order(map(table.column, table.columns))):
        return replace(table, options=options.model_copy(update={"date_order": order}))
    return table
