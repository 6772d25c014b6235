"""Gains with their intervals, one to a line, against zero."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from app.dashboard.plots.axes import PlotAxis, number_axis
from app.dashboard.wording import signed, signed_percent
from gate import Verdict

# A loss this many times the size of the other lines is left off the scale.
_DWARFING = 5


@dataclass(frozen=True)
class Estimate:
    label: str
    delta: float
    ci: tuple[float, float]
    # The champion's score, where the gain can be stated as a share of it.
    base: float = math.nan
    blocks: bool = False

    @property
    def style(self) -> str:
        """Only an interval that is clear of zero earns a solid mark."""
        if self.ci[0] > 0:
            return "better"
        return "worse" if self.ci[1] < 0 or self.delta == -math.inf else "unclear"


@dataclass(frozen=True)
class Line:
    estimate: Estimate
    # Percentages along the axis; None where there is nothing to draw.
    point: float | None
    span: tuple[float, float] | None
    text: str
    detail: str
    # It lies beyond the left end of the axis.
    off_scale: bool


@dataclass(frozen=True)
class Forest:
    lines: Sequence[Line]
    axis: PlotAxis
    zero: float
    floor: float | None
    relative: bool


def forest(estimates: Sequence[Estimate], floor: float = 0.0, relative: bool = False) -> Forest:
    """`relative` draws shares of the champion's score, if every estimate has one."""
    relative = relative and all(each.base > 0 for each in estimates)
    scaled = [
        [100 * (value / each.base) if relative else value for value in (each.delta, *each.ci)]
        for each in estimates
    ]
    axis = number_axis(_in_scale(scaled), [0, floor], margin=0.08, unit="%" if relative else "")
    lines = [
        Line(
            each,
            None if math.isnan(point) else axis.percent(point),
            None
            if math.isnan(low) or math.isnan(high)
            else (axis.percent(low), axis.percent(high)),
            signed_percent(each.delta / each.base) if relative else signed(each.delta),
            f"{signed(each.delta)} per row" if relative else _interval(each.ci),
            point < axis.low,
        )
        for each, (point, low, high) in zip(estimates, scaled, strict=True)
    ]
    return Forest(lines, axis, axis.percent(0), axis.percent(floor) if floor else None, relative)


def gains_forest(verdicts: Sequence[Verdict]) -> Forest:
    floor = verdicts[0].required_gain
    return forest([Estimate(each.challenger, each.delta, each.ci) for each in verdicts], floor)


def _in_scale(lines: list[list[float]]) -> list[list[float]]:
    """Each is a gain and its interval. One very large loss would squeeze the others to a dot."""
    sizes = [max((abs(v) for v in line if math.isfinite(v)), default=0.0) for line in lines]
    gains = (size for size, line in zip(sizes, lines, strict=True) if line[0] >= 0)
    usual = max([statistics.median_low(sizes), *gains])
    return [line for line in lines if not line[0] < -_DWARFING * usual] if usual else lines


def _interval(ci: tuple[float, float]) -> str:
    return (
        "no interval"
        if math.isnan(ci[0]) or ci[1] == math.inf
        else f"{signed(ci[0])} to {signed(ci[1])}"
    )
