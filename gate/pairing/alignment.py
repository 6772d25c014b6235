"""Puts every fit of a round on the same rows, in the champion's order, or refuses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gate.pairing.refusals import refuse_incomparable
from gate.policy import Policy
from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.codings import in_one_unit
from scoring.errors import RefusalError
from scoring.naive_errors import SCALES
from scoring.objectives import default_objective
from scoring.options import Objective
from scoring.outcomes import outcomes_differ
from scoring.rows import Rows
from scoring.trace import Trace


@dataclass(frozen=True, eq=False)
class AlignedChallenger:
    """A challenger on the judged rows, and how its own rows differed from the champion's."""

    trace: Trace
    # The champion's rows that it has no prediction for.
    lacking: int = 0
    # Its rows that the champion has no prediction for.
    extra: int = 0
    # Its rows that were dropped because another challenger lacks them.
    dropped: int = 0
    # Columns in which it differs from the judged rows: they are about a fit, not about a row.
    disputed: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Alignment:
    objective: Objective
    champion: Trace
    challengers: tuple[AlignedChallenger, ...]
    # The champion on the rows that `common_rows` took from it.
    dropped: Trace | None
    # Rows that were left out for their weight of zero.
    weightless: int = 0


def align(champion: Trace, challengers: Sequence[Trace], policy: Policy) -> Alignment:
    objective = policy.objective or default_objective(champion, *challengers)
    refuse_incomparable(champion, challengers, policy, objective)
    used = {objective, *policy.guard_objectives}
    champion, *challengers = in_one_unit([champion, *challengers], used, policy.scale)
    # A `scalar` fit may have no rows, and then there is nothing to join.
    positions = [
        _positions(champion, challenger, policy) if len(champion) and len(challenger) else None
        for challenger in challengers
    ]
    shared = np.ones(len(champion), dtype=np.bool_)
    for found in positions:
        if found is not None:
            shared &= found >= 0
    if len(champion) and not shared.any():
        raise RefusalError(
            "no_rows",
            "No row is shared by all the fits; check that their times and keys are spelled alike, "
            "or judge the challengers in separate rounds.",
        )
    aligned = tuple(
        _aligned(challenger, found, shared)
        for challenger, found in zip(challengers, positions, strict=True)
    )
    whole = bool(shared.all())
    judged = champion if whole else champion[shared]
    dropped = None if whole else champion[~shared]
    if not len(judged):
        return Alignment(objective, judged, aligned, dropped)
    fits = [judged, *(each.trace for each in aligned if len(each.trace))]
    _check_observations(fits)
    rows = _described(fits)
    counted, scales = _counted(rows), _scales(fits)

    def on_rows(fit: Trace) -> Trace:
        if len(fit) and fit.rows is not rows:
            fit = replace(fit, rows=rows)
        if len(fit) and scales:
            details = {**fit.scores.details, **scales}
            fit = replace(fit, scores=replace(fit.scores, details=details))
        return fit[counted] if len(fit) and not counted.all() else fit

    aligned = tuple(
        replace(each, trace=on_rows(each.trace), disputed=(*rows.disputed_by(each.trace.rows),))
        for each in aligned
    )
    return Alignment(objective, on_rows(judged), aligned, dropped, int(np.sum(~counted)))


def _described(fits: Sequence[Trace]) -> Rows:
    """The judged rows, with the columns and the weights that any fit has."""
    weighted = [(fit, fit.rows.weights) for fit in fits if fit.rows.weights is not None]
    for fit, weights in weighted[1:]:
        first, first_weights = weighted[0]
        # Only their proportions matter, and a file may hold them to six digits.
        ours, theirs = (each / (each.mean() or 1) for each in (first_weights, weights))
        differ = ~np.isclose(ours, theirs, rtol=1e-4, atol=1e-6)
        if differ.any():
            raise RefusalError(
                "weights_differ",
                f"Fits '{first.name}' and '{fit.name}' weigh their rows differently; send the same "
                "weights with both, or send them once, with the observations.",
                first.rows.describe(differ & (first_weights != weights)),
            )
    rows = fits[0].rows
    for fit in fits[1:]:
        rows = rows.described_as(fit.rows)
    return rows


def _scales(fits: Sequence[Trace]) -> dict[str, FloatArray]:
    """One scale for all. The latest fit's, as a stored one may have met other training rows."""
    details = (fit.scores.details for fit in reversed(fits))
    return next(({name: d[name] for name in SCALES} for d in details if SCALES[0] in d), {})


def _counted(rows: Rows) -> BoolArray:
    """A row of zero weight is no evidence, so no check meets it."""
    counted = np.ones(len(rows), dtype=np.bool_) if rows.weights is None else rows.weights > 0
    if not counted.any():
        raise RefusalError(
            "no_rows", "Every row that the fits share has a weight of zero; check the weights."
        )
    return counted


