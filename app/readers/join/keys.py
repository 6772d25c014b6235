"""Chooses the columns that identify a row.

The choice must not hang on which other fits came along, because a stored champion is not sent
again: so a column is ruled out by its own name and content, never by comparing fits.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from app.readers.cells.column import listed
from app.readers.cells.roles import is_about_a_prediction, loose
from app.readers.cells.table import INDEX, Table
from app.readers.layouts.fits import FitTable
from app.readers.layouts.lines import Axis, Identity, group
from scoring.draws import FULL_RUN, draw_named, names_repeats
from scoring.errors import RefusalError
from scoring.hashing import digest

_ABOUT_THE_RUN = re.compile(
    r"(model|fit|run|job|experiment|commit|git|artifact|created|generated)(_.*)?"
    r"|(model|run|job)(id|name)|(method|algorithm|estimator|team)(_id|_name|_abbr)?|version|seed"
    r"|timestamp|notes?|remarks?|comments?|(.*_)?(latency|elapsed|runtime|tokens)(_.*)?"
)
_ID = re.compile(r"(.*_)?(id|key|code)|obs|observation|row|case|seed|step|t|day|week|month|year")
_SPREADS_A_ROW = re.compile(
    r"\.?(quantile|level|q|tau|sample|draw|chain|iter(ation)?|rep(licate)?|sim(ulation)?|member"
    r"|particle|output_type)(_id|_level)?|_(draw|chain|iteration)"
)
# A forecast is another forecast at another horizon, even where its time alone is unique.
_HORIZON = "horizon"


def is_about_the_run(name: str) -> bool:
    return _ABOUT_THE_RUN.fullmatch(loose(name)) is not None


@dataclass(frozen=True, eq=False)
class Side:
    """A table that is to be joined, and the columns of it that have no role."""

    table: Table
    used: frozenset[str] = frozenset()
    axis: Axis | None = None
    # The name of the fit; None for observations.
    fit: str | None = None
    # Those of `used` that may describe the rows all the same.
    describing: frozenset[str] = frozenset()
    _counts: dict[Identity, int] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, fit: FitTable) -> "Side":
        return cls(fit.table, fit.used, fit.axis, fit.name, fit.describing)

    @cached_property
    def weight(self) -> str | None:
        """A mixture's `weight` is a parameter, and a wide table's may be a model."""
        column = self.table.role("weight")
        return None if column in self.used else column

    @cached_property
    def spare(self) -> list[str]:
        taken = {*self.used, *self.table.time_columns, self.table.role("y"), self.weight}
        return [name for name in self.table.columns if name not in taken and not _is_index(name)]

    def is_key(self, name: str) -> bool:
        """Codes or whole numbers, with no gaps, that say nothing about the model."""
        table = self.table
        about_the_model = is_about_the_run(name) or is_about_a_prediction(name)
        if about_the_model and (self.fit or not table.varies(name)):
            return False
        if table.content(name) == "fraction":
            return False
        labels = table.labels(name)
        return not labels.missing.any() and labels.names[:2].to_pylist() != [self.fit]

    def distinct(self, keys: Iterable[str]) -> int:
        identity = Identity(bool(self.table.time_columns), tuple(sorted(keys)))
        if identity not in self._counts:
            along = [self.axis.labels(self.table).codes] if self.axis else []
            codes = [*identity.codes(self.table), *along]
            self._counts[identity] = group(len(self.table), codes)[1]
        return self._counts[identity]

    def needed(self, have: Sequence[str], offered: Iterable[str]) -> list[str]:
        """The fewest offered columns that tell apart the rows that `have` and the time do not."""
        chosen = [name for name in offered if name not in have]
        if not chosen or self.distinct(have) == len(self.table):
            return []
        most = self.distinct([*have, *chosen])
        for name in sorted(chosen, key=self._unlikeliness, reverse=True):
            rest = [other for other in chosen if other != name]
            if self.distinct([*have, *rest]) == most:
                chosen = rest
        return chosen

    def own_keys(self) -> list[str]:
        """What tells rows apart, judging by this table alone."""
        timed = bool(self.table.time_columns)
        if timed and self.distinct([]) == len(self.table):
            return []
        # With no time, whole numbers that happen to differ are more likely a measurement.
        offered = [
            name
            for name in self.spare
            if self.is_key(name)
            and (timed or _ID.fullmatch(loose(name)) or self.table.content(name) == "text")
        ]
        keys = self.needed([], offered)
        if timed or self.distinct(keys) == len(self.table):
            return keys
        # But not those that come once under each value of the rest, as a region in each week.
        for name in self.spare if keys else ():
            if name not in offered and self.is_key(name):
                cells = self.distinct(keys) * len(self.table.labels(name).names)
                if self.distinct([*keys, name]) == len(self.table) >= FULL_RUN * cells:
                    return [*keys, name]
        return []

    def _unlikeliness(self, name: str) -> tuple[bool, bool, int, str]:
        named = name == _HORIZON or bool(_ID.fullmatch(loose(name)))
        measured = self.table.content(name) != "text" and not named
        return measured, not named, len(self.table.labels(name).names), name


def stated_keys(tables: Sequence[Table]) -> list[str] | None:
    """The `keys` option, as the tables spell it."""
    wanted = tables[0].options.keys
    found = [next(filter(None, (table.find(key) for table in tables)), None) for key in wanted]
    for key, name in zip(wanted, found, strict=True):
        if name is None:
            raise tables[0].lacks(f"column {listed([key])}", "correct `--keys`")
    times = {name for table in tables for name in table.time_columns}
    return [name for name in found if name and name not in times] if wanted else None


def with_seed(keys: list[str], sides: Sequence[Side]) -> list[str]:
    """Training runs are rows of their own, whether or not the keys were stated."""
    for side in sides:
        have = [key for key in keys if key in side.table.columns]
        if keys or _timed(side):
            runs = [n for n in side.spare if draw_named(n) == "seed" or _repeats(side, have, n)]
            keys = keys + side.needed(have, runs)
    return keys


def _repeats(side: Side, keys: Sequence[str], name: str) -> bool:
    """Whether each run predicts the same rows anew. Lines that a rerun appended are duplicates."""
    if name in keys or not names_repeats(name) or side.table.labels(name).missing.any():
        return False
    runs = len(side.table.labels(name).names)
    rows = side.distinct(keys)
    if not side.distinct([*keys, name]) == len(side.table) >= FULL_RUN * runs * rows:
        return False
    values = side.used & side.table.columns.keys()
    return side.fit is None or any(side.distinct([*keys, each]) > rows for each in values)


def keys_with_observations(observed: Side, fits: Sequence[Side]) -> list[str]:
    shares = [[name for name in fit.spare if name in observed.spare] for fit in fits]
    joinable = [
        (fit, names) for fit, names in zip(fits, shares, strict=True) if names or _timed(fit)
    ]
    sides = [fit for fit, _ in joinable]
    shared = _common(names for _, names in joinable)
    keys = [name for name in shared if observed.is_key(name)]
    # Measurements, and columns with gaps, serve only where nothing else will.
    weak = [name for name in shared if name not in keys and observed.table.varies(name)]
    more = observed.needed(keys, weak)
    if more and observed.distinct(keys + more) == len(observed.table):
        keys += more
    keys = _unless_idle(keys, observed)
    keys += _index_if_needed(keys, [observed, *fits])
    if not keys and not (_timed(observed) and any(map(_timed, fits))):
        keys = _by_index([observed, *fits]) or observed.own_keys()
        return keys if keys or _timed(observed) else keys_of_each(fits)
    # The observations' own keys, so that a fit that lacks one is told which.
    if observed.distinct(keys) < len(observed.table):
        keys += observed.needed(keys, observed.own_keys())
    return keys + _only_in_fits(keys, observed, sides)


def keys_among_fits(fits: Sequence[Side]) -> list[str]:
    offers = [[name for name in fit.spare if fit.is_key(name)] for fit in fits]
    sides = [fit for fit, names in zip(fits, offers, strict=True) if names or _timed(fit)]
    keys = _common(names for fit, names in zip(fits, offers, strict=True) if fit in sides)
    if any(len(fit.table) > 1 for fit in sides) or all(fit.table.role("y") for fit in sides):
        # A column with one value in each file tells no rows apart: it is about the run.
        keys = [key for key in keys if key == _HORIZON or any(f.table.varies(key) for f in sides)]
    if any(fit.table.is_log or fit.table.role("score") for fit in sides):
        # The hash shows whether two runs of lm-evaluation-harness were given the same documents.
        keys = sorted({*_fewest(sides, keys), *({"doc_hash"} & {*keys})})
    keys = with_seed(keys, fits)
    # A key with a gap is to be refused, not passed over.
    rest = [name for name in _common(fit.spare for fit in fits) if name not in keys]
    for side in fits:
        gappy = [name for name in rest if _ID.fullmatch(loose(name)) or _is_text(side, name)]
        more = side.needed(keys, gappy) if set(keys) <= set(side.spare) else []
        keys += more if more and side.distinct(keys + more) == len(side.table) else []
    keys = _unless_idle(keys, sides[0]) if sides else keys
    keys += _index_if_needed(keys, fits)
    for side in sides:
        check_not_spread(side, keys, keys)
    return keys if keys or any(map(_timed, fits)) else _by_index(fits)


def check_about_rows(fits: Sequence[Side], keys: Sequence[str]) -> None:
    """For fits whose rows differ: refuse if only a column that they do not need sets them apart."""

    def rows_by(names: Sequence[str]) -> set[str]:
        tables = (fit.table for fit in fits)
        return {digest(np.sort(Identity(True, (*names,)).within(t).rows(t).ids)) for t in tables}

    if any(fit.axis or not {*keys} <= {*fit.spare} for fit in fits):
        return
    needed = _fewest(fits, keys)
    if needed and len(needed) < len(keys) and len(rows_by(needed)) == 1:
        others = [key for key in keys if key not in needed and len(rows_by([*needed, key])) > 1]
        raise RefusalError(
            "key_mismatch",
            f"The fits have the same rows by {listed(needed)}, but disagree on {listed(others)}. "
            f"If that is about the run and not the row, pass `--keys {','.join(needed)}`.",
        )


def _fewest(fits: Sequence[Side], keys: Sequence[str]) -> list[str]:
    return sorted({key for fit in fits for key in fit.needed([], keys)} | {_HORIZON} & {*keys})


def keys_of_each(fits: Sequence[Side]) -> list[str]:
    """For observations that have no keys: the fits' lines must still be gathered into rows."""
    return sorted({key for fit in fits for key in fit.own_keys()})


