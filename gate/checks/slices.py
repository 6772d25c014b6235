"""The gain in each slice, and whether a guarded one got significantly worse."""

import math

import numpy as np

from gate.breakdown import value_name
from gate.checks.base import Finding, Objection, Remark, check
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.gains import Gains
from gate.pairing.margins import allowance, rows_needed, win_needs_cases
from gate.pairing.pair import Pair
from gate.pairing.slice_gains import rows_by_slice
from gate.pairing.slicing import SliceTests, Slicing, slice_labels, slice_tests
from gate.pairing.small_slices import loss_p_values
from gate.policy import Amount
from gate.reuse.accounting import Adjustment
from gate.stats.multiplicity import holm
from gate.wording import amount, counted, gain_text, p_text, scale_text
from scoring.arrays import BoolArray, FloatArray, IntArray
from scoring.classification import FEWEST_CASES
from scoring.metrics import METRICS
from scoring.objectives import mean_score
from scoring.wire import Number, Record

MOST_LISTED = 60
HARMS_TOLD = 3
_HARM_LEVEL = 0.05


class SliceHarm(Record):
    # The slice's value, with the name that the rows give it.
    label: str
    champion_score: Number
    challenger_score: Number
    # Such as "accuracy fell from 63% to 49%"; empty where a score is not finite.
    change: str


class SliceGain(Record):
    value: str
    rows: int
    steps: int
    delta: Number
    ci: tuple[Number, Number]
    p_value: Number
    # Holm over the slices of all guarded columns; null in the other columns.
    p_adjusted: Number
    blocks: bool
    # Only of the three clearest harms, and not where the challenger is worse on the whole.
    harm: SliceHarm | None = None

    def is_clear_harm(self, tried: int) -> bool:
        """By Bonferroni, over that many slices."""
        return self.blocks or (self.delta < 0 and self.p_value * tried < _HARM_LEVEL)


class ColumnSlices(Record):
    column: str
    guarded: bool
    # How many slices there are. Past 60, the worst and the best are listed.
    count: int
    slices: tuple[SliceGain, ...]


class SlicesEvidence(Record):
    columns: tuple[ColumnSlices, ...]
    # Guarded slices that are significantly worse, and those that have too few steps for a test.
    blocking: int
    untested: int
    # Under `prove_guards`: those that are not shown to be within `slice_margin`.
    unproven: int = 0
    # Those of the columns that were searched, showed no clear harm, and are not listed.
    unlisted: int = 0
    passed: bool

    @property
    def tried(self) -> int:
        return self.unlisted + sum(each.count for each in self.columns)

    @property
    def harmed(self) -> list[tuple[str, SliceGain]]:
        """The slices whose own interval is below zero, with their column, the clearest first."""
        found = [
            (column.column, each)
            for column in self.columns
            for each in column.slices
            if column.count > 1 and (each.blocks or each.ci[1] < 0 or each.delta == -math.inf)
        ]
        return sorted(found, key=lambda each: (not each[1].blocks, each[1].p_value))


