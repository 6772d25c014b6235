"""Removes the temporary files that killed processes have left on this machine."""

from contextlib import AbstractContextManager

from app.services.ticking import ticking
from app.storage.scratch import remove_abandoned

_SWEEP_SECONDS = 60


def sweeping() -> AbstractContextManager[None]:
    remove_abandoned()
    return ticking("sweeps of temporary files", remove_abandoned, _SWEEP_SECONDS)
