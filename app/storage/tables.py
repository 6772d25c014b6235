"""The whole schema: an export copies these tables and no others. Change it with a migration."""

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

from app.storage.checksums import checksum_column
from migrations.columns import flag, key, optional, position_column, required, task_column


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


def created_at() -> Column[Any]:
    return Column("created_at", Instant, nullable=False)


_SPAN = "first_time", "last_time"
_IDENTITY = "fit", "digest", "elpd_digest", "rows_digest", "in_sample", "ahead"

# Counters of what pollers must notice; see `sequences.py`.
sequences = Table("sequences", metadata, *key("name"), *required("position", kind=BigInteger))

tokens = Table(
    "tokens",
    metadata,
    *key("name"),
    Column("hash", Text, nullable=False, unique=True),
    *required("role"),
    Column("tasks", JSON(none_as_null=True)),
    created_at(),
    Column("revoked_at", Instant),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    *key("secret_hash"),
    # `masked_token` is the hash of the token that it stands for, readable only with the secret.
    *required("kind", "masked_token"),
    Column("expires_at", Instant, nullable=False, index=True),
)

# The first round fixes `default_objective`, for policies that name none.
tasks = Table(
    "tasks",
    metadata,
    *key("name"),
    *optional("default_objective"),
    created_at(),
    # The name stays, for its `attempts`: a new task of that name inherits them.
    Column("deleted_at", Instant),
    # How often its lock was taken; see `revision.py`.
    Column("revision", BigInteger, nullable=False, server_default="0"),
    checksum_column("default_objective"),
)

policies = Table(
    "policies",
    metadata,
    task_column(primary_key=True),
    *key("version", kind=Integer),
    *required("policy", "created_by"),
    created_at(),
    checksum_column("policy"),
)

blobs = Table(
    "blobs",
    metadata,
    task_column(primary_key=True),
    *key("digest"),
    *key("part", kind=Integer),
    *required("data", kind=LargeBinary),
)

# Which blobs each record uses. A blob that no record uses can be deleted.
blob_uses = Table(
    "blob_uses",
    metadata,
    task_column(primary_key=True),
    # A record goes by the name of its table, and its id or position there.
    *key("table", "record", "digest"),
    Index(None, "task", "digest"),
)

datasets = Table(
    "datasets",
    metadata,
    task_column(primary_key=True),
    *key("id"),
    *required("document", "manifest"),
    # Pruning counts its age from here.
    Column("sent_again_at", Instant),
    checksum_column("document", "manifest"),
)

seals = Table(
    "seals",
    metadata,
    *key("id"),
    task_column(),
    # Of the dataset as the seal split it.
    *required("dataset_digest"),
    *required("train_end", kind=JSON),
    *required("created_by"),
    created_at(),
)

fits = Table(
    "fits",
    metadata,
    task_column(primary_key=True),
    *key("name"),
    Column("id", Text, nullable=False, unique=True),
    *required("document"),
    # What was said about it ahead of its first round, such as `train_end`.
    *optional("claims"),
    # Set once a round has matched the seal to its dataset; until then it is only a claim.
    Column("seal", ForeignKey("seals.id")),
    checksum_column("document", "claims"),
)

batches = Table(
    "batches",
    metadata,
    *key("id"),
    task_column(),
    *required("fit"),
    # Counts within the fit.
    *required("position", kind=Integer),
    # The digest is of a model's parameters, or else of the predictions on the scored rows.
    *required("kind", "digest"),
    *optional("elpd_digest"),
    # `ahead`: it was stored on its own, and not by a round.
    *required("in_sample", "ahead", kind=Boolean),
    # Its round's dataset, and the digest of that or, without one, of its rows if they have times.
    *optional("dataset", "rows_digest"),
    # For rows with no times: enough of them to tell that a round has no use for it.
    *optional("outline", kind=LargeBinary),
    # Its rows lie between these, if they are known.
    *optional("first_time", "last_time", kind=Float),
    *required("manifest"),
    checksum_column("manifest", *_IDENTITY, *_SPAN, "dataset"),
    UniqueConstraint("task", "fit", "position"),
    Index(None, "task", "fit", "rows_digest"),
    Index(None, "task", "fit", "kind", "position"),
)

