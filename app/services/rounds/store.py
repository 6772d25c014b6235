"""Writes a judged round: its dataset, fits, traces and verdicts, in the caller's transaction."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from app.schemas.results import FitOut, RoundOut
from app.services.consistency import check_same_dataset
from app.services.datasets import id_of, register_dataset
from app.services.fits import changed, is_model, keep_source, register, source_digest, stored_fit
from app.services.lineup import Lineup
from app.services.rounds.score import ScoredRound, options_digest
from app.services.seating import Seat
from app.services.webhooks.events import announce_round
from app.storage import fits, rounds, tasks, traces
from app.storage.database import Transaction
from app.storage.packing import Packed, array_bytes, pack
from app.storage.rounds import RoundKey
from app.storage.traces import StoredTrace
from gate import Attempt
from scoring.hashing import digest
from scoring.trace import Trace

# Predictions up to this size are kept beside their trace, so another policy can score them anew.
_MAX_KEPT_BYTES = 32 << 20


@dataclass(frozen=True)
class _Entry:
    seat: Seat
    trace: Trace

    @cached_property
    def predictions_digest(self) -> str:
        candidate, trace = self.seat.contender.candidate, self.trace
        # A model's forecasts may differ in the last bit between machines; its parameters do not.
        if candidate and is_model(candidate):
            return source_digest(candidate)
        return digest(trace.rows.ids, trace.fingerprints)

    @property
    def content_digest(self) -> str:
        trace = self.trace
        claims = (trace.conditioning, trace.provenance, trace.n_params, trace.nonnested, len(trace))
        return digest(trace.name, self.predictions_digest, repr(claims), trace.elpd_pointwise)

    @cached_property
    def packed(self) -> tuple[Packed, Packed | None]:
        candidate = self.seat.contender.candidate
        small = candidate is not None and array_bytes(candidate.predictions) <= _MAX_KEPT_BYTES
        return pack(self.trace), pack(candidate) if candidate and small else None


class Record:
    """A scored round, ready to be written."""

    def __init__(self, task: str, lineup: Lineup, scored: ScoredRound) -> None:
        self._task = task
        self._lineup = lineup
        self._options = options_digest(scored.policy.scoring_options())
        self._entries = list(map(_Entry, lineup.seats, scored.traces))
        champion, *challengers = (entry.content_digest for entry in self._entries)
        self.content_digest = digest(lineup.rows_digest, champion, *sorted(challengers))

    @cached_property
    def _dataset(self) -> Packed | None:
        return pack(self._lineup.dataset) if self._lineup.dataset else None

    def pack(self) -> object:
        """Does the hashing now, so that it is not done under the lock."""
        return self._dataset, [entry.packed for entry in self._entries]

    def register_fits(self, tx: Transaction) -> list[FitOut]:
        return [self._register(tx, entry.seat) for entry in self._entries]

    def write(
        self, tx: Transaction, key: RoundKey, answer: RoundOut, attempt: Attempt | None
    ) -> RoundOut:
        now, dataset = datetime.now(UTC), self._lineup.dataset
        if dataset and self._dataset:
            register_dataset(tx, self._task, dataset, self._dataset)
        trace_ids = [self._add_trace(tx, entry, now) for entry in self._entries]
        tasks.fix_objective(tx, self._task, answer.objective)
        round_id, marks = _new_id("rnd"), {"task": self._task, "created_at": now}
        verdicts = [
            verdict.model_copy(update={**marks, "id": _new_id("vrd"), "round_id": round_id})
            for verdict in answer.verdicts
        ]
        answer = answer.model_copy(
            update={
                **marks,
                "id": round_id,
                "verdicts": verdicts,
                "dataset": id_of(dataset) if dataset else None,
                "policy_version": key.policy_version,
            }
        )
        rounds.add(tx, key, answer, trace_ids, pack(attempt) if attempt else None)
        announce_round(tx, answer)
        return answer

    def _register(self, tx: Transaction, seat: Seat) -> FitOut:
        fit, _ = register(tx, self._task, seat.contender.fit)
        candidate = seat.contender.candidate
        if candidate and is_model(candidate):
            keep_source(tx, self._task, candidate)
        if seat.seal is not None:
            fits.set_once(tx, self._task, fit.name, "seal", seat.seal)
        if seat.binds is not None:
            fits.set_once(tx, self._task, fit.name, "bound_dataset", seat.binds)
            # Another round may have claimed them since this one was planned.
            if stored_fit(tx, self._task, fit.name).bound_dataset != seat.binds:
                raise changed(fit.name, "predictions for other rows")
        return fit

    def _add_trace(self, tx: Transaction, entry: _Entry, now: datetime) -> str:
        task, (trace, source) = self._task, entry.packed
        recalled, dataset = entry.seat.recalled, entry.seat.contender.dataset
        elpd = entry.trace.elpd_pointwise
        stored = StoredTrace(
            task=task,
            fit=entry.trace.name,
            rows_digest=recalled.rows_digest if recalled else self._lineup.rows_digest,
            predictions_digest=entry.predictions_digest,
            elpd_digest=None if elpd is None else digest(elpd),
            in_sample=entry.trace.conditioning == "in_sample",
            options_digest=self._options,
            manifest=trace.store(tx, task),
            source=source.store(tx, task) if source else None,
            dataset=recalled.dataset if recalled else id_of(dataset) if dataset else None,
        )
        check_same_dataset(tx, stored)
        return traces.add(tx, stored, now)


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"
