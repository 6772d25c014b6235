"""Format 4. A task counts its writes and has a checksum, and rows without outcomes leave marks."""

import sqlalchemy as sa
from alembic import op

from app.storage.checksums import checksum

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"))
    op.add_column("tasks", sa.Column("checksum", sa.BigInteger))
    tx = op.get_bind()
    for row in tx.execute(sa.text("SELECT name, default_objective FROM tasks")).mappings().all():
        filled = {"name": row["name"], "checksum": checksum(("default_objective",), row)}
        tx.execute(sa.text("UPDATE tasks SET checksum = :checksum WHERE name = :name"), filled)
    # A null leaves a checksum as it is.
    op.add_column("forgotten_batches", sa.Column("awaited_through", sa.Float))
    op.create_index(None, "batches", ["task", "fit", "kind", "position"])
