"""Gains that share luck by group, and the verdict on them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from scoring.labels import Labels
from tests.support.judged import given, verdict
from tests.support.reading import traces, write

THREE_WAYS = pytest.mark.parametrize(
    ("shift", "status"), [(6, "passes"), (0.3, "tie"), (-6, "worse")]
)


def lucky(group, shift, seed=0):
    """Gains whose groups' luck has a mean of exactly `shift`, which the rows take for a win."""
    rng, group = np.random.default_rng(seed), pd.factorize(np.asarray(group))[0]
    luck = stats.zscore(rng.normal(size=group.max() + 1))
    scale = min(1, 4 / np.sqrt(len(luck))) if abs(shift) < 1 else 1
    return luck[group] + shift * scale + 0.3 * rng.normal(size=len(group))


def crossed(**levels):
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def from_table(folder, frame, gains, **policy):
    table = write(folder / "table.csv", frame.assign(y=100.5, old=130.0, new=130 - gains))
    return verdict(*traces("old", "new", table=table), **policy)


def from_losses(folder, frame, gains, **options):
    old = write(folder / "old.csv", frame.assign(loss=30.5))
    new = write(folder / "new.csv", frame.assign(loss=30.5 - gains))
    return verdict(*traces(old, new, **options))


def described(fit, weights=None, **attributes):
    labels = {name: Labels.of(list(values)) for name, values in attributes.items()}
    return replace(fit, rows=replace(fit.rows, attributes=labels, weights=weights))


def with_attributes(gains, attributes, time=None, **policy):
    old, new = given("old", 0 * gains, time=time), given("new", gains, time=time)
    return verdict(old, described(new, **attributes), **policy)


def decided_by(result):
    return result.evidence.paired.step_column, result.evidence.paired.steps
