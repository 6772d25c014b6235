"""Format 5. No table changes, but older releases must refuse the database."""

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    pass