@check("Slices")
def check_slices(pair: Pair, _: Adjustment) -> Finding:
    gains, policy, slicings = pair.gains, pair.policy, pair.own_slicings
    if gains is None or not slicings:
        return Finding("unavailable", "It needs a score per row and a column that groups rows")
    tests = {each.column: _tests(each, gains, pair) for each in slicings}
    guarded = [each for each in slicings if each.column in policy.guard_slices]
    margin = policy.slice_margin
    eased, guard_tests = guarded, tests
    if margin:
        eased = [
            each.with_gains(
                each.values + allowance(margin, pair.champion, pair.objective, each.of_row)
            )
            for each in guarded
        ]
        guard_tests = {each.column: _tests(each, gains, pair) for each in eased}
    adjusted = _adjusted(eased, guard_tests)
    unproven = [
        f"{own.column}={name}"
        for own, leads in zip(guarded, eased, strict=True)
        if policy.prove_guards
        for name in own.names(_unproven(own, leads, gains, pair))
    ]
    evidence = SlicesEvidence(
        columns=tuple(
            _column(each, tests[each.column], adjusted.get(each.column), policy.alpha)
            for each in slicings
        ),
        blocking=(blocking := sum(int((p < policy.alpha).sum()) for p in adjusted.values())),
        untested=sum(int(np.isnan(p).sum()) for p in adjusted.values()),
        unproven=len(unproven),
        passed=not blocking
        and not unproven
        and not any(np.isnan(p).all() for p in adjusted.values()),
    )
    if not (pair.test.delta < 0 and pair.test.p_value < policy.alpha):
        evidence = _with_harms(_with_searched(evidence, gains, pair), pair)
    if not guarded:
        return Finding("info", _overview(slicings, evidence, pair), evidence)
    if unproven and not blocking:
        gist = f"it may be worse in {unproven[0]} than `slice_margin` allows"
        message = (
            f"`prove_guards` asks for proof that no slice loses over {_margin_text(margin)}, and "
            f"{counted(len(unproven), 'slice')} cannot give it, first {unproven[0]}"
        )
        remedy = "score more rows of them, or widen `slice_margin`"
        return Finding(
            "failed", message, evidence, Objection(ReasonCode.SLICE_UNPROVEN, gist, remedy)
        )
    untested = [(each, np.flatnonzero(np.isnan(adjusted[each.column]))) for each in guarded]
    if evidence.passed and METRICS[pair.objective].of_classes:
        count = sum(len(each.rows) for each in guarded)
        if collapse := _collapse(evidence, untested, pair, pair.policy.alpha / count):
            return collapse
    names = [f"{each.column}={name}" for each, at in untested for name in each.names(at[:3])]
    return _guard(evidence, adjusted, margin, pair.objective, names[:3])


def _collapse(
    evidence: SlicesEvidence, untested: list[tuple[Slicing, IntArray]], pair: Pair, level: float
) -> Finding | None:
    """So few cases cannot prove harm, but what they show must not pass unseen."""
    losses = [
        (p_value, each.column, name)
        for each, at in untested
        for p_value, name in zip(loss_p_values(pair, each, at), each.names(at), strict=True)
        if p_value < level
    ]
    if not losses:
        return None
    p_value, column, name = min(losses)
    message = (
        f"In {column}={name}, {_harm(pair, column, name).change} (roughly {p_text(p_value)}, "
        f"since it has under {FEWEST_CASES} rows of a class)"
    )
    gist = f"it seems much worse in {column}={name}"
    remedy = "score more rows of that slice, or have an admin review it"
    objection = Objection(ReasonCode.SMALL_SLICE_WORSE, gist, remedy)
    return Finding("failed", message, evidence.model_copy(update={"passed": False}), objection)


def _with_searched(evidence: SlicesEvidence, gains: Gains, pair: Pair) -> SlicesEvidence:
    """Among so many, some slice would lose by luck, so only a clear harm gets its column listed."""
    searched = [
        _column(each, _tests(each, gains, pair), None, pair.policy.alpha)
        for each in pair.searched_slicings()
    ]
    tried = evidence.tried + sum(each.count for each in searched)
    harmed = (each for each in searched if any(s.is_clear_harm(tried) for s in each.slices))
    columns = (*evidence.columns, *harmed)
    unlisted = tried - sum(each.count for each in columns)
    return evidence.model_copy(update={"columns": columns, "unlisted": unlisted})


def _with_harms(evidence: SlicesEvidence, pair: Pair) -> SlicesEvidence:
    clearest = {(column, each.value) for column, each in evidence.harmed[:HARMS_TOLD]}

    def told(column: str, each: SliceGain) -> SliceGain:
        if (column, each.value) not in clearest:
            return each
        return each.model_copy(update={"harm": _harm(pair, column, each.value)})

    columns = (
        each.model_copy(update={"slices": tuple(told(each.column, s) for s in each.slices)})
        for each in evidence.columns
    )
    return evidence.model_copy(update={"columns": tuple(columns)})


