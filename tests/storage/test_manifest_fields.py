"""A manifest names its classes' fields, so a change to those is a change of the stored format."""

from dataclasses import fields

from app.storage.formats import FORMAT
from app.storage.manifests import _CLASSES

STORED = {
    "attempt": "rows levels p_adjusted extent",
    "candidate": "name predictions rows y in_sample provenance train_end sealed_through "
    "n_params nonnested elpd_pointwise details notes",
    "dataset": "y rows covariates holdout_after history",
    "fingerprints": "scored",
    "hashed_rows": "outcomes times keys constant_keys predictions",
    "labels": "codes names",
    "note": "code message",
    "rescoring": "kept scored y rows seed",
    "rows": "ids time keys ambiguous attributes weights zoned captions",
    "scored_predictions": "predictions size source",
    "scores": "objectives pit interval replicates details streams support levels scalar "
    "draws derivation mc_se classes actual class_scores chosen scale settings",
    "trace": "name kind rows y scores fingerprints conditioning provenance train_end "
    "n_params nonnested elpd_pointwise unobserved notes",
}


def test_the_stored_fields_change_only_with_the_format():
    """If this fails, raise `FORMAT` and add the step that upgrades old manifests."""
    found = {tag: {each.name for each in fields(cls)} for tag, cls in _CLASSES.items()}
    assert (FORMAT, found) == (6, {tag: set(names.split()) for tag, names in STORED.items()})
