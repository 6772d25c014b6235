import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

from scoring.candidate import Candidate
from scoring.errors import RefusalError
from scoring.options import ScoringOptions
from scoring.tracing import score
from tests.support.models import PREDICTIONS, dataset, log_scores, model, run

NILE = sm.datasets.nile.load().data["volume"].to_numpy()
AR = {"type": "sarimax", "order": [1, 0, 0], "trend": "c"}
FIT = {**AR, "params": [450, 0.5, 20000]}
MODELS = [
    FIT,
    {**AR, "order": [2, 0, 0], "seasonal_order": [0, 1, 1, 12], "params": [1, 0.4, 0.1, -0.8, 2e4]},
    {"type": "arima", "order": [0, 1, 1], "use_exact_diffuse": True, "params": [-0.7, 2e4]},
    {"type": "unobserved_components", "level": "llevel", "params": [15099, 1469]},
    {"type": "exponential_smoothing", "params": [0.25, 2e4, 1110]},
    {**AR, "params": [[450, 0.5, 20000], [90, 0.9, 25000]]},
]


def by_hand(y, intercept, phi, variance):
    """An AR(1)'s log score of each observation after the first."""
    return stats.norm.logpdf(y[1:], intercept + phi * y[:-1], np.sqrt(variance))


def refusal(spec, data=None, **claims):
    with pytest.raises(RefusalError) as raised:
        run(spec, data or dataset(NILE, after=70), **claims)
    return raised.value


@pytest.mark.parametrize("spec", MODELS)
def test_changing_a_later_observation_changes_no_earlier_score(spec):
    changed = NILE.copy()
    changed[85] *= 50
    before, after = (run(spec, dataset(y, after=70)) for y in (NILE, changed))
    for name, values in before.scores.objectives.items():
        assert np.array_equal(values[:15], after.scores.objectives[name][:15])
    assert np.array_equal(before.scores.pit[:15], after.scores.pit[:15])
    # The changed row's own forecast stands too; only the next one moves.
    assert np.array_equal(before.fingerprints[:16], after.fingerprints[:16])
    assert before.fingerprints[16] != after.fingerprints[16]


@pytest.mark.parametrize("spec", MODELS)
def test_a_model_survives_storage(spec):
    stored = PREDICTIONS.validate_json(model(spec).model_dump_json())
    data = dataset(NILE, after=70)
    trace = score(Candidate("m", stored), data, ScoringOptions())
    assert np.array_equal(log_scores(trace), log_scores(run(spec, data)))


def test_a_model_lines_up_with_the_same_forecast_sent_as_a_distribution():
    data = dataset(NILE, after=70)
    params = {"mean": 450 + 0.5 * NILE[69:-1], "sd": 20000**0.5}
    sent = PREDICTIONS.validate_python(
        {"kind": "distribution", "family": "normal", "params": params}
    )
    options = ScoringOptions(scale="log", seed=3)
    theirs, ours = score(Candidate("d", sent), data, options), run(FIT, data, options)
    assert np.array_equal(ours.rows.ids, theirs.rows.ids)
    assert (ours.kind, ours.conditioning, ours.provenance) == (
        "model",
        theirs.conditioning,
        "plug_in",
    )
    assert ours.scores.support == theirs.scores.support
    for name, values in theirs.scores.objectives.items():
        assert ours.scores.objectives[name] == pytest.approx(values)


def test_parameters_by_name_in_any_order():
    named = {**AR, "params": {"sigma2": 20000, "ar.L1": 0.5, "intercept": 450}}
    trace = run(named, dataset(NILE, after=70))
    assert log_scores(trace) == pytest.approx(by_hand(NILE, 450, 0.5, 20000)[69:])


