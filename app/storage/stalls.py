"""Tells a PostgreSQL that has stalled from a statement that is merely slow.

A paused server's kernel keeps its connections open, and its own time-outs are paused with it. So
while a statement is silent, a probe on a new connection asks whether the database answers at all.
"""

import os
import socket
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import timeout_from_conninfo
from psycopg.pq import TransactionStatus

ConnectionT = TypeVar("ConnectionT", bound=psycopg.Connection)
_PROBE_AFTER_SECONDS = 1
# Ample for a database that is back to answer the probe.
_SECOND_LOOK_SECONDS = 0.5


class StallWatch:
    """Makes connections that give up on a stalled database."""

    def __init__(self, arguments: dict[str, Any], pooler_seconds: float) -> None:
        self._arguments = arguments
        # psycopg reads 0 as a very long wait, and waits at least two seconds.
        self._timeout = timeout_from_conninfo(arguments)
        self._pooler_seconds = pooler_seconds
        self._lock = threading.Lock()
        self._probe: threading.Thread | None = None
        self._probed_at = self._answered_at = self._stalled_at = self._unreachable_at = 0.0

    def refuse_while_stalled(self) -> None:
        """For the start of a transaction, so that requests do not queue up to time out."""
        if self._is_stalled():
            self._start_probe().join(_SECOND_LOOK_SECONDS)
            if self._is_stalled():
                raise _no_answer()

    def connect(self, arguments: dict[str, Any]) -> psycopg.Connection:
        if self._is_stalled():
            raise _no_answer()
        connection = self._connected(_WatchedConnection, arguments)
        connection.watch = self
        return connection

    def check(self, silent_since: float, *, in_transaction: bool) -> None:
        """Raises if a statement that has had no answer since then is to be given up."""
        now = time.monotonic()
        if not in_transaction:
            # Every transaction begins with a trivial statement.
            if now - silent_since > self._timeout:
                self._stalled_at = now
                raise _no_answer()
        elif now - silent_since > _PROBE_AFTER_SECONDS:
            if now - self._probed_at > _PROBE_AFTER_SECONDS:
                self._start_probe()
            # A pooler lets the probe connect and then wait, whether its database has stalled or
            # its connections are all busy. Only time tells those apart.
            unanswered = now - max(silent_since, self._answered_at) > self._pooler_seconds
            if unanswered or self._unreachable_at > max(silent_since, self._answered_at):
                raise _no_answer()

    def _is_stalled(self) -> bool:
        return max(self._stalled_at, self._unreachable_at) > self._answered_at

    def _start_probe(self) -> threading.Thread:
        with self._lock:
            if self._probe is None or not self._probe.is_alive():
                self._probed_at = time.monotonic()
                self._probe = threading.Thread(target=self._ask, name="probe", daemon=True)
                self._probe.start()
            return self._probe

    def _ask(self) -> None:
        arguments = self._arguments | {"autocommit": True}
        with suppress(psycopg.Error), self._connected(psycopg.Connection, arguments) as connection:
            connection.execute("SELECT 1")
            self._answered_at = time.monotonic()

    def _connected(self, kind: type[ConnectionT], arguments: dict[str, Any]) -> ConnectionT:
        began = time.monotonic()
        try:
            return kind.connect(**arguments)
        except psycopg.OperationalError:
            # A prompt refusal, as for too many clients, says nothing against open connections.
            if time.monotonic() - began >= self._timeout:
                self._unreachable_at = time.monotonic()
            raise


def _no_answer() -> psycopg.OperationalError:
    return psycopg.OperationalError("The database has stopped answering.")


class _WatchedConnection(psycopg.Connection):
    watch: StallWatch

    def wait(self, gen: Any, *arguments: Any, **options: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **options)

    def _watched(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes `steps` whenever the socket is ready, and ten times a second if not."""
        in_transaction = self.pgconn.transaction_status != TransactionStatus.IDLE
        silent_since, ready = time.monotonic(), None
        while True:
            try:
                awaited = steps.send(ready)
            except StopIteration as done:
                return done.value
            if ready := (yield awaited):
                silent_since = time.monotonic()
                continue
            try:
                self.watch.check(silent_since, in_transaction=in_transaction)
            except psycopg.OperationalError:
                hang_up(self.fileno())
                self.close()
                raise


def hang_up(descriptor: int) -> None:
    """Ends every wait on a connection. To cancel a statement would need the database's answer."""
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as link:
        link.shutdown(socket.SHUT_RDWR)
