"""A Bayesian fit's log-likelihood draws, as a fit that is scored by its pointwise elpd."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from app.readers.cells.column import HEAD, listed
from app.readers.cells.table import INDEX, Table
from app.readers.layouts.fits import FitTable
from app.readers.layouts.lines import RowLines
from scoring.arrays import BoolArray, FloatArray
from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.kinds import GivenScores
from scoring.outcomes import outcomes_differ
from scoring.rows import Rows
from scoring.rules.convergence import largest_rhat, rhat_limit
from scoring.rules.elpd import FEWEST_DRAWS, WAIC_VARIANCE_LIMIT, pareto_k_limit, psis_loo, waic
from scoring.trace import Note

_NUMBERED = re.compile(r"(?P<stem>.*?)[_.\[]?(?P<number>\d+(?:[.,] ?\d+)*)\]?")
_LOG_LIKELIHOOD = re.compile(r"log_?lik(elihood)?|ll")
_DRAW_COLUMNS = ("chain", ".chain", "draw", ".draw", "lp__")


@dataclass(frozen=True, eq=False)
class ElpdFit(FitTable):
    # The observed variables that may be the outcome. If there is just one, it is the table's `y`.
    possible_outcomes: Mapping[str, FloatArray] = field(default_factory=dict)


def convergence_notes(name: str, variables: Iterable[tuple[str, FloatArray]]) -> tuple[Note, ...]:
    """Each variable is quantities x chains x draws."""
    found = [(largest_rhat(draws), variable, draws.shape) for variable, draws in variables]
    quantities = sum(shape[0] for _, _, shape in found)
    for rhat, variable, (_, chains, draws) in sorted(found, reverse=True):
        if rhat > 1 and rhat > (limit := rhat_limit(quantities, chains, draws)):
            message = (
                f"The chains of fit '{name}' did not mix: {listed([variable])} has an R-hat of "
                f"{rhat:.2f}, over {limit:.2f}. Its elpd is not that of its posterior; sample for "
                "longer, or reparameterize."
            )
            return (Note("unconverged", message),)
    return ()


def check_possible_outcomes(fits: Sequence[FitTable]) -> None:
    """Whichever of them is the outcome, the fits must agree on it."""
    bayesian = [fit for fit in fits if isinstance(fit, ElpdFit)]
    if all(len(fit.possible_outcomes) < 2 for fit in bayesian):
        return
    seen: dict[str, FloatArray] = {}
    for fit in bayesian:
        for variable, values in fit.possible_outcomes.items():
            own = np.sort(values).astype(np.float64)
            first = seen.setdefault(variable, own)
            if len(first) == len(own) and outcomes_differ(first, own).any():
                raise RefusalError(
                    "observations_differ",
                    f"The observed {listed([variable])} of {fit.table.name} differs from that of "
                    "an earlier file; fit every model to the same outcome, or, if this is not the "
                    "outcome, name that with `--y-column`.",
                )


def elpd_fit(
    name: str, table: Table, log_likelihood: FloatArray, notes: tuple[Note, ...]
) -> ElpdFit:
    """`log_likelihood` is rows x draws, and `table` says which observation each row is."""
    method = table.options.elpd or "loo"
    draws = log_likelihood.shape[1]

    def build(row_lines: RowLines) -> Candidate:
        if draws < FEWEST_DRAWS:
            message = f"{table.name} has {draws} draws, and an elpd needs {FEWEST_DRAWS} or more."
            raise RefusalError("too_few_draws", message)
        broken = np.asarray(~np.isfinite(log_likelihood).all(axis=1))
        if broken.any():
            message = f"{table.name} has a log-likelihood that is missing or infinite."
            raise RefusalError("not_finite", message, row_lines.rows.describe(broken))
        candidate = (_loo if method == "loo" else _waic)(name, log_likelihood, row_lines.rows)
        return replace(candidate, provenance="posterior", notes=(*notes, *candidate.notes))

    kind = f"scores by {'PSIS-LOO' if method == 'loo' else 'WAIC'} from {draws:,} draws"
    return ElpdFit(name, table, kind, frozenset(), build, needs_y=False)


def matrix_fit(name: str, table: Table) -> FitTable | None:
    """A table of draws by observations; None if the table does not look like one."""
    stems: dict[str, list[str]] = {}
    for column in table.columns:
        if (match := _NUMBERED.fullmatch(column)) and not column.startswith(INDEX):
            stems.setdefault(match["stem"], []).append(column)
    wanted = table.options.variable
    named = [
        stem
        for stem in stems
        if (stem == wanted.casefold() if wanted else _LOG_LIKELIHOOD.fullmatch(stem))
    ]
    has_draws = table.find(*_DRAW_COLUMNS) is not None
    if len(named) != 1:
        # Otherwise every column but those that count the draws must be one of the series.
        series = sum(map(len, stems.values()))
        if not stems or (not has_draws and series < len(table.columns) - 1):
            return None
        if len(stems) > 1 or table.find("lp__"):
            raise RefusalError(
                "ambiguous_column",
                f"{table.name} has draws of {listed(stems)}; "
                "name the log-likelihood with `--variable`.",
            )
        if not has_draws and table.options.elpd is None:
            message = f"{table.name} has no header, such as `prediction`, to say what it holds."
            if all(map(table.mostly_numbers, islice(table.columns, HEAD))):
                message += " If it is a log-likelihood with one line a draw, pass `--elpd loo`."
            raise RefusalError("ambiguous_column", message)
    columns = sorted(stems[named[0] if named else next(iter(stems))], key=_position)
    matrix = np.stack([table.numbers(column) for column in columns])
    rows = Table(table.name, {}, table.options, range(1, len(columns) + 1), remarks=table.remarks)
    notes = convergence_notes(name, [("log-likelihood", _by_chain(table, matrix))])
    return elpd_fit(name, rows, matrix, notes)


def _by_chain(table: Table, matrix: FloatArray) -> FloatArray:
    """Rows x chains x draws, with every chain cut to the length of the shortest."""
    column = table.find("chain", ".chain", "chain__")
    if column is None:
        return matrix[:, None, :]
    chain = np.unique(table.labels(column).codes, return_inverse=True)[1]
    lengths = np.bincount(chain)
    lines = (np.cumsum(lengths) - lengths)[:, None] + np.arange(lengths.min())
    return matrix[:, np.argsort(chain, kind="stable")[lines]]


def _position(column: str) -> list[int]:
    match = _NUMBERED.fullmatch(column)
    return [int(part) for part in re.findall(r"\d{1,18}", match["number"])] if match else []


def _loo(name: str, log_likelihood: FloatArray, rows: Rows) -> Candidate:
    elpd, pareto_k = psis_loo(log_likelihood)
    limit = pareto_k_limit(log_likelihood.shape[1])
    details = {"pareto_k": pareto_k}
    fit = Candidate(name, GivenScores(log_score=elpd), elpd_pointwise=elpd, details=details)
    problem = f"a Pareto k above {limit:.2f}", "refit without those rows, or use K-fold"
    return _doubted(fit, "high_pareto_k", pareto_k > limit, rows, *problem)


def _waic(name: str, log_likelihood: FloatArray, rows: Rows) -> Candidate:
    elpd, variance = waic(log_likelihood)
    fit = Candidate(name, GivenScores(log_score=elpd), elpd_pointwise=elpd)
    problem = f"a log-likelihood variance above {WAIC_VARIANCE_LIMIT}", "use `--elpd loo`"
    return _doubted(fit, "unreliable_waic", variance > WAIC_VARIANCE_LIMIT, rows, *problem)


def _doubted(
    fit: Candidate, code: str, at_fault: BoolArray, rows: Rows, problem: str, remedy: str
) -> Candidate:
    """With a note, and a detail of the same name that marks the rows."""
    if not at_fault.any():
        return fit
    shown = rows.describe(at_fault)
    where = "; ".join(shown) + ("; ..." if at_fault.sum() > len(shown) else "")
    message = (
        f"Fit '{fit.name}' has {problem} on {at_fault.sum()} of {len(rows)} rows ({where}), "
        f"so its elpd is unreliable there; {remedy}."
    )
    details = {**fit.details, code: at_fault.astype(np.float64)}
    return replace(fit, details=details, notes=(Note(code, message),))