@pytest.mark.parametrize(
    "time",
    [
        np.arange(100) * 7,
        np.arange(100) + 200_001,
        np.arange(100) + 1900.5,
        np.round(1900 + np.arange(100) / 12, 3),
        *(
            pd.date_range("2001-01-01", periods=100, freq=freq, tz="Europe/London").map(str)
            for freq in ("h", "D", "W", "MS")
        ),
        *(
            pd.date_range("2001-01-01", periods=100, freq=freq).map(str)
            for freq in ("B", "30D", "4W", "MS", "ME", "BME", "QS", "YE")
        ),
    ],
)
def test_an_absent_row_is_a_missing_observation(time):
    gone = np.isin(np.arange(100), [20, 80, 81])
    absent = run(FIT, dataset(NILE[~gone], time[~gone], after=time[69]))
    null = run(FIT, dataset(np.where(gone, np.nan, NILE), time, after=time[69]))
    assert (len(absent), absent.unobserved, len(null), null.unobserved) == (28, 0, 28, 2)
    assert np.array_equal(log_scores(absent), log_scores(null))
    three_ahead = stats.norm(450 * 1.75 + NILE[79] / 8, np.sqrt(20000 * (1 + 1 / 4 + 1 / 16)))
    assert log_scores(absent)[10] == pytest.approx(three_ahead.logpdf(NILE[82]))
    assert log_scores(absent)[11:] == pytest.approx(by_hand(NILE, 450, 0.5, 20000)[82:])


@pytest.mark.parametrize(
    ("freq", "form"), [("MS", "%Y%m"), ("MS", "%Y.%m"), ("W", "%G%V"), ("D", "%Y%m%d")]
)
def test_dates_as_digits_are_not_taken_for_gaps(freq, form):
    time = pd.date_range("2001-01-01", periods=100, freq=freq).strftime(form).astype(float)
    data = dataset(NILE, time, after=time[69])
    assert refusal(FIT, data).code == "bad_time"
    trace = run({**FIT, "spacing": "rows"}, data)
    assert log_scores(trace) == pytest.approx(by_hand(NILE, 450, 0.5, 20000)[69:])


def test_uneven_times_need_the_word_rows():
    data = dataset(NILE[:6], [1, 3, 5, 8, 10, 12], after=3)
    assert refusal(FIT, data).rows == ("time=8",)
    trace = run({**FIT, "spacing": "rows"}, data)
    assert log_scores(trace) == pytest.approx(by_hand(NILE[:6], 450, 0.5, 20000)[1:])


@pytest.mark.parametrize("spacing", ["regular", "rows"])
def test_each_key_is_a_series_with_shared_or_own_parameters(spacing):
    order = np.random.default_rng(0).permutation(100)
    time, site = np.tile(np.arange(1, 51), 2), np.repeat(["06", "36"], 50)
    data = dataset(NILE[order], time[order], {"site": site[order]}, after=40)
    shared = log_scores(run({**FIT, "spacing": spacing}, data))
    assert shared[::2] == pytest.approx(by_hand(NILE[:50], 450, 0.5, 20000)[39:])
    assert shared[1::2] == pytest.approx(by_hand(NILE[50:], 450, 0.5, 20000)[39:])
    sets = [
        {"keys": {"site": 36}, "params": [90, 0.9, 9000]},
        {"keys": {"site": "06"}, "params": FIT["params"]},
    ]
    own = log_scores(run({**AR, "spacing": spacing, "param_sets": sets}, data))
    assert np.array_equal(own[::2], shared[::2])
    assert own[1::2] == pytest.approx(by_hand(NILE[50:], 90, 0.9, 9000)[39:])
    lacking = refusal({**AR, "param_sets": sets[:1]}, data)
    assert "For 10 of the scored rows" in lacking.message
    assert {row.split(", ")[1] for row in lacking.rows} == {"site=06"}


def test_regressors_come_from_the_covariates():
    x = np.cos(np.arange(100))
    expected = by_hand(NILE - 30 * x, 450, 0.5, 20000)[69:]
    one, two = (dataset(NILE, covariates=c, after=70) for c in ({"x": x}, {"a": x**2, "x": x}))
    by_position = {**AR, "params": [450, 30, 0.5, 20000]}
    by_name = {**AR, "params": {"intercept": 450, "x": 30, "ar.L1": 0.5, "sigma2": 20000}}
    for spec, data in [(by_position, one), (by_name, two), ({**by_position, "exog": ["x"]}, two)]:
        assert log_scores(run(spec, data)) == pytest.approx(expected)
    assert "`exog`" in refusal(by_position, two).message
    x[3] = np.nan
    assert refusal(by_name, dataset(NILE, covariates={"x": x}, after=70)).rows == ("time=4",)


DRAWS_SENT = [[450, 0.5, 20000], [90, 0.9, 25000], [0, 5, -1], [300, 0.7, 15000]]