# What still tells a fit's predictions from others once their batch is gone.
forgotten_batches = Table(
    "forgotten_batches",
    metadata,
    *key("id"),
    task_column(),
    *required("fit", "digest"),
    *optional("rows_digest", "elpd_digest"),
    *map(flag, ("in_sample", "ahead")),
    # The digest of its scored rows' predictions in any order, and the marks of its rows.
    *optional("values_digest", "manifest"),
    # The first marked row's time, the last scored one's, and the last of those awaiting an outcome.
    *optional(*_SPAN, "awaited_through", kind=Float),
    *optional("outline", kind=LargeBinary),
    checksum_column(*_IDENTITY, *_SPAN, "values_digest", "manifest", "awaited_through"),
    Index(None, "task", "fit", "rows_digest"),
)

traces = Table(
    "traces",
    metadata,
    *key("id"),
    task_column(),
    Column("batch", ForeignKey("batches.id"), nullable=False, index=True),
    *required("options_digest", "manifest"),
    created_at(),
    checksum_column("manifest"),
)

ledger = Table(
    "ledger",
    metadata,
    position_column(),
    task_column(),
    *required("kind", "champion"),
    *optional("previous_champion", "artifact_uri", "artifact_digest"),
    Column("verdict_id", Text, index=True),
    *optional("verdict_digest", "decision_digest"),
    *optional("undoes", kind=BigInteger),
    *required("actor", "reason"),
    *optional("approved_by", "commit", "ci_run_url", "idempotency_key"),
    created_at(),
    *required("previous_hash", "hash"),
    Index(None, "task", "position"),
    UniqueConstraint("task", "idempotency_key"),
)

# Links of the ledger's chain too, with positions from the same counter.
deletions = Table(
    "deletions",
    metadata,
    position_column(),
    task_column(),
    *required("document", "hash"),
    # Whether the database's file has been rewritten since.
    flag("erased"),
    Index(None, "task", "position"),
)

rounds = Table(
    "rounds",
    metadata,
    position_column(),
    Column("id", Text, nullable=False, unique=True),
    task_column(),
    *required("champion", "content_digest"),
    *required("policy_version", kind=Integer),
    # The task's latest ledger entry when the round was judged.
    *required("ledger_position", kind=BigInteger),
    # The champion's trace, then each challenger's.
    *required("traces", kind=JSON),
    # For a live trial's look, which has no traces: what is needed to derive them again.
    *optional("look"),
    # The answer without its verdicts.
    *required("document"),
    # The position of the deletion that took its rows.
    *optional("forgotten_by", kind=BigInteger),
    checksum_column("document", "look"),
    Index(None, "task", "position"),
    UniqueConstraint("task", "content_digest", "policy_version", "ledger_position"),
)

# Refers to no round, so that deleting one gives no holdout its tries back.
attempts = Table(
    "attempts",
    metadata,
    # That of its round.
    position_column(),
    # Its rows lie between these if they are timed, and else have an outline.
    *optional("first_time", "last_time", kind=Float),
    *optional("outline", kind=LargeBinary),
    task_column(),
    *required("champion", "manifest"),
    checksum_column("manifest", "champion", *_SPAN),
    Index(None, "task", "champion", "position"),
)

verdicts = Table(
    "verdicts",
    metadata,
    position_column(),
    Column("id", Text, nullable=False, unique=True),
    Column("round_id", ForeignKey("rounds.id"), nullable=False, index=True),
    task_column(),
    *required("challenger"),
    *required("promote", kind=Boolean),
    *required("favored", "document"),
    *required("status"),
    # For a look, its trial's `ledger_position` and its number in it, from 1. Else both are 0.
    *required("trial", "look", kind=BigInteger),
    checksum_column("document"),
    Index(None, "task", "position"),
    Index(None, "task", "challenger", "position"),
    Index(None, "task", "challenger", "promote", "position"),
    Index(None, "task", "trial", "position"),
    Index(None, "task", "trial", "status", "position"),
    Index(None, "task", "trial", "challenger", "look"),
)

