"""Where the difference comes from: the steps and slices that move it most."""

from collections.abc import Callable

import numpy as np

from gate.checks.base import Finding, Remark, check
from gate.codes import CaveatCode
from gate.pairing.gains import direction
from gate.pairing.pair import Pair
from gate.pairing.slicing import Slicing
from gate.reuse.accounting import Adjustment
from gate.wording import amount
from scoring.arrays import FloatArray, IntArray
from scoring.labels import Labels
from scoring.metrics import METRICS
from scoring.objectives import is_classifier
from scoring.series import series_keys
from scoring.wire import Number, Record

MOST_LISTED = 5
_SCALED = {metric.scales: name for name, metric in METRICS.items() if metric.scales}
_SCALED |= {name: metric.scaled_as for name, metric in METRICS.items() if metric.scaled_as}


class Driver(Record):
    label: str
    rows: int
    # Summed over its rows; for a metric of the whole sample, their part in its difference.
    gain: Number
    # Of the round's total gain: over 1 when the rest lean the other way, negative when it does.
    share: Number


class DriversEvidence(Record):
    total_gain: Number
    # Largest first, whether a gain or a loss.
    steps: tuple[Driver, ...]
    slices: tuple[Driver, ...]
    # Of timed rows: how many time steps there are, how many the challenger lost, and the worst.
    time_steps: int = 0
    lost_steps: int = 0
    worst_steps: tuple[Driver, ...] = ()


@check("Where the difference comes from")
def check_drivers(pair: Pair, _: Adjustment) -> Finding:
    gains, steps = pair.gains, pair.steps
    if gains is None or gains.barred_rows or gains.identical:
        return Finding("unavailable", "It needs a finite difference per row")
    # The rows of a metric of the whole sample average to it, so their sum has no meaning.
    unit = 1 / len(gains.values) if METRICS[pair.objective].of_whole_sample else 1.0
    mean = gains.mean if pair.timeline else pair.superiority.test.delta
    total = mean * len(gains.values) * unit
    values, slicings = gains.values, pair.slicings
    if (parts_of := METRICS[pair.objective].parts) and not pair.timeline:
        old, new = map(parts_of, pair.fits)
        values = steps.weighted(direction(pair.objective) * (new - old))
        slicings = tuple(each.with_gains(values) for each in slicings)
    cuts = [_Parts("steps", steps.sums(values) * unit, steps.sizes, steps.labels)]
    cuts += [
        _Parts(f"values of `{each.column}`", each.totals * unit, each.rows, _labeller(each))
        for each in slicings
        if len(each.rows) > 1 and each.column != steps.column
    ]
    largest = [parts.largest(total) for parts in cuts]
    slices = sorted((each for listed in largest[1:] for each in listed), key=lambda d: -abs(d.gain))
    evidence = DriversEvidence(
        total_gain=total, steps=tuple(largest[0]), slices=tuple(slices[:MOST_LISTED])
    )
    if (times := pair.plain_steps).unit == "time":
        losses = np.minimum(times.sums(values), 0) * unit
        lost = int(np.count_nonzero(losses))
        worst = _Parts("steps", losses, times.sizes, times.labels).largest(total)[:lost]
        found = {"time_steps": times.count, "lost_steps": lost, "worst_steps": tuple(worst)}
        evidence = evidence.model_copy(update=found)
    message = f"Of a total gain of {amount(total)}, the largest steps are {_listing(largest[0])}"
    if slices:
        message += f", and the largest slices {_listing(slices)}"
    concentration = (g.concentration(listed) for g, listed in zip(cuts, largest, strict=True))
    carried = next(filter(None, concentration), None)
    return Finding("info", message, evidence, caveats=_caveat(pair, carried))


class _Parts:
    def __init__(
        self, noun: str, totals: FloatArray, rows: IntArray, labels: Callable[[IntArray], list[str]]
    ) -> None:
        self.noun, self.totals, self.rows, self.labels = noun, totals, rows, labels
        self.sizes = np.abs(totals)

    def largest(self, total: float) -> list[Driver]:
        rest = max(len(self.sizes) - MOST_LISTED, 0)
        least = np.partition(self.sizes, rest)[rest]
        top = np.r_[np.flatnonzero(self.sizes > least), np.flatnonzero(self.sizes == least)]
        top = top[:MOST_LISTED]
        top = top[np.argsort(-self.sizes[top], kind="stable")]
        return [
            Driver(label=label, rows=rows, gain=gain, share=gain / total if total else np.nan)
            for label, rows, gain in zip(
                self.labels(top), self.rows[top].tolist(), self.totals[top].tolist(), strict=True
            )
        ]

    def concentration(self, largest: list[Driver]) -> str | None:
        """Names the few groups, if any, that carry the difference far beyond their size."""
        few = [each for each in largest if each.share > 0][: min(3, max(1, len(self.rows) // 8))]
        row_share = sum(each.rows for each in few) / self.rows.sum()
        share = sum(each.share for each in few)
        if share < 0.75 or row_share > 0.25:
            return None
        # Near a tie any step outweighs the total, so they must also stand out among all movement.
        movement = sum(abs(each.gain) for each in few) / self.sizes.sum()
        if movement < np.clip(4 * row_share, 0.2, 0.8):
            return None
        names = "; ".join(each.label for each in few)
        part = f"{share:.0%}" if share < 1 else "all"
        return f"{part} comes from {len(few)} of {len(self.rows):,} {self.noun} ({names})"


def _labeller(slicing: Slicing) -> Callable[[IntArray], list[str]]:
    return lambda slices: [f"{slicing.column}={name}" for name in slicing.names(slices)]


def _listing(drivers: list[Driver]) -> str:
    return "; ".join(f"{each.label} ({amount(each.gain)})" for each in drivers[:3])


def _caveat(pair: Pair, carried: str | None) -> tuple[Remark, ...]:
    if carried is None:
        return ()
    remedy = "check those rows before trusting it"
    if _natural_counts(pair):
        remedy = "for counts that span magnitudes, `scale: log` weighs them more evenly"
    if (scaled := _SCALED.get(pair.objective)) and _has_several_series(pair):
        remedy = f"the objective `{scaled}` weighs large and small series alike"
        remedy += ", as `scale: log` does for counts" if _natural_counts(pair) else ""
    message = f"Of the difference to '{pair.challenger.name}', {carried}; {remedy}."
    return (Remark(code=CaveatCode.CONCENTRATED, message=message),)


def _has_several_series(pair: Pair) -> bool:
    rows = pair.champion.rows
    several = any(len(each.rows) > 1 for each in pair.slicings if each.column in series_keys(rows))
    return rows.timed and several and not is_classifier(pair.champion)


def _natural_counts(pair: Pair) -> bool:
    y = pair.champion.y
    if y is None or isinstance(y, Labels) or pair.policy.scale == "log":
        return False
    return bool(y.min() >= 0 and y.max() > 1 and (y == np.round(y)).all())