def _positions(champion: Trace, challenger: Trace, policy: Policy) -> IntArray | None:
    """Where each of the champion's rows is among the challenger's; None if they are the same."""
    ours, theirs = champion.rows, challenger.rows
    if ours.columns_text != theirs.columns_text:
        raise RefusalError(
            "key_mismatch",
            f"Fit '{champion.name}' knows its rows by {ours.columns_text}, but "
            f"'{challenger.name}' by {theirs.columns_text}; give both the same columns.",
        )
    if ours is theirs or np.array_equal(ours.ids, theirs.ids):
        return None
    if not ours.identified or ours.ambiguous or theirs.ambiguous:
        raise _unjoinable(champion, challenger)
    found = theirs.positions_of(ours)
    lacking = found < 0
    if lacking.all() and not policy.common_rows:
        raise RefusalError(
            "missing_rows",
            f"Fit '{challenger.name}' has none of the {len(ours)} rows of '{champion.name}', which "
            f"go by {ours.columns_text}; give the rows that are to be paired the same times and "
            "keys, and number training runs alike in both.",
            [f"{fit.rows[:1].names()[0]} in '{fit.name}'" for fit in (champion, challenger)],
        )
    if lacking.any() and not policy.common_rows:
        raise RefusalError(
            "missing_rows",
            f"Fit '{challenger.name}' lacks {lacking.sum()} of the {len(ours)} rows of "
            f"'{champion.name}', and they may be the hard ones; predict them too, or set "
            "`common_rows` in the policy to judge the rows that all fits share.",
            ours.describe(lacking),
        )
    return found


def _unjoinable(champion: Trace, challenger: Trace) -> RefusalError:
    ours, theirs = champion.rows, challenger.rows
    unmatched = ours.describe(theirs.positions_of(ours) < 0)
    unmatched = unmatched or theirs.describe(ours.positions_of(theirs) < 0)
    if ours.identified:
        return RefusalError(
            "duplicate_key",
            f"Fits '{champion.name}' and '{challenger.name}' have different rows, and times "
            "repeat, so they cannot be joined; add a key column that tells those rows apart.",
            unmatched,
        )
    if len(ours) == len(theirs):
        return RefusalError(
            "observations_differ",
            f"Fits '{champion.name}' and '{challenger.name}' have observations on different rows; "
            "send one set of observations for both.",
            unmatched,
        )
    return RefusalError(
        "length_mismatch",
        f"Fit '{champion.name}' has {len(ours)} rows and '{challenger.name}' has {len(theirs)}, "
        "with no time or key to join them by; send the same rows, or add a key column.",
        unmatched,
    )


def _aligned(challenger: Trace, found: IntArray | None, shared: BoolArray) -> AlignedChallenger:
    if found is None:
        if not len(challenger) or shared.all():
            return AlignedChallenger(challenger)
        found = np.arange(len(shared))
    matched = int(np.count_nonzero(found >= 0))
    return AlignedChallenger(
        challenger[found[shared]],
        lacking=len(found) - matched,
        extra=len(challenger) - matched,
        dropped=matched - int(np.count_nonzero(shared)),
    )


def _check_observations(fits: Sequence[Trace]) -> None:
    observed = [(fit, fit.y) for fit in fits if fit.y is not None]
    for fit, y in observed[1:]:
        first, first_y = observed[0]
        if y is not first_y:
            _refuse_differing(first, fit, outcomes_differ(first_y, y), "observed values")
    vectors = [fit for fit in fits if fit.scores.scalar is None]
    for fit in vectors[1:]:
        _check_streams(vectors[0], fit)


def _check_streams(first: Trace, second: Trace) -> None:
    ours, theirs = first.scores.streams, second.scores.streams
    # A lone stream is the whole observation, which is what a fit with no streams predicts.
    if len(ours) + len(theirs) <= 1:
        return
    if ours.keys() != theirs.keys():
        names = [", ".join(f"`{name}`" for name in sorted(s)) or "none" for s in (ours, theirs)]
        raise RefusalError(
            "stream_mismatch",
            f"The streams of '{first.name}' are {names[0]}, and those of '{second.name}' are "
            f"{names[1]}; score both on the same streams.",
        )
    for name, stream in ours.items():
        one, other = stream.details.get("y"), theirs[name].details.get("y")
        if one is not None and other is not None:
            differ = outcomes_differ(one, other) | (np.isnan(one) != np.isnan(other))
            _refuse_differing(first, second, differ, f"observed values of stream `{name}`")


def _refuse_differing(first: Trace, second: Trace, differ: BoolArray, what: str) -> None:
    if differ.any():
        raise RefusalError(
            "observations_differ",
            f"Fits '{first.name}' and '{second.name}' have different {what} on {differ.sum()} of "
            f"{differ.size} rows; every fit must predict the same outcome on the same scale.",
            first.rows.describe(differ),
        )
