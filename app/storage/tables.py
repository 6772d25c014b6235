"""The schema. Change it only together with a migration."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
)


class Instant(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, so neither database is given one."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def task_column(*, primary_key: bool = False) -> Column[str]:
    return Column("task", ForeignKey("tasks.name"), nullable=False, primary_key=primary_key)


def position_column() -> Column[int]:
    return Column("position", BigInteger, primary_key=True, autoincrement=False)


# Counters of what pollers must notice; see `sequences.py`.
sequences = Table(
    "sequences",
    metadata,
    Column("name", Text, primary_key=True),
    required("position", BigInteger),
)

tokens = Table(
    "tokens",
    metadata,
    Column("name", Text, primary_key=True),
    Column("hash", Text, nullable=False, unique=True),
    required("role"),
    Column("tasks", JSON(none_as_null=True)),
    required("created_at", Instant),
    Column("revoked_at", Instant),
)

tasks = Table(
    "tasks",
    metadata,
    Column("name", Text, primary_key=True),
    # Fixed by the first round, for policies that name no objective.
    Column("default_objective", Text),
    required("created_at", Instant),
)

policies = Table(
    "policies",
    metadata,
    task_column(primary_key=True),
    Column("version", Integer, primary_key=True),
    required("policy"),
    required("created_by"),
    required("created_at", Instant),
)

blobs = Table(
    "blobs",
    metadata,
    task_column(primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    required("data", LargeBinary),
)

# Which blobs each record uses. A blob that no record uses can be deleted.
blob_uses = Table(
    "blob_uses",
    metadata,
    task_column(primary_key=True),
    # The name of the record's table, and its id or position there.
    Column("table", Text, primary_key=True),
    Column("record", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Index(None, "task", "digest"),
)

datasets = Table(
    "datasets",
    metadata,
    task_column(primary_key=True),
    Column("id", Text, primary_key=True),
    required("document"),
    required("manifest"),
)

seals = Table(
    "seals",
    metadata,
    Column("id", Text, primary_key=True),
    task_column(),
    # Of the dataset as the seal split it.
    required("dataset_digest"),
    required("train_end", JSON),
    required("created_by"),
    required("created_at", Instant),
)

fits = Table(
    "fits",
    metadata,
    task_column(primary_key=True),
    Column("name", Text, primary_key=True),
    Column("id", Text, nullable=False, unique=True),
    required("document"),
    # What was said about it ahead of its first round, such as `train_end`.
    Column("claims", Text),
    # Set once a round has matched the seal to its dataset; until then it is only a claim.
    Column("seal", ForeignKey("seals.id")),
)

batches = Table(
    "batches",
    metadata,
    Column("id", Text, primary_key=True),
    task_column(),
    required("fit"),
    # Counts within the fit.
    required("position", Integer),
    required("kind"),
    # Of a model's parameters, or else of the predictions on the rows that were scored.
    required("digest"),
    Column("elpd_digest", Text),
    required("in_sample", Boolean),
    # Whether it was stored on its own, and not by a round.
    required("ahead", Boolean),
    # Its round's dataset, and the digest of that or, without one, of its rows if they have times.
    Column("dataset", Text),
    Column("rows_digest", Text),
    # Its rows lie between these, if they are known.
    Column("first_time", Float),
    Column("last_time", Float),
    required("manifest"),
    UniqueConstraint("task", "fit", "position"),
    Index(None, "task", "fit", "rows_digest"),
)

traces = Table(
    "traces",
    metadata,
    Column("id", Text, primary_key=True),
    task_column(),
    Column("batch", ForeignKey("batches.id"), nullable=False, index=True),
    required("options_digest"),
    required("manifest"),
    required("created_at", Instant),
)

ledger = Table(
    "ledger",
    metadata,
    position_column(),
    task_column(),
    required("kind"),
    required("champion"),
    Column("previous_champion", Text),
    Column("artifact_uri", Text),
    Column("artifact_digest", Text),
    Column("verdict_id", Text, unique=True),
    Column("verdict_digest", Text),
    Column("undoes", BigInteger),
    required("actor"),
    required("reason"),
    Column("approved_by", Text),
    Column("commit", Text),
    Column("ci_run_url", Text),
    Column("idempotency_key", Text),
    required("created_at", Instant),
    required("previous_hash"),
    required("hash"),
    Index(None, "task", "position"),
    UniqueConstraint("task", "idempotency_key"),
)

rounds = Table(
    "rounds",
    metadata,
    position_column(),
    Column("id", Text, nullable=False, unique=True),
    task_column(),
    required("champion"),
    required("content_digest"),
    required("policy_version", Integer),
    # The task's latest ledger entry when the round was judged.
    required("ledger_position", BigInteger),
    # The champion's trace, then each challenger's.
    required("traces", JSON),
    # The answer without its verdicts.
    required("document"),
    Index(None, "task", "position"),
    UniqueConstraint("task", "content_digest", "policy_version", "ledger_position"),
)

# Refers to no round, so that deleting one gives no holdout its tries back.
attempts = Table(
    "attempts",
    metadata,
    # That of its round.
    position_column(),
    task_column(),
    required("champion"),
    required("manifest"),
    Index(None, "task", "champion", "position"),
)

verdicts = Table(
    "verdicts",
    metadata,
    position_column(),
    Column("id", Text, nullable=False, unique=True),
    Column("round_id", ForeignKey("rounds.id"), nullable=False, index=True),
    task_column(),
    required("challenger"),
    required("promote", Boolean),
    required("favored"),
    required("document"),
    Index(None, "task", "position"),
    Index(None, "task", "challenger", "position"),
    Index(None, "task", "promote", "position"),
    Index(None, "task", "favored", "position"),
)
