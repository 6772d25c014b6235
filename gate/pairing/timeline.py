"""A trial's whole run, past and present, as one sum for each time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from gate.pairing.gains import Gains, with_margin
from gate.pairing.look import PastSteps, by_time
from gate.pairing.steps import Dependence, Steps
from gate.policy import Policy
from scoring.arrays import FloatArray
from scoring.rows import Rows

# Luck that lasts for no more than this share of a series is within what its cosines allow for.
_BRIEF = 1 / 8


@dataclass(frozen=True, eq=False)
class Timeline:
    """`gains` and `steps` have one row for each time."""

    gains: Gains
    steps: Steps
    rows: int
    # The objective's mean for the champion and for the challenger.
    scores: tuple[float, float]
    # The rows that came as traces, by time.
    recent: Steps
    # Each time's weight over the mean.
    shares: FloatArray

    @classmethod
    def of(
        cls, past: PastSteps, present: PastSteps, gains: Gains, rows: Rows, policy: Policy
    ) -> "Timeline":
        """`present`, `gains` and `rows` are of the traces."""
        sums = by_time(past, present)
        judged = sums.weight > 0
        weight, gain = sums.weight[judged], sums.gain[judged]
        barred = int(sums.barred_rows.sum())
        constant = gains.constant and not barred and np.ptp(gain / weight) <= 1e3 * gains.resolution
        whole = replace(
            gains,
            values=gain / weight.mean(),
            mean=float(gain.sum() / weight.sum()),
            constant=bool(constant),
            barred_rows=barred,
        )
        stated = policy.independent or policy.cluster is not None
        dependence: Dependence = "independent" if stated else "series"
        assert rows.time is not None
        times = Rows.build(len(weight), sums.time[judged].astype(rows.time.dtype))
        times = replace(times, weights=weight / sums.rows[judged])
        recent, of_row = np.unique(present.time, return_inverse=True)
        old, new = (
            float(each.sum() / weight.sum())
            for each in (sums.champion_score, sums.challenger_score)
        )
        return cls(
            whole,
            Steps(times, "time", dependence, len(weight)),
            int(sums.rows.sum()),
            (old, new),
            Steps(rows, "time", dependence, len(recent), of_row),
            weight / weight.mean(),
        )

    def with_margin(self, margin: float) -> "Timeline":
        return replace(self, gains=with_margin(self.gains, margin, self.shares))

    def recentred(self, gains: Gains) -> Gains:
        """The traces' gains about the whole run's mean. Fewer rows give it a cautious SE."""
        if math.isinf(self.gains.mean):
            return replace(gains, mean=self.gains.mean, barred_rows=self.gains.barred_rows)
        values = gains.values + self.recent.weighted(self.gains.mean - gains.mean)
        return replace(gains, values=values, mean=self.gains.mean)

    def covers(self, groups: Steps) -> bool:
        """Whether groups come and go so quickly that the test on time steps allows for their luck.

        Tested by themselves, the few that the traces hold would cap the evidence for good.
        """
        if groups.of_row is None or self.recent.of_row is None or groups.unit == "seed":
            return False
        first, last = np.full(groups.count, self.recent.count), np.zeros(groups.count, np.intp)
        np.minimum.at(first, groups.of_row, self.recent.of_row)
        np.maximum.at(last, groups.of_row, self.recent.of_row)
        span = float(np.mean((last - first + 1)[groups.of_row]))
        passing = groups.unit == "origin" or 2 * span <= self.recent.count
        return passing and span <= _BRIEF * self.steps.count
