"""Records have checksums, and a promotion holds a digest that outlasts its verdict's redaction."""

import sqlalchemy as sa
from alembic import op

from app.storage.checksums import checksum

revision = "0009"
down_revision = "0008"

# Each table's key, and the columns that its checksum covers.
_TABLES = {
    "policies": (("task", "version"), ("policy",)),
    "datasets": (("task", "id"), ("document", "manifest")),
    "fits": (("task", "name"), ("document", "claims")),
    "batches": (("id",), ("manifest",)),
    "traces": (("id",), ("manifest",)),
    "rounds": (("position",), ("document", "look")),
    "attempts": (("position",), ("manifest",)),
    "verdicts": (("position",), ("document",)),
    "job_files": (("job", "name", "part"), ("data",)),
    "live_batches": (("task", "position"), ("manifest", "document")),
    "outcome_batches": (("task", "position"), ("manifest",)),
    "past_steps": (("task", "challenger", "batch"), ("sums",)),
    "champion_health": (("task",), ("document",)),
}


def upgrade() -> None:
    op.add_column("ledger", sa.Column("decision_digest", sa.Text))
    for name, (key, covered) in _TABLES.items():
        op.add_column(name, sa.Column("checksum", sa.BigInteger))
        _fill(name, key, covered)


def _fill(name: str, key: tuple[str, ...], covered: tuple[str, ...]) -> None:
    tx, table = op.get_bind(), sa.table(name, *map(sa.column, (*key, *covered, "checksum")))
    rows = tx.execute(sa.select(table), execution_options={"yield_per": 8}).mappings()
    filled = [
        {f"at_{part}": row[part] for part in key} | {"checksum": checksum(covered, row)}
        for row in rows
    ]
    if filled:
        at = (table.c[part] == sa.bindparam(f"at_{part}") for part in key)
        tx.execute(sa.update(table).where(*at), filled)
