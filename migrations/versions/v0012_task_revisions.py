"""Format 4. Each task counts its own writes, and a fit's batches are indexed by kind."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("revision", sa.BigInteger, nullable=False, server_default="0"))
    op.create_index(None, "batches", ["task", "fit", "kind", "position"])
