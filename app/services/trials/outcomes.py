"""Adds or revises outcomes, matches them with the predictions that came before, and looks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from app.readers.feeds import read_outcomes
from app.schemas.trials import OutcomesIn, OutcomesOut
from app.services.auth.access import Caller
from app.services.datasets import stored_dataset
from app.services.state import TaskState, task_state
from app.services.submissions import Files, dataset_of
from app.services.trials.listing import current_trials
from app.services.trials.looks import look, promote_winner
from app.services.trials.matching import (
    StoredOutcomes,
    check_identified,
    first_and_last,
    refuse_pinned,
    shared_ids,
)
from app.storage import feeds, sequences
from app.storage.batches import span_of
from app.storage.database import Database, Transaction
from app.storage.feeds import Match
from app.storage.manifests import Unpacker, pack
from app.storage.tables import live_batches, outcome_batches
from gate import Policy
from scoring import score
from scoring.arrays import BoolArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.outcomes import outcomes_differ, unobserved
from scoring.rows import Rows


@dataclass(frozen=True)
class _News:
    """What a request changes, as the record stood at `version`."""

    version: tuple[int, int]
    # The added and the revised rows; None if there is neither.
    outcomes: Dataset | None = None
    added: int = 0
    unmatched: int = 0
    matches: tuple[Match, ...] = ()
    matched_fits: frozenset[str] = frozenset()


def add_outcomes(
    database: Database, caller: Caller, task: str, request: OutcomesIn, files: Files
) -> OutcomesOut:
    caller.require("submitter", task)
    with database.read() as tx:
        state = task_state(tx, task)
        refuse_pinned(state)
        like, predicted = _example_rows(tx, state)
        stored = stored_dataset(tx, task, request.id) if request.id else None
    sent, reading = (stored, []) if stored else _parsed(request, files, like, predicted)
    observed = ~unobserved(sent.y)
    sent = Dataset(sent.y[observed], check_identified(sent.rows, "The outcomes", like)[observed])
    with database.read() as tx:
        news = _news(tx, state, sent)
    with database.write() as tx:
        state = task_state(tx, task, lock=True)
        if feeds.version(tx, task) != news.version:
            news = _news(tx, state, sent)
        if news.outcomes is not None:
            marks = {"ledger_position": state.position, "submitted_by": caller.name}
            packed = pack(news.outcomes)
            feeds.add_outcomes(tx, task, news.outcomes.rows, packed, news.matches, **marks)
            sequences.take(tx, "edits")
    # Also when nothing is new: a server may have died between the outcomes and their look.
    look(database, caller, task, request)
    with database.read() as tx:
        state = task_state(tx, task)
        refuse_pinned(state)
        trials = current_trials(tx, state)
    return OutcomesOut(
        added=news.added,
        revised=len(news.outcomes.y) - news.added if news.outcomes else 0,
        unmatched=news.unmatched,
        trials=trials,
        promoted=promote_winner(database, caller, state, trials, request),
        notes=_notes(state, news, predicted),
        reading=reading,
    )


def _example_rows(tx: Transaction, state: TaskState) -> tuple[Rows | None, Rows | None]:
    """The rows of the task's latest outcomes, and of its latest predictions."""
    unpacker, task = Unpacker(tx, state.task), state.task
    predicted = feeds.latest(tx, live_batches, task, fit=state.champion)
    records = (
        feeds.latest(tx, outcome_batches, task),
        predicted or feeds.latest(tx, live_batches, task),
    )
    observed, predicted = (
        each and unpacker.unpack_field(each.manifest, "rows") for each in records
    )
    return observed, predicted


def _parsed(
    request: OutcomesIn, files: Files, like: Rows | None, predicted: Rows | None
) -> tuple[Dataset, list[str]]:
    if request.holdout_after is not None or request.training_file is not None:
        message = "Outcomes take no holdout: every prediction that came before them is scored."
        raise RefusalError("invalid_request", message)
    if source := request.file or request.hub:
        return read_outcomes(files(source), request.read, like, predicted)
    return dataset_of(request, request.read, files), []


