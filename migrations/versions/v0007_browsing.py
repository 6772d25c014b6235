"""Verdicts can be found by status and by trial, and an override can name the one it overrules."""

import sqlalchemy as sa
from alembic import op

from app.storage import formats

revision = "0007"
down_revision = "0006"

_ROWS_AT_ONCE = 500


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("status", sa.Text, nullable=False, server_default=""))
    for name in ("trial", "look"):
        op.add_column(
            "verdicts", sa.Column(name, sa.BigInteger, nullable=False, server_default="0")
        )
    _fill()
    for name in ("promote", "favored"):
        op.drop_index(f"ix_verdicts_task_{name}_position", "verdicts")
    for last in (["position"], ["status", "position"], ["challenger", "look"]):
        op.create_index(None, "verdicts", ["task", "trial", *last])
    op.create_index(None, "verdicts", ["task", "challenger", "promote", "position"])
    with op.batch_alter_table("ledger") as ledger:
        ledger.drop_constraint("uq_ledger_verdict_id")
    op.create_index(None, "ledger", ["verdict_id"])


def _fill() -> None:
    tx, after, looks = op.get_bind(), 0, dict[tuple[int, str], int]()
    read = sa.text(
        "SELECT v.position, v.challenger, v.document, r.ledger_position, r.look "
        "FROM verdicts v JOIN rounds r ON r.id = v.round_id "
        f"WHERE v.position > :after ORDER BY v.position LIMIT {_ROWS_AT_ONCE}"
    )
    write = sa.text(
        "UPDATE verdicts SET status = :status, trial = :trial, look = :look WHERE position = :at"
    )
    while rows := tx.execute(read, {"after": after}).all():
        filled = []
        for after, challenger, document, ledger_position, is_look in rows:
            trial = ledger_position if is_look else 0
            look = looks[trial, challenger] = looks.get((trial, challenger), 0) + bool(is_look)
            status = formats.read("verdict", document)["status"]
            filled.append({"at": after, "status": status, "trial": trial, "look": look})
        tx.execute(write, filled)
