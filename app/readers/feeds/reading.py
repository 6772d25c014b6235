"""`read_predictions` and `read_outcomes`: a file or a hub in, one batch and its notes out."""

from dataclasses import replace
from pathlib import Path

from app.readers.cells.table import Table
from app.readers.feeds import hubs
from app.readers.feeds.identity import named_as, of_outcomes, of_predictions
from app.readers.formats.files import fit_name
from app.readers.formats.tables import read_table
from app.readers.join.assembly import Assembler
from app.readers.join.keys import Side
from app.readers.join.linking import check_spelling
from app.readers.join.observations import y_column
from app.readers.layouts.fits import FitTable, required_fit
from app.readers.layouts.long import is_long, lines_of, models_of
from app.readers.options import ReadOptions
from app.readers.reading import check_combination, check_named_columns
from app.readers.sources import FitSource, Sources
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.rows import Rows


def read_predictions(
    path: Path, name: str | None, options: ReadOptions, like: Rows | None
) -> tuple[Candidate, list[str]]:
    """`like` holds the rows of an earlier batch, whose time and keys this one is read by."""
    table = None if path.is_dir() else read_table(path, options)
    if table is None or hubs.is_model_output(table):
        if table is None and name is None:
            raise RefusalError("bad_hub", "Name one of the hub's models.")
        name = name or hubs.model_of(path)
        fit, identity = hubs.hub_fit(path, table and _lines_of(name, table), name, options, like)
    else:
        _check_options(table)
        fit = _without_outcomes(_fit(name or fit_name(path), table))
        table, identity = of_predictions(Side.of(fit), like)
        fit = replace(fit, table=table)
    assembler = Assembler(identity)
    candidate = assembler.candidate(fit)
    assert candidate.rows is not None
    rows = named_as(candidate.rows, like, fit.table.name)
    return replace(candidate, rows=rows, y=None), assembler.notes


def read_outcomes(
    path: Path, options: ReadOptions, like: Rows | None, predicted: Rows | None
) -> tuple[Dataset, list[str]]:
    """`like` holds the rows of earlier outcomes, and `predicted` some of the task's predictions."""
    table = None if path.is_dir() else read_table(path, options)
    if table is None or hubs.is_target_data(table):
        dataset, notes = hubs.hub_outcomes(path, table, options, like, predicted)
    else:
        _check_options(table)
        table, identity = of_outcomes(Side(_with_y(table)), like, predicted)
        assembler = Assembler(identity)
        dataset, notes = assembler.dataset(Side(table), []), assembler.notes
    rows = named_as(dataset.rows, like or predicted, path.name)
    if predicted is not None:
        check_spelling(predicted, "A batch of predictions", rows)
    return Dataset(dataset.y, rows), notes


def _check_options(table: Table) -> None:
    options = table.options
    check_combination(Sources(), options)
    if options.time_column == "none":
        options = options.model_copy(update={"time_column": None})
    check_named_columns([table], options)


def _fit(name: str, table: Table) -> FitTable:
    """The file's one fit, or this one's column of a wide table, or its lines of a long one."""
    column = table.find(name)
    if column and table.role("prediction") is None and column not in table.time_columns:
        options = table.options.model_copy(update={"prediction_column": column})
        return required_fit(name, replace(table, options=options))
    return required_fit(name, _lines_of(name, table))


def _lines_of(name: str, table: Table) -> Table:
    several = is_long(table, [FitSource(name)], ()) and len(models_of(table)) > 1
    return lines_of(name, table) if several else table


def _without_outcomes(fit: FitTable) -> FitTable:
    table, column = fit.table, fit.table.role("y")
    if column is None or column in fit.used:
        return fit
    columns = {name: cells for name, cells in table.columns.items() if name != column}
    remarks = (*table.remarks, f"`{column}` is not used, since outcomes are sent on their own")
    return replace(fit, table=replace(table, columns=columns, remarks=remarks))


def _with_y(table: Table) -> Table:
    """A file that is there to give outcomes may also call them that, or labels."""
    column = table.role("y") or table.find("outcome", "label") or y_column(table)
    return replace(table, options=table.options.model_copy(update={"y_column": column}))
