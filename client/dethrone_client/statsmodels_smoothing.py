"""statsmodels' three kinds of exponential smoothing."""

import math
from collections.abc import Callable
from typing import Any

from dethrone_client.statsmodels_regressions import cannot_express
from dethrone_client.statsmodels_series import Spec, flat, named, spacing


def _exponential_smoothing(result: Any) -> Spec:
    model, state = result.model, result.initial_state
    initial = (state.iloc[0] if hasattr(state, "iloc") else state).tolist()
    params = named(model.param_names, result.params)
    params.setdefault("sigma2", float(result.scale))
    return _smoothing(model, params, initial, bool(model.trend), model.seasonal_periods)


def _holt_winters(result: Any) -> Spec:
    model, fit = result.model, result.params
    if fit["use_boxcox"] is not False or fit["remove_bias"]:
        raise cannot_express("`use_boxcox` or `remove_bias`", "refit without it")
    if "mul" in (model.trend, model.seasonal):
        return _multiplicative_holt_winters(result)
    params = {"smoothing_level": float(fit["smoothing_level"])}
    initial = [float(fit["initial_level"])]
    if model.has_trend:
        # Holt's rate applies to the level's change, and the state-space one to the error.
        params["smoothing_trend"] = float(fit["smoothing_trend"] * fit["smoothing_level"])
        initial.append(float(fit["initial_trend"]))
    if model.has_seasonal:
        params["smoothing_seasonal"] = float(fit["smoothing_seasonal"])
        initial += fit["initial_seasons"].tolist()[::-1]
    if model.damped_trend:
        params["damping_trend"] = float(fit["damping_trend"])
    params["sigma2"] = float(result.sse / model.nobs)
    period = model.seasonal_periods if model.has_seasonal else None
    return _smoothing(model, params, initial, bool(model.has_trend), period)


def _multiplicative_holt_winters(result: Any) -> Spec:
    model, fit = result.model, result.params
    present = {
        "smoothing_level": True,
        "smoothing_trend": model.has_trend,
        "smoothing_seasonal": model.has_seasonal,
        "damping_trend": model.damped_trend,
        "initial_level": True,
        "initial_trend": model.has_trend,
    }
    params = {name: float(fit[name]) for name, has in present.items() if has}
    seasons = flat(fit["initial_seasons"]) if model.has_seasonal else []
    if model.trend == "mul" and model.damped_trend:
        # statsmodels undoes the damping of this one as if it were additive, and so misreports it.
        first, season = flat(result.fittedvalues)[0], seasons[0] if seasons else 0
        growth = (first / season if model.seasonal == "mul" else first - season) / fit[
            "initial_level"
        ]
        params["initial_trend"] = float(growth ** (1 / fit["damping_trend"]))
    params |= {f"initial_seasons.{number}": value for number, value in enumerate(seasons)}
    params["sigma2"] = float(result.sse / model.nobs)
    return {"type": "holt_winters", **_components(model), "params": params}


def _components(model: Any) -> Spec:
    return {
        "trend": model.trend,
        "damped_trend": bool(model.damped_trend),
        "seasonal": model.seasonal,
        "seasonal_periods": int(model.seasonal_periods) if model.has_seasonal else None,
        **spacing(model),
    }


def _ets(result: Any) -> Spec:
    model = result.model
    params = named(model.param_names, result.params) | {"sigma2": float(result.scale)}
    initial = result.initial_state.tolist()
    # ETSModel lists the seasons oldest first, and the state-space form newest first.
    seasons = 1 + model.has_trend
    initial[seasons:] = initial[seasons:][::-1]
    if "mul" in (model.error, model.trend, model.seasonal):
        names = ["initial_level", "initial_trend"][:seasons]
        names += [f"initial_seasonal.{lag}" for lag in range(len(initial) - seasons)]
        params |= dict(zip(names, initial, strict=True))
        return {"type": "ets", "error": model.error, **_components(model), "params": params}
    period = model.seasonal_periods if model.has_seasonal else None
    return _smoothing(model, params, initial, bool(model.has_trend), period)


def _smoothing(
    model: Any, params: dict[str, float], initial: list[float], trend: bool, period: int | None
) -> Spec:
    """However the initial states were found, they travel as plain parameters."""
    params = {name: value for name, value in params.items() if not name.startswith("initial_")}
    seasons = initial[1 + trend :]
    # The service's seasons sum to 0; moving their mean into the level changes no forecast.
    shift = math.fsum(seasons) / max(len(seasons), 1)
    params["initial_level"] = initial[0] + shift
    if trend:
        params["initial_trend"] = initial[1]
    for lag, value in enumerate(seasons[:-1]):
        params[f"initial_seasonal.L{lag}" if lag else "initial_seasonal"] = value - shift
    return {
        "type": "exponential_smoothing",
        "trend": trend,
        "damped_trend": bool(model.damped_trend),
        "seasonal": period and int(period),
        **spacing(model),
        "params": params,
    }


SMOOTHERS: dict[str, Callable[[Any], Spec]] = {
    "tsa.statespace.exponential_smoothing.ExponentialSmoothing": _exponential_smoothing,
    "tsa.exponential_smoothing.ets.ETSModel": _ets,
    **{
        f"tsa.holtwinters.model.{name}": _holt_winters
        for name in ("ExponentialSmoothing", "Holt", "SimpleExpSmoothing")
    },
}
