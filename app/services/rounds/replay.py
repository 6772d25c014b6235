"""Judges a task's stored rounds again under another policy. It stores nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from app.schemas.results import RoundOut
from app.services.auth.access import Caller
from app.services.recalling import recalled
from app.services.rounds import score
from app.services.state import task_state
from app.services.tasks import amended
from app.storage import rounds, traces
from app.storage.database import Database
from app.storage.packing import Unpacker
from gate import Attempt, Judgement, Policy, judge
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
        policy = amended(task_state(tx, task).policy, changes)
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    for then, contenders in stored_rounds(database, task):
        try:
            scored = score.score_all(contenders, policy)
            now = judge(scored.traces[0], scored.traces[1:], scored.policy, attempts[then.champion])
        except RefusalError as refusal:
            yield ReplayedRound(then, refusal)
            continue
        if now.attempt is not None:
            attempts[then.champion].append(now.attempt)
        yield ReplayedRound(then, now)


def stored_rounds(
    database: Database, task: str
) -> Iterator[tuple[RoundOut, list[score.Contender]]]:
    """One at a time, so that memory holds one round's traces."""
    position = 0
    while True:
        with database.read() as tx:
            found = rounds.page(tx, task, position, limit=1)
            if not found:
                return
            (stored,), unpacker = found, Unpacker(tx, task)
            pairs = zip(stored.answer.fits, traces.by_id(tx, stored.trace_ids), strict=True)
            contenders = [recalled(unpacker, fit, trace) for fit, trace in pairs]
        position = stored.position
        yield stored.answer, contenders
