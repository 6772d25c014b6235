"""Refuses autoregressions that have no stationary distribution to start from."""

from collections.abc import Sequence

import numpy as np

from scoring.models.parameters import PosteriorDraws, bad_params, listed, too_large

# Of draws x the square of the order.
_MAX_WORK = 2e8


def check_stationary(lags: dict[str, int], posteriors: Sequence[PosteriorDraws]) -> None:
    """Steps Levinson's recursion down: every partial autocorrelation must be inside (-1, 1)."""
    degree = max(lags.values(), default=0)
    if sum(posterior.size + 1 for posterior in posteriors) * degree**2 > _MAX_WORK:
        raise too_large(f"It has too many draws for an autoregression of order {degree}.")
    for posterior in posteriors if lags else ():
        phi = np.zeros((posterior.size, degree))
        phi[:, np.array(list(lags.values())) - 1] = posterior.matrix(list(lags))
        while phi.size:
            last = phi[:, -1:]
            if not (np.abs(last) < 1).all():
                raise bad_params(
                    f"The autoregression in {listed(lags)} is not stationary, so it has no "
                    "distribution to start from. A `sarimax` or `arima` that was fitted so needs "
                    '`"enforce_stationarity": false`.'
                )
            with np.errstate(all="ignore"):
                phi = (phi[:, :-1] + last * phi[:, -2::-1]) / (1 - last**2)


def lags_named(prefix: str, names: Sequence[str], period: int = 1) -> dict[str, int]:
    suffixes = {name: name.removeprefix(prefix) for name in names if name.startswith(prefix)}
    return {name: int(lag) // period for name, lag in suffixes.items()}
