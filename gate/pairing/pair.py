"""The champion and one challenger on the same rows: what every check is given."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gate.pairing.alignment import AlignedChallenger, Alignment
from gate.pairing.gains import Gains, direction, gains_between, with_margin
from gate.pairing.groupings import (
    FEWEST_GROUPS,
    Grouping,
    doubtful_categories,
    single_draw,
    tested_groupings,
)
from gate.pairing.look import Look, judged_steps
from gate.pairing.margins import in_units
from gate.pairing.refusals import supports_differ
from gate.pairing.significance import FEWEST_RARE_ROWS, PairedTest, tested_steps, undecided
from gate.pairing.slice_gains import own_gains
from gate.pairing.slicing import SlicedColumns, Slicing, sliced_columns
from gate.pairing.steps import Steps, is_classification, plain_steps
from gate.pairing.timeline import Timeline
from gate.policy import Policy
from scoring.classes import ObservedClasses
from scoring.metrics import METRICS
from scoring.objectives import elpd_mc_se, is_classifier, mean_score
from scoring.options import Objective
from scoring.trace import Trace


@dataclass(frozen=True, eq=False)
class Pair:
    alignment: Alignment
    aligned: AlignedChallenger
    policy: Policy
    look: Look | None = None
    # Whether somebody chose the objective.
    objective_named: bool = True
    # The challenger's.
    metadata: Mapping[str, Any] = field(default_factory=dict)

    @property
    def champion(self) -> Trace:
        return self.alignment.champion

    @property
    def challenger(self) -> Trace:
        return self.aligned.trace

    @property
    def fits(self) -> tuple[Trace, Trace]:
        return self.champion, self.challenger

    @property
    def objective(self) -> Objective:
        return self.alignment.objective

    @cached_property
    def timeline(self) -> Timeline | None:
        """Only for a look whose older rows were judged and come as sums."""
        past = self.look.past if self.look else None
        if past is None or not past.weight.any() or self.gains is None:
            return None
        present = judged_steps(*self.fits, self.objective)
        return Timeline.of(past, present, self.gains, self.champion.rows, self.policy)

    @cached_property
    def plain_steps(self) -> Steps:
        if self.timeline and self.policy.cluster is None:
            return self.timeline.recent
        rows = self.champion.rows
        if self.look and single_draw(rows, self.policy) == "time":
            # A trial's first time is its first step, and more will follow.
            return Steps(rows, "time", "series", 1, np.zeros(len(rows), dtype=np.intp))
        return plain_steps(rows, self.policy, any(map(is_classification, self.fits)))

    @cached_property
    def groupings(self) -> tuple[Grouping, ...]:
        """The first one decides. A scalar-only comparison has none."""
        if self.gains is None:
            return ()
        y = next((fit.y for fit in self.fits if fit.y is not None), None)
        return tested_groupings(*self._to_group, y)

    @cached_property
    def doubtful_categories(self) -> Grouping | None:
        """Only a win is put in doubt."""
        won = self.test.delta > 0 and self.test.p_value < self.policy.alpha
        return doubtful_categories(*self._to_group) if won else None

    @property
    def _to_group(self) -> tuple[Gains, Steps, Policy, Timeline | None]:
        assert self.gains is not None
        steps, timeline = self.plain_steps, self.timeline and self.timeline.with_margin(self.margin)
        return with_margin(self.gains, self.margin, steps.weights), steps, self.policy, timeline

    @property
    def steps(self) -> Steps:
        """Those of the grouping that decides."""
        return self.groupings[0].steps if self.groupings else self.plain_steps

    @cached_property
    def fewest_steps(self) -> Steps:
        """What `min_steps` counts. Runs, origins and periods may be few: their test pays for it."""
        found = [
            steps
            for steps in (each.steps for each in self.groupings)
            if steps.unit not in ("seed", "origin")
            and not (steps.unit == "group" and steps.count < FEWEST_GROUPS)
        ]
        if self.timeline:
            found = [self.timeline.steps if each.unit == "time" else each for each in found]
        counted = (tested_steps(each, self.policy) for each in found or [self.plain_steps])
        return min(counted, key=lambda each: each.effective_count)

    @cached_property
    def gains(self) -> Gains | None:
        """None for a scalar-only comparison."""
        return gains_between(*self.fits, self.objective)

    @cached_property
    def log_gains(self) -> Gains | None:
        """The gains in log score, where both fits have comparable ones."""
        if self.objective == "log_score":
            return self.gains
        if supports_differ(*self.fits):
            return None
        return gains_between(*self.fits, "log_score")

    @property
    def scores(self) -> tuple[float, float]:
        """The objective's mean for the champion and for the challenger."""
        return self.timeline.scores if self.timeline else self.traced_scores

    @cached_property
    def traced_scores(self) -> tuple[float, float]:
        """The same, without a trial's past."""
        old, new = (mean_score(fit, self.objective) for fit in self.fits)
        return old, new

    @cached_property
    def rare_rows_seen(self) -> int | None:
        """A classifier's rows outside the commonest class, if too few for a sequential decision.

        Until the rare class turns up, the fit that gives it less probability wins every row.
        """
        y = next((fit.y for fit in self.fits if is_classifier(fit)), None)
        if self.policy.test != "sequential" or y is None or self.timeline or self.gains is None:
            return None
        seen = len(y) - int(np.bincount(ObservedClasses.of(y).actual).max())
        settled = self.gains.barred_rows or self.gains.identical
        return seen if seen < FEWEST_RARE_ROWS and not settled else None

    @cached_property
    def test(self) -> PairedTest:
        """Of the gain plus the margin: the lead that a promotion needs."""
        if self.groupings:
            test = self.groupings[0].test
            return test if self.rare_rows_seen is None else undecided(test)
        old, new = self.scores
        same = math.isclose(old, new, rel_tol=1e-15)
        return PairedTest(0.0 if same else direction(self.objective) * (new - old), steps=0)

    @cached_property
    def margin(self) -> float:
        """0 unless the policy tests for non-inferiority. A bare mean can prove nothing."""
        if self.policy.margin is None or self.gains is None:
            return 0.0
        return in_units(self.policy.margin, self.scores[0], self.champion, self.objective)

    @property
    def min_effect(self) -> float:
        floor = self.policy.min_effect
        if not isinstance(floor, str):
            return floor
        return in_units(floor, self.scores[0], self.champion, self.objective, floor=True)

    @property
    def superiority(self) -> "Pair":
        """The same pair with no margin, whose test is of the gain itself."""
        return self._without_margin if self.margin else self

    @cached_property
    def _without_margin(self) -> "Pair":
        return replace(self, policy=self.policy.model_copy(update={"margin": None}))

    @cached_property
    def sliced_columns(self) -> SlicedColumns:
        if self.gains is None:
            return SlicedColumns([], [], [])
        return sliced_columns(self.champion.rows, self.policy, self.aligned.disputed)

    @cached_property
    def slicings(self) -> tuple[Slicing, ...]:
        return tuple(map(self._slicing, self.sliced_columns.listed))

    @cached_property
    def own_slicings(self) -> tuple[Slicing, ...]:
        return tuple(self._with_own_gains(self.slicings))

    def searched_slicings(self) -> Iterator[Slicing]:
        """One at a time, since each holds a number for every row."""
        return self._with_own_gains(map(self._slicing, self.sliced_columns.searched))

    def _slicing(self, column: str) -> Slicing:
        assert self.gains is not None
        return Slicing.of(column, self.gains, self.plain_steps)

    def _with_own_gains(self, slicings: Iterable[Slicing]) -> Iterator[Slicing]:
        """With each slice's own metric, where that is not just its part in the whole one."""
        if not METRICS[self.objective].of_whole_sample:
            yield from slicings
            return
        for each in slicings:
            guarded = each.column in self.policy.guard_slices
            gains = own_gains(self.fits, self.objective, each.of_row, guarded=guarded)
            if guarded or not np.isnan(gains).all():
                yield each.with_gains(gains)

    @cached_property
    def mc_se(self) -> float:
        """Of the difference in elpd; NaN when neither fit has replicates."""
        known = [se for se in map(elpd_mc_se, self.fits) if not math.isnan(se)]
        return math.hypot(*known) if known else math.nan

    @property
    def reaches_min_effect(self) -> bool:
        """Whether the gain reaches `min_effect`: 10 - 9.9 reaches 0.1, though it rounds lower."""
        if self.gains is not None:
            return self.test.delta + self.gains.resolution >= self.min_effect
        return self.test.delta >= self.min_effect * (1 - 1e-12)
