"""Hashes and compresses a round's arrays, beside its scoring and judging."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.services.rounds.fit import ResolvedFit
from app.services.rounds.resolve import ResolvedRound
from app.services.rounds.score import ScoredRound
from app.storage.manifests import Packed, Packer
from scoring.dataset import Dataset
from scoring.hashing import digest
from scoring.rescoring import scored_predictions
from scoring.trace import Trace


@dataclass(frozen=True)
class PackedFit:
    fit: ResolvedFit
    digest: str
    elpd_digest: str | None
    # None if the batch is stored already.
    batch: Packed | None
    trace: Packed


@dataclass(frozen=True)
class PackedRound:
    """Hashed and compressed before the task's lock is taken."""

    dataset: tuple[Dataset, Packed] | None
    fits: tuple[PackedFit, ...]


def pack_inputs(packer: Packer, resolved: ResolvedRound) -> None:
    """What needs no scoring. The packer keeps it for `pack_round`."""
    for each in (resolved.rows.dataset, *(fit.candidate for fit in resolved.fits if not fit.batch)):
        if each is not None:
            packer.pack(each)


def pack_round(
    packer: Packer, resolved: ResolvedRound, scored: ScoredRound, digests: Sequence[str]
) -> PackedRound:
    options = scored.policy.scoring_options()

    def of_fit(fit: ResolvedFit, trace: Trace, own: str) -> PackedFit:
        elpd = None if trace.elpd_pointwise is None else digest(trace.elpd_pointwise)
        batch = None if fit.batch else packer.pack(fit.candidate)
        predictions = scored_predictions(trace, fit.candidate, fit.dataset)
        kept = packer.pack_trace(trace, predictions, options)
        return PackedFit(fit, own, elpd, batch, kept)

    dataset = resolved.rows.dataset
    packed = tuple(map(of_fit, resolved.fits, scored.traces, digests))
    return PackedRound((dataset, packer.pack(dataset)) if dataset else None, packed)
