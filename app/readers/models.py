"""The models that a table holds, for a round that asks for all of them."""

from pathlib import Path

from app.readers.cells.roles import ROLES
from app.readers.cells.table import INDEX
from app.readers.formats.tables import read_table
from app.readers.layouts.long import is_long, models_of
from app.readers.layouts.spread import model_columns, quantile_stems
from app.readers.options import ReadOptions
from app.readers.sources import FitSource


def models_in(path: Path, options: ReadOptions) -> list[str]:
    """In a wide table, whole numbers are more often keys or groups, so those must be named."""
    table = read_table(path, options)
    if is_long(table, [FitSource("*")], ()):
        return models_of(table)
    stems = [stem for stem in quantile_stems(table) if stem]
    taken = {INDEX, *table.time_columns, *map(table.find, options.keys), *map(table.role, ROLES)}
    taken |= {column for stem in stems for column in model_columns(table, stem) if column != stem}
    own = [
        c
        for c in table.columns
        if c not in taken and (c in stems or table.content(c) == "fraction")
    ]
    return [*map(table.heading, own), *(stem for stem in stems if stem not in own)]
