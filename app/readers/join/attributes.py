"""The columns that describe a table's rows without identifying them: attributes and weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.readers.cells.roles import is_about_a_prediction
from app.readers.cells.table import Table
from app.readers.join.keys import Side, is_about_the_run
from app.readers.layouts.lines import RowLines
from app.readers.layouts.spread import quantile_stems
from scoring.arrays import FloatArray
from scoring.candidate import Candidate
from scoring.draws import draw_named
from scoring.errors import RefusalError
from scoring.labels import Labels
from scoring.rows import Rows
from scoring.series import is_of_forecast


def described(row_lines: RowLines, side: Side, *, weighted: bool = True) -> Rows:
    """The rows, with every spare column that could group or slice them, and their weights."""
    rows, table, attributes = row_lines.rows, side.table, {}
    names = {*side.spare, *side.describing, *(table.time_columns if rows.time is None else ())}
    for stem, columns in quantile_stems(table).items():
        names -= {stem, *columns.values()}
    for name in sorted(names - rows.keys.keys()):
        if _groups(table, name, len(rows)) and (labels := _per_row(row_lines, name)) is not None:
            attributes[name] = labels
    weights = None
    if weighted and side.weight is not None:
        weights = np.asarray(row_lines.per_row(side.weight, table.numbers(side.weight)))
    if not attributes and weights is None:
        return rows
    return replace(rows, attributes=attributes, weights=weights)


def agreed_weights(rows: Rows, candidates: Sequence[Candidate], owner: str) -> Rows:
    """The rows with their own weights or, failing those, the fits'. All must be the same."""
    weights: FloatArray | None = rows.weights
    for candidate in candidates:
        own = candidate.rows
        if own is None or own.weights is None or own.weights is weights:
            continue
        if own.identified and rows.identified:
            places = own.positions_of(rows)
        elif len(own) == len(rows):
            places = np.arange(len(rows))
        else:
            continue
        theirs = np.append(own.weights, np.nan)[places]
        if weights is None:
            # A row that no weighted fit predicts is judged only to be refused as missing.
            weights, owner = np.where(places < 0, 0, theirs), f"fit '{candidate.name}'"
            known = places >= 0
            continue
        if rows.weights is None:
            weights, known = np.where(known | (places < 0), weights, theirs), known | (places >= 0)
        differ = (places >= 0) & ~np.isclose(theirs, weights, rtol=1e-6, atol=0, equal_nan=True)
        if differ.any():
            raise RefusalError(
                "bad_weight",
                f"Fit '{candidate.name}' has other weights than {owner} on {differ.sum()} of "
                f"{len(rows)} rows; if that column is no weight, pass `--weight-column none`.",
                rows.describe(differ),
            )
    return rows if weights is rows.weights else replace(rows, weights=weights)


def _groups(table: Table, name: str, rows: int) -> bool:
    """Text, whole numbers or dates that some rows share. One seed or date is a group too."""
    if is_about_a_prediction(name) or table.content(name) == "fraction":
        return False
    if is_of_forecast(name) and table.varies(name):
        # A horizon of its own on each row shows that all are of one forecast.
        return not draw_named(name) or table.has_fewer_values(name, rows)
    dated = table.holds_dates(name) and not is_about_the_run(name)
    telling = draw_named(name) or dated or table.varies(name)
    return bool(telling) and table.has_fewer_values(name, rows)


def _per_row(row_lines: RowLines, name: str) -> Labels | None:
    """None for a column that differs between the lines of one row, or that is empty."""
    try:
        labels = row_lines.table.labels(name)
    except RefusalError:
        # Dates that could be read two ways group the rows alike either way.
        labels = Labels.from_arrow(row_lines.table.columns[name])
    if row_lines.lines is not None:
        codes = labels.codes[row_lines.lines]
        if (codes != codes[:, :1]).any():
            return None
        labels = labels[row_lines.lines[:, 0]]
    return None if labels.missing.all() else labels
