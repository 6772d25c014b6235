"""Format 6. No table changes, but older releases must refuse the database."""

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    pass
