"""The rows that one verdict rests on, read without the scores of its round's other challengers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.schemas.results import VerdictOut
from app.services.auth.access import Caller
from app.services.history import own_round
from app.services.rounds.score import ScoredRound
from app.services.trials.evidence import TrialEvidence
from app.storage import traces
from app.storage.database import Database
from app.storage.manifests import Unpacker, field_key
from gate import Policy
from scoring.codings import unit_depends_on_others
from scoring.naive_errors import SCALES
from scoring.rows import Rows
from scoring.trace import Trace


def row_count(verdict: VerdictOut) -> int:
    """About how many rows it takes reading to show it."""
    rows = verdict.evidence.rows
    return rows.judged + rows.champion_dropped + rows.challenger_extra if rows else 0


def scored_verdict(database: Database, caller: Caller, verdict: VerdictOut) -> ScoredRound:
    """Traces from which `gate.pointwise` gives its challenger what the whole round's would."""
    with database.read() as tx:
        stored = own_round(tx, caller, str(verdict.round_id))
        stored.require_rows()
        policy, names = stored.answer.policy, [fit.name for fit in stored.answer.fits]
        if stored.look is not None:
            scored = TrialEvidence.of_look(tx, stored, policy).scored(verdict.challenger)
            assert scored is not None
            return scored
        manifests = [each.manifest for each in traces.by_id(tx, stored.trace_ids)]
        unpacker, place = Unpacker(tx, stored.key.task), names.index(verdict.challenger)
        return ScoredRound(policy, tuple(_needed(unpacker, manifests, place, policy)))


def _needed(
    unpacker: Unpacker, manifests: Sequence[str], place: int, policy: Policy
) -> Iterator[Trace]:
    pair: list[Trace] = [unpacker.unpack(manifests[at]) for at in (0, place)]
    used = {*filter(None, [policy.objective]), *policy.guard_objectives}
    if any(unit_depends_on_others(fit, used) for fit in pair):
        yield from map(unpacker.unpack, manifests)
        return
    yield _on_shared_rows(pair[0], _distinct_rows(unpacker, manifests, place))
    yield pair[1]
    if policy.scoring_options().scaled:
        # The gate takes every fit's scale from the last that has one.
        later = map(unpacker.unpack, reversed(manifests[place + 1 :]))
        if last := next((fit for fit in later if SCALES[0] in fit.scores.details), None):
            yield last


def _distinct_rows(unpacker: Unpacker, manifests: Sequence[str], place: int) -> Iterator[Rows]:
    """Those of the challengers, one at a time. Most often all have the champion's."""
    keys = [field_key(manifest, "rows") for manifest in manifests]
    if set(keys) <= {keys[0], keys[place]}:
        return
    for at, manifest in enumerate(manifests):
        if at and keys.index(keys[at]) == at:
            yield Unpacker(unpacker.tx, unpacker.task).unpack_field(manifest, "rows")


def _on_shared_rows(champion: Trace, others: Iterator[Rows]) -> Trace:
    """With the columns and weights that any of the others gave those rows."""
    rows, shared = champion.rows, np.ones(len(champion), dtype=np.bool_)
    for theirs in filter(len, others if len(champion) else ()):
        found = theirs.positions_of(rows)
        shared &= found >= 0
        rows = rows.described_as(theirs[found])
    champion = replace(champion, rows=rows)
    return champion if shared.all() else champion[shared]
