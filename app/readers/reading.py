"""`read_sources`: a round's files in, a dataset and its fits out."""

from collections.abc import Sequence
from dataclasses import replace

from app.readers.cells.column import listed
from app.readers.cells.roles import OF_OBSERVATIONS, ROLES, named_column
from app.readers.cells.table import INDEX, Table
from app.readers.formats.files import format_of
from app.readers.formats.tables import read_table
from app.readers.hub.reading import read_hub
from app.readers.join import assembly
from app.readers.join.keys import Side
from app.readers.join.observations import after_training
from app.readers.join.time_column import unnamed_time, with_time
from app.readers.join.wide import wide_fit, wide_observations
from app.readers.layouts import camdl
from app.readers.layouts.fits import FitTable, no_predictions, table_fit
from app.readers.layouts.log_likelihood import check_possible_outcomes, matrix_fit
from app.readers.layouts.long import is_long, long_fit, models_of
from app.readers.layouts.spread import model_columns
from app.readers.options import ReadOptions, flag
from app.readers.sources import FitSource, Reading, Sources
from scoring.dataset import Dataset
from scoring.errors import RefusalError

_HUB_OPTIONS = ("target", "horizons", "where", "target_file")


def read_sources(sources: Sources, options: ReadOptions) -> Reading:
    check_combination(sources, options)
    if sources.hub is not None:
        models = [fit.name for fit in sources.fits]
        reading = read_hub(sources.hub, models, options, sources.observed, sources.dataset)
    else:
        reading, options = _read_files(sources, options)
    if sources.training is None:
        return reading
    if reading.dataset is None:
        raise RefusalError("bad_option", "Training rows need the holdout's observations with them.")
    table = read_table(sources.training, options)
    note = f"{table.name}: training rows; time {listed(table.time_columns)}; {len(table):,} rows"
    dataset = after_training(reading.dataset, table)
    return replace(reading, dataset=dataset, notes=(note, *reading.notes))


def _read_files(sources: Sources, options: ReadOptions) -> tuple[Reading, ReadOptions]:
    """Also returns the options with the time column that was found, for the training rows."""
    table = None if sources.table is None else read_table(sources.table, options)
    long = table if table is not None and is_long(table, sources.fits, options.or_stored) else None
    stored = [
        source
        for source in sources.fits
        if table is not None and source.path is None and source.name in options.or_stored
        if not (source.name in models_of(long) if long else model_columns(table, source.name))
    ]
    observed = None
    if sources.observed is not None:
        observed = Side(replace(read_table(sources.observed, options), is_observed=True))
    if table is not None and stored and len(stored) == len(sources.fits):
        # It holds no fit, so it is the observations, and its other numbers are covariates.
        observed, table, long = observed or Side(table), None, None
    columns = [source.name for source in sources.fits if source.path is None]
    joined_by = [*sources.dataset.rows.keys] if sources.dataset else []
    joined_by += observed.spare if observed and not observed.table.time_columns else []
    wide = None
    if table is not None and long is None:
        wide = wide_observations(table, columns, joined_by)
    sent = [source for source in sources.fits if source not in stored]
    fits = [_read_fit(source, wide, long, options) for source in sent]
    camdl.check_coverage(fits)
    check_possible_outcomes(fits)
    tables = [each.table for each in (wide, observed, *fits) if each is not None]
    check_named_columns(tables, options)
    if observed is None and wide is not None and (wide.table.role("y") or _need_y(fits)):
        # Its other columns may be models', so they go with the fits and stay out of the digest.
        observed = replace(wide, describing=frozenset())
    time = unnamed_time([*filter(None, [observed]), *map(Side.of, fits)], sources.dataset)
    if time is not None:
        options = options.model_copy(update={"time_column": time})
        observed = observed and replace(observed, table=with_time(observed.table, time))
        fits = [replace(fit, table=with_time(fit.table, time)) for fit in fits]
    reading = _assembled(sources.dataset, observed, fits)
    read = dict(zip(sent, reading.fits, strict=True))
    return replace(reading, fits=tuple(map(read.get, sources.fits))), options


def _assembled(dataset: Dataset | None, observed: Side | None, fits: Sequence[FitTable]) -> Reading:
    if dataset is not None:
        return assembly.with_dataset(dataset, fits)
    if observed is None:
        return assembly.without_observations(fits) if fits else Reading(None, (), ())
    if not fits:
        return assembly.observations_alone(observed)
    return assembly.with_observations(observed, fits)


def _need_y(fits: Sequence[FitTable]) -> bool:
    return not fits or any(fit.needs_y for fit in fits)


def _read_fit(
    source: FitSource, wide: Side | None, long: Table | None, options: ReadOptions
) -> FitTable:
    name, path = source.name, source.path
    if path is None:
        if long is not None:
            return long_fit(name, long)
        if wide is None:
            message = f"Fit '{name}' has no file, and there is no `--hub` or `--table` to hold it."
            raise RefusalError("bad_option", message)
        return wide_fit(name, wide)
    kind = format_of(path, path.name)
    if kind == "json":
        return camdl.json_fit(name, path, options)
    if kind == "netcdf":
        from app.readers.layouts.arviz import netcdf_fit

        return netcdf_fit(name, path, options)
    table = read_table(path, options)
    fit = camdl.tsv_fit(name, table) or table_fit(name, table) or matrix_fit(name, table)
    if fit is None:
        raise no_predictions(table)
    return fit


def check_combination(sources: Sources, options: ReadOptions) -> None:
    """An option that did nothing would let a user believe that other rows were judged."""
    if sources.hub is None:
        if stray := [flag(name) for name in _HUB_OPTIONS if getattr(options, name)]:
            raise RefusalError("bad_option", f"{stray[0]} applies only with `--hub`.")
    elif sources.table is not None or any(fit.path for fit in sources.fits):
        message = "With `--hub`, every fit is the name of one of its models, not a file or column."
        raise RefusalError("bad_option", message)
    if sources.dataset is not None and sources.observed is not None:
        raise RefusalError("bad_option", "Send the observations as a dataset or a file, not both.")


def _has(table: Table, name: str) -> bool:
    return bool(table.find(name or INDEX) or model_columns(table, name))


def check_named_columns(tables: Sequence[Table], options: ReadOptions) -> None:
    for role in ROLES:
        name = named_column(role, options)
        if tables and name is not None and not any(_has(table, name) for table in tables):
            # The observations come before the fits.
            table = tables[0 if role in OF_OBSERVATIONS else -1]
            raise table.lacks(f"column {listed([name])}", f"correct {flag(f'{role}_column')}")