def _harm(pair: Pair, column: str, value: str) -> SliceHarm:
    rows = pair.champion.rows
    labels = slice_labels(rows, column)
    inside = labels.codes == labels.names.index(value).as_py()
    old, new = (mean_score(fit[inside], pair.objective) for fit in pair.fits)
    return SliceHarm(
        label=value_name(rows, column, inside, value),
        champion_score=old,
        challenger_score=new,
        change=_change(pair, old, new) if math.isfinite(old - new) and old != new else "",
    )


def _change(pair: Pair, old: float, new: float) -> str:
    """With as many digits as tell the two apart."""
    if METRICS[pair.objective].is_share:
        texts = ([f"{each:.{places}%}" for each in (old, new)] for places in range(18))
    else:
        texts = ([f"{float(f'{e:.{n}g}'):,.15g}" for e in (old, new)] for n in range(3, 18))
    start, end = next((each for each in texts if each[0] != each[1]), (repr(old), repr(new)))
    name = METRICS[pair.objective].title + scale_text(pair.policy.scale)
    return f"{name} {'fell' if new < old else 'rose'} from {start} to {end}"


def _unproven(own: Slicing, eased: Slicing, gains: Gains, pair: Pair) -> IntArray:
    """Each slice needs the proof that a `margin` does. All must pass, so none is adjusted."""
    alpha, anytime = pair.policy.alpha, pair.policy.test == "sequential"
    better, proven = (
        (each.totals > 0) & (_tests(each, gains, pair, anytime).p_value < alpha)
        for each in (own, eased)
    )
    better &= not win_needs_cases(pair.objective, pair.policy)
    slices = rows_by_slice(own.of_row)
    for at in np.flatnonzero(proven & ~better):
        rows = slices[at]
        values = own.values[rows] * len(rows) / own.weights[at]
        needed = rows_needed(values, eased.deltas[at], pair.challenger[rows], pair.objective, alpha)
        proven[at] = len(rows) >= needed
    return np.flatnonzero(~(proven | better))


def _margin_text(margin: Amount) -> str:
    return margin if isinstance(margin, str) else amount(margin)


def _tests(slicing: Slicing, gains: Gains, pair: Pair, anytime: bool = False) -> SliceTests:
    guarded = slicing.column in pair.policy.guard_slices
    chosen = np.ones(len(slicing.rows), np.bool_) if guarded else _listed(slicing, None)
    # Within one customer there is one step by customer, so the next grouping has to serve.
    usable = (each.steps for each in pair.groupings if slicing.splits(each.steps))
    return slice_tests(slicing, chosen, gains, next(usable, pair.steps), pair.policy, anytime)


def _adjusted(guarded: list[Slicing], tests: dict[str, SliceTests]) -> dict[str, FloatArray]:
    """One Holm family, in which a slice that gained enters as 1."""
    if not guarded:
        return {}
    raw = [np.maximum(tests[each.column].p_value, each.totals >= 0) for each in guarded]
    parts = np.split(holm(np.concatenate(raw)), np.cumsum([len(p) for p in raw])[:-1])
    return {each.column: part for each, part in zip(guarded, parts, strict=True)}


