"""Which rows a model is scored on. It never gets its own training rows unless it says so."""

from dataclasses import replace

import numpy as np

from scoring.arrays import BoolArray
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.models.base import Model
from scoring.models.parameters import bad_model
from scoring.models.segments import param_set_of_rows, training_ends
from scoring.outcomes import unobserved
from scoring.stamps import without_outgrown_seal
from scoring.times import Moment, check_comparable, moment_value


def scored_window(model: Model, candidate: Candidate, dataset: Dataset) -> Dataset:
    """The dataset, with the `holdout_after` that applies to this fit."""
    ends = training_ends(model.sets)
    if candidate.in_sample:
        if ends is not None:
            raise bad_model("A rolling origin is held out; drop `in_sample` or the training ends.")
        return dataset if dataset.holdout_after is None else replace(dataset, holdout_after=None)
    if dataset.holdout_after is not None or not (model.needs_history or dataset.rows.timed):
        return dataset
    if dataset.rows.time is None:
        raise RefusalError(
            "no_holdout",
            "The dataset has no `time`, so its training rows cannot be told from its holdout; "
            "give it `time` and `holdout_after`, or mark every fit `in_sample`.",
        )
    cuts = {
        "seal": candidate.sealed_through,
        "train_end": candidate.train_end,
        "param_sets": None if ends is None else ends.min(),
    }
    for field, cut in cuts.items():
        if cut is not None:
            return _cut(dataset, cut, field)
    raise RefusalError(
        "no_holdout",
        "Nothing says which rows trained the model; give the dataset a `holdout_after` or the fit "
        "a `train_end` or a seal, or mark every fit `in_sample`.",
    )


def with_training_ends(
    model: Model, candidate: Candidate, dataset: Dataset, wanted: BoolArray
) -> Candidate:
    """Checks that each wanted row has parameters, and stamps the fit with what those saw."""
    owner = param_set_of_rows(model.sets, dataset.rows)
    ends = training_ends(model.sets)
    if (orphans := wanted & (owner < 0)).any():
        needs = "their keys" if ends is None else "their keys and a `train_end` before them"
        raise RefusalError(
            "bad_params" if ends is None else "leakage",
            f"For {orphans.sum()} of the scored rows, none of `param_sets` has {needs}.",
            dataset.rows.describe(orphans),
        )
    if ends is None:
        return candidate
    used = ends[np.unique(owner[wanted])]
    if candidate.train_end is None:
        candidate = replace(candidate, train_end=used.min())
    return without_outgrown_seal(candidate, used.max(), dataset.rows)


def _cut(dataset: Dataset, cut: Moment, field: str) -> Dataset:
    assert dataset.rows.time is not None
    check_comparable(dataset.rows.time, cut, field)
    if not ((dataset.rows.time > cut) & ~unobserved(dataset.y)).any():
        raise RefusalError(
            "no_rows",
            f"It was trained through {moment_value(cut)} by its `{field}`, and the dataset has no "
            "later observation.",
        )
    return replace(dataset, holdout_after=cut)
