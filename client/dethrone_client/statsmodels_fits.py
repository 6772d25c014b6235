"""Turns a fitted statsmodels result into the `predictions` of a `model` fit.

Results are read through their attributes, so neither statsmodels nor numpy is imported.
"""

import math
from collections.abc import Callable
from typing import Any, Literal

from dethrone_client.statsmodels_regressions import REGRESSIONS, cannot_express
from dethrone_client.statsmodels_series import Spec, named, self_check, spacing
from dethrone_client.statsmodels_smoothing import SMOOTHERS

_COMPONENT_FLAGS = (
    "level", "trend", "irregular", "stochastic_level", "stochastic_trend", "stochastic_seasonal",
    "cycle", "stochastic_cycle", "damped_cycle",
)  # fmt: skip


def from_statsmodels(
    result: Any, transform: Literal["log", "log1p"] | None = None
) -> dict[str, Any]:
    """The `predictions` that make the service run this result one step ahead.

    Its regressors must be in the dataset's `covariates` under the same names, and a time series
    must begin with the row that the fit began with. Raises `DethroneError`, with the code
    `cannot_express`, for a model that the service would not reproduce.

    `transform` says that the model was fitted to that function of the dataset's `y`.
    """
    if not hasattr(result, "model") or not hasattr(result, "params"):
        raise cannot_express(f"a {type(result).__name__}", "pass the result of `model.fit()`")
    kind = type(result.model)
    # By exact class: a subclass may forecast in its own way.
    convert = _CONVERTERS.get(f"{kind.__module__}.{kind.__name__}".removeprefix("statsmodels."))
    if convert is None:
        known = ", ".join(dict.fromkeys(name.rpartition(".")[2] for name in _CONVERTERS))
        raise cannot_express(f"{kind.__module__}.{kind.__name__}", f"the service runs {known}")
    if getattr(result.model, "endog", None) is None:
        raise cannot_express("a fit whose data was removed", "convert it before `remove_data()`")
    spec = convert(result)
    if broken := [name for name, value in spec["params"].items() if not math.isfinite(value)]:
        raise cannot_express(f"a fit with no finite `{broken[0]}`", "refit it")
    if spec["type"] != "glm":
        spec |= self_check(result, spec)
    if transform is not None:
        spec["transform"] = transform
    return {"kind": "model", **spec}


def _sarimax(result: Any) -> Spec:
    model = result.model
    if model.hamilton_representation and len(model.polynomial_trend) > 1:
        raise cannot_express("a time trend in the Hamilton representation", "refit without it")
    spec = {"type": "sarimax", **_integrated(result, model.param_names)}
    spec |= {"trend": _trend(model.trend), "trend_offset": int(model.trend_offset)}
    if model.exog is not None:
        spec |= {"exog": _exog_names(model), "mle_regression": bool(model.mle_regression)}
    if model.simple_differencing and len(model.orig_endog) > model.nobs:
        spec["simple_differencing"] = True
    return spec


def _arima(result: Any) -> Spec:
    model, specification = result.model, result.model._spec_arima
    powers = [int(power) for power in specification.trend_terms]
    trend = [{0: "const", 1: "drift"}.get(power, f"trend.{power}") for power in powers]
    return {
        "type": "arima",
        **_integrated(result, [*trend, *model.param_names[len(trend) :]]),
        "trend": _trend(model.trend),
        "trend_offset": int(specification.trend_offset),
        "exog": _exog_names(model)[len(trend) :],
    }


def _integrated(result: Any, names: list[str]) -> Spec:
    model = result.model
    start, stationary = _start(model)
    params = named(names, result.params)
    if model.concentrate_scale:
        # Every variance was then a multiple of the scale, which must not be found again.
        scale = float(result.scale)
        for name in [name for name in params if name.startswith("snr.")]:
            params["var" + name.removeprefix("snr")] = params.pop(name) * scale
        params["sigma2"] = scale
        if "initial_variance" in start:
            start["initial_variance"] *= scale
    return {
        "order": [_lags(part) for part in model.order],
        "seasonal_order": [_lags(part) for part in model.seasonal_order],
        "enforce_stationarity": stationary or not model.state_error,
        "measurement_error": bool(model.measurement_error),
        "time_varying_regression": bool(model.time_varying_regression),
        **start,
        **spacing(model),
        "params": params,
    }


def _unobserved_components(result: Any) -> Spec:
    model = result.model
    if not (model.level or model.seasonal or model.freq_seasonal or model.cycle or model.ar_order):
        start, stationary = Spec(), True
    else:
        start, stationary = _start(model)
    if model.ar_order and not stationary:
        raise cannot_express("a changed initialization", "refit with the default one")
    seasons = zip(model.freq_seasonal_periods, model.freq_seasonal_harmonics, strict=True)
    return {
        "type": "unobserved_components",
        **{flag: bool(getattr(model, flag)) for flag in _COMPONENT_FLAGS},
        "seasonal": int(model.seasonal_periods) or None,
        "freq_seasonal": [{"period": _plain(p), "harmonics": int(h)} for p, h in seasons],
        "stochastic_freq_seasonal": [bool(flag) for flag in model.stochastic_freq_seasonal],
        "autoregressive": int(model.ar_order),
        "exog": _exog_names(model),
        "mle_regression": bool(model.mle_regression),
        **start,
        **spacing(model),
        "params": named(model.param_names, result.params),
    }


def _start(model: Any) -> tuple[Spec, bool]:
    """The options of the filter's diffuse start, and whether part of the state is stationary."""
    whole = model.ssm.initialization
    blocks = {block.initialization_type: block for block in whole.blocks.values()}
    if whole.initialization_type is not None:
        blocks = {whole.initialization_type: whole}
    if "known" in blocks or None in blocks:
        raise cannot_express(
            "a known initial state, such as `extend` sets", "use the fit itself, or `append`"
        )
    options: Spec = {"use_exact_diffuse": "diffuse" in blocks}
    if "approximate_diffuse" in blocks:
        variance = blocks["approximate_diffuse"].approximate_diffuse_variance
        options["initial_variance"] = float(variance)
    return options, "stationary" in blocks


def _exog_names(model: Any) -> list[str]:
    return [] if model.exog is None else [str(name) for name in model.exog_names]


def _lags(order: Any) -> int | list[int]:
    return [int(lag) for lag in order] if hasattr(order, "__len__") else int(order)


def _trend(trend: Any) -> str | list[int] | None:
    return trend if trend is None or isinstance(trend, str) else [int(bool(on)) for on in trend]


def _plain(number: Any) -> Any:
    return number.item() if hasattr(number, "item") else number


_CONVERTERS: dict[str, Callable[[Any], Spec]] = {
    "tsa.statespace.sarimax.SARIMAX": _sarimax,
    "tsa.arima.model.ARIMA": _arima,
    "tsa.statespace.structural.UnobservedComponents": _unobserved_components,
    **SMOOTHERS,
    **REGRESSIONS,
}
