"""Which batches of the live feeds are old, and of no use to a trial or to the champion's health."""

from dataclasses import dataclass
from datetime import datetime

from app.services.state import TaskState
from app.storage import feeds, rounds
from app.storage.database import Transaction
from app.storage.forgetting.inventory import FeedInventory, Inventory
from gate import Policy
from gate.policy import Alerts


@dataclass(frozen=True)
class OldFeeds:
    predictions: set[int]
    outcomes: set[int]
    # The ledger positions of the reigns in which they counted, and the looks that rested on them.
    reigns: set[int]
    looks: set[str]


def old_feeds(tx: Transaction, state: TaskState, held: Inventory, before: datetime) -> OldFeeds:
    stored = FeedInventory.of(tx, state.task)
    needed_from = _first_needed(tx, state, stored)
    old = {
        position
        for position, batch in stored.outcomes.items()
        if batch.created_at < before and position < needed_from
    }
    predictions = {
        position
        for position, batch in stored.predictions.items()
        if batch.created_at < before
        and stored.met[position].keys() <= old
        and not stored.awaits_outcomes(position)
    }
    # Without a row's first outcome, a later revision would pass for it.
    met_by_kept = (met for position, met in stored.met.items() if position not in predictions)
    outcomes = set() if _is_scaled(state.policy) else old.difference(*met_by_kept)
    counted = outcomes.union(*(stored.met[position] for position in predictions))
    reigns = {stored.outcomes[position].ledger_position for position in counted}
    looks = {
        each.id
        for each in held.rounds
        if each.is_look and not each.forgotten
        if each.ledger_position in reigns
        or (outcomes and _is_scaled(rounds.without_verdicts(tx, each.id).policy))
    }
    return OldFeeds(predictions, outcomes, reigns, looks)


def _first_needed(tx: Transaction, state: TaskState, stored: FeedInventory) -> int:
    """A position of outcomes. The latest are always needed: they fix the feed's columns."""
    latest = max(stored.outcomes, default=0)
    since = feeds.first_outcomes_since(tx, state.task, state.position) or latest + 1
    # A trial that has stopped or lost may go on, and must not then start afresh.
    has_trials = any(
        stored.awaits_outcomes(position) or max(stored.met[position], default=0) >= since
        for position, batch in stored.predictions.items()
        if batch.fit != state.champion
    )
    for_health = latest + 1 - (state.policy.alerts or Alerts()).batches
    return min(latest, since if has_trials else max(since, for_health))


def _is_scaled(policy: Policy) -> bool:
    """Its errors are scaled by all outcomes so far."""
    return bool(policy.scoring_options().scaled)