def test_a_posterior_mixes_densities_after_excluding_chains():
    spec = {**AR, "params": DRAWS_SENT, "chains": [1, 1, 2, "b"], "exclude_chains": ["2"]}
    kept, data, calls = np.delete(DRAWS_SENT, 2, axis=0), dataset(NILE, after=70), []
    trace = run(spec, data, progress=calls.append)
    each = [by_hand(NILE, *draw)[69:] for draw in kept]
    assert log_scores(trace) == pytest.approx(special.logsumexp(each, axis=0) - np.log(3))
    assert (trace.provenance, sum(calls), model(spec).cost(data).passes) == ("posterior", 3, 3)
    mean = run({**spec, "draws": 1}, data)
    assert log_scores(mean) == pytest.approx(by_hand(NILE, *kept.mean(axis=0))[69:])
    assert mean.provenance == "plug_in"


def test_a_large_posterior_is_thinned_over_its_whole_length_whatever_the_seed():
    spec = {**AR, "params": {"intercept": [0] * 500 + [900] * 500, "ar.L1": 0, "sigma2": 2e4}}
    data = dataset(NILE, after=70)
    first, second = (run(spec, data, ScoringOptions(seed=seed)) for seed in (0, 1))
    assert model(spec).cost(data).passes == 64
    assert np.array_equal(first.fingerprints, second.fingerprints)
    halves = np.logaddexp(by_hand(NILE, 0, 0, 2e4), by_hand(NILE, 900, 0, 2e4)) - np.log(2)
    assert log_scores(first) == pytest.approx(halves[69:])


ROLLING = {
    **AR,
    "param_sets": [
        {"train_end": 85, "params": [90, 0.9, 25000]},
        {"train_end": 70, "params": [450, 0.5, 20000]},
    ],
}


def test_a_rolling_origin_is_one_trace():
    trace = run(ROLLING, dataset(NILE))
    expected = [*by_hand(NILE, 450, 0.5, 20000)[69:84], *by_hand(NILE, 90, 0.9, 25000)[84:]]
    assert log_scores(trace) == pytest.approx(expected)
    assert (trace.train_end, trace.conditioning) == (70, "hold_out_declared")
    assert refusal(ROLLING, dataset(NILE, after=60)).code == "leakage"
    assert refusal(ROLLING, dataset(NILE), in_sample=True).code == "bad_model"


def test_a_seal_does_not_vouch_for_later_refits():
    assert run(ROLLING, dataset(NILE), sealed_through=85.0).conditioning == "hold_out_tail"
    trace = run(ROLLING, dataset(NILE), sealed_through=70.0)
    assert (trace.conditioning, trace.notes[0].code) == ("hold_out_declared", "refitted_after_seal")


def test_a_seal_covers_a_training_end_only_up_to_the_next_row():
    between = {**AR, "param_sets": [{"train_end": 70.5, "params": FIT["params"]}]}
    assert run(between, dataset(NILE), sealed_through=70.0).conditioning == "hold_out_tail"
    stamps = [
        run(FIT, dataset(NILE, after=90), sealed_through=70.0, train_end=end).conditioning
        for end in (60.0, 70.5, 71.0)
    ]
    assert stamps == ["hold_out_tail", "hold_out_tail", "hold_out_declared"]


def test_progress_counts_skipped_passes_too_and_may_cancel():
    calls = []
    run(ROLLING, dataset(NILE), progress=calls.append, train_end=90.0)
    assert sum(calls) == model(ROLLING).cost(dataset(NILE)).passes == 2

    def cancel(passes):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        run(FIT, dataset(NILE, after=70), progress=cancel)


@pytest.mark.parametrize(
    ("after", "claims", "rows", "stamp"),
    [
        (70, {}, 30, "hold_out_declared"),
        (70, {"train_end": 60.0}, 30, "hold_out_declared"),
        (None, {"train_end": 60.0}, 40, "hold_out_declared"),
        (None, {"sealed_through": 80.0}, 20, "hold_out_tail"),
        (70, {"in_sample": True}, 100, "in_sample"),
    ],
)
def test_which_rows_are_scored(after, claims, rows, stamp):
    trace = run(FIT, dataset(NILE, after=after), **claims)
    assert (len(trace), trace.conditioning, trace.rows.time[-1]) == (rows, stamp, 100)


