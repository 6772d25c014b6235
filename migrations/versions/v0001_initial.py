"""The first schema."""

import sqlalchemy as sa
from alembic import op

from migrations.columns import created_at, key, optional, position_column, required, task_column

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table("sequences", *key("name"), *required("position", kind=sa.BigInteger))
    op.create_table("tasks", *key("name"), *optional("default_objective"), created_at())
    op.create_table(
        "tokens",
        *key("name"),
        *required("hash", "role"),
        sa.Column("tasks", sa.JSON),
        created_at(),
        sa.Column("revoked_at", sa.DateTime),
        sa.UniqueConstraint("hash"),
    )
    op.create_table(
        "blobs",
        task_column(primary_key=True),
        *key("digest"),
        *key("part", kind=sa.Integer),
        *required("data", kind=sa.LargeBinary),
    )
    op.create_table(
        "datasets", task_column(primary_key=True), *key("id"), *required("document", "manifest")
    )
    op.create_table(
        "ledger",
        position_column(),
        task_column(),
        *required("kind", "champion"),
        *optional("previous_champion", "artifact_uri", "artifact_digest"),
        *optional("verdict_id", "verdict_digest"),
        sa.Column("undoes", sa.BigInteger),
        *required("actor", "reason"),
        *optional("approved_by", "commit", "ci_run_url", "idempotency_key"),
        created_at(),
        *required("previous_hash", "hash"),
        sa.UniqueConstraint("task", "idempotency_key"),
        sa.UniqueConstraint("verdict_id"),
        sa.Index(None, "task", "position"),
    )
    op.create_table(
        "policies",
        task_column(primary_key=True),
        *key("version", kind=sa.Integer),
        *required("policy", "created_by"),
        created_at(),
    )
    op.create_table(
        "rounds",
        position_column(),
        *required("id"),
        task_column(),
        *required("champion", "content_digest"),
        *required("policy_version", kind=sa.Integer),
        *required("ledger_position", kind=sa.BigInteger),
        *required("traces", kind=sa.JSON),
        *optional("attempt"),
        *required("document"),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("task", "content_digest", "policy_version", "ledger_position"),
        sa.Index(None, "task", "champion", "position"),
        sa.Index(None, "task", "position"),
    )
    op.create_table(
        "seals",
        *key("id"),
        task_column(),
        *required("dataset_digest"),
        *required("train_end", kind=sa.JSON),
        *required("created_by"),
        created_at(),
    )
    op.create_table(
        "traces",
        *key("id"),
        task_column(),
        *required("fit"),
        *optional("rows_digest"),
        *required("predictions_digest"),
        *optional("elpd_digest"),
        *required("in_sample", kind=sa.Boolean),
        *required("options_digest", "manifest"),
        *optional("source", "dataset"),
        created_at(),
        sa.Index(None, "task", "fit", "rows_digest"),
    )
    op.create_table(
        "fits",
        task_column(primary_key=True),
        *key("name"),
        *required("id", "document"),
        *optional("source", "claims", "bound_dataset"),
        sa.Column("seal", sa.Text, sa.ForeignKey("seals.id")),
        sa.UniqueConstraint("id"),
    )
    op.create_table(
        "verdicts",
        position_column(),
        *required("id"),
        sa.Column("round_id", sa.Text, sa.ForeignKey("rounds.id"), nullable=False, index=True),
        task_column(),
        *required("challenger"),
        *required("promote", kind=sa.Boolean),
        *required("favored", "document"),
        sa.UniqueConstraint("id"),
        sa.Index(None, "task", "position"),
        sa.Index(None, "task", "challenger", "position"),
        sa.Index(None, "task", "favored", "position"),
        sa.Index(None, "task", "promote", "position"),
    )
    for name in ("edits", "ledger", "rounds", "verdicts"):
        op.execute(f"INSERT INTO sequences VALUES ('{name}', 0)")
    if op.get_bind().dialect.name == "postgresql":
        # Scores hardly compress, and trying takes longer than writing them.
        op.execute("ALTER TABLE blobs ALTER COLUMN data SET STORAGE EXTERNAL")
