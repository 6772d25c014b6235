"""The declared parts of a compartmental model: compartments, transitions and observed streams."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, StringConstraints, model_validator

from scoring.arrays import BoolArray, FloatArray
from scoring.models.expressions import NAME, Expression, Formula, Variable, parse
from scoring.models.parameters import Name, PosteriorDraws, bad_model, bad_params, listed
from scoring.wire import Record

MAX_COUNT = 1e12
Identifier = Annotated[str, StringConstraints(pattern=f"^{NAME}$", max_length=64)]
Role = Literal["initial", "rate", "mean", "size", "trials", "probability"]
FAMILY_FIELDS: dict[str, tuple[Role, ...]] = {
    "poisson": ("mean",),
    "negative_binomial": ("mean", "size"),
    "binomial": ("trials", "probability"),
}
_DOMAINS: dict[Role, str] = {
    "size": "above 0",
    "probability": "between 0 and 1",
    "trials": f"a whole number between 0 and {MAX_COUNT:g}",
}


class Transition(Record):
    """Without `from` it is a birth, and without `to` a death."""

    name: Identifier | None = None
    source: Identifier | None = Field(None, alias="from")
    to: Identifier | None = None
    rate: Formula = Field(description="Events per unit of time in the whole population.")

    @property
    def title(self) -> str:
        return self.name or f"{self.source or 'birth'} -> {self.to or 'death'}"


class Stream(Record):
    """In its formulas a compartment is a prevalence, and a transition's name its incidence."""

    name: Name
    family: Literal["poisson", "negative_binomial", "binomial"]
    mean: Formula | None = None
    size: Formula | None = None
    trials: Formula | None = None
    probability: Formula | None = None

    @model_validator(mode="after")
    def _has_its_fields(self) -> Self:
        wanted = FAMILY_FIELDS[self.family]
        if self.model_dump(exclude={"name", "family"}, exclude_none=True).keys() != set(wanted):
            raise ValueError(f"a {self.family} stream takes exactly {listed(wanted)}")
        return self


@dataclass(frozen=True)
class Quantity:
    """One formula of the model, with what a refusal calls it."""

    role: Role
    title: str
    expression: Expression

    @classmethod
    def of(cls, role: Role, owner: str, formula: str | float) -> Self:
        title = f"the {'initial size' if role == 'initial' else role} of `{owner}`"
        expression = parse(formula, title)
        if any(variable.label is not None for variable in expression.variables):
            raise bad_model(f"Text has no meaning in {title}; use a covariate or `param_sets`.")
        return cls(role, title, expression)

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.expression.variables]

    @property
    def domain(self) -> str:
        return _DOMAINS.get(self.role, f"between 0 and {MAX_COUNT:g}")

    def allows(self, values: FloatArray) -> BoolArray:
        if self.role == "size":
            return np.asarray((values > 0) & np.isfinite(values))
        return np.asarray(
            (values >= 0) & (values <= (1 if self.role == "probability" else MAX_COUNT))
        )

    def refuse_names(self, names: Collection[str], why: str) -> None:
        if used := [name for name in self.names if name in names]:
            raise bad_model(f"{listed(used)} cannot stand in {self.title}: {why}.")


