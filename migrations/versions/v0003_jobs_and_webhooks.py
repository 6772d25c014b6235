"""Jobs and webhooks."""

import sqlalchemy as sa
from alembic import op

from migrations.columns import created_at, key, optional, required, task_column

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "jobs",
        *key("id"),
        task_column(),
        *required("position", kind=sa.BigInteger),
        *required("request_digest", "status"),
        *required("passes_done", "passes_total", kind=sa.BigInteger),
        *required("estimated_seconds", kind=sa.Float),
        *required("cost", kind=sa.JSON),
        sa.Column("round_id", sa.Text, sa.ForeignKey("rounds.id")),
        sa.Column("failure", sa.JSON),
        *optional("worker"),
        *required("heartbeats", kind=sa.BigInteger),
        *required("interruptions", kind=sa.Integer),
        *required("submitted_by", "role"),
        *required("created_at", "changed_at", kind=sa.DateTime),
        sa.UniqueConstraint("task", "position"),
        sa.Index(None, "status"),
        sa.Index(None, "task", "request_digest"),
    )
    op.create_table(
        "job_files",
        sa.Column("job", sa.Text, sa.ForeignKey("jobs.id"), primary_key=True),
        *key("name"),
        *key("part", kind=sa.Integer),
        *required("data", kind=sa.LargeBinary),
    )
    op.create_table(
        "webhooks",
        *key("id"),
        sa.Column("task", sa.Text, sa.ForeignKey("tasks.name"), index=True),
        *required("url"),
        *required("events", kind=sa.JSON),
        *required("secret", "created_by"),
        created_at(),
        sa.Column("disabled_at", sa.DateTime),
    )
    op.create_table(
        "deliveries",
        sa.Column("webhook", sa.Text, sa.ForeignKey("webhooks.id"), primary_key=True),
        *key("id"),
        *required("type", "task", "subject"),
        *optional("payload"),
        *required("status"),
        *required("attempts", kind=sa.Integer),
        sa.Column("response_status", sa.Integer),
        *optional("error"),
        created_at(),
        *optional("last_attempt_at", "next_attempt_at", kind=sa.DateTime),
        sa.Index(None, "webhook", "next_attempt_at", "id"),
    )
