"""Step 5: writes a judged round: its dataset, fits, batches, traces, verdicts and attempt."""

import secrets
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from app.schemas.results import FitOut, RoundOut
from app.services.datasets import id_of, register_dataset
from app.services.fits import register
from app.services.rounds.batch_outlines import outline_of
from app.services.rounds.consistency import check_same_rows
from app.services.rounds.fit import ResolvedFit
from app.services.rounds.packing import PackedFit, PackedRound
from app.services.rounds.resolve import ResolvedRound
from app.services.rounds.score import ScoredRound, options_digest
from app.services.webhooks.events import announce_round
from app.storage import attempts, batches, fits, rounds, tasks, traces
from app.storage.database import Transaction
from app.storage.rounds import LookMoment, RoundKey
from scoring.hashing import digest
from scoring.trace import Trace


def fit_digests(resolved: ResolvedRound, scored: ScoredRound) -> list[str]:
    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(ResolvedFit.digest, resolved.fits, scored.traces))


def content_digest(resolved: ResolvedRound, scored: ScoredRound, digests: Sequence[str]) -> str:
    """Equal for a retry, in whatever order its rows and challengers come."""

    def of_fit(fit: ResolvedFit, trace: Trace, own: str) -> str:
        claims = (trace.conditioning, trace.provenance, trace.n_params, trace.nonnested, len(trace))
        return digest(fit.name, own, repr(claims), trace.elpd_pointwise)

    champion, *challengers = map(of_fit, resolved.fits, scored.traces, digests)
    return digest(resolved.rows.digest, champion, *sorted(challengers))


def register_fits(tx: Transaction, task: str, packed: PackedRound) -> list[FitOut]:
    summaries = []
    for each in packed.fits:
        check_same_rows(tx, task, each.fit, each.digest, each.elpd_digest)
        summaries.append(register(tx, task, each.fit.summary)[0])
        if each.fit.seal is not None:
            fits.keep_first_seal(tx, task, each.fit.name, each.fit.seal)
    return summaries


def store_round(
    tx: Transaction,
    key: RoundKey,
    packed: PackedRound,
    answer: RoundOut,
    attempt: attempts.PackedAttempt | None,
) -> RoundOut:
    """Under the task's lock, once its fits are registered."""
    task, options = key.task, options_digest(answer.policy)
    dataset_id = register_dataset(tx, task, *packed.dataset)[0].id if packed.dataset else None
    trace_ids = [
        traces.add(tx, task, _batch_id(tx, task, each), options, each.trace) for each in packed.fits
    ]
    tasks.fix_objective(tx, task, answer.objective)
    answer = answer.model_copy(update={"dataset": dataset_id})
    position, answer = store_answer(tx, key, answer, trace_ids)
    if attempt is not None:
        attempts.add(tx, task, answer.champion, position, attempt)
    return answer


def store_answer(
    tx: Transaction,
    key: RoundKey,
    answer: RoundOut,
    trace_ids: Sequence[str] = (),
    look: LookMoment | None = None,
) -> tuple[int, RoundOut]:
    """Gives the round and its verdicts their ids, and announces them. Returns its position too."""
    round_id, marks = _new_id("rnd"), {"task": key.task, "created_at": datetime.now(UTC)}
    verdicts = [
        verdict.model_copy(update={**marks, "id": _new_id("vrd"), "round_id": round_id})
        for verdict in answer.verdicts
    ]
    marks |= {"id": round_id, "policy_version": key.policy_version}
    answer = answer.model_copy(update={**marks, "verdicts": verdicts})
    position = rounds.add(tx, key, answer, trace_ids, look)
    announce_round(tx, answer)
    return position, answer


def _batch_id(tx: Transaction, task: str, packed: PackedFit) -> str:
    fit = packed.fit
    if packed.batch is None:
        return str(fit.batch)
    rows = fit.candidate.rows or (fit.dataset.rows if fit.dataset else None)
    outline = None
    # Most fits have one batch, and reading that one whole costs a later round little.
    if rows and rows.time is None and fit.dataset and batches.first(tx, task, fit.name):
        outline = outline_of(rows, fit.dataset)
    return batches.add(
        tx,
        task,
        fit.candidate,
        packed.batch,
        rows,
        outline,
        digest=packed.digest,
        elpd_digest=packed.elpd_digest,
        ahead=False,
        dataset=id_of(fit.dataset) if fit.dataset else None,
        rows_digest=fit.rows_digest,
    )


def _new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(12)}"