@dataclass(frozen=True)
class Structure:
    initial: dict[str, Quantity]
    # Transitions that leave one compartment are neighbours.
    transitions: list[Transition]
    rates: list[Quantity]
    streams: list[Stream]
    observed: list[list[Quantity]]

    @classmethod
    def of(
        cls, compartments: dict[str, Formula], transitions: list[Transition], streams: list[Stream]
    ) -> Self:
        # JSON objects have no order, and the random numbers must not depend on one.
        transitions = sorted(transitions, key=lambda each: (each.source or "", each.to or ""))
        streams = sorted(streams, key=lambda each: each.name)
        structure = cls(
            {
                name: Quantity.of("initial", name, compartments[name])
                for name in sorted(compartments)
            },
            transitions,
            [Quantity.of("rate", each.title, each.rate) for each in transitions],
            streams,
            [
                [Quantity.of(role, s.name, getattr(s, role)) for role in FAMILY_FIELDS[s.family]]
                for s in streams
            ],
        )
        structure._check_names()
        structure._check_transitions()
        return structure

    @property
    def flows(self) -> list[str]:
        return [each.name for each in self.transitions if each.name]

    @property
    def dynamic(self) -> list[Quantity]:
        """What the filter evaluates as it runs: the rates, then each stream's formulas."""
        return [*self.rates, *(quantity for stream in self.observed for quantity in stream)]

    @property
    def operations(self) -> int:
        return sum(len(each.expression.steps) for each in [*self.initial.values(), *self.dynamic])

    @property
    def inputs(self) -> list[str]:
        """The names that must come from outside: parameters, covariates, and perhaps `N`."""
        used = {name for each in [*self.initial.values(), *self.dynamic] for name in each.names}
        return sorted(used - {*self.initial, *self.flows, "t"})

    def incidences(self, stream: int) -> list[str]:
        used = {name for quantity in self.observed[stream] for name in quantity.names}
        return [name for name in self.flows if name in used]

    def initial_counts(self, posterior: PosteriorDraws) -> FloatArray:
        """draws x compartments."""
        counts = np.empty((posterior.size, len(self.initial)))
        for column, quantity in enumerate(self.initial.values()):
            values = quantity.expression.evaluate(lambda variable: posterior.columns[variable.name])
            _require(quantity, values, posterior)
            counts[:, column] = np.round(values)
        return counts

    def check_values(self, posterior: PosteriorDraws) -> None:
        """Finds before the filter runs what it can; the filter checks every value that it uses."""
        counts = np.maximum(self.initial_counts(posterior), 1)
        known = {"t": np.zeros(1), "N": counts.sum(axis=1), **posterior.columns}
        known |= dict.fromkeys(self.flows, np.ones(1))
        known |= dict(zip(self.initial, counts.T, strict=True))

        def value_of(variable: Variable) -> FloatArray:
            return np.asarray(known[variable.name])

        for quantity in self.dynamic:
            own = [posterior.columns[name] for name in quantity.names if name in posterior.columns]
            # The state here is made up, so it is evidence only against a negative parameter.
            telling = len(own) == len(quantity.names) or any((each < 0).any() for each in own)
            if telling and known.keys() >= set(quantity.names):
                _require(quantity, quantity.expression.evaluate(value_of), posterior)

    def _check_names(self) -> None:
        names = [*self.initial, *self.flows, "t", "pi"]
        streams = [stream.name for stream in self.streams]
        for group in (names, streams):
            if repeated := sorted({name for name in group if group.count(name) > 1}):
                raise bad_model(f"The name {listed(repeated)} is taken twice, or is built in.")
        for quantity in self.initial.values():
            quantity.refuse_names(names, "it takes numbers and parameters")
        for quantity in self.rates:
            quantity.refuse_names(self.flows, "only streams count transitions")

    def _check_transitions(self) -> None:
        for each, rate in zip(self.transitions, self.rates, strict=True):
            ends = [end for end in (each.source, each.to) if end is not None]
            if each.source == each.to or not set(ends) <= self.initial.keys():
                raise bad_model(
                    f"Transition `{each.title}` needs a `from`, a `to` or two different ones "
                    f"among the compartments {listed(self.initial)}."
                )
            if each.source is not None and each.source not in rate.names:
                raise bad_model(
                    f"A rate counts events in the whole population, so {rate.title} must depend "
                    f"on `{each.source}`: multiply a rate per person by `{each.source}`."
                )


def _require(quantity: Quantity, values: FloatArray, posterior: PosteriorDraws) -> None:
    valid = np.atleast_1d(quantity.allows(values))
    if not valid.all():
        draw = int(np.argmin(valid))
        raise bad_params(
            out_of_domain(quantity, np.atleast_1d(values)[draw], posterior, draw) + "."
        )


def out_of_domain(quantity: Quantity, value: float, posterior: PosteriorDraws, draw: int) -> str:
    columns = {
        name: posterior.columns[name] for name in quantity.names if name in posterior.columns
    }
    given = ", ".join(f"`{name}` = {c[draw % len(c)]:g}" for name, c in columns.items())
    sentence = f"{quantity.title} must be {quantity.domain}, but is {value:g}"
    return f"With {given}, {sentence}" if given else sentence[0].upper() + sentence[1:]
