"""A forgotten batch keeps its claims and marks, and checksums cover what decides a round."""

import sqlalchemy as sa
from alembic import op

from app.storage.checksums import checksum
from migrations.columns import flag, optional

revision = "0011"
down_revision = "0010"

_SPAN = "first_time", "last_time"
_IDENTITY = "fit", "digest", "elpd_digest", "rows_digest", "in_sample", "ahead"
# Each table's key, and the columns that its checksum now covers as well.
_TABLES = {
    "batches": (("id",), (*_IDENTITY, *_SPAN, "dataset")),
    "forgotten_batches": (("id",), (*_IDENTITY, *_SPAN, "values_digest", "manifest")),
    "attempts": (("position",), ("champion", *_SPAN)),
    "live_batches": (("task", "position"), _SPAN),
    "outcome_batches": (("task", "position"), _SPAN),
}


def upgrade() -> None:
    op.add_column("datasets", sa.Column("sent_again_at", sa.DateTime))
    for column in (
        *optional("elpd_digest", "values_digest", "manifest"),
        *map(flag, ("in_sample", "ahead")),
        *optional(*_SPAN, kind=sa.Float),
        *optional("outline", kind=sa.LargeBinary),
        *optional("checksum", kind=sa.BigInteger),
    ):
        op.add_column("forgotten_batches", column)
    for name, (key, added) in _TABLES.items():
        _extend(name, key, added)


def _extend(name: str, key: tuple[str, ...], added: tuple[str, ...]) -> None:
    """From the stored checksum on, so that earlier damage still shows."""
    tx, table = op.get_bind(), sa.table(name, *map(sa.column, (*key, *added, "checksum")))
    extended = [
        {f"at_{part}": row[part] for part in key}
        | {"checksum": checksum(added, row, row["checksum"] or 0)}
        for row in tx.execute(sa.select(table)).mappings()
    ]
    if extended:
        at = (table.c[part] == sa.bindparam(f"at_{part}") for part in key)
        tx.execute(sa.update(table).where(*at), extended)
