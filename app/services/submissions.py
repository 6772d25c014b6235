"""A fit or a dataset as users send it -> scoring's types. Reads no database."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
from pydantic_core import from_json, to_json

from app.errors import TooLargeError
from app.limits import MAX_TRACE_BYTES
from app.readers import is_camdl_trace, read_sources
from app.readers.options import ReadOptions
from app.readers.sources import Reading, Sources
from app.schemas.parsing import parse_json
from app.schemas.results import FitOut
from app.schemas.submissions import DatasetIn, FitIn, RowsIn
from scoring import holdout
from scoring.arrays import FloatArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.draws import draw_named
from scoring.errors import RefusalError
from scoring.kinds import GivenScores
from scoring.labels import Labels
from scoring.outcomes import outcomes_of
from scoring.rows import Rows, row_ids
from scoring.times import parse_moment, parse_zoned_times

# Finds the file or folder that a request names: on disk for a command, among uploads for the API.
Files = Callable[[str], Path]
FitT = TypeVar("FitT", bound=FitIn)
# What a fit's name keeps for good.
FIXED_FIELDS = ("artifact_uri", "artifact_digest", "n_params", "metadata")


def no_files(name: str, carried: Iterable[str] = ()) -> Path:
    some = ", ".join(f"'{each}'" for each in islice(carried, 5))
    others = f" Its files include {some}." if some else ""
    message = f"The request names the file '{name}' but does not carry it.{others}"
    raise RefusalError("file_missing", message)


def summary_of(name: str, spec: FitIn) -> FitOut:
    said = {field: getattr(spec, field) for field in FIXED_FIELDS}
    return FitOut(name=name, **{key: value for key, value in said.items() if value is not None})


def checked_name(name: str) -> str:
    """One that came from a file's name is held to the same rules as one that was typed."""
    return str(parse_json(FitIn, to_json({"name": name})).name)


def with_fit_in_file(spec: FitT, files: Files) -> FitT:
    """What the request says goes over what a fit's JSON file says."""
    path = files(spec.file) if spec.file else None
    if path is None or path.suffix.lower() != ".json" or path.is_dir() or is_camdl_trace(path):
        return spec
    held = _fit_in_file(path)
    unsaid = {
        field: getattr(held, field) for field in held.model_fields_set - spec.model_fields_set
    }
    return spec.model_copy(update={**unsaid, "file": None})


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


def candidate_of(
    name: str, spec: FitIn, read: Candidate | None = None, zone: str | None = None
) -> Candidate | None:
    """`read` is what its file held. None when the request only names the fit."""
    candidate = read or _inline_candidate(name, spec, zone)
    return candidate and with_claims(candidate, spec)


def with_claims(candidate: Candidate, spec: FitIn) -> Candidate:
    """What the request says goes over a file or the record, but never unsays in-sample."""
    stated = {
        "train_end": None if spec.train_end is None else parse_moment(spec.train_end, "train_end"),
        "in_sample": spec.in_sample or None,
        "provenance": spec.provenance,
        "n_params": spec.n_params,
        "nonnested": spec.nonnested if "nonnested" in spec.model_fields_set else None,
        "elpd_pointwise": spec.elpd_pointwise,
    }
    said = {field: value for field, value in stated.items() if value is not None}
    return replace(candidate, **said)  # type: ignore[arg-type]


def dataset_of(spec: DatasetIn, options: ReadOptions, files: Files) -> Dataset:
    dataset = windowed(read_all(spec, Sources(), options, files).dataset, spec)
    if dataset is None:
        raise RefusalError("invalid_request", "A dataset needs `y`, or a `file` that holds it.")
    return dataset


def read_all(spec: DatasetIn, sources: Sources, options: ReadOptions, files: Files) -> Reading:
    """The observations of `spec`, and the fits of `sources` joined to them."""
    if spec.y is not None:
        rows = _observed_rows(len(spec.y), spec, options.time_zone)
        dataset = Dataset(outcomes_of(spec.y), rows, spec.covariates or {})
        sources = replace(sources, dataset=dataset)
    elif spec.file or spec.training_file:
        observed, training = (files(f) if f else None for f in (spec.file, spec.training_file))
        sources = replace(sources, observed=observed, training=training, dataset=None)
    if sources.fits or sources.observed or sources.hub or sources.table or sources.training:
        reading = read_sources(sources, options)
        # Arrow's own pools would hold on to the read buffers all through scoring. The system's
        # gives them to numpy, which is quicker than taking new pages.
        if (pool := pa.default_memory_pool()).backend_name != "system":
            pool.release_unused()
        return reading
    return Reading(sources.dataset, (), ())


def windowed(dataset: Dataset | None, spec: DatasetIn) -> Dataset | None:
    if spec.holdout_after is None:
        return dataset
    if dataset is None:
        raise RefusalError("bad_holdout", "`holdout_after` needs observations with a `time`.")
    return holdout.split(dataset, spec.holdout_after)


def _inline_candidate(name: str, spec: FitIn, zone: str | None) -> Candidate | None:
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
        rows=_rows(len(columns[0]), spec.rows, f"Fit '{name}'", zone) if columns else None,
        y=None if spec.rows.y is None else outcomes_of(spec.rows.y),
    )


def _observed_rows(size: int, spec: DatasetIn, zone: str | None) -> Rows:
    """Described as a file's rows are, by the columns whose values they share."""
    keys = _keys(spec, "The dataset")
    describing = {
        name.casefold(): Labels.from_arrow(pa.array(values, from_pandas=True).cast(pa.int64()))
        for name, values in (spec.covariates or {}).items()
        if len(values) == size and name.casefold() not in keys and _groups_rows(name, values)
    }
    if spec.time is None and _name_groups(size, keys):
        rows, describing = Rows.build(size), describing | keys
    else:
        rows = _rows(size, spec, "The dataset", zone)
    return replace(rows, attributes=describing, weights=spec.weight)


def _groups_rows(name: str, values: FloatArray) -> bool:
    known = values[~np.isnan(values)]
    if not known.size or not ((known == np.rint(known)) & (np.abs(known) < 2**53)).all():
        return False
    count = len(np.unique(values))
    return count < len(values) and (count > 1 or draw_named(name) is not None)


def _name_groups(size: int, keys: Mapping[str, Labels]) -> bool:
    """Whether most rows repeat another's keys. A few repeats are more likely a fault."""
    if not keys or "id" in keys or any(len(column) != size for column in keys.values()):
        return False
    _, sizes = np.unique(row_ids(size, None, keys), return_counts=True)
    return len(sizes) > 1 and bool(2 * sizes[sizes > 1].sum() > size)


def _rows(size: int, spec: DatasetIn | RowsIn, owner: str, zone: str | None) -> Rows:
    time, zoned = (None, None) if spec.time is None else parse_zoned_times(spec.time, zone)
    return replace(Rows.build(size, time, _keys(spec, owner), owner), zoned=zoned)


def _keys(spec: DatasetIn | RowsIn, owner: str) -> dict[str, Labels]:
    # Files match column names in any letter case, so these must too.
    given = spec.keys or {}
    keys = {name.casefold(): Labels.of(values) for name, values in given.items()}
    if len(keys) < len(given):
        raise RefusalError("duplicate_key", f"{owner} has key columns that differ only in case.")
    return keys
