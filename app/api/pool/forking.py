"""The process that pool processes are forked from, so that each starts with its imports done.

It forks one for each socket that the server sends to its standard input. Each of them, and this
one too, ends when the server closes its socket or dies.
"""

import gc
import importlib
import os
import pickle
import queue
import signal
import socket
import threading
import traceback
from functools import cache

from app.api.pool.messages import LENGTH_BYTES, Reply, framed
from app.logs import configure_logging
from app.storage.commits import before_commit
from app.storage.database import Database
from scoring.errors import DethroneError

# The routes, and what rounds of classifiers and of mixtures import when they first need it.
_PRELOADED = ("app.main", "scipy.optimize.elementwise")


def main() -> None:
    configure_logging()
    os.nice(10)
    for module in _PRELOADED:
        importlib.import_module(module)
    # A collection would write to every object, and so copy the pages that the forks share.
    gc.freeze()
    # The system then reaps them.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    orders = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(orders, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as server:
            if os.fork() == 0:
                try:
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    os.dup2(os.open(os.devnull, os.O_RDONLY), orders.fileno())
                    _work_for(server)
                finally:
                    os._exit(1)


def _work_for(server: socket.socket) -> None:
    received: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            stream = server.makefile("rb")
            while length := stream.read(LENGTH_BYTES):
                received.put(stream.read(int.from_bytes(length)))
        finally:
            os._exit(0)

    def ask_to_commit() -> None:
        server.sendall(framed((Reply.MAY_I_COMMIT, None)))
        received.get()

    before_commit.set(ask_to_commit)
    threading.Thread(target=listen).start()
    while True:
        server.sendall(_outcome(received.get()))


_database_at = cache(Database)


def _outcome(call: bytes) -> bytes:
    try:
        url, work, arguments = pickle.loads(call)
        return framed((Reply.RESULT, work(_database_at(url), *arguments)))
    except (DethroneError, OSError) as error:
        return framed((Reply.ERROR, error))
    except Exception:
        return framed((Reply.ERROR, RuntimeError(traceback.format_exc())))


if __name__ == "__main__":
    main()
