"""Step 1: a request and its files -> the observations and the fits that they hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from app.limits import MAX_CHALLENGERS
from app.readers import fit_name
from app.readers.models import models_in
from app.readers.sources import FitSource, Sources
from app.schemas.submissions import DatasetIn, FitIn, RoundIn
from app.services.submissions import (
    Files,
    candidate_of,
    checked_name,
    read_all,
    windowed,
    with_fit_in_file,
)
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.matching import check_sent
from scoring.rows import Rows

EVERY_MODEL = "*"


class RowsFrom(Enum):
    """What decided which rows a round has."""

    # A dataset that was given outright or has a holdout.
    DATASET = auto()
    # A file of observations, which may hold more than any fit predicts.
    OBSERVATIONS = auto()
    # The fits that were sent, so that a row which they all skip is not there at all.
    FITS = auto()


@dataclass(frozen=True)
class SentFit:
    # A stored fit's id may stand here until it is looked up.
    name: str
    spec: FitIn
    # None when the request only names a fit that should be stored.
    candidate: Candidate | None


@dataclass(frozen=True)
class ParsedRound:
    dataset: Dataset | None
    rows_from: RowsFrom
    champion: SentFit | None
    challengers: tuple[SentFit, ...]
    in_sample: bool
    reading: tuple[str, ...]


def dataset_spec(request: RoundIn) -> DatasetIn:
    given = request.dataset
    return DatasetIn(id=given) if isinstance(given, str) else given or DatasetIn()


def parse_round(
    request: RoundIn, files: Files, stored: Dataset | None = None, reigning: str | None = None
) -> ParsedRound:
    """`stored` is the dataset that the request names by id, or that the policy pins."""
    sent = [fit for fit in (request.champion, *request.challengers) if fit is not None]
    specs = [_named(fit, files, in_sample=request.in_sample) for fit in sent]
    if request.table is not None and any(name == EVERY_MODEL for name, _ in specs):
        specs = _with_every_model(specs, models_in(files(request.table), request.read), reigning)
    in_folder = request.hub is not None or request.table is not None
    to_read = {
        place: FitSource(name, files(spec.file) if spec.file else None)
        for place, (name, spec) in enumerate(specs)
        if spec.file or (in_folder and spec.predictions is None and spec.id is None)
    }
    sources = Sources(
        fits=tuple(to_read.values()),
        hub=files(request.hub) if request.hub else None,
        table=files(request.table) if request.table else None,
        dataset=stored,
    )
    observed = dataset_spec(request)
    # Whoever says where training ended says that the later rows were held out.
    ended = [name for name, spec in specs if spec.train_end is not None or spec.seal]
    options = request.read.model_copy(update={"held_out": (*request.read.held_out, *ended)})
    reading = read_all(observed, sources, options, files)
    read = dict(zip(to_read, reading.fits, strict=True))
    if request.champion is not None and 0 in read and read[0] is None:
        # The table lacks it, so it is the stored one, and what was said of the table is not of it.
        unsaid = dict.fromkeys(("train_end", "seal", "provenance"))
        specs[0] = specs[0][0], specs[0][1].model_copy(update=unsaid)
    fits = [
        SentFit(name, spec, candidate_of(name, spec, read.get(place), options.time_zone))
        for place, (name, spec) in enumerate(specs)
    ]
    dataset = windowed(reading.dataset or _carried_dataset(fits), observed)
    for place, fit in enumerate(fits):
        # The readers have checked the fits that came in files.
        if dataset and reading.dataset and fit.candidate and place not in read:
            check_sent(fit.candidate.rows, f"Fit '{fit.name}'", dataset)
    if request.in_sample and dataset is not None:
        dataset = replace(dataset, holdout_after=None)
    if stored is not None or observed.y is not None:
        rows_from = RowsFrom.DATASET
    elif reading.dataset is None or reading.rows_follow_fits:
        rows_from = RowsFrom.FITS
    else:
        rows_from = RowsFrom.OBSERVATIONS
    champion = fits.pop(0) if request.champion is not None else None
    return ParsedRound(dataset, rows_from, champion, tuple(fits), request.in_sample, reading.notes)


def _with_every_model(
    specs: list[tuple[str, FitIn]], models: list[str], reigning: str | None
) -> list[tuple[str, FitIn]]:
    every = next(spec for name, spec in specs if name == EVERY_MODEL)
    named = [(name, spec) for name, spec in specs if name != EVERY_MODEL]
    known = {name.casefold() for name in (reigning or "", *dict(named))}
    others = [name for name in map(checked_name, models) if name.casefold() not in known]
    if not 0 < len(others) <= MAX_CHALLENGERS + 1 - len(named):
        raise RefusalError(
            "invalid_request",
            f"`{EVERY_MODEL}` finds {len(others)} other models in the table, and a round takes 1 "
            f"to {MAX_CHALLENGERS} challengers; name them. Columns of whole numbers must be named.",
        )
    return [*named, *((name, every.model_copy(update={"name": name})) for name in others)]


def _named(fit: FitIn | str, files: Files, *, in_sample: bool) -> tuple[str, FitIn]:
    spec = FitIn(name=fit) if isinstance(fit, str) else fit
    path = files(spec.file) if spec.file else None
    spec = with_fit_in_file(spec, files)
    if in_sample:
        spec = spec.model_copy(update={"in_sample": True})
    name = spec.id or spec.name or (path and fit_name(path))
    if not name:
        raise RefusalError("invalid_request", "Every fit needs a `name`.")
    return checked_name(name), spec


def _carried_dataset(fits: Sequence[SentFit]) -> Dataset | None:
    """With no dataset, the first fit that carries the observations supplies them."""
    for candidate in (fit.candidate for fit in fits):
        if candidate is not None and candidate.y is not None:
            return Dataset(candidate.y, candidate.rows or Rows.build(len(candidate.y)))
    return None