def _only_in_fits(keys: list[str], observed: Side, fits: Sequence[Side]) -> list[str]:
    """Keys such as the horizon, by which several forecasts share one observation."""
    names = [name for name in _common(fit.spare for fit in fits) if name not in observed.spare]
    found = {_HORIZON} if _HORIZON in names else set()
    for fit in fits:
        have = [key for key in with_seed([*keys, *found], [fit]) if key in fit.table.columns]
        found |= {*have} - {*keys}
        if not names or fit.distinct(have) == len(fit.table):
            continue
        # A line number or a run's id would hide lines that are there twice.
        offered = [
            name
            for name in names
            if fit.is_key(name) and len(fit.table.labels(name).names) < len(fit.table)
        ]
        found.update(more := fit.needed(have, offered))
        check_not_spread(fit, [*have, *more], more)
    return sorted(found)


def check_not_spread(fit: Side, keys: Sequence[str], suspects: Sequence[str]) -> None:
    """Draws taken for rows would multiply the evidence."""
    for name in suspects:
        others = [key for key in keys if key != name]
        has_rows = bool(others) or _timed(fit)
        if has_rows and _SPREADS_A_ROW.fullmatch(loose(name)) and fit.needed(others, [name]):
            raise RefusalError(
                "ambiguous_column",
                f"{fit.table.name} has several lines for a row, told apart by {listed([name])}. "
                "If they are draws or quantiles of one prediction, pass `--sample-id-column` or "
                "`--quantile-level-column`; if they are rows of their own, list it in `--keys`.",
            )


