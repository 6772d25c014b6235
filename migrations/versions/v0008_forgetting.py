"""Rows can be deleted and pruned, and a look of a live trial can be a job."""

import sqlalchemy as sa
from alembic import op

from migrations.columns import flag, key, optional, position_column, required, task_column

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("tasks", sa.Column("deleted_at", sa.DateTime))
    op.add_column("rounds", sa.Column("forgotten_by", sa.BigInteger))
    for feed in ("live_batches", "outcome_batches"):
        op.add_column(feed, flag("pruned"))
    op.create_table(
        "forgotten_batches",
        *key("id"),
        task_column(),
        *required("fit", "digest"),
        *optional("rows_digest"),
    )
    op.create_index(None, "forgotten_batches", ["task", "fit", "rows_digest"])
    op.create_table(
        "deletions", position_column(), task_column(), *required("document", "hash"), flag("erased")
    )
    op.create_index(None, "deletions", ["task", "position"])
    for end in ("first_time", "last_time"):
        op.add_column("attempts", sa.Column(end, sa.Float))
    for outlined in ("attempts", "batches"):
        op.add_column(outlined, sa.Column("outline", sa.LargeBinary))
    op.add_column("jobs", sa.Column("kind", sa.Text, nullable=False, server_default="round"))
    op.add_column("jobs", sa.Column("look", sa.Text))
