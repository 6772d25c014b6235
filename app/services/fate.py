"""What has become of a verdict. It follows from what came after it, and is never stored."""

from collections.abc import Iterable
from functools import cache, partial

from app.errors import ConflictError
from app.schemas.results import Fate, RoundOut, VerdictOut
from app.services.fits import live_metadata
from app.services.state import TaskState, task_state
from app.storage import feeds, ledger, rounds, trials, verdicts
from app.storage.database import Transaction
from app.storage.rounds import RoundKey


def with_fates(tx: Transaction, found: Iterable[VerdictOut]) -> list[VerdictOut]:
    state_of, key_of = cache(partial(task_state, tx)), cache(partial(rounds.key_of, tx))

    def derived(verdict: VerdictOut) -> dict[str, object]:
        paired = verdict.evidence.paired
        may_be_look = paired is None or paired.test == "sequential"
        judged, state = key_of(verdict.round_id), state_of(verdict.task)
        return {
            "fate": _fate(tx, verdict, judged, state),
            "champion_since": state.champion if state.position != judged.ledger_position else None,
            "is_look": may_be_look and trials.is_look(tx, verdict.round_id),
        }

    return [each.model_copy(update=derived(each)) for each in found]


def round_with_fates(tx: Transaction, answer: RoundOut) -> RoundOut:
    return answer.model_copy(update={"verdicts": with_fates(tx, answer.verdicts)})


def as_judged(answer: RoundOut) -> RoundOut:
    """The round at the moment it was stored, which is also what a retry is answered with."""
    marked = [
        each.model_copy(update={"fate": Fate.WAITING if each.promote else None})
        for each in answer.verdicts
    ]
    return answer.model_copy(update={"verdicts": marked})


def obstacle_to(tx: Transaction, state: TaskState, verdict: VerdictOut) -> ConflictError | None:
    """Why this verdict cannot be promoted now, if it cannot."""
    if not verdict.promote:
        return ConflictError("verdict_refused", f"The gate refused this one. {verdict.summary}")
    if since := _stale_since(tx, verdict, rounds.key_of(tx, str(verdict.round_id)), state):
        message = (
            f"This verdict is stale: after its round, {since}; only a current one can be promoted."
        )
        return ConflictError("verdict_stale", message)
    return None


def _fate(tx: Transaction, verdict: VerdictOut, judged: RoundKey, state: TaskState) -> Fate | None:
    change = None
    if state.position != judged.ledger_position:
        # An override need not name a verdict; it then overrules those of the reign that it ended.
        linked = ledger.resting_on(tx, str(verdict.id))
        change = linked or ledger.next_after(tx, state.task, judged.ledger_position)
    if change is not None and change.champion == verdict.challenger:
        overridden = change.kind == "override"
        if overridden or change.verdict_id == verdict.id:
            if ledger.is_undone(tx, change):
                return Fate.ROLLED_BACK
            return Fate.OVERRIDDEN if overridden else Fate.PROMOTED
    if not verdict.promote:
        return None
    return Fate.STALE if _stale_since(tx, verdict, judged, state) else Fate.WAITING


def _stale_since(
    tx: Transaction, verdict: VerdictOut, judged: RoundKey, state: TaskState
) -> str | None:
    head = state.head
    if head is not None and head.position != judged.ledger_position:
        return f"'{head.champion}' became the champion ({head.kind}, by {head.actor})"
    if state.policy_version != judged.policy_version:
        return f"the policy went from version {judged.policy_version} to {state.policy_version}"
    if trials.is_look(tx, verdict.round_id):
        latest = trials.latest_look(tx, state.task, state.position, verdict.challenger)
        if latest != verdict.id:
            return f"its trial had a later look, {latest}"
        if feeds.is_revised_after(tx, state.task, trials.health(tx, state.task, state.position)[0]):
            return "outcomes were revised and await their look (sending any again makes it)"
        reported = live_metadata(tx, state.task, verdict.challenger) if state.policy.limits else {}
        if breaches := state.policy.breaches(reported):
            return f"'{verdict.challenger}' sent a batch by which its {breaches[0]}"
    if loss := next((v for v in verdicts.later_refusals(tx, verdict) if v.found_worse), None):
        return f"verdict {loss.id} found '{verdict.challenger}' worse"
    return None