def _news(tx: Transaction, state: TaskState, sent: Dataset) -> _News:
    task, version = state.task, feeds.version(tx, state.task)
    check_identified(sent.rows, "The outcomes", _example_rows(tx, state)[0])
    added, changed = np.ones((2, len(sent.y)), dtype=np.bool_)
    records = feeds.manifests_near(tx, outcome_batches, task, sent.rows)
    before = StoredOutcomes.of(Unpacker(tx, task), records) if records else None
    if before is not None:
        last = first_and_last(sent.rows, before.rows)[1]
        added = last < 0
        changed = added | outcomes_differ(sent.y, before.y[last])
        if sent.rows.weights is not None:
            weights = before.rows.weights
            changed |= sent.rows.weights != (1 if weights is None else weights[last])
    if not changed.any():
        return _News(version)
    outcomes, added = Dataset(sent.y[changed], sent.rows[changed]), added[changed]
    matches, fits, matched = [], set(), np.zeros(len(added), dtype=np.bool_)
    for record in feeds.manifests_near(tx, live_batches, task, outcomes.rows, late=False):
        unpacker = Unpacker(tx, task)
        rows: Rows = unpacker.unpack_field(record.manifest, "rows")
        if record.fit != state.champion and not _can_match(rows, outcomes.rows):
            continue
        places = first_and_last(rows, outcomes.rows)[0]
        if not (hit := places >= 0).any():
            continue
        _refuse_several(rows, outcomes.rows)
        if record.fit == state.champion:
            matched_rows = Dataset(outcomes.y[places[hit]], rows[hit])
            _check_scorable(unpacker.unpack(record.manifest), matched_rows, state.policy)
        first = hit if before is None else hit & (first_and_last(rows, before.rows)[0] < 0)
        span = span_of(rows[first])
        matches.append(Match(record.position, 0, int(first.sum()), span and span[1]))
        matched[places[hit]] = True
        fits.add(record.fit)
    unmatched = int((added & ~matched).sum())
    return _News(version, outcomes, int(added.sum()), unmatched, tuple(matches), frozenset(fits))


def _check_scorable(champion: Candidate, outcomes: Dataset, policy: Policy) -> None:
    """An outcome that cannot be scored is refused now, and spoils no later look."""
    # Whether labels are spelled as the outcomes are shows only on many rows.
    if champion.predictions.kind != "labels":
        options = Policy(scale=policy.scale, positive_class=policy.positive_class).scoring_options()
        score(champion, outcomes, options)


def _can_match(predicted: Rows, observed: Rows) -> bool:
    """A challenger with columns of its own must not hold up the others' outcomes."""
    try:
        shared_ids(predicted[:1], observed[:1])
    except RefusalError:
        return False
    return True


def _refuse_several(predicted: Rows, observed: Rows) -> None:
    repeats: BoolArray = pd.Index(shared_ids(predicted[:1], observed)[1]).duplicated()
    if repeats.any():
        raise RefusalError(
            "duplicate_key",
            f"The predictions know their rows by {predicted.columns_text}, which fits several "
            f"outcomes, as those go by {observed.columns_text}; send one outcome for each.",
            observed.describe(repeats),
        )


def _notes(state: TaskState, news: _News, predicted: Rows | None) -> list[str]:
    if news.outcomes is not None and not news.matches:
        like = f", and a prediction for {predicted[:1].names()[0]}" if predicted else ""
        return [
            f"These outcomes match no prediction. One is for {news.outcomes.rows[:1].names()[0]}"
            f"{like}. Check that times and keys are spelled alike, and that predictions come first."
        ]
    if state.champion is None:
        return ["The task has no champion, so no trial runs; an admin can name one."]
    if news.matches and state.champion not in news.matched_fits:
        return [f"The champion '{state.champion}' predicted none of these, so no trial uses them."]
    return []
