"""Pairs of fits that cannot be compared, whatever their rows."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from gate.policy import Policy
from scoring.classification import averaging
from scoring.errors import RefusalError
from scoring.metrics import METRICS
from scoring.objectives import available
from scoring.options import Objective, with_sources
from scoring.series import HORIZON, origins
from scoring.trace import Trace

_LEVEL_TOLERANCE = 1e-6


def refuse_incomparable(
    champion: Trace, challengers: Sequence[Trace], policy: Policy, objective: Objective
) -> None:
    _check_names(champion, challengers)
    for fit in (champion, *challengers):
        _check_objectives(fit, policy, objective)
        _check_seal(fit, policy)
    _check_policy_columns((champion, *challengers), policy)
    used = with_sources({objective, *policy.guard_objectives})
    for challenger in challengers:
        _check_stamps(champion, challenger, policy)
        _check_derivations(champion, challenger)
        if "log_score" in used or policy.nonnested or challenger.nonnested:
            _check_support(champion, challenger)
        if "wis" in used:
            _check_levels(champion, challenger)
        if any(METRICS[name].by_class for name in used):
            _check_averaging(champion, challenger)


def supports_differ(first: Trace, second: Trace) -> bool:
    return {first.scores.support, second.scores.support} == {"density", "mass"}


def may_be_held_out(fit: Trace) -> bool:
    """It counts as in-sample only because its source does not know what it was trained on."""
    return any(note.code == "unknown_conditioning" for note in fit.notes)


def _check_names(champion: Trace, challengers: Sequence[Trace]) -> None:
    if not challengers:
        raise RefusalError("no_challenger", "A round needs at least one challenger.")
    name, times = Counter(fit.name for fit in (champion, *challengers)).most_common(1)[0]
    if times > 1:
        raise RefusalError(
            "duplicate_name",
            f"{times} fits of this round are named '{name}'; give each its own name.",
        )


def _check_objectives(fit: Trace, policy: Policy, objective: Objective) -> None:
    if fit.scores.scalar is not None:
        return
    offered = available(fit)
    for wanted in (objective, *policy.guard_objectives):
        if wanted not in offered:
            field = "objective" if wanted == objective else "guard_objectives"
            listed = ", ".join(f"`{name}`" for name in sorted(offered)) or "no objective"
            bounds = (fit.kind, wanted) == ("point", "wis")
            level = " (bounds in a file need `--interval-level`)" if bounds else ""
            raise RefusalError(
                "objective_unavailable",
                f"Fit '{fit.name}' ({fit.kind}) gives {listed}, but not `{wanted}`; send it as a "
                f"kind that does{level}, or change the policy's `{field}`.",
            )


def _check_seal(fit: Trace, policy: Policy) -> None:
    if policy.require_sealed and fit.conditioning not in ("hold_out_tail", "prospective"):
        raise RefusalError(
            "seal_required",
            f"The policy has `require_sealed`, but fit '{fit.name}' is `{fit.conditioning}`; "
            "train it on rows that the service handed out, and send their `seal` with it.",
        )


def _check_policy_columns(fits: Sequence[Trace], policy: Policy) -> None:
    """One fit that has a column is enough, since they are all put on the same rows."""
    if not len(fits[0]):
        return
    columns = sorted({name for fit in fits for name in fit.rows.columns})
    named = [("guard_slices", column) for column in policy.guard_slices]
    if policy.cluster is not None:
        named.append(("cluster", policy.cluster))
    for field, column in named:
        derived = field == "guard_slices" and column == HORIZON
        if column not in columns and not (derived and any(map(_has_origins, fits))):
            listed = ", ".join(f"`{name}`" for name in columns) or "none"
            raise RefusalError(
                "unknown_column",
                f"The policy's `{field}` names `{column}`, which is no column of the rows of fit "
                f"'{fits[0].name}' (they have {listed}); add that column, or change the policy.",
            )


def _has_origins(fit: Trace) -> bool:
    return origins(fit.rows) is not None


def _check_averaging(champion: Trace, challenger: Trace) -> None:
    known = champion.scores.classes and challenger.scores.classes
    if known and averaging(champion) != averaging(challenger):
        raise RefusalError(
            "objective_unavailable",
            f"Of '{champion.name}' and '{challenger.name}', only one has more than two classes; "
            "set `average` in the policy, so that both are scored alike.",
        )


def _check_stamps(champion: Trace, challenger: Trace, policy: Policy) -> None:
    fits = (champion, challenger)
    inside = [fit for fit in fits if fit.conditioning == "in_sample"]
    if len(inside) == 1 and not may_be_held_out(inside[0]):
        outside = challenger if inside[0] is champion else champion
        raise RefusalError(
            "conditioning_mismatch",
            f"Fit '{inside[0].name}' is scored `in_sample` and '{outside.name}' on held-out rows, "
            "which flatters the first; score both the same way.",
        )
    if champion.provenance != challenger.provenance and not policy.allow_mixed_provenance:
        raise RefusalError(
            "provenance_mismatch",
            f"The provenance of '{champion.name}' is `{champion.provenance}` and that of "
            f"'{challenger.name}' is `{challenger.provenance}`, so only one carries its parameter "
            "uncertainty; send both alike, or set `allow_mixed_provenance` in the policy.",
        )


def _check_derivations(champion: Trace, challenger: Trace) -> None:
    ours, theirs = champion.scores.derivation, challenger.scores.derivation
    for setting in sorted(ours.keys() & theirs.keys()):
        if ours[setting] != theirs[setting]:
            raise RefusalError(
                "filter_mismatch",
                f"Fit '{champion.name}' was scored with `{setting}` {ours[setting]} and "
                f"'{challenger.name}' with {theirs[setting]}. A particle filter's log score is too "
                "low, and more so with fewer particles or replicates; score both the same way.",
            )


def _check_support(champion: Trace, challenger: Trace) -> None:
    if supports_differ(champion, challenger):
        raise RefusalError(
            "support_mismatch",
            f"The log score of '{champion.name}' is of a probability {champion.scores.support} "
            f"and that of '{challenger.name}' of a probability {challenger.scores.support}, which "
            "have different units; compare them by `crps`, or make both discrete.",
        )


def _check_levels(champion: Trace, challenger: Trace) -> None:
    ours, theirs = champion.scores.levels, challenger.scores.levels
    if ours is None or theirs is None:
        return
    for fit, other, levels, own in (
        (challenger, champion, ours, theirs),
        (champion, challenger, theirs, ours),
    ):
        ordered, wanted = np.sort(own), np.array(levels)
        found = ordered.searchsorted(wanted - _LEVEL_TOLERANCE) < ordered.searchsorted(
            wanted + _LEVEL_TOLERANCE
        )
        if not found.all():
            lacking = ", ".join(f"{level:g}" for level in wanted[~found][:5])
            raise RefusalError(
                "missing_levels",
                f"Fit '{fit.name}' lacks the quantile levels {lacking}, on which '{other.name}' "
                "is scored; WIS depends on the levels, so send the same ones.",
            )
