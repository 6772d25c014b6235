"""Heartbeats move from jobs to workers."""

import sqlalchemy as sa
from alembic import op

from migrations.columns import key, required

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table("workers", *key("name"), *required("heartbeats", kind=sa.BigInteger))
    op.drop_column("jobs", "heartbeats")
    op.execute(
        "UPDATE jobs SET status = 'queued', worker = NULL, passes_done = 0 WHERE status = 'running'"
    )
