"""Tells a PostgreSQL that has stalled from a statement that is merely slow.

A paused server's kernel keeps its connections open, and its own time-outs are paused with it.
The database has stalled if a wait timed out and no connection has had an answer since that wait
began. So any answer ends a stall. While there is none, probes on new connections ask for one.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import timeout_from_conninfo
from psycopg.pq import TransactionStatus

_PROBE_EVERY_SECONDS = 1
# Ample for a database that is back to answer.
_SECOND_LOOK_SECONDS = 0.5
# libpq puts this after the severity of the server's own messages, in every language.
_SERVERS_WORDS = ":  "

# Given since when a statement has been silent, and whether its transaction has begun.
GivesUp = Callable[[float, bool], bool]


class StallWatch:
    """Makes connections that give up on a stalled database."""

    def __init__(self, arguments: dict[str, Any], pooler_seconds: float) -> None:
        self._arguments = arguments
        # psycopg reads 0 as a very long wait, and waits at least two seconds.
        self._timeout = timeout_from_conninfo(arguments)
        self._pooler_seconds = pooler_seconds
        self._lock = threading.Lock()
        self._probe: threading.Thread | None = None
        self._probed_at = self._answered_at = 0.0
        # The start of the latest wait that timed out: for a transaction, and for a connection.
        self._not_begun_at = self._not_connected_at = 0.0

    def connect(self, arguments: dict[str, Any]) -> psycopg.Connection:
        # Requests must not queue up to time out.
        if self._is_stalled():
            self._latest_probe().join(_SECOND_LOOK_SECONDS)
            if self._is_stalled():
                raise _no_answer()
        return self._connected(arguments, self._gives_up)

    def _is_stalled(self) -> bool:
        return max(self._not_begun_at, self._not_connected_at) > self._answered_at

    def _note_answer(self) -> None:
        self._answered_at = time.monotonic()

    def _gives_up(self, silent_since: float, in_transaction: bool) -> bool:
        now, all_silent_since = time.monotonic(), max(silent_since, self._answered_at)
        if now - all_silent_since > _PROBE_EVERY_SECONDS:
            self._latest_probe()
        if in_transaction:
            # A pooler lets a probe connect and then wait, whether its database has stalled or
            # its connections are all busy. Only time tells those apart.
            unanswered = now - all_silent_since > self._pooler_seconds
            return unanswered or self._not_connected_at > all_silent_since
        # Every transaction begins with a trivial statement.
        if now - silent_since <= (_SECOND_LOOK_SECONDS if self._is_stalled() else self._timeout):
            return False
        self._not_begun_at = max(self._not_begun_at, silent_since)
        return True

    def _latest_probe(self) -> threading.Thread:
        """Starts one if it is due. It does not wait for an earlier one, which may be lost."""
        with self._lock:
            if self._probe is None or time.monotonic() - self._probed_at > _PROBE_EVERY_SECONDS:
                self._probed_at = time.monotonic()
                self._probe = threading.Thread(target=self._ask, name="probe", daemon=True)
                self._probe.start()
            return self._probe

    def _ask(self) -> None:
        def gives_up(silent_since: float, _in_transaction: bool) -> bool:
            return time.monotonic() - silent_since > self._timeout

        arguments = self._arguments | {"autocommit": True}
        with suppress(psycopg.Error), self._connected(arguments, gives_up) as connection:
            connection.execute("SELECT 1")

    def _connected(self, arguments: dict[str, Any], gives_up: GivesUp) -> psycopg.Connection:
        began = time.monotonic()
        try:
            connection = _WatchedConnection.connect(**arguments)
        except psycopg.OperationalError as error:
            # A refusal, as for too many connections, is an answer. It comes with no SQLSTATE.
            if _SERVERS_WORDS in str(error):
                self._note_answer()
            elif time.monotonic() - began >= self._timeout:
                self._not_connected_at = max(self._not_connected_at, began)
            raise
        connection.gives_up, connection.note_answer = gives_up, self._note_answer
        return connection


def _no_answer() -> psycopg.OperationalError:
    return psycopg.OperationalError("The database has stopped answering.")


class _WatchedConnection(psycopg.Connection):
    gives_up: GivesUp
    note_answer: Callable[[], None]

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
                # Some steps, such as a rollback of nothing, end without asking the database.
                if ready:
                    self.note_answer()
                return done.value
            if ready := (yield awaited):
                silent_since = time.monotonic()
            elif self.gives_up(silent_since, in_transaction):
                hang_up(self.fileno())
                self.close()
                raise _no_answer()


def hang_up(descriptor: int) -> None:
    """Ends every wait on a connection. To cancel a statement would need the database's answer."""
    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as link:
        link.shutdown(socket.SHUT_RDWR)
