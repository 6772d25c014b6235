"""Adds or revises outcomes, and matches them with the predictions that came before."""

from dataclasses import dataclass, replace

import numpy as np

from app.readers.feeds import read_outcomes
from app.schemas.trials import OutcomesAdded, OutcomesIn
from app.services.auth.access import Caller
from app.services.state import TaskState, task_state
from app.services.submissions import Files, dataset_of
from app.services.trials.listing import still_predicting
from app.services.trials.matching import (
    StoredOutcomes,
    check_identified,
    check_joinable,
    first_and_last,
    refuse_pinned,
)
from app.storage import feeds, pruned_outcomes
from app.storage.batches import span_of
from app.storage.database import Database, Transaction
from app.storage.feeds import Match
from app.storage.manifests import Unpacker, pack
from app.storage.tables import live_batches, outcome_batches
from gate import Policy
from gate.wording import counted
from scoring import score
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.metrics import METRICS
from scoring.outcomes import outcomes_differ, unobserved
from scoring.rows import Rows
from scoring.stacking import stack_outcomes, stack_rows, trimmed


@dataclass(frozen=True)
class _News:
    """What a request changes, as the record stood at `version`."""

    version: tuple[int, int]
    # The added and the revised rows; None if there is neither.
    outcomes: Dataset | None = None
    added: int = 0
    revised: int = 0
    unmatched: int = 0
    matches: tuple[Match, ...] = ()
    matched_fits: frozenset[str] = frozenset()


def add_outcomes(
    database: Database, caller: Caller, task: str, request: OutcomesIn, files: Files
) -> OutcomesAdded:
    caller.require("submitter", task)
    if request.holdout_after is not None or request.training_file is not None:
        message = "Outcomes take no holdout: every prediction that came before them is scored."
        raise RefusalError("invalid_request", message)
    if request.id is not None:
        message = "Send the outcomes themselves: a stored dataset may be older than a prediction."
        raise RefusalError("invalid_request", message)
    with database.read() as tx:
        state = task_state(tx, task)
        refuse_pinned(state)
        like = feeds.latest_rows(tx, outcome_batches, task)
        predicted = feeds.latest_rows(tx, live_batches, task, fit=state.champion)
        predicted = predicted or feeds.latest_rows(tx, live_batches, task)
        has_rows = request.y is not None or any((request.file, request.hub))
        scored = None if has_rows else _scored_rows(tx, state)
    sent, reading = (scored, []) if scored else _parsed(request, files, like, predicted)
    observed = ~unobserved(sent.y)
    sent = Dataset(sent.y[observed], check_identified(sent.rows, "The outcomes", like)[observed])
    if like is None and predicted is not None:
        # The first outcomes settle the columns for good.
        check_joinable(predicted, sent.rows)
    with database.read() as tx:
        news = _news(tx, state, sent, revises=has_rows)
        expected = still_predicting(feeds.live_fits(tx, task), state.champion)
    with database.write() as tx:
        state = task_state(tx, task, lock=True)
        if feeds.version(tx, task) != news.version:
            news = _news(tx, state, sent, revises=has_rows)
        if news.outcomes is not None:
            marks = {"ledger_position": state.position, "submitted_by": caller.name}
            marks["revises"] = news.revised > 0
            packed = pack(news.outcomes)
            feeds.add_outcomes(tx, task, news.outcomes.rows, packed, news.matches, **marks)
    return OutcomesAdded(
        added=news.added,
        revised=news.revised,
        unmatched=news.unmatched,
        notes=[*_notes(state, news, predicted, expected), *_passed_over(int((~observed).sum()))],
        reading=reading,
    )


def _scored_rows(tx: Transaction, state: TaskState) -> Dataset:
    """A fit's own scores need no outcome, so all that the champion has scored may count now."""
    latest = feeds.latest(tx, live_batches, state.task, fit=state.champion)
    unpacker = Unpacker(tx, state.task)
    if latest is None or unpacker.unpack_field(latest.manifest, "predictions").kind != "scores":
        lack = f"'{state.champion}' has sent none" if state.champion else "the task has no champion"
        raise RefusalError(
            "invalid_request",
            "Outcomes need `y`, or a `file` that holds it. Only a champion's own scores need "
            f"none, and {lack}.",
        )
    records = feeds.awaiting_outcomes(tx, state.task, latest.fit) or [latest]
    rows = stack_rows([unpacker.unpack_field(record.manifest, "rows") for record in records])
    return Dataset(np.zeros(len(rows)), rows)


def _parsed(
    request: OutcomesIn, files: Files, like: Rows | None, predicted: Rows | None
) -> tuple[Dataset, list[str]]:
    if source := request.file or request.hub:
        return read_outcomes(files(source), request.read, like, predicted)
    return dataset_of(request, request.read, files), []


