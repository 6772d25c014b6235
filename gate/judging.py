"""The way into the gate: traces and a policy in, verdicts out. No clock, file or database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gate.caveats import caveats_of
from gate.deciding import decide
from gate.pairing.alignment import align
from gate.pairing.look import Look
from gate.pairing.pair import Pair
from gate.policy import Policy
from gate.reuse.accounting import Reign, Rollback, account
from gate.table import comparison_table
from gate.verdict import Judgement
from scoring.arrays import FloatArray
from scoring.options import Objective
from scoring.trace import Trace


@dataclass(frozen=True, eq=False)
class Pointwise:
    """A round's traces on the rows that were judged, all in the same order."""

    objective: Objective
    champion: Trace
    challengers: tuple[Trace, ...]
    # Each challenger's gain per row; None where the comparison is scalar-only.
    gains: tuple[FloatArray | None, ...]


def judge(
    champion: Trace,
    challengers: Sequence[Trace],
    policy: Policy,
    earlier: Reign = (),
    rollbacks: Mapping[str, Rollback] | None = None,
    look: Look | None = None,
    *,
    objective_guessed: bool = False,
    metadata: Mapping[str, Mapping[str, Any]] | None = None,
) -> Judgement:
    """`earlier` holds the attempts of the stored rounds against this champion, oldest first.
    `rollbacks` names the challengers that were rolled back before.
    With `look`, the one challenger is in a live trial: its test is `sequential`, and spends no try.
    `objective_guessed` says that the policy's objective is a default that was filled in.
    `metadata` holds each fit's, for the policy's `limits`.

    Raises `RefusalError` when the fits cannot be compared.
    """
    named = policy.objective is not None and not objective_guessed
    pairs = [
        replace(pair, metadata=(metadata or {}).get(pair.challenger.name, {}))
        for pair in _pairs(champion, challengers, policy, named)
    ]
    if look is not None:
        if len(pairs) > 1 or policy.test != "sequential":
            raise ValueError("A look is at one challenger, under `test: sequential`.")
        pairs = [replace(pairs[0], look=look)]
    accounting = account(pairs, policy, earlier, rollbacks or {})
    table = comparison_table(pairs)
    verdicts = tuple(
        decide(pair, adjustment, caveats_of(pair, row))
        for pair, adjustment, row in zip(pairs, accounting.adjustments, table[1:], strict=True)
    )
    best = max((each for each in verdicts if each.promote), key=lambda v: v.delta, default=None)
    return Judgement(
        objective=pairs[0].objective,
        winner=None if best is None else best.challenger,
        verdicts=verdicts,
        table=table,
        caveats=tuple(dict.fromkeys(remark for each in verdicts for remark in each.caveats)),
        try_number=accounting.try_number,
        attempt=accounting.attempt,
    )


def pointwise(champion: Trace, challengers: Sequence[Trace], policy: Policy) -> Pointwise:
    """Give it all of a round's challengers: under `common_rows`, each affects the rows of all."""
    pairs = _pairs(champion, challengers, policy)
    return Pointwise(
        objective=pairs[0].objective,
        champion=pairs[0].champion,
        challengers=tuple(pair.challenger for pair in pairs),
        gains=tuple(None if pair.gains is None else pair.gains.values for pair in pairs),
    )


def _pairs(
    champion: Trace, challengers: Sequence[Trace], policy: Policy, named: bool = True
) -> list[Pair]:
    alignment = align(champion, challengers, policy)
    return [
        Pair(alignment, aligned, policy, objective_named=named) for aligned in alignment.challengers
    ]
