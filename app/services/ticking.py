"""A thread that repeats one chore, and outlasts its failures."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from app.errors import StorageFullError, UnavailableError

_log = logging.getLogger(__name__)


@contextmanager
def ticking(name: str, chore: Callable[[], None], seconds: float) -> Iterator[None]:
    stopped = threading.Event()

    def repeat() -> None:
        failing = False
        while not stopped.wait(seconds):
            try:
                chore()
                failing = False
            except Exception as error:
                if not failing:
                    foreseen = isinstance(error, UnavailableError | StorageFullError)
                    _log.warning("The %s are held up: %s", name, error, exc_info=not foreseen)
                failing = True

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
