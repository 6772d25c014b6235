"""Temporary folders that do not outlast a killed process for good.

Whoever uses a folder holds a lock on it, which the system releases however they end. So any
process can tell an abandoned folder from that of another live server.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = "dethrone-scratch-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Private to this user. The default `parent` is TMPDIR."""
    with ExitStack() as stack:
        while True:
            folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
            # Until it is locked, another process may take it for abandoned.
            with suppress(FileNotFoundError, BlockingIOError):
                stack.enter_context(in_use(folder))
                if folder.exists():
                    break
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


def in_use(folder: Path) -> AbstractContextManager[None]:
    """Keeps the folder from being taken for abandoned, even if the process that made it dies."""
    return _locked(folder.resolve(), fcntl.LOCK_SH)


def remove_abandoned(parent: Path | None = None) -> None:
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # It is in use, another user's, or gone already.
        with suppress(OSError), _locked(folder, fcntl.LOCK_EX):
            if folder.stat().st_uid == os.geteuid():
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, mode: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