def _news(tx: Transaction, state: TaskState, sent: Dataset, *, revises: bool) -> _News:
    task, version = state.task, feeds.version(tx, state.task)
    check_identified(sent.rows, "The outcomes", feeds.latest_rows(tx, outcome_batches, task))
    rows, (added, changed) = sent.rows, np.ones((2, len(sent.y)), dtype=np.bool_)
    records = feeds.manifests_near(tx, outcome_batches, task, sent.rows)
    before = StoredOutcomes.of(Unpacker(tx, task), records) if records else None
    if before is not None:
        last = first_and_last(sent.rows, before.rows)[1]
        added = last < 0
        both = stack_outcomes([sent.y, before.y[last]])
        changed = added | outcomes_differ(both[: len(last)], both[len(last) :])
        weights = before.rows.weights
        stored = np.ones(len(last)) if weights is None else np.where(added, 1, weights[last])
        if sent.rows.weights is not None:
            changed |= sent.rows.weights != stored
        elif weights is not None:
            rows = replace(rows, weights=stored)
    changed &= (added | revises) & ~pruned_outcomes.among(tx, task, sent.rows)
    if not changed.any():
        return _News(version)
    revised = int((changed & ~added).sum())
    if rows.weights is not None and not rows.weights[changed].any():
        # A dataset needs some weight, so a row that has it is stored once more.
        changed[rows.weights.argmax()] = True
    outcomes, added = Dataset(sent.y[changed], trimmed(rows[changed])), added[changed]
    matches, fits, matched = [], set(), np.zeros(len(added), dtype=np.bool_)
    for record in feeds.manifests_near(tx, live_batches, task, outcomes.rows, late=False):
        unpacker = Unpacker(tx, task)
        rows = unpacker.unpack_field(record.manifest, "rows")
        if record.fit != state.champion and not _can_match(rows, outcomes.rows):
            continue
        places = first_and_last(rows, outcomes.rows)[0]
        if not (hit := places >= 0).any():
            continue
        check_joinable(rows, outcomes.rows)
        if record.fit == state.champion:
            matched_rows = Dataset(outcomes.y[places[hit]], rows[hit])
            _check_scorable(unpacker.unpack(record.manifest), matched_rows, state.policy)
        first = hit if before is None else hit & (first_and_last(rows, before.rows)[0] < 0)
        span = span_of(rows[first])
        matches.append(Match(record.position, 0, int(first.sum()), span and span[1]))
        matched[places[hit]] = True
        fits.add(record.fit)
    unmatched = int((added & ~matched).sum())
    counts = int(added.sum()), revised, unmatched
    return _News(version, outcomes, *counts, tuple(matches), frozenset(fits))


def _check_scorable(champion: Candidate, outcomes: Dataset, policy: Policy) -> None:
    """An outcome that cannot be scored is refused now, and spoils no later look."""
    # Whether labels are spelled as the outcomes are shows only on many rows.
    if champion.predictions.kind != "labels":
        options = Policy(scale=policy.scale, positive_class=policy.positive_class).scoring_options()
        # Under such objectives as `auc`, any real score may meet classes.
        asked = policy.scoring_options().objectives
        ranks = frozenset(name for name in asked if METRICS[name].of_classes)
        score(champion, outcomes, replace(options, objectives=ranks))


def _can_match(predicted: Rows, observed: Rows) -> bool:
    """A challenger with columns of its own must not hold up the others' outcomes."""
    try:
        check_joinable(predicted, observed)
    except RefusalError:
        return False
    return True


def _passed_over(missing: int) -> list[str]:
    what = counted(missing, "row")
    return [f"{what} with no outcome changed nothing; a stored one stays."] if missing else []


def _notes(state: TaskState, news: _News, predicted: Rows | None, expected: set[str]) -> list[str]:
    if news.outcomes is not None and not news.matches:
        if predicted is None:
            return ["These outcomes match no prediction: the task has none yet."]
        return [
            f"These outcomes match no prediction. One is for {news.outcomes.rows[:1].names()[0]}, "
            f"and a prediction for {predicted[:1].names()[0]}. Check that times and keys are "
            "spelled alike, and that predictions come first."
        ]
    if state.champion is None:
        return ["The task has no champion, so no trial runs; an admin can name one."]
    if news.matches and state.champion not in news.matched_fits:
        return [f"The champion '{state.champion}' predicted none of these, so no trial uses them."]
    return [
        f"'{name}' predicted none of these, so they count as skipped. Send every fit's batch "
        "before the outcomes, with the champion's times and keys."
        for name in sorted(expected - news.matched_fits)
        if news.added and news.matches
    ]
