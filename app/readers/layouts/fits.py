"""Tells from a table's columns what kind of predictions it holds."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from app.readers.cells.column import listed
from app.readers.cells.roles import SCORES, loose
from app.readers.cells.table import Table
from app.readers.layouts.lines import Axis, RowLines
from scoring.arrays import FloatArray
from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.families import FAMILIES
from scoring.kinds import Distribution, GivenScores, Point, Probabilities, Quantiles, Samples
from scoring.kinds.base import RowPredictions

_AXES = ("quantile_level", "sample_id", "class")
_DETAILS = ("pareto_k", "ess")
_DRAW_COLUMN = re.compile(r"(draw|sample|sim|member|y_?rep|y_?pred)[_.\[]?\d+\]?")


@dataclass(frozen=True, eq=False)
class FitTable:
    """A fit whose kind is known. Its rows are not, until the round's keys have been chosen."""

    name: str
    table: Table
    # The kind, in words.
    kind: str
    # The columns that hold predictions, and so cannot be keys.
    used: frozenset[str]
    build: Callable[[RowLines], Candidate]
    axis: Axis | None = None
    needs_y: bool = True
    # Those of `used` that may describe the rows all the same.
    describing: frozenset[str] = frozenset()

    @property
    def classifies(self) -> bool:
        return self.axis is not None and self.axis.role == "class"


@dataclass(frozen=True)
class _Layout:
    kind: str
    used: tuple[str, ...]
    predictions: Callable[[RowLines], RowPredictions]
    axis: Axis | None = None


def table_fit(name: str, table: Table) -> FitTable | None:
    """None when no column holds predictions."""
    axis = _axis(table)
    layout = (
        _distribution(table, axis)
        or _long(table, axis)
        or _scores(table)
        or _point(table)
        or _wide_draws(table)
    )
    if layout is None:
        return None
    elpd = table.role("elpd_pointwise")
    details = {detail: column for detail in _DETAILS if (column := table.find(detail))}

    def build(row_lines: RowLines) -> Candidate:
        def vector(column: str) -> FloatArray:
            return cast(FloatArray, row_lines.per_row(column, table.numbers(column)))

        return Candidate(
            name,
            layout.predictions(row_lines),
            elpd_pointwise=None if elpd is None else vector(elpd),
            details={detail: vector(column) for detail, column in details.items()},
        )

    roles = [table.role(role) for role in (*SCORES, "prediction", "elpd_pointwise")]
    used = frozenset(filter(None, [*layout.used, *roles, *details.values()]))
    used |= {layout.axis.column} if layout.axis else set()
    needs_y = not layout.kind.startswith("scores")
    return FitTable(name, table, layout.kind, used, build, layout.axis, needs_y)


def required_fit(name: str, table: Table) -> FitTable:
    if fit := table_fit(name, table):
        return fit
    raise no_predictions(table)


def no_predictions(table: Table) -> RefusalError:
    return table.lacks(
        "column of predictions",
        "it needs `prediction` (or `--prediction-column`), a family's parameters with `--family`, "
        "or one of `log_score`, `crps`, `pit` and `loss`",
    )


def _axis(table: Table) -> Axis | None:
    found = [Axis(role, column) for role in _AXES if (column := table.role(role))]
    # Beside a level or a draw, a class is a key. A draw beside a level is one too.
    return found[0] if found else None


def _long(table: Table, axis: Axis | None) -> _Layout | None:
    column = table.role("prediction")
    if axis is None or column is None:
        return None
    density = table.find("log_density")

    def quantiles(row_lines: RowLines) -> RowPredictions:
        return Quantiles(
            levels=np.array(row_lines.places, dtype=np.float64), values=row_lines.cells(column)
        )

    def samples(row_lines: RowLines) -> RowPredictions:
        log_density = None if density is None else row_lines.cells(density)
        return Samples(draws=row_lines.cells(column), log_density=log_density)

    def probabilities(row_lines: RowLines) -> RowPredictions:
        return Probabilities(classes=list(row_lines.places), values=row_lines.cells(column))

    build = dict(zip(_AXES, (quantiles, samples, probabilities), strict=True))[axis.role]
    return _Layout(build.__name__, (column, density or column), build, axis)