def _by_index(sides: Sequence[Side]) -> list[str]:
    """A saved index is the key of last resort, where it is more than a count of the lines."""
    indexed = [side for side in sides if INDEX in side.table.columns]
    indexed = [side for side in indexed if INDEX not in side.table.time_columns]
    labelled = [side for side in indexed if not counts_lines(side.table)]
    if len(indexed) < min(2, len(sides)) or not labelled:
        return []
    if len(labelled) == len(indexed):
        return [INDEX]
    counted = next(side for side in indexed if side not in labelled)
    names = [side.table.labels(INDEX).names for side in (labelled[0], counted)]
    if len(labelled) == 1 and names[0] != names[1]:
        # As when predictions for a test split were put in a new frame.
        return []
    raise RefusalError(
        "ambiguous_rows",
        f"The index of {counted.table.name} only counts its lines, that of "
        f"{labelled[0].table.name} does not, and nothing else identifies their rows; pass "
        "`--keys index` to join them by it, or save them without it to pair them by position.",
    )


def _index_if_needed(keys: list[str], sides: Sequence[Side]) -> list[str]:
    """A test split's features are shared columns too, but only its index tells its rows apart."""
    first = sides[0]
    if not keys or _timed(first) or any(INDEX not in side.table.columns for side in sides):
        return []
    if any(_ID.fullmatch(loose(key)) for key in keys):
        # An id that repeats is a fault, which the index would hide.
        return []
    repeats = first.distinct(key for key in keys if key in first.table.columns) < len(first.table)
    return [INDEX] if repeats and not any(counts_lines(side.table) for side in sides) else []


def counts_lines(table: Table) -> bool:
    if table.content(INDEX) != "integer":
        return False
    numbers = table.numbers(INDEX)
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _unless_idle(keys: list[str], side: Side) -> list[str]:
    """Constants alone, with no time, identify nothing."""
    idle = not _timed(side) and side.axis is None and not any(map(side.table.varies, keys))
    return [] if idle and len(side.table) > 1 else keys


def _is_text(side: Side, name: str) -> bool:
    return side.table.content(name) == "text" and side.table.varies(name)


def _timed(side: Side) -> bool:
    return bool(side.table.time_columns)


def _is_index(name: str) -> bool:
    return re.fullmatch(rf"{INDEX}( \d+)?", name) is not None


def _common(lists: Iterable[list[str]]) -> list[str]:
    sets = [set(names) for names in lists]
    return sorted(set.intersection(*sets)) if sets else []
