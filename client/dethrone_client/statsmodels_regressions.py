"""statsmodels' regressions as `glm` models, with a formula's terms in the service's arithmetic."""

import ast
import re
from collections.abc import Callable
from typing import Any

from dethrone_client.errors import DethroneError

_FAMILIES = {
    "Gaussian": "normal",
    "Poisson": "poisson",
    "NegativeBinomial": "negative_binomial",
    "Gamma": "gamma",
    "Binomial": "bernoulli",
}
_LINKS = {"log": "log", "logit": "logit", "probit": "probit", "cloglog": "cloglog"}
_POWER_LINKS = {1.0: "identity", -1.0: "inverse", -2.0: "inverse_squared", 0.5: "sqrt"}
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^"}
_FUNCTIONS = {
    name: f"{name}({{}})" for name in ("log", "log1p", "exp", "sqrt", "sin", "cos", "abs")
}
_FUNCTIONS |= {
    "I": "{}",
    "square": "({} ^ 2)",
    "power": "({} ^ {})",
    "log10": "(log({}) / log(10))",
}
# One level of a category under treatment coding: `g[T.b]`, `C(g)[b]`, `C(g, Treatment(1))[T.2]`.
_LEVEL = re.compile(r"(?:(\w+)|C\((\w+)(?:, (?:contr\.)?[Tt]reatment.*)?\))\[(?:T\.)?([^']*)\]")
_LOGGED = re.compile(r"(?:np\.|numpy\.)?(?:(log\(\w+\))|log1p\(\w+\)|log\((?:\w+\+1|1\+\w+)\))")
# A colon outside all brackets joins the factors of an interaction.
_FACTOR = re.compile(r"(?:\[[^\]]*\]|[^:\[])+")


def cannot_express(what: str, remedy: str) -> DethroneError:
    return DethroneError("cannot_express", f"Cannot send {what} as a model: {remedy}.")


def _ols(result: Any) -> dict[str, Any]:
    model = result.model
    # The maximum-likelihood variance, which is the one in statsmodels' own `llf`.
    variance = ((model.endog - model.predict(_coefficients(result))) ** 2).mean()
    return _glm(result, "normal", "identity", float(variance))


def _coefficients(result: Any) -> Any:
    return result.params.__array__()


def _dispersion(result: Any) -> float:
    """A regularized fit has none, so it is estimated as `GLM.fit` would."""
    if hasattr(result, "scale"):
        return float(result.scale)
    model = result.model
    if type(model.family).__name__ not in ("Gaussian", "Gamma"):
        return 1.0
    mean = model.predict(_coefficients(result))
    pearson = model.freq_weights * (model.endog - mean) ** 2 / model.family.variance(mean)
    return float(pearson.sum() / model.df_resid)


def _generalized(result: Any) -> dict[str, Any]:
    model = result.model
    name, link = type(model.family).__name__, _link(model.family.link)
    if name not in _FAMILIES:
        raise cannot_express(f"the {name} family", f"the service runs {', '.join(_FAMILIES)}")
    if (model.var_weights != 1).any():
        raise cannot_express("`var_weights`", "send the forecasts as a `distribution`")
    family, scale = _FAMILIES[name], _dispersion(result)
    if family == "normal" and link == "identity":
        mean = model.predict(_coefficients(result))
        deviance = model.family.deviance(model.endog, mean, freq_weights=model.freq_weights)
        return _glm(result, family, link, float(deviance / model.wnobs))
    if family in ("normal", "gamma"):
        return _glm(result, family, link, scale)
    if scale != 1:
        raise cannot_express("a quasi-likelihood fit", "it has no predictive distribution")
    if family == "bernoulli" and (model.n_trials != 1).any():
        return _glm(result, "binomial", link) | {"trials": "trials"}
    alpha = float(model.family.alpha) if family == "negative_binomial" else None
    return _glm(result, family, link, alpha)


def _negative_binomial(result: Any) -> dict[str, Any]:
    model = result.model
    method = getattr(model, "loglike_method", None) or f"nb{model.parameterization}"
    if method not in ("nb2", "geometric"):
        raise cannot_express(f"the {method.upper()} negative binomial", "refit it as NB2")
    alpha = result.params.tolist()[-1] if method == "nb2" else 1.0
    return _glm(result, "negative_binomial", "log", alpha)


def _link(link: Any) -> str:
    name = type(link).__name__
    known = _POWER_LINKS.get(link.power) if hasattr(link, "power") else _LINKS.get(name.lower())
    if known is None:
        raise cannot_express(f"this {name} link", "send the forecasts as a `distribution`")
    return known


