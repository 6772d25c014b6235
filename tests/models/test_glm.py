import numpy as np
import pytest
from scipy import special, stats

from scoring.errors import RefusalError
from scoring.models import forecasts
from tests.support.models import dataset, log_scores, model, run

X = np.linspace(0.5, 2, 12)
Y = np.array([1, 0, 3, 2, 2, 5, 4, 9, 6, 12, 8, 15])
DATA = dataset(Y, None, covariates={"x": X, "size": X[::-1]})
POISSON = {"type": "glm", "family": "poisson", "params": {"intercept": 0.1, "x": 1.2}}


def test_rows_with_no_time_are_the_holdout():
    trace = run(POISSON, DATA)
    assert log_scores(trace) == pytest.approx(stats.poisson.logpmf(Y, np.exp(0.1 + 1.2 * X)))
    assert (trace.conditioning, trace.scores.support) == ("hold_out_declared", "mass")


def test_timed_rows_need_a_cut():
    timed = dataset(Y, covariates={"x": X})
    with pytest.raises(RefusalError) as raised:
        run(POISSON, timed)
    assert raised.value.code == "no_holdout"
    assert np.array_equal(
        log_scores(run(POISSON, timed, train_end=8.0)), log_scores(run(POISSON, DATA))[8:]
    )


def test_a_posterior_with_terms_and_an_offset_in_several_blocks(monkeypatch):
    monkeypatch.setattr(forecasts, "BLOCK_CELLS", 15)
    draws = np.array([[0.1, 1.2, 0.5], [0.3, 1.0, 0.2], [0.0, 1.1, 0.9]])
    spec = {
        **POISSON,
        "family": "negative_binomial",
        "terms": ["intercept", "x ^ 2 / 2"],
        "offset": "log(size)",
        "params": draws.tolist(),
    }
    calls = []
    trace = run(spec, DATA, progress=calls.append)
    each = [
        stats.nbinom.logpmf(Y, 1 / alpha, 1 / (1 + alpha * X[::-1] * np.exp(a + b * X**2 / 2)))
        for a, b, alpha in draws
    ]
    assert log_scores(trace) == pytest.approx(special.logsumexp(each, axis=0) - np.log(3))
    assert (trace.provenance, sum(calls), model(spec).cost(DATA).passes) == ("posterior", 3, 3)


def test_a_logit_is_a_classifier_whose_confident_miss_stays_finite():
    spec = {"type": "glm", "family": "bernoulli", "params": {"x": 50}}
    trace = run(spec, dataset([0, 1], None, covariates={"x": [1, 0]}))
    assert log_scores(trace) == pytest.approx([-50, np.log(0.5)])
    assert trace.scores.objectives.keys() >= {"brier", "accuracy"}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"params": {"z": 1}}, "lacks `z`"),
        ({"params": [1, 2]}, "`terms`"),
        ({"params": {"x": 1, "dispersion": 1}}, "unknown `dispersion`"),
        ({"family": "normal"}, "lacks `dispersion`"),
        ({"family": "normal", "params": {"dispersion": -1}}, "`dispersion` must be above 0"),
        ({"family": "gamma"}, "`link`"),
        ({"family": "binomial"}, "`trials`"),
        ({"offset": "log("}, "`offset`"),
        ({"link": "identity", "params": {"x": -1}}, "row 1"),
        ({"params": {"x": 1e6}}, "row 1"),
    ],
)
def test_refusals(changes, named):
    with pytest.raises(RefusalError, match=named):
        run({**POISSON, **changes}, DATA)
