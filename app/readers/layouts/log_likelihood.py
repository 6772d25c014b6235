"""A Bayesian fit's pointwise elpd, from its log-likelihood draws."""

import math
import re
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from app.readers.column import listed
from app.readers.fits import FitTable
from app.readers.grid import Grid
from app.readers.table import INDEX, Table
from scoring.arrays import BoolArray, FloatArray
from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.kinds import GivenScores
from scoring.rows import Rows
from scoring.trace import Note

# The tail that PSIS fits is a fifth of the draws, and needs five of them.
_FEWEST_DRAWS = 25
# Past this many draws, the tail grows with their square root.
_LONG_RUN = 240
# Vehtari, Gelman and Gabry (2017), section 2.2.
_WAIC_VARIANCE_LIMIT = 0.4
_NUMBERED = re.compile(r"(?P<stem>.*?)[_.\[]?(?P<number>\d+(?:[.,] ?\d+)*)\]?")
_LOG_LIKELIHOOD = re.compile(r"log_?lik(elihood)?|ll")
_DRAW_COLUMNS = ("chain", ".chain", "draw", ".draw", "lp__")


def elpd_fit(name: str, table: Table, log_likelihood: FloatArray) -> FitTable:
    """`log_likelihood` is rows x draws, and `table` says which observation each row is."""
    method = table.options.elpd or "loo"
    draws = log_likelihood.shape[1]

    def build(grid: Grid) -> Candidate:
        if draws < _FEWEST_DRAWS:
            message = f"{table.name} has {draws} draws, and an elpd needs {_FEWEST_DRAWS} or more."
            raise RefusalError("too_few_draws", message)
        broken = np.asarray(~np.isfinite(log_likelihood).all(axis=1))
        if broken.any():
            message = f"{table.name} has a log-likelihood that is missing or infinite."
            raise RefusalError("not_finite", message, grid.rows.describe(broken))
        candidate = (_loo if method == "loo" else _waic)(name, log_likelihood, grid.rows)
        return replace(candidate, provenance="posterior")

    kind = f"scores by {'PSIS-LOO' if method == 'loo' else 'WAIC'} from {draws:,} draws"
    return FitTable(name, table, kind, frozenset(), build, needs_y=False)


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
            raise RefusalError(
                "ambiguous_column",
                f"{table.name} is a matrix that does not say what it holds. If it is a "
                "log-likelihood with one line a draw, pass `--elpd loo`; else give it a header "
                "such as `prediction`.",
            )
    columns = sorted(stems[named[0] if named else next(iter(stems))], key=_position)
    matrix = np.stack([table.numbers(column) for column in columns])
    rows = Table(table.name, {}, table.options, range(1, len(columns) + 1), remarks=table.remarks)
    return elpd_fit(name, rows, matrix)


def _position(column: str) -> list[int]:
    match = _NUMBERED.fullmatch(column)
    return [int(part) for part in re.findall(r"\d{1,18}", match["number"])] if match else []


def _loo(name: str, log_likelihood: FloatArray, rows: Rows) -> Candidate:
    """Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the draws taken as independent."""
    from arviz_stats.base import array_stats

    draws = log_likelihood.shape[1]
    tail = math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    # ArviZ rounds the tail's length down and R's loo rounds it up. `r_eff` sets nothing but that
    # length, so this value gives R's numbers.
    r_eff = 9 * draws / (tail + 0.5) ** 2 if draws > _LONG_RUN else 1.0
    tail = tail if draws > _LONG_RUN else draws // 5
    # Where the largest weights are all equal there is no tail to smooth, and no need to.
    lowest = np.partition(log_likelihood, tail - 1, axis=1)[:, :tail]
    flat = np.ptp(lowest, axis=1) < 1e-12
    elpd = math.log(draws) - logsumexp(-log_likelihood, axis=1)
    shape = np.full(len(elpd), np.nan)
    if not flat.all():
        with np.errstate(all="ignore"):
            smoothed, fitted, _ = array_stats.loo(log_likelihood[~flat, None, :], r_eff=r_eff)
        elpd[~flat] = np.where(np.isfinite(smoothed), smoothed, elpd[~flat])
        shape[~flat] = np.where(np.isnan(fitted), np.inf, fitted)
    limit = min(1 - 1 / math.log10(draws), 0.7)
    problem = f"a Pareto k above {limit:.2f}", "refit without those rows, or use K-fold"
    notes = _notes("high_pareto_k", name, shape > limit, rows, *problem)
    details = {"pareto_k": shape}
    return Candidate(
        name, GivenScores(log_score=elpd), elpd_pointwise=elpd, details=details, notes=notes
    )


def _waic(name: str, log_likelihood: FloatArray, rows: Rows) -> Candidate:
    """Vehtari, Gelman and Gabry (2017), equations 11 and 12."""
    variance = log_likelihood.var(axis=1, ddof=1)
    elpd = logsumexp(log_likelihood, axis=1) - math.log(log_likelihood.shape[1]) - variance
    problem = f"a log-likelihood variance above {_WAIC_VARIANCE_LIMIT}", "use `--elpd loo`"
    notes = _notes("unreliable_waic", name, variance > _WAIC_VARIANCE_LIMIT, rows, *problem)
    return Candidate(name, GivenScores(log_score=elpd), elpd_pointwise=elpd, notes=notes)


def _notes(
    code: str, name: str, at_fault: BoolArray, rows: Rows, problem: str, remedy: str
) -> tuple[Note, ...]:
    if not at_fault.any():
        return ()
    shown = rows.describe(at_fault)
    where = "; ".join(shown) + ("; ..." if at_fault.sum() > len(shown) else "")
    message = (
        f"Fit '{name}' has {problem} on {at_fault.sum()} of {len(rows)} rows ({where}), "
        f"so its elpd is unreliable there; {remedy}."
    )
    return (Note(code, message),)
