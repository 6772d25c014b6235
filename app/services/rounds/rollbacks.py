"""Which of a round's challengers the task has rolled back before."""

from collections.abc import Sequence

from app.services.fits import stored_fit
from app.services.rounds.resolve import ResolvedRound
from app.storage import batches, forgotten_batches, ledger
from app.storage.database import Transaction
from gate import Rollback


def rollbacks_of(
    tx: Transaction, task: str, resolved: ResolvedRound, digests: Sequence[str]
) -> dict[str, Rollback]:
    known = rolled_back(tx, task)
    return {
        fit.name: known[mark]
        for fit, digest in zip(resolved.fits, digests, strict=True)
        for mark in (
            ("predictions", digest),
            ("artifact", fit.summary.artifact_digest),
            ("name", fit.name),
        )
        if mark in known
    }


def rolled_back(tx: Transaction, task: str) -> dict[tuple[str, str | None], Rollback]:
    """By all that such a fit is known by: a CI job that is run again may give it a new name."""
    reasons: dict[str, str] = {}
    for entry in ledger.rollbacks_and_overrides(tx, task):
        if entry.kind == "rollback":
            reasons[str(entry.previous_champion)] = entry.reason
        else:
            reasons.pop(entry.champion, None)
    known: dict[tuple[str, str | None], Rollback] = {}
    for name, reason in reasons.items():
        artifact = stored_fit(tx, task, name).summary.artifact_digest
        marks = [("name", name), *([("artifact", artifact)] if artifact else [])]
        digests = batches.digests(tx, task, name)
        digests |= {each.digest for each in forgotten_batches.of_fit(tx, task, name)}
        marks += [("predictions", digest) for digest in digests]
        known |= dict.fromkeys(marks, Rollback(name, reason))
    return known
