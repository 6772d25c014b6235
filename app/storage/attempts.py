"""The reuse guard's memory: what each round spent of a champion's holdout."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from sqlalchemy import func, insert, select

from app.storage import outlines
from app.storage.batches import may_reach
from app.storage.checksums import require_sound
from app.storage.database import Transaction
from app.storage.manifests import Packed, Packer, Unpacker, field_key
from app.storage.tables import attempts
from gate import Attempt
from gate.reuse.outline import Outline
from gate.reuse.screening import Screen, TimeSpan
from gate.reuse.views import KeptRows

# Gives a transaction for a moment, so that none lasts for all of a round's judging.
Reading = Callable[[], AbstractContextManager[Transaction]]


@dataclass(frozen=True)
class StoredAttempt:
    """Its rows are read when they are asked for, and not kept."""

    reading: Reading
    task: str
    position: int
    rows_key: str
    levels: Mapping[str, float]
    p_adjusted: Mapping[str, float]

    @property
    def rows(self) -> KeptRows:
        with self.reading() as tx:
            # A deletion may have reduced it since it was found.
            query = select(attempts.c.manifest).filter_by(position=self.position)
            manifest = tx.execute(query).scalar_one()
            rows: KeptRows = Unpacker(tx, self.task).unpack_field(manifest, "rows")
        return rows


@dataclass(frozen=True)
class PackedAttempt:
    content: Packed
    extent: TimeSpan | Outline | None


def pack_attempt(packer: Packer, attempt: Attempt) -> PackedAttempt:
    return PackedAttempt(packer.pack(replace(attempt, extent=None)), attempt.extent)


def add(tx: Transaction, task: str, champion: str, position: int, attempt: PackedAttempt) -> None:
    manifest = attempt.content.store(tx, task, "attempts", str(position))
    row = {"position": position, "task": task, "champion": champion, "manifest": manifest}
    if isinstance(attempt.extent, TimeSpan):
        row |= {"first_time": attempt.extent.first, "last_time": attempt.extent.last}
    elif isinstance(attempt.extent, Outline):
        row |= {"outline": outlines.write(attempt.extent)}
    tx.execute(insert(attempts), row)


def latest_position(tx: Transaction, task: str, champion: str) -> int | None:
    query = select(func.max(attempts.c.position)).filter_by(task=task, champion=champion)
    return tx.execute(query).scalar()


def against(reading: Reading, task: str, champion: str, screen: Screen) -> list[StoredAttempt]:
    """Oldest first: all but those that the screen shows to be on other rows."""
    own = attempts.c.task == task, attempts.c.champion == champion
    query = select(attempts.c.position, attempts.c.manifest).where(*own).order_by("position")
    with reading() as tx:
        if isinstance(screen, TimeSpan):
            found = tx.execute(query.where(may_reach(attempts, screen.first, screen.last))).all()
        else:
            every = select(attempts.c.position, attempts.c.outline).where(*own)
            near = {position for position, _ in outlines.screened(tx, every, screen.may_match)}
            between = attempts.c.position.between(min(near, default=0), max(near, default=0))
            found = [row for row in tx.execute(query.where(between)) if row.position in near]
        if found:
            ends = found[0].position, found[-1].position
            require_sound(tx, attempts, *own, attempts.c.position.between(*ends))
        return [_stored(reading, Unpacker(tx, task), *row) for row in found]


def _stored(reading: Reading, unpacker: Unpacker, position: int, manifest: str) -> StoredAttempt:
    spent = (unpacker.unpack_field(manifest, name) for name in ("levels", "p_adjusted"))
    key = field_key(manifest, "rows")
    return StoredAttempt(reading, unpacker.task, position, key, *spent)


def of_round(tx: Transaction, task: str, position: int) -> list[Attempt]:
    """One, or none if it spent nothing."""
    manifests = tx.execute(select(attempts.c.manifest).filter_by(task=task, position=position))
    return list(map(Unpacker(tx, task).unpack, manifests.scalars().all()))
