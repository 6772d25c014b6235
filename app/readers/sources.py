"""What the readers are given, and what they give back."""

from dataclasses import dataclass
from pathlib import Path

from scoring.candidate import Candidate
from scoring.dataset import Dataset


@dataclass(frozen=True)
class FitSource:
    name: str
    # None for a model of the hub, or a column of the wide table, with this name.
    path: Path | None = None


@dataclass(frozen=True)
class Sources:
    """A round's files. The champion, when it is sent, is the first fit."""

    fits: tuple[FitSource, ...] = ()
    observed: Path | None = None
    # Rows before the holdout; `observed` then holds the holdout alone.
    training: Path | None = None
    hub: Path | None = None
    # A wide table: the observations, and one column a model.
    table: Path | None = None
    # Observations that came another way, such as by id; the fits' files are read to match them.
    dataset: Dataset | None = None


@dataclass(frozen=True)
class Reading:
    dataset: Dataset | None
    # In the order of `Sources.fits`; None for a fit of `or_stored` that the table lacks.
    fits: tuple[Candidate | None, ...]
    # How the files were read, one line a file: the kind, the time column, the keys, the row count.
    notes: tuple[str, ...]
    # The dataset's rows were taken from the fits' rows, or cut down to them.
    rows_follow_fits: bool = False