@pytest.mark.parametrize(
    ("data", "claims", "code"),
    [
        (dataset(NILE), {}, "no_holdout"),
        (dataset(NILE, None), {"train_end": 70.0}, "no_holdout"),
        (dataset(NILE, after=70), {"train_end": 71.0}, "leakage"),
        (dataset(NILE), {"train_end": 100.0}, "no_rows"),
        (dataset(NILE[:4], [1, 1, 2, 2], after=1), {}, "duplicate_key"),
    ],
)
def test_training_rows_are_never_stamped_held_out(data, claims, code):
    assert refusal(FIT, data, **claims).code == code


@pytest.mark.parametrize("exact", [False, True])
def test_a_diffuse_forecast_is_never_scored_as_held_out(exact):
    spec = {**MODELS[1], "use_exact_diffuse": exact}
    assert refusal(spec, dataset(NILE, after=11)).code == "short_history"
    assert len(run(spec, dataset(NILE, after=12))) == 88
    trace = run(spec, dataset(NILE), in_sample=True)
    assert (len(trace), trace.notes[0].code) == (100, "diffuse_start")
    assert (np.diff(trace.scores.interval[:12]) > 1000).all()


@pytest.mark.parametrize(
    ("spec", "code", "named"),
    [
        ({**AR, "params": [450, 0.5, -1]}, "bad_params", "`sigma2`"),
        ({**AR, "params": [450, 0.5, 0]}, "bad_params", "`sigma2`"),
        ({**AR, "params": [450, 0.5]}, "bad_params", "`intercept`, `ar.L1`, `sigma2`"),
        ({**AR, "params": [[1, 0.5, 1], [1, 0.5]]}, "bad_params", "2 values"),
        ({**AR, "params": []}, "bad_params", "0 values"),
        ({**AR, "params": [450, 1, 1]}, "bad_params", "`ar.L1` is not stationary"),
        ({**AR, "order": [2, 0, 0], "params": [0, 0.6, 0.5, 1]}, "bad_params", "not stationary"),
        ({**AR, "seasonal_order": [1, 0, 0, 4], "params": [0, 0, -1.1, 1]}, "bad_params", "S.L4"),
        ({**AR, "params": {"intercept": 1, "ar": 0, "sigma2": 1}}, "bad_params", "unknown `ar`"),
        ({**AR, "params": {"intercept": [1], "ar.L1": [0, 0], "sigma2": 1}}, "bad_params", "few"),
        ({**AR, "params": DRAWS_SENT}, "bad_params", "1 of its draws"),
        ({**AR, "params": DRAWS_SENT, "chains": [1, 2]}, "bad_params", "`chains`"),
        ({**AR, "params": DRAWS_SENT, "exclude_chains": [3]}, "bad_params", "`3`"),
        (
            {**AR, "params": DRAWS_SENT, "chains": [1] * 4, "exclude_chains": [1]},
            "bad_params",
            "no draw",
        ),
        ({**FIT, "seasonal_order": [1, 0, 0, 1]}, "bad_model", "Seasonal"),
        ({**FIT, "exog": ["x"]}, "bad_model", "`x`"),
        ({**FIT, "seasonal_order": [400, 4, 400, 400]}, "model_too_large", "limit is 400"),
        ({**MODELS[3], "params": [1, -1]}, "bad_params", "`sigma2.level`"),
        ({**MODELS[3], "freq_seasonal": [{"period": 1e9}]}, "model_too_large", "state"),
        ({**MODELS[4], "params": [-0.1, 1, 1]}, "bad_params", "`smoothing_level`"),
    ],
)
def test_what_makes_no_model_is_refused_before_the_work(spec, code, named):
    with pytest.raises(RefusalError) as raised:
        model(spec).cost(dataset(NILE, after=70))
    assert raised.value.code == code
    assert named in raised.value.message


def test_a_far_off_time_cannot_exhaust_memory():
    assert refusal(FIT, dataset(NILE[:4], [1, 2, 3, 1e9], after=2)).code == "model_too_large"


def test_stationarity_agrees_with_the_roots():
    rng, data = np.random.default_rng(1), dataset(NILE, after=70)
    outcomes = set()
    for phi in rng.uniform(-0.9, 0.9, (40, 4)):
        fit = model({"type": "sarimax", "order": [4, 0, 0], "params": [*phi, 1]})
        stationary = bool((abs(np.roots([1, *-phi])) < 1).all())
        outcomes.add(stationary)
        if stationary:
            assert fit.cost(data).passes == 1
        else:
            with pytest.raises(RefusalError, match="not stationary"):
                fit.cost(data)
    assert outcomes == {True, False}
