"""Fitted parameters: one vector or posterior draws, by position or by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, FiniteFloat, StringConstraints

from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.errors import RefusalError
from scoring.labels import Label, label_text
from scoring.wire import Record

MAX_PARAMS = 500
MAX_POSTERIOR_DRAWS = 200_000
_SHOWN_NAMES = 12

Name = Annotated[str, StringConstraints(min_length=1, max_length=200)]
_Numbers = Annotated[list[FiniteFloat], Field(fail_fast=True)]
Params = Annotated[
    _Numbers
    | Annotated[list[_Numbers], Field(fail_fast=True)]
    | dict[Name, FiniteFloat | _Numbers],
    Field(description="By position or by name. Draws are rows of parameters, or a list by name."),
]
Chains = Annotated[
    list[int | str], Field(fail_fast=True), Field(description="The chain of each draw in `params`.")
]


def bad_model(message: str) -> RefusalError:
    return RefusalError("bad_model", message)


def bad_params(message: str) -> RefusalError:
    return RefusalError("bad_params", message)


def too_large(message: str) -> RefusalError:
    return RefusalError("model_too_large", message)


def listed(names: Iterable[str]) -> str:
    quoted = [f"`{name}`" for name in names]
    more = len(quoted) - _SHOWN_NAMES
    return ", ".join(quoted[:_SHOWN_NAMES]) + (f" and {more} more" if more > 0 else "") or "none"


@dataclass(frozen=True, eq=False)
class PosteriorDraws:
    """The draws of each parameter. A parameter that is the same in every draw has one value."""

    columns: Mapping[str, FloatArray]

    @property
    def size(self) -> int:
        return max(map(len, self.columns.values()), default=1)

    def __getitem__(self, draws: IntArray | BoolArray) -> "PosteriorDraws":
        return PosteriorDraws({k: c[draws] if len(c) > 1 else c for k, c in self.columns.items()})

    def require(self, name: str, valid: BoolArray, wanted: str) -> None:
        if not valid.all():
            value = self.columns[name][np.argmin(valid)]
            where = f" in {np.count_nonzero(~valid)} of its draws" if len(valid) > 1 else ""
            raise bad_params(f"Parameter `{name}` must be {wanted}, but is {value:g}{where}.")

    def thinned(self, draws: int) -> "PosteriorDraws":
        """The mean for one draw; else evenly spaced draws, which takes no seed."""
        if draws >= self.size:
            return self
        if draws == 1:
            with np.errstate(over="ignore"):
                return PosteriorDraws({k: c.mean(keepdims=True) for k, c in self.columns.items()})
        return self[(2 * np.arange(draws) + 1) * self.size // (2 * draws)]

    def matrix(self, names: Sequence[str] | None = None) -> FloatArray:
        """draws x parameters."""
        names = list(self.columns) if names is None else names
        values = np.empty((self.size, len(names)))
        for position, name in enumerate(names):
            values[:, position] = self.columns[name]
        return values


class ParamSet(Record):
    """The parameters for some of the rows: those with these keys, after this training end."""

    params: Params
    chains: Chains | None = None
    keys: dict[Name, Label] = Field(default_factory=dict, max_length=16)
    train_end: FiniteFloat | Name | None = None

    @property
    def count(self) -> int:
        """How many parameters were sent."""
        first = self.params[0] if isinstance(self.params, list) and self.params else None
        return len(first) if isinstance(first, list) else len(self.params)

    @property
    def draws(self) -> int:
        """How many draws were sent; 0 for a plain vector."""
        if isinstance(self.params, dict):
            return max((len(v) for v in self.params.values() if isinstance(v, list)), default=0)
        return len(self.params) if self.params and isinstance(self.params[0], list) else 0

    def posterior(
        self, names: Sequence[str], exclude_chains: Sequence[int | str]
    ) -> PosteriorDraws:
        """The draws that remain, with the parameters in the order of `names`."""
        posterior = PosteriorDraws(self._columns(names))
        if posterior.size > MAX_POSTERIOR_DRAWS:
            raise too_large(
                f"`params` has {posterior.size:,} draws; the limit is {MAX_POSTERIOR_DRAWS:,}."
            )
        if self.chains is not None and len(self.chains) != posterior.size:
            raise bad_params(f"`chains` has {len(self.chains)} labels for {posterior.size} draws.")
        if not exclude_chains or self.chains is None:
            return posterior
        excluded = set(map(label_text, exclude_chains))
        kept = np.array([label_text(chain) not in excluded for chain in self.chains])
        if not kept.any():
            raise bad_params("`exclude_chains` leaves no draw.")
        return posterior[kept]

    def _columns(self, names: Sequence[str]) -> dict[str, FloatArray]:
        if isinstance(self.params, dict):
            return _by_name(self.params, names)
        widths = {len(draw) for draw in self.params if isinstance(draw, list)} or {len(self.params)}
        if widths != {len(names)}:
            raise bad_params(
                f"`params` has {min(widths - {len(names)})} values where the model takes "
                f"{len(names)}: {listed(names)}."
            )
        return dict(zip(names, np.array(self.params, dtype=np.float64, ndmin=2).T, strict=True))


def _by_name(
    params: Mapping[str, float | list[float]], names: Sequence[str]
) -> dict[str, FloatArray]:
    known = set(names)
    faults = {
        "lacks": [name for name in names if name not in params],
        "has the unknown": [name for name in params if name not in known],
    }
    if any(faults.values()):
        found = " and ".join(f"{verb} {listed(some)}" for verb, some in faults.items() if some)
        raise bad_params(f"`params` {found}; the model takes {listed(names)}.")
    lengths = {name: len(value) for name, value in params.items() if isinstance(value, list)}
    longest = max(lengths.values(), default=1)
    if short := [name for name, length in lengths.items() if length < max(longest, 1)]:
        raise bad_params(f"`params` has too few draws of {listed(short)}; send as many of each.")
    return {name: np.array(params[name], dtype=np.float64, ndmin=1) for name in names}
