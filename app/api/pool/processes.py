"""The server's side of the pool. It holds a socket to each process, and closes it to end that."""

import asyncio
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import URL

from app.api.pool.messages import LENGTH_BYTES, Reply, framed
from app.errors import UnavailableError
from app.storage.commits import before_commit

# Only by ending does a process give its memory back, so even one in steady use is not kept long.
_IDLE_SECONDS, _REUSED_FOR_SECONDS = 5, 30
_ONE_HEAP = {
    # What Arrow or one thread frees then serves the others, which lowers a large round's peak.
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    # Arrays come from that heap, which is kept: new pages for each would slow a large round.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}
_STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM}


@dataclass(frozen=True)
class _Process:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    started: float = field(default_factory=time.monotonic)

    async def exchange(self, message: object) -> tuple[Reply, Any]:
        self.writer.write(framed(message))
        length = int.from_bytes(await self.reader.readexactly(LENGTH_BYTES))
        reply: tuple[Reply, Any] = pickle.loads(await self.reader.readexactly(length))
        return reply

    def end(self) -> None:
        self.writer.close()


class ProcessPool:
    """It has as many processes as there are calls at once."""

    def __init__(self, url: URL) -> None:
        self._url = url
        self._forker: _Forker | None = None
        self._idle: dict[_Process, asyncio.TimerHandle] = {}

    async def call(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        process = self._take_idle() or await self._fork()
        may_have_committed = False
        try:
            reply, value = await process.exchange((self._url, work, arguments))
            while reply is Reply.MAY_I_COMMIT:
                before_commit.get()()
                may_have_committed = True
                reply, value = await process.exchange(None)
        except BaseException as error:
            process.end()
            if isinstance(error, asyncio.IncompleteReadError | ConnectionError):
                raise _worker_lost(may_have_committed) from None
            raise
        loop = asyncio.get_running_loop()
        self._idle[process] = loop.call_later(_IDLE_SECONDS, self._retire, process)
        if reply is Reply.ERROR:
            raise value
        return value

    def close(self) -> None:
        for process in list(self._idle):
            self._retire(process)
        if self._forker:
            self._forker.close()

    def _take_idle(self) -> _Process | None:
        """The one that worked last, so that the others run out their time."""
        while self._idle:
            process, retirement = self._idle.popitem()
            retirement.cancel()
            is_young = time.monotonic() - process.started < _REUSED_FOR_SECONDS
            if is_young and not process.reader.at_eof():
                return process
            process.end()
        return None

    def _retire(self, process: _Process) -> None:
        self._idle.pop(process).cancel()
        process.end()

    async def _fork(self) -> _Process:
        if self._forker is None or self._forker.has_died():
            self.close()
            self._forker = _Forker()
        return _Process(*await asyncio.open_unix_connection(sock=self._forker.fork()))


def _worker_lost(may_have_committed: bool) -> UnavailableError:
    stored = "It may have been stored" if may_have_committed else "Nothing was stored"
    return UnavailableError(
        "worker_lost",
        "The process that worked on this request was killed, perhaps for lack of memory. "
        f"{stored}; try again.",
    )


class _Forker:
    def __init__(self) -> None:
        self._orders, theirs = socket.socketpair()
        # Ctrl-C and systemd signal every process, but the server decides when these end. They
        # inherit the blocked signals, and so are safe from their first instruction on.
        blocked = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            with theirs:
                # -P: a folder named `app` in the working directory must not be imported.
                command = [sys.executable, "-P", "-m", "app.api.pool.forking"]
                environment = {**_ONE_HEAP, **os.environ}
                self._process = subprocess.Popen(command, stdin=theirs.fileno(), env=environment)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)

    def has_died(self) -> bool:
        return self._process.poll() is not None

    def fork(self) -> socket.socket:
        """A socket to the new process. It is closed at the far end if none could be had."""
        ours, theirs = socket.socketpair()
        with theirs, suppress(ConnectionError):
            socket.send_fds(self._orders, [b"f"], [theirs.fileno()])
        return ours

    def close(self) -> None:
        with self._orders, self._process:
            self._process.kill()
