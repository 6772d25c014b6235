"""A long table, as scoringutils keeps it: every model's lines, told apart by a `model` column."""

from collections.abc import Sequence
from dataclasses import replace

from app.readers.cells.column import listed
from app.readers.cells.table import Table
from app.readers.layouts.fits import FitTable, no_predictions, table_fit
from app.readers.sources import FitSource
from scoring.errors import RefusalError

_MODEL = ("model", "model_id", "model_name")


def is_long(table: Table, fits: Sequence[FitSource]) -> bool:
    names = [fit.name for fit in fits if fit.path is None]
    return table.find(*_MODEL) is not None and not all(map(table.find, names))


def long_fit(name: str, table: Table) -> FitTable:
    column = str(table.find(*_MODEL))
    models = table.labels(column)
    names = models.names.to_pylist()
    if name not in names:
        message = f"{table.name} has no `{column}` {listed([name])}; it has {listed(names)}."
        raise RefusalError("missing_column", message)
    own = table.keep(models.codes == names.index(name))
    columns = {key: values for key, values in own.columns.items() if key != column}
    own = replace(own, name=f"{table.name} ({name})", columns=columns)
    fit = table_fit(name, own)
    if fit is None:
        raise no_predictions(own)
    return fit
