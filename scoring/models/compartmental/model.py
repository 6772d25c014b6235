"""The `compartmental` model type."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field, FiniteFloat

from scoring.arrays import BoolArray
from scoring.dataset import Dataset
from scoring.models.base import Cost, Model, Request, cost_of
from scoring.models.compartmental.passes import POOLED_SAMPLES, ParticleFilter
from scoring.models.compartmental.pooled_scores import pooled_scores
from scoring.models.compartmental.program import Program, assemble
from scoring.models.compartmental.structure import Identifier, Stream, Structure, Transition
from scoring.models.compartmental.timeline import Layout, substeps
from scoring.models.expressions import Formula
from scoring.models.forecasts import Forecast, without_key
from scoring.models.parameters import MAX_PARAMS, Name, PosteriorDraws, bad_model, listed, too_large
from scoring.models.segments import Segment, key_hashes, segments_of
from scoring.models.time_grid import Spacing
from scoring.trace import Note

MAX_PARTICLES = 200_000
# Of particles x (compartments + counted transitions).
MAX_STATE_CELLS = 4_000_000
# Of one series' scored times x streams, each of which holds the pooled samples.
MAX_SCORED_CELLS = 5_000
MAX_TIMELINE_CELLS = 10_000_000
# A pass cannot be interrupted, so this bounds the wait after a cancellation.
MAX_PASS_SECONDS = 60
_MAX_CHECKS = 2e9
_COLLAPSED_SHARE = 0.01
_SHOWN_STEPS = 20


@dataclass(frozen=True, eq=False)
class _ParticleSetup:
    layout: Layout
    program: Program
    covariates: list[str]
    segments: list[Segment]
    # The estimate for one pass of each segment.
    seconds: list[float]


class Compartmental(Model):
    """Counts that move between compartments at random, seen through noisy streams."""

    type: Literal["compartmental"] = "compartmental"
    compartments: dict[Identifier, Formula] = Field(
        min_length=1, max_length=100, description="Each compartment's size at `start`."
    )
    transitions: list[Transition] = Field(min_length=1, max_length=300)
    streams: list[Stream] = Field(min_length=1, max_length=20)
    start: FiniteFloat | Name
    dt: FiniteFloat = Field(gt=0, description="The longest substep; in days, if times are dates.")
    particles: int = Field(2000, ge=2, le=MAX_PARTICLES)
    stream_key: Name = Field("stream", description="The key column that names a row's stream.")
    spacing: Spacing = "regular"
    param_names: list[Identifier] | None = Field(
        None, max_length=MAX_PARAMS, description="The order of `params`, if they have no names."
    )

    def cost(self, dataset: Dataset) -> Cost:
        setup = self._setup(dataset)
        seconds = sum(
            segment.posterior.size * self.replicates * each
            + 1e-3 * (5 + len(segment.history) - segment.first)
            for segment, each in zip(setup.segments, setup.seconds, strict=True)
        )
        longest = max(len(segment.history) for segment in setup.segments)
        each = f"a filter of {self.particles:,} particles over {longest:,} rows"
        return cost_of(setup.segments, self.replicates, seconds, each)

    def forecasts(self, request: Request) -> Iterator[Forecast]:
        setup, rows = self._setup(request.dataset), request.dataset.rows
        layout = setup.layout
        present = np.unique(layout.stream).tolist()
        streams = {layout.structure.streams[n].name: n for n in present} if present[1:] else {}
        joint_over = self.stream_key if streams else None
        segments = [each for each in setup.segments if self._scores_any(each, layout, request)]
        collapsed = np.zeros(len(rows), dtype=np.bool_)
        for segment in segments:
            targets = segment.history[segment.targets(request.wanted)]
            history = segment.history[layout.time[segment.history] <= layout.time[targets[-1]]]
            series = int(key_hashes(rows[history[:1]], layout.series_keys)[0])
            passes = ParticleFilter(
                layout.structure,
                setup.program,
                layout.timeline(history, targets, self.dt, setup.covariates),
                segment.posterior,
                self.particles,
                self.replicates,
                entropy=(request.options.seed, series),
            )
            pooled, steps = passes.run(request.progress), layout.one_per_time(history)
            low = passes.timeline.times[pooled.ess < self._lowest_ess]
            collapsed[steps[np.isin(layout.time[steps], low)]] = True
            source = layout.one_per_time(targets)
            units = without_key(rows[source], joint_over)
            y, scores = pooled_scores(pooled, passes.timeline, units, streams, request.options)
            collapses = (scores.details["ess"] < self._lowest_ess).astype(np.float64)
            scores = replace(scores, details={**scores.details, "ess_collapse": collapses})
            last = segment is segments[-1]
            notes = self._collapses(request.dataset, collapsed, joint_over) if last else ()
            yield Forecast(source, y, scores, passes.fingerprints(), notes, joint_over)

    def _scores_any(self, segment: Segment, layout: Layout, request: Request) -> bool:
        times = len(layout.one_per_time(segment.history[segment.targets(request.wanted)]))
        if times > (most := MAX_SCORED_CELLS // len(self.streams)):
            raise too_large(f"It would score {times:,} times of a series; the limit is {most:,}.")
        return times > 0

    @property
    def _lowest_ess(self) -> float:
        return max(2.0, _COLLAPSED_SHARE * self.particles)

    def _collapses(
        self, dataset: Dataset, collapsed: BoolArray, joint_over: str | None
    ) -> tuple[Note, ...]:
        steps = dataset.order[collapsed[dataset.order]]
        if not steps.size:
            return ()
        names = without_key(dataset.rows[steps[:_SHOWN_STEPS]], joint_over).names()
        more = f"; and {len(steps) - len(names):,} more" if len(steps) > len(names) else ""
        message = (
            f"The filter's effective sample size fell under {self._lowest_ess:g} of "
            f"{self.particles:,} particles at {'; '.join(names)}{more}. Scores from there on are "
            "noisy and tend to be too low; use more particles, or a model that allows more noise."
        )
        return (Note("ess_collapse", message),)

    @cached_property
    def _structure(self) -> Structure:
        return Structure.of(self.compartments, self.transitions, self.streams)

    def _check_values(self, posterior: PosteriorDraws) -> None:
        self._structure.check_values(posterior)

    def _setup(self, dataset: Dataset) -> _ParticleSetup:
        self._check_dataset(dataset)
        if self.replicates < 2:
            raise bad_model(
                "A particle filter needs `replicates` of 2 or more: their spread is the only "
                "measure of its noise, which could otherwise pass for a win."
            )
        structure = self._structure
        # Checking one set of parameters costs about as much as checking 2,000 more draws.
        if structure.operations * sum(2000 + each.draws for each in self.sets) > _MAX_CHECKS:
            raise too_large("It has too many parameter sets or draws for formulas this long.")
        names, covariates = self._inputs(structure, dataset)
        posteriors = [
            PosteriorDraws(dict(sorted(each.columns.items()))) for each in self._posteriors(names)
        ]
        program = assemble(structure, covariates, sorted(names))
        height = len(self.compartments) + len(program.tally_streams)
        if self.particles * height > MAX_STATE_CELLS:
            raise too_large(f"Its state allows up to {MAX_STATE_CELLS // height:,} `particles`.")
        if max(posterior.size for posterior in posteriors) * self.replicates > POOLED_SAMPLES:
            raise too_large(f"`draws` x `replicates` is limited to {POOLED_SAMPLES:,}.")
        layout = Layout.of(dataset, structure, self.stream_key, self.start, self.spacing)
        segments = segments_of(self.sets, posteriors, dataset, layout.series_keys)
        longest = {segment.history[0]: segment for segment in segments}
        per_row = {
            first: self._pass_seconds(layout, program, segment, len(covariates))
            / len(segment.history)
            for first, segment in longest.items()
        }
        seconds = [per_row[segment.history[0]] * len(segment.history) for segment in segments]
        return _ParticleSetup(layout, program, covariates, segments, seconds)

    def _inputs(self, structure: Structure, dataset: Dataset) -> tuple[list[str], list[str]]:
        """The parameters that it takes, in the order sent, and the covariates that it reads."""
        params = self.sets[0].params
        if self.param_names is None and not isinstance(params, dict):
            raise bad_model("Name the values in `params`, or give their order in `param_names`.")
        given = self.param_names or (list(params) if isinstance(params, dict) else [])
        others = set(structure.inputs) - set(given)
        covariates = sorted(others & set(dataset.covariates))
        built_in = [*covariates, *others & {"N"}]
        for quantity in structure.initial.values():
            quantity.refuse_names(built_in, "it takes numbers and what is in `params`")
        needed = [name for name in structure.inputs if name not in built_in]
        if len(needed) > MAX_PARAMS or len(covariates) > 100:
            raise too_large(f"It is limited to {MAX_PARAMS} parameters and 100 covariates.")
        if self.param_names is not None and sorted(self.param_names) != needed:
            raise bad_model(f"`param_names` must list each of {listed(needed)} once.")
        return self.param_names or needed, covariates

    def _pass_seconds(
        self, layout: Layout, program: Program, segment: Segment, covariates: int
    ) -> float:
        stops = layout.stops(segment.history)
        width = (len(self.streams) + 1) * max(covariates, self.replicates)
        if len(stops) * width > MAX_TIMELINE_CELLS:
            raise too_large(
                f"A series of this model may have {MAX_TIMELINE_CELLS // width:,} times."
            )
        formulas = 1e-9 * len(program.codes)
        weighing = len(stops) * (3e-8 * len(self.streams) + formulas)
        moving = float(substeps(stops, self.dt).sum()) * (3e-8 * len(self.transitions) + formulas)
        seconds = 2e-4 + (weighing + moving) * max(self.particles, 256)
        if seconds > MAX_PASS_SECONDS:
            raise too_large(
                f"One pass would take about {seconds:.3g} seconds, and the limit is "
                f"{MAX_PASS_SECONDS}; raise `dt`, use fewer `particles`, or check `start`."
            )
        return seconds
