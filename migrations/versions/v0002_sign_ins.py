"""Sign-ins."""

import sqlalchemy as sa
from alembic import op

from migrations.columns import key, required

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "sign_ins",
        *key("secret_hash"),
        *required("kind", "masked_token"),
        sa.Column("expires_at", sa.DateTime, nullable=False, index=True),
    )
