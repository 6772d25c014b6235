"""What every model type provides, and the parameter fields that they share."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from scoring.arrays import BoolArray
from scoring.dataset import Dataset
from scoring.errors import RefusalError
from scoring.labels import Labels, label_text
from scoring.models.forecasts import Forecast
from scoring.models.parameters import Chains, Params, ParamSet, PosteriorDraws, bad_params, listed
from scoring.models.segments import MAX_SEGMENTS, Segment
from scoring.options import Progress, ScoringOptions
from scoring.wire import Record

MAX_DRAWS = 1000
MAX_REPLICATES = 100


@dataclass(frozen=True)
class Cost:
    passes: int
    # A rough estimate from the sizes alone: the same on every machine.
    seconds: float
    explanation: str


@dataclass(frozen=True, eq=False)
class Request:
    """One scoring of a model."""

    dataset: Dataset
    # The dataset's rows to score. All of them have an observation.
    wanted: BoolArray
    in_sample: bool
    options: ScoringOptions
    progress: Progress


class Model(Record):
    """Fitted parameters that the service runs one step ahead."""

    kind: Literal["model"] = "model"
    type: str
    params: Params | None = None
    chains: Chains | None = None
    param_sets: list[ParamSet] | None = Field(
        None,
        min_length=1,
        max_length=MAX_SEGMENTS,
        fail_fast=True,
        description="In place of `params`: parameters by key, by training end, or both.",
    )
    exclude_chains: list[int | str] = Field(default_factory=list, max_length=1000)
    draws: int = Field(64, ge=1, le=MAX_DRAWS, description="Of a posterior; 1 takes its mean.")
    replicates: int = Field(5, ge=1, le=MAX_REPLICATES, description="Unused by exact filters.")

    @model_validator(mode="after")
    def _has_parameters(self) -> Self:
        if (self.params is None) == (self.param_sets is None):
            raise ValueError("give either `params` or `param_sets`")
        if self.params is None and self.chains is not None:
            raise ValueError("with `param_sets`, each set has its own `chains`")
        return self

    @property
    def sets(self) -> list[ParamSet]:
        if self.params is not None:
            return [ParamSet.model_construct(params=self.params, chains=self.chains)]
        return self.param_sets or []

    @property
    def size(self) -> None:
        """A model serves any number of rows."""

    @property
    def from_posterior(self) -> bool:
        return self.draws > 1 and any(each.draws > 1 for each in self.sets)

    @property
    def needs_history(self) -> bool:
        """Whether a forecast rests on earlier rows, so that the dataset holds training rows."""
        return True

    @abstractmethod
    def cost(self, dataset: Dataset) -> Cost:
        """The work of scoring, without doing it. Refuses what it can see makes no model."""

    @abstractmethod
    def forecasts(self, request: Request) -> Iterator[Forecast]:
        """Each wanted row, scored once. Reports the passes that it runs, and none that it skips."""

    def _posteriors(self, names: Sequence[str]) -> list[PosteriorDraws]:
        """For each parameter set, its checked draws, less excluded chains, thinned to `draws`."""
        sets = self.sets
        labels = {label_text(chain) for each in sets for chain in each.chains or ()}
        if unknown := [text for text in map(label_text, self.exclude_chains) if text not in labels]:
            raise bad_params(f"`exclude_chains` names {listed(unknown)}, but `chains` does not.")
        posteriors = []
        for number, each in enumerate(sets):
            try:
                posterior = each.posterior(names, self.exclude_chains)
                self._check_values(posterior)
            except RefusalError as refusal:
                where = f"In `param_sets[{number}]`: " if self.param_sets else ""
                raise RefusalError(refusal.code, where + refusal.message) from None
            posteriors.append(posterior.thinned(self.draws))
        return posteriors

    @abstractmethod
    def _check_values(self, posterior: PosteriorDraws) -> None:
        """Refuses parameters that make no model, naming them."""

    def _check_dataset(self, dataset: Dataset) -> None:
        rows = dataset.rows
        if isinstance(dataset.y, Labels):
            raise RefusalError("bad_model", f"A `{self.type}` model needs numbers as `y`.")
        if self.needs_history and rows.time is None and rows.keys:
            raise RefusalError("bad_time", "Keyed rows need a `time` to put each series in order.")
        if self.needs_history and rows.ambiguous:
            raise RefusalError(
                "duplicate_key",
                "The dataset has several rows for one time; add a key column that tells the "
                "series apart.",
            )


def cost_of(segments: Sequence[Segment], replicates: int, seconds: float, each: str) -> Cost:
    """`each` says what one pass is."""
    draws = [segment.posterior.size for segment in segments]
    passes = sum(draws) * replicates
    factors = [("up to " if min(draws) < max(draws) else "") + _counted(max(draws), "draw")]
    if replicates > 1:
        factors.append(f"{replicates} replicates")
    if len(segments) > 1:
        factors.append(f"{len(segments):,} series or training ends")
    return Cost(
        passes,
        seconds,
        f"{passes:,} {'pass' if passes == 1 else 'passes'} ({' x '.join(factors)}) of {each}: "
        f"about {_counted(math.ceil(seconds), 'second')}.",
    )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
