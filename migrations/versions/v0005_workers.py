"""Heartbeats move from jobs to workers."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("heartbeats", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_workers"),
    )
    op.drop_column("jobs", "heartbeats")
    op.execute(
        "UPDATE jobs SET status = 'queued', worker = NULL, passes_done = 0 WHERE status = 'running'"
    )
