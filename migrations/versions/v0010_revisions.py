"""A batch of outcomes says whether it revises any."""

from alembic import op

from migrations.columns import flag

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("outcome_batches", flag("revises"))
