"""A request and its files -> the observations and the fits that they hold. Reads no database."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
from pydantic_core import from_json, to_json

from app.errors import TooLargeError
from app.limits import MAX_TRACE_BYTES
from app.readers import fit_name, is_camdl_trace, read_sources
from app.readers.options import ReadOptions
from app.readers.sources import FitSource, Reading, Sources
from app.schemas.parsing import parse_json
from app.schemas.submissions import DatasetIn, FitIn, RoundIn, RowsIn
from scoring import holdout
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.kinds import GivenScores
from scoring.labels import Labels
from scoring.outcomes import outcomes_of
from scoring.rows import Rows
from scoring.times import parse_moment, parse_times

# Finds the file or folder that a request names: on disk for a command, among uploads for the API.
Files = Callable[[str], Path]


@dataclass(frozen=True)
class Entrant:
    # A stored fit's id may stand here until it is looked up.
    name: str
    spec: FitIn
    # None when the request only names a fit that should be stored.
    candidate: Candidate | None


@dataclass(frozen=True)
class Intake:
    dataset: Dataset | None
    champion: Entrant | None
    challengers: tuple[Entrant, ...]
    reading: tuple[str, ...]
    # The request gave no dataset outright, so its rows may be just those that its fits have.
    rows_may_follow_fits: bool
    in_sample: bool


def no_files(name: str) -> Path:
    raise RefusalError(
        "file_missing", f"The request names the file '{name}' but does not carry it."
    )


def dataset_spec(request: RoundIn) -> DatasetIn:
    given = request.dataset
    return DatasetIn(id=given) if isinstance(given, str) else given or DatasetIn()


def take_in(request: RoundIn, files: Files, stored: Dataset | None = None) -> Intake:
    """`stored` is the dataset that the request names by id, or that the policy pins."""
    sent = [fit for fit in (request.champion, *request.challengers) if fit is not None]
    specs = [_named(fit, files, in_sample=request.in_sample) for fit in sent]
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
    reading = _read(observed, sources, options, files)
    read = dict(zip(to_read, reading.fits, strict=True))
    entrants = [entrant(name, spec, read.get(place)) for place, (name, spec) in enumerate(specs)]
    dataset = _windowed(reading.dataset or _carried_dataset(entrants), observed)
    if request.in_sample and dataset is not None:
        dataset = replace(dataset, holdout_after=None)
    champion = entrants.pop(0) if request.champion is not None else None
    follows = stored is None and observed.y is None
    return Intake(dataset, champion, tuple(entrants), reading.notes, follows, request.in_sample)


def take_in_dataset(spec: DatasetIn, options: ReadOptions, files: Files) -> Dataset:
    dataset = _windowed(_read(spec, Sources(), options, files).dataset, spec)
    if dataset is None:
        raise RefusalError("invalid_request", "A dataset needs `y`, or a `file` that holds it.")
    return dataset


def entrant(name: str, spec: FitIn, read: Candidate | None = None) -> Entrant:
    """What the request says goes over what the file says, but never unsays in-sample."""
    candidate = read or _inline_candidate(name, spec)
    return Entrant(name, spec, candidate and restated(candidate, spec))


def restated(candidate: Candidate, spec: FitIn) -> Candidate:
    stated = {
        "train_end": None if spec.train_end is None else parse_moment(spec.train_end, "train_end"),
        "in_sample": spec.in_sample or None,
        "provenance": spec.provenance,
        "n_params": spec.n_params,
        "elpd_pointwise": spec.elpd_pointwise,
    }
    said = {field: value for field, value in stated.items() if value is not None}
    return replace(candidate, **said)  # type: ignore[arg-type]


def _named(fit: FitIn | str, files: Files, *, in_sample: bool) -> tuple[str, FitIn]:
    spec = FitIn(name=fit) if isinstance(fit, str) else fit
    path = files(spec.file) if spec.file else None
    if path and path.suffix.lower() == ".json" and not is_camdl_trace(path):
        stated = {field: getattr(spec, field) for field in spec.model_fields_set}
        spec = _fit_in_file(path).model_copy(update={**stated, "file": None})
    if in_sample:
        spec = spec.model_copy(update={"in_sample": True})
    name = spec.id or spec.name or (path and fit_name(path))
    if not name:
        raise RefusalError("invalid_request", "Every fit needs a `name`.")
    return str(parse_json(FitIn, to_json({"name": name})).name), spec


def _fit_in_file(path: Path) -> FitIn:
    """A JSON file holds a fit as a request would, or only its `predictions`."""
    if path.stat().st_size > MAX_TRACE_BYTES:
        raise TooLargeError("too_large", f"{path.name} is over {MAX_TRACE_BYTES:,} bytes.")
    content = path.read_bytes()
    try:
        document = from_json(content.decode(json.detect_encoding(content)))
        bare = isinstance(document, dict) and "kind" in document
        return parse_json(FitIn, to_json({"predictions": document} if bare else document))
    except ValueError as error:
        raise RefusalError("invalid_json", f"{path.name} is not JSON: {error}.") from None
    except RefusalError as refusal:
        raise refusal.about(path.name) from None


def _read(spec: DatasetIn, sources: Sources, options: ReadOptions, files: Files) -> Reading:
    if spec.y is not None:
        dataset = Dataset(
            outcomes_of(spec.y), _rows(len(spec.y), spec, "The dataset"), spec.covariates or {}
        )
        sources = replace(sources, dataset=dataset)
    elif spec.file is not None:
        training = files(spec.training_file) if spec.training_file else None
        sources = replace(sources, observed=files(spec.file), training=training, dataset=None)
    if sources.fits or sources.observed or sources.hub or sources.table:
        reading = read_sources(sources, options)
        # Arrow would hold on to its read buffers all through scoring.
        pa.default_memory_pool().release_unused()
        return reading
    return Reading(sources.dataset, (), ())


def _carried_dataset(entrants: Sequence[Entrant]) -> Dataset | None:
    """With no dataset, the first fit that carries the observations supplies them."""
    for candidate in (entrant.candidate for entrant in entrants):
        if candidate is not None and candidate.y is not None:
            return Dataset(candidate.y, candidate.rows or Rows.build(len(candidate.y)))
    return None


def _windowed(dataset: Dataset | None, spec: DatasetIn) -> Dataset | None:
    if spec.holdout_after is None:
        return dataset
    if dataset is None:
        raise RefusalError("bad_holdout", "`holdout_after` needs observations with a `time`.")
    return holdout.split(dataset, spec.holdout_after)


def _inline_candidate(name: str, spec: FitIn) -> Candidate | None:
    if spec.predictions is not None:
        candidate = Candidate(name, spec.predictions)
    elif spec.elpd_pointwise is not None:
        candidate = Candidate(name, GivenScores(log_score=spec.elpd_pointwise))
    else:
        return None
    if spec.rows is None:
        return candidate
    columns = [c for c in (spec.rows.time, *(spec.rows.keys or {}).values()) if c is not None]
    return replace(
        candidate,
        rows=_rows(len(columns[0]), spec.rows, f"Fit '{name}'") if columns else None,
        y=None if spec.rows.y is None else outcomes_of(spec.rows.y),
    )


def _rows(size: int, spec: DatasetIn | RowsIn, owner: str) -> Rows:
    time = None if spec.time is None else parse_times(spec.time)
    # Files match column names in any letter case, so these must too.
    given = spec.keys or {}
    keys = {name.casefold(): Labels.of(values) for name, values in given.items()}
    if len(keys) < len(given):
        raise RefusalError("duplicate_key", f"{owner} has key columns that differ only in case.")
    return Rows.build(size, time, keys, owner)
