"""Harm is found in whichever column shows it, and many columns raise no false alarm."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from app.reports import render
from app.reports.advice import harms
from gate.pairing.slicing import ATTRIBUTES_SEARCHED
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.kinds import Point
from scoring.labels import Labels
from scoring.options import ScoringOptions
from scoring.rows import Rows
from scoring.tracing import score
from tests.support.judged import verdict
from tests.support.reports import flat
from tests.support.showcase import compared, duel, given

SIZE = 1500
ROW = np.arange(SIZE)


def described(columns, rng, flags=3):
    plain = {f"flag{n}": rng.choice(["a", "b"], SIZE) for n in range(flags)}
    return {name: np.asarray(values).tolist() for name, values in (plain | columns).items()}


def labelled(columns):
    attributes = {name: Labels.of(values) for name, values in columns.items()}
    return Dataset(np.zeros(SIZE), replace(Rows.build(SIZE), attributes=attributes))


def judged(gains, dataset):
    fits = (
        score(Candidate(name, Point(values=values)), dataset, ScoringOptions())
        for name, values in (("old", np.full(SIZE, 20.0)), ("new", 20 - gains))
    )
    return verdict(*fits, objective="absolute_error", independent=True)


@pytest.mark.parametrize("flags", [3, 60])
def test_harm_in_the_column_with_the_most_values_is_found(flags):
    rng = np.random.default_rng(0)
    region = rng.choice(["N", "S", "E", "W", "Isles"], SIZE)
    gains = rng.normal(np.where(region == "Isles", -0.4, 1))
    answer = judged(gains, labelled(described({"region": region}, rng, flags)))
    slices = answer.evidence.slices
    ((column, worse),) = slices.harmed
    assert (column, worse.value, len(slices.columns)) == ("region", "Isles", 4)
    assert worse.delta == pytest.approx(gains[region == "Isles"].mean())
    assert slices.tried == 2 * flags + 5
    assert "is worse in region=Isles: absolute error rose from 20 to" in harms(answer)[0]


@pytest.mark.parametrize("objective", ["accuracy", "auc"])
def test_a_classifiers_harm_is_found_there_too(objective):
    rng = np.random.default_rng(1)
    y, region = rng.integers(2, size=SIZE), rng.integers(5, size=SIZE)
    skills = {"old": 1.2, "new": np.where(region == 4, 0, 4)}
    chances = {k: stats.norm.cdf(rng.normal((y - 0.5) * v) / 2) for k, v in skills.items()}
    fits = (
        given(name, "probabilities", classes=[0, 1], values=np.c_[1 - p, p])
        for name, p in chances.items()
    )
    rows = {"y": y.tolist(), "keys": described({"region": region, "id": ROW}, rng)}
    answer, _ = compared(duel(rows, *fits, objective=objective))
    assert [(c, s.value) for c, s in answer.verdicts[0].evidence.slices.harmed] == [("region", "4")]
    assert "is worse in region=4" in flat(render(answer, "text"))


def test_a_large_harmed_slice_is_not_crowded_out_by_small_noisy_ones():
    rng = np.random.default_rng(2)
    shop = np.where(ROW < 500, 0, ROW // 2)
    gains = np.where(shop == 0, rng.normal(-0.3, 1, SIZE), rng.normal(1, 3, SIZE))
    slices = judged(gains, labelled(described({"shop": shop}, rng))).evidence.slices
    assert [(c, s.value) for c, s in slices.harmed[:1]] == [("shop", "0")]


def test_equal_fits_seldom_show_harm_in_thirty_searched_columns():
    rng = np.random.default_rng(3)
    columns = labelled(described({f"c{n}": rng.integers(5, size=SIZE) for n in range(30)}, rng))
    found = (judged(rng.normal(size=SIZE), columns).evidence.slices for _ in range(40))
    # Unadjusted, some of the 150 slices would lose in 98% of rounds.
    assert sum(len(each.columns) > 3 for each in found) <= 3


def test_the_columns_past_the_limit_are_named():
    rng = np.random.default_rng(4)
    for flags, named in ((ATTRIBUTES_SEARCHED - 1, []), (ATTRIBUTES_SEARCHED, [True])):
        answer = judged(
            rng.normal(1, 1, SIZE), labelled(described({"region": ROW % 5}, rng, flags))
        )
        said = [each.message for each in answer.caveats if each.code == "columns_skipped"]
        assert ["leaves out `region`;" in each for each in said] == named
