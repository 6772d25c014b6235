"""Tells from a table's columns what kind of predictions it holds."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa

from app.readers.cells.column import listed, matches
from app.readers.cells.roles import SCORES, loose, named_column
from app.readers.cells.table import Table
from app.readers.layouts.lines import Axis, RowLines
from app.readers.layouts.spread import (
    class_columns,
    loss_is_a_class,
    quantile_columns,
    quantile_stems,
    unplaced_bounds,
)
from app.readers.options import flag
from scoring.arrays import FloatArray
from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.families import FAMILIES
from scoring.kinds import (
    Distribution,
    GivenScores,
    Point,
    PredictedLabels,
    Probabilities,
    Quantiles,
    Samples,
)
from scoring.kinds.base import RowPredictions
from scoring.labels import Labels

_AXES = ("quantile_level", "sample_id", "class")
# Ties, and a threshold other than a half, make a predicted label differ from the likeliest.
_AGREEMENT = 0.9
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
    # Whether it predicts classes, so that a word among the observed numbers is one too.
    classifies: bool = False
    # Those of `used` that it does not read: they are no keys, but may describe the rows.
    describing: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Layout:
    kind: str
    used: tuple[str, ...]
    predictions: Callable[[RowLines], RowPredictions]
    axis: Axis | None = None
    classifies: bool = False


def table_fit(name: str, table: Table, *, prefix: str = "") -> FitTable | None:
    """None when no column holds predictions. `prefix` begins a wide table's columns of classes."""
    axis = _axis(table)
    layout = (
        _own_score(table)
        or _distribution(table, axis)
        or _long(table, axis)
        or _scores(table)
        or _wide_classes(table, prefix)
        or _wide_quantiles(table, name)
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

    roles = [table.role(role) for role in (*SCORES, "prediction")]
    used = frozenset(filter(None, [*layout.used, elpd, *details.values()]))
    used |= {layout.axis.column} if layout.axis else set()
    needs_y = not layout.kind.startswith("scores")
    idle = frozenset(filter(None, roles)) - used
    return FitTable(
        name, table, layout.kind, used | idle, build, layout.axis, needs_y, layout.classifies, idle
    )


def required_fit(name: str, table: Table, *, prefix: str = "") -> FitTable:
    if fit := table_fit(name, table, prefix=prefix):
        return fit
    raise no_predictions(table)


def no_predictions(table: Table) -> RefusalError:
    for role in ("prediction", "score", *SCORES, "elpd_pointwise"):
        if named := named_column(role, table.options):
            return table.lacks(f"column {listed([named])}", f"correct {flag(f'{role}_column')}")
    if bounds := unplaced_bounds(table, "y"):
        return table.lacks(f"level for {listed(bounds)}", "state it with `--interval-level`")
    return table.lacks(
        "column of predictions",
        "name it with `--prediction-column`, a column of scores with `--score-column` or "
        "`--loss-column`, or the family of its parameters with `--family`",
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
    return _Layout(build.__name__, (column, density or column), build, axis, axis.role == "class")


def _point(table: Table) -> _Layout | None:
    column = table.role("prediction")
    if column is None:
        return None
    if table.content(column) == "text" and not table.mostly_numbers(column):
        values = table.outcomes(column)
        if isinstance(values, Labels) and not _are_amounts(values):
            labels = PredictedLabels(values=values)
            return _Layout(f"labels from `{column}`", (column,), lambda _: labels, classifies=True)
    kind = f"point from `{column}`"
    if unplaced_bounds(table, column):
        kind += " (its interval needs `--interval-level`)"
    return _Layout(kind, (column,), lambda _: Point(values=_numbers(table, column)))


def _are_amounts(labels: Labels) -> bool:
    """Numbers with a unit or in brackets are to be refused as numbers, not scored as classes."""
    return bool(matches(labels.names, r"^[^\pL\d]*\d[\d.,]*[^\pL\d]*$").mean() > 0.5)


def _numbers(table: Table, column: str) -> FloatArray:
    """True and false count as 1 and 0."""
    is_truth = matches(table.columns[column][:1].cast(pa.string()), "(?i)^(true|false)$").all()
    values = table.outcomes(column) if is_truth else None
    return values if isinstance(values, np.ndarray) else table.numbers(column)


def _wide_quantiles(table: Table, name: str) -> _Layout | None:
    found = quantile_columns(table, name)
    if found is None:
        return None
    columns, point = found.by_level.values(), found.point

    def quantiles(row_lines: RowLines) -> RowPredictions:
        return Quantiles(
            levels=np.array(list(found.by_level)),
            values=np.column_stack([row_lines.cells(column) for column in columns]),
            point=None if point is None else row_lines.cells(point),
        )

    levels = ", ".join(f"{level:g}" for level in found.by_level)
    kind = f"quantiles {levels} from {listed(columns)}"
    kind += f"; point from `{point}`" if point and point not in columns else ""
    return _Layout(kind, (*columns, point or ""), quantiles)


def _wide_classes(table: Table, prefix: str) -> _Layout | None:
    found = None if table.options.prediction_column and not prefix else class_columns(table, prefix)
    quantiles = {column for each in quantile_stems(table).values() for column in each.values()}
    if found is None or quantiles >= {*found.values()}:
        return None
    names = Table.of(table.name, {"class": list(found)}, table.options).labels("class").tolist()
    values = np.column_stack([table.numbers(column) for column in found.values()])
    # The likeliest class, under any name, follows from the model and must not become a key.
    head = table.head()
    chosen = np.array(names)[values[: len(head)].argmax(axis=1)]
    spare = (column for column in table.columns if column not in found.values())
    labels = [
        column
        for column in spare
        if column != table.role("y") and not table.holds_dates(column)
        if np.mean(np.array(head.labels(column).tolist(), dtype=object) == chosen) > _AGREEMENT
    ]
    kind = f"probabilities from {listed(found.values())}"
    kind += f", which decide over {listed(labels)}" if labels else ""
    probabilities = Probabilities(classes=list(map(str, names)), values=values)
    return _Layout(kind, (*found.values(), *labels), lambda _: probabilities, classifies=True)


def _own_score(table: Table) -> _Layout | None:
    column = table.role("score")
    if column is None:
        return None
    scores = GivenScores.model_validate({"score": _numbers(table, column)})
    return _Layout(f"scores from `{column}`, higher being better", (column,), lambda _: scores)


def _scores(table: Table) -> _Layout | None:
    columns = {role: column for role in SCORES if (column := table.role(role))}
    has_point = table.role("prediction") is not None
    if has_point and (table.options.prediction_column or not columns.keys() - {"pit"}):
        return None
    if not columns.keys() - {"pit"} and (elpd := table.role("elpd_pointwise")):
        columns["log_score"] = elpd
    if not columns:
        return None
    if loss_is_a_class(table):
        raise RefusalError(
            "ambiguous_column",
            f"In {table.name}, `loss` and other columns sum to 1. If they are the probabilities "
            "of classes, name each like `proba_loss`; if not, pass `--loss-column loss`.",
        )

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
