"""A process that is told to stop does so in time, whatever its tidying up waits for."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# With the 25 s that requests get, this stays within the 30 s that Kubernetes allows.
_TIDYING_SECONDS = 4
_log = logging.getLogger(__name__)


@contextmanager
def exit_deadline() -> Iterator[Callable[[], None]]:
    """Gives a function that starts the countdown. The block must then end, or the process will."""
    countdown = threading.Timer(_TIDYING_SECONDS, _exit)
    try:
        yield countdown.start
    finally:
        countdown.cancel()


def _exit() -> None:
    # No worse than `kill -9`, which loses nothing.
    _log.warning("Exiting without waiting any longer for the database.")
    os._exit(0)