def _glm(result: Any, family: str, link: str, dispersion: float | None = None) -> dict[str, Any]:
    model = result.model
    terms = ["(dispersion)" if term == "dispersion" else term for term in _terms(model)]
    params = dict(zip(terms, result.params.tolist(), strict=False))
    if dispersion is not None:
        params["dispersion"] = dispersion
    spec = {"type": "glm", "family": family, "link": link, "params": params}
    spec |= _transform(model, family)
    # The fit keeps these as bare numbers, so they go by the names of their arguments.
    offsets = {"offset": "offset", "exposure": "log(exposure)"}
    used = [text for name, text in offsets.items() if getattr(model, name, None) is not None]
    return {**spec, "offset": " + ".join(used)} if used else spec


def _transform(model: Any, family: str) -> dict[str, str]:
    """What a formula does to its response."""
    frame = getattr(model.data, "frame", None)
    responses = model.endog_names if isinstance(model.endog_names, list) else [model.endog_names]
    changed = [] if frame is None else [name for name in responses if name not in frame]
    if not changed:
        return {}
    logged = _LOGGED.fullmatch(changed[0].replace(" ", ""))
    if logged is None or family != "normal":
        raise cannot_express(
            f"the response `{changed[0]}`",
            "it would be scored against `y` on another scale; only a normal model of `np.log` or "
            "`np.log1p` of a column can be taken back to it",
        )
    return {"transform": "log" if logged[1] else "log1p"}


def _terms(model: Any) -> list[str]:
    names = [str(name) for name in model.exog_names[: model.exog.shape[1]]]
    frame = getattr(model.data, "frame", None)
    if frame is None:
        # statsmodels calls any constant column of an array `const`, whatever its value.
        first = model.exog[0].tolist()
        return [
            repr(x) if n == "const" and x != 1 else n for n, x in zip(names, first, strict=True)
        ]
    return [_term(name, frame) for name in names]


def _term(name: str, frame: Any) -> str:
    if name == "Intercept" or name in frame:
        return name
    if quoted := re.fullmatch(r"""Q\((['"])([^'"]*)\1\)""", name):
        return quoted[2]
    return " * ".join(_factor(factor, frame) for factor in _FACTOR.findall(name))


def _factor(text: str, frame: Any) -> str:
    if (level := _LEVEL.fullmatch(text)) and (column := level[1] or level[2]) in frame:
        dtype = frame[column].dtype
        kind = getattr(getattr(dtype, "categories", None), "dtype", dtype).kind
        value = {"True": "1", "False": "0"}.get(level[3], level[3])
        if kind not in "biuf":
            return f"({column} == '{level[3]}')"
        if re.fullmatch(r"[-+.\de]+", value):
            return f"({column} == {value})"
    try:
        return _arithmetic(ast.parse(text, mode="eval").body, frame)
    except (SyntaxError, ValueError):
        raise cannot_express(
            f"the term `{text}`", "compute it as a column, refit, and send it as a covariate"
        ) from None


def _arithmetic(node: ast.expr, frame: Any) -> str:
    match node:
        case ast.Constant(value=int() | float() as number):
            return repr(float(number))
        case ast.Name(id=name) if name in frame and name != "pi":
            return name
        case ast.Attribute(value=ast.Name(id="np" | "numpy" | "math"), attr="pi"):
            return "pi"
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return f"(-{_arithmetic(operand, frame)})"
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return (
                f"({_arithmetic(left, frame)} {_OPERATORS[type(op)]} {_arithmetic(right, frame)})"
            )
        case ast.Call(func=function, args=args, keywords=[]):
            template = _FUNCTIONS.get(re.sub(r"^(np|numpy)\.", "", ast.unparse(function)), "")
            if args and template.count("{}") == len(args):
                return template.format(*(_arithmetic(arg, frame) for arg in args))
    raise ValueError


REGRESSIONS: dict[str, Callable[[Any], dict[str, Any]]] = {
    "regression.linear_model.OLS": _ols,
    "genmod.generalized_linear_model.GLM": _generalized,
    "discrete.discrete_model.Poisson": lambda result: _glm(result, "poisson", "log"),
    "discrete.discrete_model.NegativeBinomial": _negative_binomial,
    "discrete.discrete_model.NegativeBinomialP": _negative_binomial,
    "discrete.discrete_model.Logit": lambda result: _glm(result, "bernoulli", "logit"),
    "discrete.discrete_model.Probit": lambda result: _glm(result, "bernoulli", "probit"),
}
