"""`score`: a fit and the observations in, a stamped trace out."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from scoring import stamps
from scoring.arrays import HashArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import BadRowsError, RefusalError, refuse_rows
from scoring.hashing import uniforms
from scoring.joining import Joined, join
from scoring.kinds import Quantiles
from scoring.kinds.base import ObservedRows
from scoring.models.base import Model, Request
from scoring.models.forecasts import gather
from scoring.models.window import scored_window, with_training_ends
from scoring.naive_errors import naive_errors
from scoring.options import Progress, ScoringOptions
from scoring.rows import Index, Rows
from scoring.trace import Note, Scores, Trace


def score(
    candidate: Candidate,
    dataset: Dataset | None,
    options: ScoringOptions,
    progress: Progress | None = None,
) -> Trace:
    """A model calls `progress` as its passes finish; the calls sum to its `cost().passes`.

    Long work between passes calls it with 0, so that it can cancel then too.
    """
    trace = _score(candidate, dataset, options, progress)
    scales = naive_errors(trace.rows, dataset, options) if options.scaled else {}
    details = {**trace.scores.details, **scales}
    scores = replace(trace.scores, details=details, scale=options.scale, settings=options.stated())
    return replace(trace, scores=scores)


def _score(
    candidate: Candidate,
    dataset: Dataset | None,
    options: ScoringOptions,
    progress: Progress | None,
) -> Trace:
    if dataset is not None:
        candidate = stamps.without_outgrown_seal(candidate, candidate.train_end, dataset.rows)
    if isinstance(candidate.predictions, Model):
        return _score_model(candidate.predictions, candidate, dataset, options, progress)
    joined = join(candidate, dataset)
    rows, size = joined.rows, len(joined.rows)
    _check_claims(candidate, joined)
    predictions = candidate.predictions.take(_index(joined))
    with _naming(candidate, rows):
        observed = ObservedRows(size, joined.y, uniforms(rows.ids, options.seed))
        scores = predictions.score(observed, options)
    if predictions.kind == "distribution" and "crps" not in scores.objectives:
        message = f"Fit '{candidate.name}' has too many rows and draws for a CRPS; thin its draws."
        candidate = replace(candidate, notes=(*candidate.notes, Note("crps_skipped", message)))
    if isinstance(predictions, Quantiles):
        repairs = predictions.repairs(observed, options).items()
        notes = (Note(code, f"Fit '{candidate.name}' has {what}.") for code, what in repairs)
        candidate = replace(candidate, notes=(*candidate.notes, *notes))
    return _trace(candidate, joined, scores, predictions.fingerprints(size))


def _score_model(
    model: Model,
    candidate: Candidate,
    dataset: Dataset | None,
    options: ScoringOptions,
    progress: Progress | None,
) -> Trace:
    if dataset is None:
        message = f"Fit '{candidate.name}' is a model, which needs a `dataset` to run over."
        raise RefusalError("no_observations", message)
    with _naming(candidate, dataset.rows):
        remaining = model.cost(dataset).passes
        window = scored_window(model, candidate, dataset)
    joined = join(candidate, window)
    wanted = np.zeros(len(dataset.rows), dtype=np.bool_)
    wanted[dataset.rows.positions_of(joined.rows)] = True
    with _naming(candidate, dataset.rows):
        candidate = with_training_ends(model, candidate, dataset, wanted)
    _check_claims(candidate, joined)

    def report(passes: int) -> None:
        nonlocal remaining
        remaining -= passes
        if progress is not None:
            progress(passes)

    with _naming(candidate, joined.rows):
        parts = list(
            model.forecasts(Request(dataset, wanted, candidate.in_sample, options, report))
        )
    # What is left is for series and training ends that have nothing in the holdout.
    if remaining:
        report(remaining)
    rows, forecast = gather(parts, dataset)
    if len(rows) < len(joined.rows) and (candidate.elpd_pointwise is not None or candidate.details):
        raise RefusalError(
            "length_mismatch",
            f"Fit '{candidate.name}' scores its streams jointly, so it takes no `elpd_pointwise`.",
        )
    source = joined.source[joined.rows.positions_of(dataset.rows[forecast.source])]
    notes = [Note(note.code, f"Fit '{candidate.name}': {note.message}") for note in forecast.notes]
    return _trace(
        replace(candidate, notes=(*candidate.notes, *notes)),
        Joined(rows, forecast.y, source, joined.unobserved),
        forecast.scores,
        forecast.fingerprints,
    )


def _check_claims(candidate: Candidate, joined: Joined) -> None:
    """The refusals that need no scores, and so come before the work."""
    stamps.conditioning(candidate, joined.rows)
    stamps.provenance(candidate)
    if candidate.elpd_pointwise is not None:
        with _naming(candidate, joined.rows):
            unusable = ~np.isfinite(candidate.elpd_pointwise[joined.source])
            refuse_rows(unusable, "not_finite", "NaN or infinity in `elpd_pointwise`")


def _index(joined: Joined) -> Index:
    """A slice is a view, so rows that are already in order cost no copy of a large matrix."""
    return slice(len(joined.rows)) if joined.in_order else joined.source


@contextmanager
def _naming(candidate: Candidate, rows: Rows) -> Iterator[None]:
    """Adds the fit's name, and the names of the rows at fault, to a refusal."""
    try:
        yield
    except BadRowsError as bad:
        share = f"{bad.at_fault.sum()} of {len(rows)} rows"
        message = f"Fit '{candidate.name}' has {bad.problem} on {share}."
        raise RefusalError(bad.code, message, rows.describe(bad.at_fault)) from None
    except RefusalError as refusal:
        raise refusal.about(f"Fit '{candidate.name}'") from None


def _trace(candidate: Candidate, joined: Joined, scores: Scores, fingerprints: HashArray) -> Trace:
    index = _index(joined)
    details = {name: values[index] for name, values in candidate.details.items()}
    elpd = candidate.elpd_pointwise
    return Trace(
        name=candidate.name,
        kind=candidate.predictions.kind,
        rows=joined.rows,
        y=joined.y,
        scores=replace(scores, details={**scores.details, **details}),
        fingerprints=fingerprints,
        conditioning=stamps.conditioning(candidate, joined.rows),
        provenance=stamps.provenance(candidate),
        train_end=candidate.sealed_through if candidate.train_end is None else candidate.train_end,
        n_params=candidate.n_params,
        nonnested=candidate.nonnested,
        elpd_pointwise=None if elpd is None else elpd[index],
        unobserved=joined.unobserved,
        notes=candidate.notes,
    )
