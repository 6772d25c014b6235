"""The one pass over counts, against sums over scipy's probabilities and the other routes."""

import numpy as np
import pytest
from scipy import stats

from scoring.families import summary
from scoring.hashing import uniforms
from scoring.kinds import Distribution
from scoring.rules.quantiles import HUB_LEVELS
from tests.support.scored import scored

COUNTS = np.arange(20_000)


@pytest.fixture(autouse=True)
def recurrence_for_any_size(monkeypatch):
    monkeypatch.setattr(summary, "_RECURRENCE_FROM_ROWS", 0)


@pytest.mark.parametrize("zero", [None, 0.3])
@pytest.mark.parametrize(
    ("mean", "size"),
    [(1e-9, None), (0.3, None), (10, None), (240, None), (1e-6, 2), (10, 2), (3, 0.1), (200, 50)],
)
def test_against_sums(monkeypatch, mean, size, zero):
    monkeypatch.delattr(summary, "_table")
    family, params, law = "poisson", {"mean": mean}, stats.poisson(mean)
    if size:
        family, params = "negative_binomial", params | {"size": size}
        law = stats.nbinom(size, size / (size + mean))
    if zero:
        family, params = f"zero_inflated_{family}", params | {"zero_probability": zero}
    ys = np.array([0, 1, law.median(), law.isf(1e-3), law.isf(1e-14) + 10], dtype=np.intp)
    found = scored(Distribution(family=family, params=params), ys, ["wis"])

    extra = zero or 0
    beyond = (1 - extra) * law.sf(COUNTS)
    cdf = extra + (1 - extra) * law.cdf(COUNTS)
    crps = [(cdf[:y] ** 2).sum() + (beyond[y:] ** 2).sum() for y in ys]
    np.testing.assert_allclose(found.objectives["crps"], crps, rtol=1e-9)
    masses = (1 - extra) * law.pmf(ys) + extra * (ys == 0)
    np.testing.assert_allclose(found.objectives["log_score"], np.log(masses), 1e-9, 1e-15)
    v = uniforms(np.arange(len(ys), dtype=np.uint64), 0)
    np.testing.assert_allclose(found.pit, cdf[ys] - (1 - v) * masses, atol=1e-12)
    levels = np.array(HUB_LEVELS)
    marks = np.searchsorted(cdf, levels - 1e-12)
    np.testing.assert_array_equal(found.interval, np.tile(marks[[2, 11, 20]], (len(ys), 1)))
    errors = marks - ys[:, None]
    wis = (2 * ((errors > 0) - levels) * errors).mean(axis=1)
    np.testing.assert_allclose(found.objectives["wis"], wis, atol=1e-12)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("inflated", [False, True])
def test_rows_of_any_kind_score_as_by_the_other_routes(monkeypatch, family, inflated):
    """Among them are impossible outcomes, long tails, and first probabilities that underflow."""
    random, size = np.random.default_rng(0), 4000
    params = {"mean": 10 ** random.uniform(-6, 4, size) * (random.random(size) < 0.98)}
    if family == "negative_binomial":
        params["size"] = 10 ** random.uniform(-4, 9, size)
    if inflated:
        family = f"zero_inflated_{family}"
        params["zero_probability"] = np.clip(random.uniform(-0.1, 1.1, size), 0, 1)
    y = random.poisson(params["mean"] * random.choice([0, 1, 1, 3], size))
    y += random.choice([0, 0, 0, 0, 1, 150, 1999, 10**9], size)
    predictions = Distribution(family=family, params=params)
    walked = scored(predictions, y)
    monkeypatch.setattr(summary, "_RECURRENCE_FROM_ROWS", size + 1)
    plain = scored(predictions, y)

    assert (walked.objectives["crps"] != plain.objectives["crps"]).mean() > 0.2
    np.testing.assert_allclose(
        walked.objectives["log_score"], plain.objectives["log_score"], 1e-11, 1e-14
    )
    for name, values in plain.objectives.items():
        np.testing.assert_allclose(walked.objectives[name], values, rtol=1e-6, atol=1e-12)
    np.testing.assert_allclose(walked.pit, plain.pit, atol=1e-10)
    np.testing.assert_array_equal(walked.interval, plain.interval)


def test_a_rows_scores_do_not_depend_on_the_rows_beside_it():
    random, size = np.random.default_rng(1), 70_000
    params = {"mean": random.gamma(2, 3, size), "size": random.uniform(1, 9, size)}
    predictions, y = (
        Distribution(family="negative_binomial", params=params),
        random.poisson(6, size),
    )
    some = np.arange(size)[::-997]
    whole, part = scored(predictions, y)[some], scored(predictions.take(some), y[some])
    for name, values in part.objectives.items():
        np.testing.assert_allclose(whole.objectives[name], values, rtol=1e-13)
    fingerprints = predictions.take(some).fingerprints(len(some))
    np.testing.assert_array_equal(predictions.fingerprints(size)[some], fingerprints)