def _point(table: Table) -> _Layout | None:
    column = table.role("prediction")
    if column is None:
        return None
    return _Layout(
        f"point from `{column}`", (column,), lambda row_lines: Point(values=row_lines.cells(column))
    )


def _scores(table: Table) -> _Layout | None:
    columns = {role: column for role in SCORES if (column := table.role(role))}
    has_point = table.role("prediction") is not None
    if has_point and (table.options.prediction_column or not columns.keys() - {"pit"}):
        return None
    if not columns.keys() - {"pit"} and (elpd := table.role("elpd_pointwise")):
        columns["log_score"] = elpd
    if not columns:
        return None

    def scores(row_lines: RowLines) -> RowPredictions:
        fields: dict[str, Any] = {role: row_lines.cells(column) for role, column in columns.items()}
        return GivenScores(**fields)

    return _Layout(f"scores from {listed(columns.values())}", tuple(columns.values()), scores)


def _wide_draws(table: Table) -> _Layout | None:
    columns = [name for name in table.columns if _DRAW_COLUMN.fullmatch(name)]
    if len(columns) < 2 or table.find("chain", ".chain", "draw", ".draw", "lp__"):
        return None
    columns.sort(key=lambda name: (len(name), name))

    def samples(row_lines: RowLines) -> RowPredictions:
        return Samples(draws=np.column_stack([row_lines.cells(column) for column in columns]))

    return _Layout(f"samples from {len(columns)} columns", tuple(columns), samples)


def _distribution(table: Table, axis: Axis | None) -> _Layout | None:
    column = table.role("family")
    named = [] if column is None else table.labels(column).names.to_pylist()
    families = {loose(name) for name in named}
    if not families & FAMILIES.keys():
        # Then the column, if there is one, is about something else: a key, perhaps.
        column, families = None, {loose(table.options.family or "")} - {""}
        if named and not families and not _has_other_predictions(table):
            families = {loose(named[0])}
    if not families:
        return None
    if len(families) > 1:
        message = f"{table.name} names the families {listed(named)}; a fit has only one."
        raise RefusalError("unknown_family", message)
    (family,) = families
    if family not in FAMILIES:
        plain = ", ".join(name for name, each in FAMILIES.items() if not each.mixture)
        message = f"The family {listed([family])} is unknown; use one of {plain}."
        raise RefusalError("unknown_family", message)
    return _parameters(table, family, column, axis)


def _parameters(table: Table, family: str, column: str | None, axis: Axis | None) -> _Layout | None:
    renamed = _renamed(table.options.parameter_columns)
    found = {
        name: table.find(renamed.get(name, name), name) for name in FAMILIES[family].parameters
    }
    columns = {name: column for name, column in found.items() if column is not None}
    if len(columns) < len(found):
        if _has_other_predictions(table) and not columns:
            return None
        raise table.lacks(
            f"{listed(name for name in found if name not in columns)} for the family `{family}`",
            "name another column with `--parameter-columns parameter=column`",
        )
    if FAMILIES[family].mixture:
        component = table.find("component")
        if component is None:
            raise table.lacks("`component`", "a mixture needs one line for each component")
        axis = Axis("sample_id", component)

    def distribution(row_lines: RowLines) -> RowPredictions:
        params = {name: row_lines.cells(column) for name, column in columns.items()}
        return Distribution(family=family, params=params)

    layout = _Layout(f"{family} distribution", (*columns.values(), column or ""), distribution)
    return replace(layout, axis=axis) if axis and axis.role == "sample_id" else layout


def _has_other_predictions(table: Table) -> bool:
    return any(table.role(role) for role in ("prediction", "elpd_pointwise", *SCORES))


def _renamed(pairs: tuple[str, ...]) -> Mapping[str, str]:
    if not all("=" in pair for pair in pairs):
        message = "`--parameter-columns` takes pairs such as mean=mu."
        raise RefusalError("bad_option", message)
    return {loose(name): column for name, _, column in (pair.partition("=") for pair in pairs)}