jobs = Table(
    "jobs",
    metadata,
    *key("id"),
    task_column(),
    # Counts within the task, under its lock.
    *required("position", kind=BigInteger),
    *required("request_digest", "status"),
    Column("kind", Text, nullable=False, server_default="round"),
    # For a live trial's look: its trials, as JSON.
    *optional("look"),
    *required("passes_done", "passes_total", kind=BigInteger),
    *required("estimated_seconds", kind=Float),
    *required("cost", kind=JSON),
    Column("round_id", ForeignKey("rounds.id")),
    Column("failure", JSON(none_as_null=True)),
    # The one worker that may write to it now.
    *optional("worker"),
    *required("interruptions", kind=Integer),
    *required("submitted_by", "role"),
    *required("created_at", "changed_at", kind=Instant),
    UniqueConstraint("task", "position"),
    Index(None, "task", "request_digest"),
    Index(None, "status"),
)

job_files = Table(
    "job_files",
    metadata,
    Column("job", ForeignKey("jobs.id"), primary_key=True),
    *key("name"),
    *key("part", kind=Integer),
    *required("data", kind=LargeBinary),
    checksum_column("data"),
)

workers = Table("workers", metadata, *key("name"), *required("heartbeats", kind=BigInteger))

webhooks = Table(
    "webhooks",
    metadata,
    *key("id"),
    Column("task", ForeignKey("tasks.name"), index=True),
    *required("url"),
    *required("events", kind=JSON),
    *required("secret", "created_by"),
    created_at(),
    Column("disabled_at", Instant),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("webhook", ForeignKey("webhooks.id"), primary_key=True),
    # Ids sort by the time of their events.
    *key("id"),
    *required("type", "task", "subject"),
    # Dropped once the delivery has ended.
    *optional("payload"),
    *required("status"),
    *required("attempts", kind=Integer),
    *optional("response_status", kind=Integer),
    *optional("error"),
    created_at(),
    # The next is null once it has ended. During an attempt, it is when the sender counts as dead.
    *optional("last_attempt_at", "next_attempt_at", kind=Instant),
    Index(None, "webhook", "next_attempt_at", "id"),
)


def _feed(name: str, *own: Any) -> Table:
    return Table(
        name,
        metadata,
        task_column(primary_key=True),
        # Counts within the task.
        position_column(),
        *optional("first_time", "last_time", kind=Float),
        *required("manifest"),
        created_at(),
        # Its manifest is then empty or, for outcomes, holds only the hashes of its rows.
        flag("pruned"),
        *own,
    )


live_batches = _feed(
    "live_batches",
    *required("fit", "document"),
    *required("rows", kind=BigInteger),
    # A late batch, whose outcomes came first, is kept only to recognize a repeat.
    *required("late", "names_artifact", kind=Boolean),
    # What all of a fit's batches share, and how many values that makes a row.
    *required("form"),
    *required("width", kind=Integer),
    checksum_column("manifest", "document", *_SPAN),
    Index(None, "task", "fit", "position"),
)

# Only the rows that were added or revised, with the task's latest ledger entry when they came.
outcome_batches = _feed(
    "outcome_batches",
    *required("ledger_position", kind=BigInteger),
    *required("submitted_by"),
    checksum_column("manifest", *_SPAN),
    flag("revises"),
)

matches = Table(
    "matches",
    metadata,
    task_column(primary_key=True),
    *key("batch", "outcomes", kind=BigInteger),
    # How many of the batch's rows got their first outcome, and the latest time among them.
    *required("added", kind=BigInteger),
    *optional("last_time", kind=Float),
)

trials = Table(
    "trials",
    metadata,
    task_column(primary_key=True),
    # Of the entry that crowned its champion.
    *key("ledger_position", kind=BigInteger),
    *key("challenger"),
    *required("champion"),
    # The latest look and the digest of what it saw; why the latest outcomes could not be judged.
    *optional("verdict_id", "evidence_digest", "problem"),
)

# A trial's sums over one old batch of its champion, so that a look need not score it again.
past_steps = Table(
    "past_steps",
    metadata,
    task_column(primary_key=True),
    *key("challenger"),
    *key("batch", kind=BigInteger),
    # Of all that the sums depend on.
    *required("digest"),
    *required("sums", kind=LargeBinary),
    checksum_column("sums"),
)

champion_health = Table(
    "champion_health",
    metadata,
    task_column(primary_key=True),
    # `through` is the position of the outcomes that were last looked at.
    *required("ledger_position", "through", kind=BigInteger),
    *optional("document"),
    checksum_column("document"),
)
