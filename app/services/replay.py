"""Judges a task's stored rounds again under another policy. It stores nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from app.schemas.results import FitOut, RoundOut
from app.services.auth.access import Caller
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.judge import judge_round
from app.services.rounds.recall import as_stored
from app.services.rounds.score import options_digest, score_round
from app.services.state import task_state
from app.services.tasks import amended
from app.services.trials.evidence import TrialEvidence, joined
from app.storage import batches, rounds, traces
from app.storage.attempts import of_round
from app.storage.database import Database, Transaction
from app.storage.manifests import Unpacker
from app.storage.rounds import StoredRound
from app.storage.traces import StoredTrace
from gate import Attempt, Judgement, PastSteps, Policy, Rollback
from scoring.errors import RefusalError


@dataclass(frozen=True)
class ReplayedRound:
    then: RoundOut
    # A refusal where the policy would not have judged the round at all.
    now: Judgement | RefusalError


def replay_rounds(
    database: Database, caller: Caller, task: str, changes: Policy
) -> Iterator[ReplayedRound]:
    """Under the task's present policy with `changes`. Each round meets the champion that it met."""
    caller.require("reader", task)
    with database.read() as tx:
        state = task_state(tx, task)
    policy, restated = _changed(state.policy, changes), "objective" in changes.model_fields_set
    named = changes.objective is not None if restated else state.objective_named
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    known_past: dict[str, PastSteps] = {}
    for stored in stored_rounds(database, task):
        then = stored.answer
        found = ((each.challenger, each.evidence.rollback) for each in then.verdicts)
        rollbacks = {name: Rollback(**dict(rollback)) for name, rollback in found if rollback}
        if stored.forgotten_by is not None:
            attempts[then.champion] += _spent_then(database, stored)
        try:
            if stored.look is not None:
                now = _look_again(database, stored, policy, named, rollbacks, known_past)
            else:
                scored = score_round(stored_fits(database, stored, policy), policy)
                now = judge_round(
                    replace(scored, objective_named=named), attempts[then.champion], rollbacks
                )
        except RefusalError as refusal:
            yield ReplayedRound(then, refusal)
            continue
        if now.attempt is not None:
            attempts[then.champion].append(now.attempt)
        yield ReplayedRound(then, now)


def _changed(policy: Policy, changes: Policy) -> Policy:
    """A policy cannot have both a `margin` and a `min_effect`, so either replaces the other."""
    if changes.margin is not None or "min_effect" in changes.model_fields_set:
        policy = policy.model_copy(update={"margin": None, "min_effect": Policy().min_effect})
    return amended(policy, changes)


def stored_rounds(database: Database, task: str) -> Iterator[StoredRound]:
    """One at a time, so that no transaction lasts for all of them."""
    position = 0
    while True:
        with database.read() as tx:
            found = rounds.page(tx, task, position, limit=1)
        if not found:
            return
        yield found[0]
        position = found[0].position


def stored_fits(database: Database, stored: StoredRound, policy: Policy) -> list[ResolvedFit]:
    """Ready to be scored under the policy."""
    with database.read() as tx:
        _still_whole(tx, stored)
        unpacker = Unpacker(tx, stored.key.task)
        pairs = zip(stored.answer.fits, traces.by_id(tx, stored.trace_ids), strict=True)
        return [_as_judged(unpacker, summary, trace, policy) for summary, trace in pairs]


def _spent_then(database: Database, stored: StoredRound) -> list[Attempt]:
    """A round that cannot be judged again still counts against those after it."""
    with database.read() as tx:
        return of_round(tx, stored.key.task, stored.position)


def _still_whole(tx: Transaction, stored: StoredRound) -> None:
    """In this snapshot, which is later than the one that found the round."""
    if (now := rounds.find(tx, str(stored.answer.id))) is None or now.forgotten_by is not None:
        raise RefusalError("rows_forgotten", "Its rows were deleted or pruned.")


def _look_again(
    database: Database,
    stored: StoredRound,
    policy: Policy,
    objective_named: bool,
    rollbacks: dict[str, Rollback],
    known_past: dict[str, PastSteps],
) -> Judgement:
    challenger = stored.answer.fits[1].name
    with database.read() as tx:
        _still_whole(tx, stored)
        evidence = TrialEvidence.of_look(tx, stored, policy)
        scored = evidence.scored(challenger)
        if scored is None:
            raise RefusalError("no_rows", "Under this policy, no outcome counted yet.")
        past = {name: steps for name, (_, steps) in evidence.past(challenger, known_past).items()}
    known_past |= past
    return evidence.judge(
        replace(
            scored,
            objective_named=objective_named,
            metadata={fit.name: fit.metadata for fit in stored.answer.fits},
        ),
        joined(list(past.values())),
        rollbacks,
    )


def _as_judged(
    unpacker: Unpacker, summary: FitOut, stored: StoredTrace, policy: Policy
) -> ResolvedFit:
    fit = as_stored(unpacker, summary, batches.get(unpacker.tx, stored.batch))
    trace = unpacker.unpack(stored.manifest)
    return replace(
        fit,
        candidate=replace(fit.candidate, nonnested=trace.nonnested),
        stored_trace=trace if stored.options_digest == options_digest(policy) else None,
    )
