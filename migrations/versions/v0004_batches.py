"""Format 2: batches of predictions, the reuse guard's own table, and the uses of blobs."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.columns import key, optional, position_column, required, task_column

revision = "0004"
down_revision = "0003"

_BLOB = re.compile(r'\{"array":\["([0-9a-f]{64})"')


def upgrade() -> None:
    _create_attempts()
    _fill_batches(_create_batches())
    _note_blob_uses()
    op.drop_index("ix_rounds_task_champion_position", "rounds")
    op.drop_index("ix_traces_task_fit_rows_digest", "traces")
    dropped = {
        "rounds": "attempt",
        "fits": "source bound_dataset",
        "traces": "fit rows_digest predictions_digest elpd_digest in_sample source dataset",
    }
    # In place: SQLite could not rebuild a table that others refer to.
    for table, columns in dropped.items():
        for column in columns.split():
            op.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
    with op.batch_alter_table("traces") as traces:
        traces.alter_column("batch", existing_type=sa.Text(), nullable=False)
        traces.create_foreign_key("fk_traces_batch", "batches", ["batch"], ["id"])
    op.create_index("ix_traces_batch", "traces", ["batch"])


def _create_attempts() -> None:
    op.create_table(
        "attempts",
        position_column(),
        task_column(),
        *required("champion", "manifest"),
        sa.Index(None, "task", "champion", "position"),
    )
    op.execute(
        "INSERT INTO attempts SELECT position, task, champion, attempt FROM rounds "
        "WHERE attempt IS NOT NULL"
    )


def _create_batches() -> sa.Table:
    op.add_column("traces", sa.Column("batch", sa.Text()))
    return op.create_table(
        "batches",
        *key("id"),
        task_column(),
        *required("fit", "kind", "digest", "manifest"),
        *required("position", kind=sa.Integer),
        *required("in_sample", "ahead", kind=sa.Boolean),
        *optional("elpd_digest", "dataset", "rows_digest"),
        *optional("first_time", "last_time", kind=sa.Float),
        sa.UniqueConstraint("task", "fit", "position"),
        sa.Index(None, "task", "fit", "rows_digest"),
    )


def _rows(keys: str, row: str) -> Iterator[sa.RowMapping]:
    """One at a time, since a model's manifest can be large."""
    for found in op.get_bind().execute(sa.text(keys)).mappings().all():
        yield op.get_bind().execute(sa.text(row), {**found}).mappings().one()


def _fill_batches(batches: sa.Table) -> None:
    counts: Counter[tuple[str, str]] = Counter()

    def add(task: str, candidate: dict[str, Any], **facts: Any) -> None:
        counts[task, candidate["name"]] += 1
        row = {
            "task": task,
            "fit": candidate["name"],
            "position": counts[task, candidate["name"]],
            "kind": candidate["predictions"]["predictions"]["kind"],
            "in_sample": candidate["in_sample"],
            "manifest": _text({"Candidate": candidate}),
        }
        op.get_bind().execute(batches.insert(), row | facts)

    for fit in _rows(
        "SELECT task, name FROM fits WHERE source IS NOT NULL",
        # A model goes on under the digest that its rounds know it by.
        "SELECT task, source, (SELECT predictions_digest FROM traces WHERE task = :task AND "
        "fit = :name ORDER BY created_at DESC LIMIT 1) AS digest FROM fits "
        "WHERE task = :task AND name = :name",
    ):
        own = hashlib.sha256(f"{fit.task}/{fit.source}".encode()).hexdigest()
        add(
            fit.task,
            json.loads(fit.source)["Candidate"],
            id=own,
            digest=fit.digest or own,
            ahead=True,
        )

    for stored in _rows(
        "SELECT id FROM traces ORDER BY created_at, id", "SELECT * FROM traces WHERE id = :id"
    ):
        trace = json.loads(stored.manifest)["Trace"]
        candidate = json.loads(stored.source)["Candidate"] if stored.source else _unkept(trace)
        predictions = candidate["predictions"]["predictions"]
        if predictions["kind"] == "samples":
            trace["scores"]["Scores"]["draws"] = predictions["draws"]["array"][2][1]
        facts = {name: stored[name] for name in ("id", "elpd_digest", "dataset", "rows_digest")}
        candidate["nonnested"] = trace["nonnested"]
        add(stored.task, candidate, digest=stored.predictions_digest, ahead=False, **facts)
        update = sa.text("UPDATE traces SET batch = id, manifest = :manifest WHERE id = :id")
        op.get_bind().execute(update, {"id": stored.id, "manifest": _text({"Trace": trace})})


def _unkept(trace: dict[str, Any]) -> dict[str, Any]:
    copied = ("name", "rows", "provenance", "train_end", "elpd_pointwise")
    return {name: trace[name] for name in copied} | {
        "predictions": {"predictions": {"kind": "unkept", "fit": trace["name"]}},
        "in_sample": trace["conditioning"] == "in_sample",
    }


def _text(manifest: dict[str, Any]) -> str:
    return json.dumps(manifest, separators=(",", ":"))


def _note_blob_uses() -> None:
    uses = op.create_table(
        "blob_uses",
        task_column(primary_key=True),
        *key("table", "record", "digest"),
        sa.Index(None, "task", "digest"),
    )
    keys = {"attempts": "position", "batches": "id", "datasets": "id", "traces": "id"}
    for table, column in keys.items():
        for row in _rows(
            f"SELECT task, {column} FROM {table}",
            f"SELECT * FROM {table} WHERE task = :task AND {column} = :{column}",
        ):
            record = {"task": row.task, "table": table, "record": str(row[column])}
            op.bulk_insert(uses, [record | {"digest": d} for d in set(_BLOB.findall(row.manifest))])
