"""Live trials: the two feeds, their matches, and what looks leave behind."""

import sqlalchemy as sa
from alembic import op

from migrations.columns import created_at, key, optional, position_column, required, task_column

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    own = {
        "live_batches": [
            *required("fit", "form", "document"),
            *required("rows", kind=sa.BigInteger),
            *required("width", kind=sa.Integer),
            *required("late", "names_artifact", kind=sa.Boolean),
        ],
        "outcome_batches": [
            *required("ledger_position", kind=sa.BigInteger),
            *required("submitted_by"),
        ],
    }
    for feed, columns in own.items():
        op.create_table(
            feed,
            task_column(primary_key=True),
            position_column(),
            *optional("first_time", "last_time", kind=sa.Float),
            *required("manifest"),
            created_at(),
            *columns,
        )
    op.create_index(None, "live_batches", ["task", "fit", "position"])
    op.create_table(
        "matches",
        task_column(primary_key=True),
        *key("batch", "outcomes", kind=sa.BigInteger),
        *required("added", kind=sa.BigInteger),
        *optional("last_time", kind=sa.Float),
    )
    op.create_table(
        "trials",
        task_column(primary_key=True),
        *key("ledger_position", kind=sa.BigInteger),
        *key("challenger"),
        *required("champion"),
        *optional("verdict_id", "evidence_digest", "problem"),
    )
    op.create_table(
        "past_steps",
        task_column(primary_key=True),
        *key("challenger"),
        *key("batch", kind=sa.BigInteger),
        *required("digest"),
        *required("sums", kind=sa.LargeBinary),
    )
    op.create_table(
        "champion_health",
        task_column(primary_key=True),
        *required("ledger_position", "through", kind=sa.BigInteger),
        *optional("document"),
    )
    op.add_column("rounds", sa.Column("look", sa.Text()))