def _listed(slicing: Slicing, blocks: BoolArray | None) -> BoolArray:
    listed = np.ones(len(slicing.rows), dtype=np.bool_)
    if len(listed) > MOST_LISTED:
        # Slices with no gain go to the middle, which is not listed.
        known = slicing.deltas[np.isfinite(slicing.deltas)]
        middle = np.median(known) if len(known) else 0
        order = np.argsort(
            np.where(np.isnan(slicing.deltas), middle, slicing.deltas), kind="stable"
        )
        # Small slices are the extreme ones by luck, and must not crowd out a large one that lost.
        losses = np.where(slicing.totals < 0, slicing.totals / np.sqrt(slicing.weights), 0)
        clearest = np.argpartition(losses, HARMS_TOLD)[:HARMS_TOLD]
        order = order[np.argsort(~np.isin(order, clearest[losses[clearest] < 0]), kind="stable")]
        if blocks is not None:
            order = order[np.argsort(~blocks[order], kind="stable")]
        listed[order[MOST_LISTED // 2 : -MOST_LISTED // 2]] = False
    return listed


def _column(
    slicing: Slicing, tests: SliceTests, adjusted: FloatArray | None, alpha: float
) -> ColumnSlices:
    listed = np.flatnonzero(_listed(slicing, None if adjusted is None else adjusted < alpha))
    slices = tuple(
        SliceGain(
            value=name,
            rows=int(slicing.rows[at]),
            steps=int(tests.steps[at]),
            delta=slicing.totals[at] / slicing.weights[at],
            ci=(tests.lower[at], tests.upper[at]),
            p_value=tests.p_value[at],
            p_adjusted=np.nan if adjusted is None else adjusted[at],
            blocks=adjusted is not None and bool(adjusted[at] < alpha),
        )
        for at, name in zip(listed, slicing.names(listed), strict=True)
    )
    return ColumnSlices(
        column=slicing.column, guarded=adjusted is not None, count=len(slicing.rows), slices=slices
    )


def _overview(slicings: tuple[Slicing, ...], evidence: SlicesEvidence, pair: Pair) -> str:
    parts = (
        f"{np.count_nonzero(each.totals > 0):,} of {np.count_nonzero(~np.isnan(each.totals)):,} "
        f"by `{each.column}`"
        for each in slicings
    )
    message = f"Slices in which the challenger is ahead: {', '.join(parts)}"
    if harmed := len(evidence.columns) - len(slicings):
        searched = counted(len(pair.sliced_columns.searched), "more column")
        return f"{message}; a search of {searched} found harm in {harmed}"
    if evidence.unlisted:
        return f"{message}; the other columns' {evidence.unlisted:,} slices show no clear harm"
    return message


def _guard(
    evidence: SlicesEvidence,
    adjusted: dict[str, FloatArray],
    margin: Amount,
    objective: str,
    untested: list[str],
) -> Finding:
    of_classes = METRICS[objective].of_classes
    needs = f"two steps and {FEWEST_CASES} rows of each class" if of_classes else "two steps"
    if evidence.blocking:
        blocked = [(c.column, s) for c in evidence.columns for s in c.slices if s.blocks]
        column, worst = min(blocked, key=lambda each: (each[1].p_adjusted, each[1].delta))
        where = f"{column}={worst.value}"
        message = (
            f"The challenger is significantly worse in {counted(evidence.blocking, 'slice')}"
            f", most clearly in {where} ({gain_text(worst.delta, objective)}, Holm "
            f"{p_text(worst.p_adjusted)})"
        )
        remedy = "mend the model there, or take the column out of `guard_slices`"
        objection = Objection(
            ReasonCode.SLICE_WORSE, f"it is significantly worse in {where}", remedy
        )
        return Finding("failed", message, evidence, objection)
    if not evidence.passed:
        column = next(name for name, p in adjusted.items() if np.isnan(p).all())
        message = f"No slice of the guarded column `{column}` has the {needs} that a test needs"
        remedy = "guard a column whose values span several steps"
        gist = "its guarded slices could not be tested"
        objection = Objection(ReasonCode.SLICES_UNAVAILABLE, gist, remedy)
        return Finding("unavailable", message, evidence, objection)
    tested = sum(len(p) for p in adjusted.values()) - evidence.untested
    message = f"Of {counted(tested, 'guarded slice')}, none is significantly worse"
    message += f" than `slice_margin` {_margin_text(margin)} allows" if margin else ""
    message += f"; {evidence.untested:,} more could not be tested" if evidence.untested else ""
    warning = (
        f"A slice needs {needs} to be tested, which leaves {evidence.untested:,} of the "
        f"guarded slices unguarded, such as {', '.join(untested)}; score more steps of them."
    )
    caveats = (
        (Remark(code=CaveatCode.SLICES_UNTESTED, message=warning),) if evidence.untested else ()
    )
    return Finding("passed", message, evidence, caveats=caveats)
