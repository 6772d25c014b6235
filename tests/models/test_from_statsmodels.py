"""The service's scores against statsmodels' own, on the real series that statsmodels ships."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.datasets import elec_equip
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.statespace.exponential_smoothing import ExponentialSmoothing

from dethrone_client.errors import DethroneError
from dethrone_client.statsmodels_fits import from_statsmodels
from scoring.errors import RefusalError
from scoring.options import ScoringOptions
from tests.support.models import dataset, log_scores, model, run
from tests.support.tasks import problem

ORDERS = elec_equip.load().data.iloc[:, 0].asfreq("MS")
CO2 = sm.datasets.co2.load().data["co2"][:400]
NILE = sm.datasets.nile.load().data["volume"].to_numpy()
MACRO = sm.datasets.macrodata.load().data.set_axis(pd.date_range("1959", periods=203, freq="QE"))
VISITS = sm.datasets.randhie.load_pandas().data[::50].reset_index(drop=True)
VISITS = VISITS.assign(
    plan=np.array(["low", "mid: a", "high"])[np.arange(len(VISITS)) % 3],
    years=1 + np.arange(len(VISITS)) % 4,
    any=(VISITS.mdvis > 0).astype(float),
    cost=VISITS.mdvis + 0.5,
    rest=80 - VISITS.mdvis,
)
SARIMAX, ARIMA, UC = sm.tsa.SARIMAX, sm.tsa.ARIMA, sm.tsa.UnobservedComponents


def fitted(model, **options):
    """A few iterations will do: the scores must agree at any parameters."""
    with warnings.catch_warnings(action="ignore"):
        if isinstance(model, ARIMA):
            return model.fit(method_kwargs={"maxiter": 3})
        return model.fit(maxiter=3, disp=False, **options)


def holt_winters(**options):
    model = sm.tsa.ExponentialSmoothing(ORDERS, initialization_method="heuristic", **options)
    return model.fit(smoothing_level=0.5, smoothing_seasonal=0.1, optimized=False)


def without_data(result):
    with warnings.catch_warnings(action="ignore"):
        result.remove_data()
    return result


def sent(result):
    return json.loads(json.dumps(from_statsmodels(result), allow_nan=False))


def elpd_after(result, y, cut, exog=None):
    time = y.index.strftime("%Y-%m-%d") if isinstance(y, pd.Series) else np.arange(len(y)).tolist()
    data = dataset(y, time, covariates=exog and dict(MACRO[exog]), after=time[cut - 1])
    return log_scores(run(sent(result), data)).sum()


@pytest.mark.parametrize(
    ("kind", "y", "exog", "options"),
    [
        (
            SARIMAX,
            ORDERS,
            None,
            {"order": (2, 0, 0), "seasonal_order": (0, 1, 1, 12), "trend": "c"},
        ),
        (SARIMAX, ORDERS, None, {"order": ([1, 3], 1, [0, 1]), "seasonal_order": (1, 0, 0, 12)}),
        (SARIMAX, CO2, None, {"order": (1, 1, 1), "trend": "ct", "trend_offset": 5}),
        (SARIMAX, CO2, None, {"order": (1, 1, 0), "use_exact_diffuse": True}),
        (SARIMAX, NILE, None, {"order": (1, 0, 1), "trend": [1, 0, 1], "measurement_error": True}),
        (SARIMAX, NILE, None, {"order": (2, 0, 0), "enforce_stationarity": False}),
        (SARIMAX, NILE, None, {"trend": "c", "hamilton_representation": True}),
        (SARIMAX, MACRO.infl, ["unemp", "tbilrate"], {"order": (1, 0, 1)}),
        (SARIMAX, MACRO.infl, ["unemp"], {"mle_regression": False}),
        (
            SARIMAX,
            MACRO.infl,
            ["unemp"],
            {"mle_regression": False, "time_varying_regression": True},
        ),
        (ARIMA, NILE, None, {"order": (1, 0, 1)}),
        (ARIMA, ORDERS, None, {"order": (1, 1, 1), "trend": "t"}),
        (ARIMA, MACRO.infl, ["unemp"], {"order": (2, 0, 0), "trend": "ct"}),
        (UC, NILE, None, {"level": "llevel"}),
        (UC, NILE, None, {"level": "ntrend"}),
        (UC, CO2, None, {"level": "lltrend", "freq_seasonal": [{"period": 52.18, "harmonics": 2}]}),
        (UC, ORDERS, None, {"level": "strend", "seasonal": 12, "use_exact_diffuse": True}),
        (UC, MACRO.infl, ["unemp", "tbilrate"], {"level": "rwalk", "autoregressive": 2}),
        (UC, MACRO.unemp, None, {"level": "llevel", "cycle": True, "damped_cycle": True}),
    ],
)
def test_elpd_is_the_sum_of_llf_obs_over_the_holdout(kind, y, exog, options):
    cut = len(y) * 2 // 3
    result = fitted(kind(y[:cut], exog=exog and MACRO[exog][:cut], **options))
    whole = kind(y, exog=exog and MACRO[exog], **options).filter(result.params, cov_type="none")
    expected = whole.llf_obs[cut:].sum()
    assert elpd_after(result, y, cut, exog) == pytest.approx(expected, abs=1e-8, rel=0)


@pytest.mark.parametrize(
    "model",
    [
        SARIMAX(NILE, order=(1, 1, 1), concentrate_scale=True, measurement_error=True),
        SARIMAX(ORDERS, order=(1, 1, 0), trend="ct", simple_differencing=True),
        ARIMA(NILE, order=(1, 0, 0), trend="ct", trend_offset=9, concentrate_scale=True),
        ExponentialSmoothing(NILE),
        ExponentialSmoothing(NILE, trend=True, concentrate_scale=False),
        ExponentialSmoothing(ORDERS, trend=True, damped_trend=True, seasonal=12),
        ExponentialSmoothing(ORDERS, seasonal=12, initialization_method="heuristic"),
        ExponentialSmoothing(ORDERS, trend=True, initialization_method="concentrated"),
    ],
)
def test_what_statsmodels_reads_from_the_data_travels_as_parameters(model):
    result = fitted(model)
    y = np.ravel(getattr(model, "orig_endog", model.endog))
    expected = result.llf_obs[-60:].sum()
    assert elpd_after(result, y, len(y) - 60) == pytest.approx(expected, abs=1e-8, rel=0)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"trend": "add", "damped_trend": True},
        {"trend": "add", "seasonal": "add"},
        {"seasonal": "add", "initialization_method": "heuristic"},
    ],
)
def test_additive_ets(options):
    result = fitted(ETSModel(ORDERS, **options))
    trace = run(sent(result), dataset(ORDERS), in_sample=True)
    assert log_scores(trace).sum() == pytest.approx(result.llf, abs=1e-8, rel=0)


@pytest.mark.parametrize(
    "build",
    [
        lambda: sm.tsa.SimpleExpSmoothing(ORDERS, initialization_method="estimated"),
        lambda: sm.tsa.Holt(ORDERS, damped_trend=True, initialization_method="heuristic"),
        lambda: sm.tsa.ExponentialSmoothing(ORDERS, seasonal="add"),
        lambda: sm.tsa.ExponentialSmoothing(ORDERS, "add", seasonal="add"),
        lambda: sm.tsa.ExponentialSmoothing(ORDERS, "add", True, "add"),
        lambda: sm.tsa.ExponentialSmoothing(ORDERS, "add", True, "mul"),
        lambda: sm.tsa.ExponentialSmoothing(ORDERS, "mul", True, "add"),
        lambda: sm.tsa.ExponentialSmoothing(ORDERS, "mul", True, "mul"),
        lambda: sm.tsa.Holt(ORDERS, exponential=True, initialization_method="estimated"),
    ],
)
def test_holt_winters_forecasts_its_fitted_values(build):
    with warnings.catch_warnings(action="ignore"):
        result = build().fit(use_brute=False, minimize_kwargs={"options": {"maxiter": 3}})
    expected = stats.norm.logpdf(ORDERS, result.fittedvalues, np.sqrt(result.sse / len(ORDERS)))
    trace = run(sent(result), dataset(ORDERS), in_sample=True)
    assert log_scores(trace) == pytest.approx(expected, abs=1e-8, rel=0)


def test_exponential_smoothing_steps_over_missing_weeks():
    model = ExponentialSmoothing(CO2, trend=True, concentrate_scale=False)
    result = model.filter([0.6, 0.05, 0.3, 316, 0], cov_type="none")
    assert elpd_after(result, CO2, 200) == pytest.approx(result.llf_obs[200:].sum(), abs=1e-8)


def test_dates_with_gaps_are_rows_as_they_were_to_the_fit():
    y = CO2.dropna()
    with warnings.catch_warnings(action="ignore"):
        result = fitted(SARIMAX(y, order=(1, 1, 0)))
    assert elpd_after(result, y, 200) == pytest.approx(result.llf_obs[200:].sum(), abs=1e-8)


FAMILY, LINK = sm.families, sm.families.links
DESIGN = sm.add_constant(VISITS[["lpi", "disea"]])


@pytest.mark.parametrize(
    "build",
    [
        lambda: sm.OLS(VISITS.mdvis, DESIGN),
        lambda: sm.GLM(VISITS.mdvis, DESIGN),
        lambda: sm.GLM(VISITS.cost, DESIGN, FAMILY.Gaussian(LINK.Log())),
        lambda: sm.GLM(VISITS.cost, DESIGN, FAMILY.Gamma(LINK.Log())),
        lambda: sm.GLM(VISITS.cost, DESIGN[["const", "lpi"]], FAMILY.Gamma()),
        lambda: sm.GLM(VISITS.mdvis, DESIGN, FAMILY.NegativeBinomial(alpha=0.7)),
        lambda: sm.GLM(VISITS.mdvis, DESIGN, FAMILY.Poisson(), VISITS.idp, VISITS.years),
        lambda: sm.GLM(VISITS["any"], DESIGN, FAMILY.Binomial(LINK.CLogLog())),
        lambda: sm.GLM(VISITS[["mdvis", "rest"]], DESIGN, FAMILY.Binomial()),
        lambda: sm.Poisson(VISITS.mdvis, DESIGN, exposure=VISITS.years),
        lambda: sm.NegativeBinomial(VISITS.mdvis, DESIGN),
        lambda: sm.NegativeBinomialP(VISITS.mdvis, DESIGN),
        lambda: sm.Logit(VISITS["any"], DESIGN),
        lambda: sm.Probit(VISITS["any"], DESIGN),
        lambda: smf.ols("mdvis ~ lpi * disea + I(-lpi**2 / 3) + np.log1p(disea)", VISITS),
        lambda: smf.ols("mdvis ~ 0 + plan + plan:lpi + Q('disea')", VISITS),
        lambda: smf.poisson("mdvis ~ C(years, Treatment(2)) + np.sin(2 * np.pi * lpi)", VISITS),
        lambda: smf.negativebinomial("mdvis ~ C(plan) + disea", VISITS),
    ],
)
def test_a_regressions_elpd_is_its_llf(build):
    with warnings.catch_warnings(action="ignore"):
        model = build()
        result = model.fit(disp=False)
    columns = dict(VISITS[["lpi", "disea", "years"]])
    columns |= {"offset": VISITS.idp, "exposure": VISITS.years, "trials": [80] * len(VISITS)}
    y = np.round(model.endog * getattr(model, "n_trials", 1), 9)
    data = dataset(y, None, {"id": VISITS.index, "plan": VISITS.plan}, columns)
    assert log_scores(run(sent(result), data)).sum() == pytest.approx(result.llf, abs=1e-8, rel=0)


@pytest.mark.parametrize(
    ("build", "named"),
    [
        (lambda: SARIMAX(NILE), "model.fit()"),
        (lambda: sm.tsa.AutoReg(NILE, 1).fit(), "AutoReg"),
        (lambda: sm.WLS(VISITS.mdvis, DESIGN, VISITS.years).fit(), "WLS"),
        (lambda: fitted(SARIMAX(NILE[:50])).extend(NILE[50:]), "known initial state"),
        (lambda: without_data(sm.OLS(VISITS.mdvis, DESIGN).fit()), "remove_data"),
        (lambda: without_data(sm.GLM(VISITS.mdvis, DESIGN).fit()), "remove_data"),
        (lambda: without_data(fitted(SARIMAX(NILE))), "remove_data"),
        (lambda: holt_winters(use_boxcox=0.0), "use_boxcox"),
        (lambda: sm.GLM(VISITS.mdvis, DESIGN, FAMILY.Poisson()).fit(scale="X2"), "quasi"),
        (lambda: sm.GLM(VISITS.cost, DESIGN, var_weights=VISITS.years).fit(), "var_weights"),
        (lambda: sm.GLM(VISITS.cost, DESIGN, FAMILY.Tweedie()).fit(), "Tweedie"),
        (lambda: sm.GLM(VISITS["any"], DESIGN, FAMILY.Binomial(LINK.Cauchy())).fit(), "Cauchy"),
        (lambda: fitted(sm.NegativeBinomial(VISITS.mdvis, DESIGN, "nb1")), "NB1"),
        (lambda: fitted(sm.NegativeBinomialP(VISITS.mdvis, DESIGN, p=1)), "NB1"),
        (lambda: smf.ols("np.sqrt(cost) ~ lpi", VISITS).fit(), "another scale"),
        (lambda: smf.ols("cost ~ center(lpi)", VISITS).fit(), "center"),
        (lambda: smf.ols("cost ~ C(plan, Sum)", VISITS).fit(), "Sum"),
    ],
)
def test_it_says_what_it_cannot_express(build, named):
    with pytest.raises(DethroneError, match=named) as raised:
        from_statsmodels(build())
    assert raised.value.code == "cannot_express"


@pytest.mark.parametrize("start", ["estimated", "heuristic"])
@pytest.mark.parametrize(
    "options",
    [
        {"error": "mul"},
        {"error": "mul", "trend": "add", "damped_trend": True, "seasonal": "mul"},
        {"error": "mul", "trend": "mul", "seasonal": "add"},
        {"trend": "mul", "damped_trend": True, "seasonal": "mul"},
    ],
)
def test_multiplicative_ets(options, start):
    result = fitted(ETSModel(ORDERS, initialization_method=start, **options))
    trace = run(sent(result), dataset(ORDERS), in_sample=True)
    assert log_scores(trace).sum() == pytest.approx(result.llf, abs=1e-8, rel=0)


def test_ets_steps_over_a_gap_as_statsmodels_forecasts_it():
    result = fitted(ETSModel(ORDERS[:100], "mul", "add", True, "mul"))
    trace = run(sent(result), dataset([*ORDERS[:100], np.nan, np.nan, 100], after=100))
    assert trace.scores.interval[0, 1] == pytest.approx(result.forecast(3).iloc[-1])


@pytest.mark.parametrize(
    "options",
    [
        {"order": (1, 1, 0), "measurement_error": True},
        {"order": (1, 1, 1), "seasonal_order": (0, 1, 0, 4), "trend": "ct"},
        {"order": (0, 2, 1), "mle_regression": False},
    ],
)
def test_simple_differencing_gives_the_likelihood_of_the_differences(options):
    y, options = MACRO.infl.copy(), options | {"simple_differencing": True}
    y.iloc[[40, 144]] = np.nan
    result = fitted(SARIMAX(y[:150], MACRO[["unemp"]][:150], **options))
    whole = SARIMAX(y, MACRO[["unemp"]], **options).filter(result.params, cov_type="none")
    expected = whole.llf_obs[-53:].sum()
    assert elpd_after(result, y, 150, ["unemp"]) == pytest.approx(expected, abs=1e-8, rel=0)
    y.iloc[170] = np.nan
    with pytest.raises(RefusalError, match="reach a missing observation"):
        elpd_after(result, y, 150, ["unemp"])


@pytest.mark.parametrize(
    ("frequency", "zone"),
    [
        *(
            ("B", zone)
            for zone in ("Europe/Berlin", "Europe/London", "Pacific/Auckland", "Etc/GMT+12")
        ),
        *((frequency, None) for frequency in ("bh", "2B", "SMS", "WOM-2TUE", "BME")),
        *((frequency, "Pacific/Auckland") for frequency in ("h", "D", "W", "MS", "BMS", "QE")),
    ],
)
def test_any_calendar_steps_as_it_did_in_the_fit(frequency, zone):
    y = pd.Series(NILE, pd.date_range("2024-01-01", periods=100, freq=frequency, tz=zone))
    result = fitted(SARIMAX(y[:40], order=(1, 1, 1)))
    time = [moment.isoformat() for moment in y.index]
    trace = run(sent(result), dataset(y, time, after=time[39]))
    assert log_scores(trace) == pytest.approx(result.apply(y).llf_obs[40:], abs=1e-8, rel=0)


@pytest.mark.parametrize(
    ("data", "remedy"),
    [
        (dataset(NILE, np.r_[:20, 22:102], after=70), '"spacing": "rows"'),
        (dataset(NILE[20:], after=50), "first row"),
        (dataset([*NILE[:47], 2000, *NILE[48:]], after=70), "same history"),
    ],
)
def test_a_dataset_that_does_not_reproduce_the_fit_is_refused(data, remedy):
    spec = sent(SARIMAX(NILE[:60], trend="ct").filter([900, -4, 0.5, 2e4], cov_type="none"))
    with pytest.raises(RefusalError, match=remedy) as raised:
        run(spec, data)
    assert raised.value.code == "not_reproduced"
    assert len(run(spec | {"self_check": None}, data)) > 0


def test_the_check_allows_what_changes_no_forecast_or_was_meant():
    spec = sent(fitted(ARIMA(NILE[:60], order=(1, 0, 0))))
    whole = log_scores(run(spec, dataset(NILE, after=60)))
    assert log_scores(run(spec, dataset(NILE[20:], after=40))) == pytest.approx(whole)
    revised = run(spec, dataset([*NILE[:55], 900, *NILE[56:]], after=60))
    assert log_scores(revised) == pytest.approx(whole)
    assert not revised.notes
    spec["params"]["sigma2"] *= 100
    assert log_scores(run(spec, dataset(NILE, after=60))).sum() < whole.sum()


def test_the_check_is_no_part_of_the_stored_model():
    stored = model(sent(fitted(SARIMAX(NILE)))).model_dump()
    assert not stored.keys() & {"self_check", "transform", "simple_differencing"}


def test_the_service_checks_a_sent_fit_but_runs_a_stored_one_on_any_history(task):
    def fit(name, trend):
        return {"name": name, "predictions": sent(fitted(SARIMAX(NILE[:60], trend=trend)))}

    def rows(start):
        return {"y": NILE[start:].tolist(), "time": list(range(start, 100)), "holdout_after": 59}

    first = {"dataset": rows(0), "champion": fit("v1", "ct"), "challengers": [fit("v2", "c")]}
    task.play(first)
    task.play({"dataset": rows(30), "challengers": [{"name": "v2"}]})
    late = {"dataset": rows(30), "challengers": [fit("v3", "t")]}
    problem(task.post("/rounds", late), 422, "not_reproduced")


@pytest.mark.parametrize(("transform", "shift"), [("log", 0), ("log1p", 1)])
@pytest.mark.parametrize("scale", ["natural", "log"])
def test_a_fit_to_log_y_is_scored_as_a_forecast_of_y(transform, shift, scale):
    y = NILE / 100
    result = fitted(SARIMAX(np.log(y[:90] + shift), order=(1, 1, 1)))
    whole = result.apply(np.log(y + shift))
    sd = np.sqrt(whole.forecasts_error_cov[0, 0, 90:])
    own = stats.lognorm(sd, -shift, np.exp(whole.fittedvalues[90:]))
    spec = from_statsmodels(result, transform)
    scores = run(spec, dataset(y, after=90), ScoringOptions(scale=scale)).scores
    assert scores.objectives["log_score"] == pytest.approx(own.logpdf(y[90:]))
    assert scores.pit == pytest.approx(own.cdf(y[90:]))
    assert pytest.approx(own.ppf([[0.05], [0.5], [0.95]])) == scores.interval.T
    levels = (np.arange(20_000)[:, None] + 0.5) / 20_000
    rescale = np.log1p if scale == "log" else np.asarray
    miss = rescale(own.ppf(levels)) - rescale(y[90:])
    crps = 2 * (((miss > 0) - levels) * miss).mean(axis=0)
    assert scores.objectives["crps"] == pytest.approx(crps, rel=1e-4)


def test_a_forgotten_transform_is_named():
    result, data = fitted(SARIMAX(np.log(NILE[:60]), order=(1, 1, 1))), dataset(NILE, after=60)
    with pytest.raises(RefusalError, match='"transform": "log"'):
        run(sent(result), data)
    (note,) = run(sent(result) | {"self_check": None}, data).notes
    assert note.code == "other_scale"
    assert '"transform": "log"' in note.message
    with pytest.raises(RefusalError, match="1 rows do not have"):
        run(from_statsmodels(result, "log"), dataset([*NILE, 0], after=60))


def test_other_units_are_named_and_a_bad_model_is_not_excused():
    spec = sent(fitted(SARIMAX(NILE[:60] / 1000, order=(1, 1, 1))))
    assert "same units" in run(spec, dataset(NILE, after=60)).notes[0].message
    overconfident = {"type": "sarimax", "order": [0, 1, 0], "params": [100]}
    assert not run(overconfident, dataset(NILE, after=60)).notes


@pytest.mark.parametrize(
    ("response", "shift"), [("np.log(cost)", 0), ("np.log1p(cost)", 1), ("np.log(cost + 1)", 1)]
)
def test_a_regression_of_a_logarithm_brings_its_transform(response, shift):
    frame = VISITS.assign(cost=50 * VISITS.cost)
    result = smf.ols(f"{response} ~ lpi", frame).fit()
    data = dataset(frame.cost, None, covariates={"lpi": frame.lpi})
    jacobian = np.log(frame.cost + shift).sum()
    assert log_scores(run(sent(result), data)).sum() == pytest.approx(result.llf - jacobian)
    assert run(sent(result) | {"transform": None}, data).notes[0].code == "other_scale"


@pytest.mark.parametrize(
    ("build", "y"),
    [
        (lambda y: sm.OLS(y, DESIGN), VISITS.mdvis),
        (lambda y: sm.GLM(y, DESIGN), VISITS.mdvis),
        (lambda y: sm.GLM(y, DESIGN, FAMILY.Poisson()), VISITS.mdvis),
        (lambda y: sm.GLM(y, DESIGN, FAMILY.Gamma(LINK.Log())), VISITS.cost),
        (lambda y: sm.Logit(y, DESIGN), VISITS["any"]),
    ],
)
def test_a_regularized_fit_has_statsmodels_likelihood_at_its_coefficients(build, y):
    with warnings.catch_warnings(action="ignore"):
        result = build(y).fit_regularized(alpha=0.05)
        expected = build(y).loglike(np.asarray(result.params))
    data = dataset(y, None, covariates=dict(VISITS[["lpi", "disea"]]))
    # statsmodels' own takes a normal GLM's variance on n - 3 degrees of freedom.
    assert log_scores(run(sent(result), data)).sum() == pytest.approx(expected, abs=0.01)
