"""The paired test: is the mean gain more than noise?"""

import math
from dataclasses import dataclass
from typing import Literal

from gate.checks.base import Finding, Objection, Remark, check
from gate.checks.effect import rows_lacking
from gate.checks.multiplicity import unadjusted_level
from gate.checks.paired_sequential import (
    awaiting_rare_rows,
    e_threshold,
    e_value_text,
    past_caveats,
)
from gate.codes import CaveatCode, ReasonCode
from gate.pairing.first_win import first_win
from gate.pairing.gains import Gains, with_margin
from gate.pairing.pair import Pair
from gate.pairing.significance import paired_test, serial_lines, tested_steps
from gate.pairing.steps import Unit
from gate.reuse.accounting import Adjustment
from gate.stats.variance import (
    FEWEST_TERMS,
    LONG_SERIES,
    cosine_terms,
    lag1_autocorrelation,
    unbiased_terms,
)
from gate.wording import amount, counted, gain_text, p_text, scale_text
from scoring.classification import FEWEST_CASES
from scoring.objectives import is_classifier
from scoring.wire import Number, Record

_FOR_EXACT_ZEROS = (
    ", or name `brier` or `auc` as the `objective` if exact zeros are its nature, as a forest's are"
)


class GroupingEvidence(Record):
    step_unit: Unit
    step_column: str | None
    steps: int
    p_value: Number


class PairedEvidence(Record):
    test: Literal["auto", "paired_t", "newey_west", "sequential"]
    champion_score: Number
    challenger_score: Number
    delta: Number
    se: Number
    statistic: Number
    df: Number
    p_value: Number
    ci: tuple[Number, Number]
    rows: int
    steps: int
    step_unit: Unit
    # The column whose values are the steps.
    step_column: str | None = None
    # The other groupings that the rows have, under which the difference is clearer.
    other_groupings: tuple[GroupingEvidence, ...] = ()
    # The factor on the SE for the luck that rows share through those.
    widening: Number = 1.0
    # What the verdict's `level` was multiplied by; under 1 for a short series.
    level_share: Number = 1.0
    # Under `sequential`: the evidence that the challenger is better, and what a win needs.
    e_value: Number = math.nan
    e_threshold: Number = math.nan
    # Under `sequential`, outside a trial: how many steps it would first have won on.
    first_won: int | None = None
    # Whether the steps were taken as a series, not as independent.
    series: bool
    lag: int | None
    lag1_autocorr: Number
    # Whether the p-value is that of the steps capped at their median size.
    capped: bool
    # The steps' skewness over sqrt(steps), which `auto` allows for; 0 under the other tests.
    skew: Number
    # With fewer cosines; given only for gains that are too persistent for the usual number.
    cautious_p_value: Number
    # Rows with a score of -inf for the challenger alone, the champion alone, and both.
    challenger_impossible: int
    champion_impossible: int
    both_impossible: int


@dataclass(frozen=True)
class _Persistence:
    """Of gains that swing so slowly that the usual cosines understate their variance."""

    steps: int
    lag1_autocorr: float
    # Of the `auto` test on fewer cosines; NaN under another test, or with none to spare.
    cautious_p_value: float


@check("Paired test")
def check_paired(pair: Pair, adjustment: Adjustment) -> Finding:
    gains, test = pair.gains, pair.test
    if gains is None:
        return _scalar_only(pair)
    if pair.timeline:
        gains = pair.timeline.gains
    persistence = _excess_persistence(pair)
    threshold = e_threshold(pair, adjustment)
    offline = pair.policy.test == "sequential" and not pair.look
    evidence = PairedEvidence(
        test=pair.policy.test,
        champion_score=pair.scores[0],
        challenger_score=pair.scores[1],
        rows=pair.timeline.rows if pair.timeline else len(gains.values),
        e_threshold=threshold,
        first_won=first_win(pair, 2 / threshold) if offline else None,
        step_unit=tested_steps(pair.steps, pair.policy).unit,
        step_column=pair.steps.column,
        other_groupings=tuple(
            GroupingEvidence(
                step_unit=each.steps.unit,
                step_column=each.steps.column,
                steps=each.test.steps,
                p_value=each.test.p_value,
            )
            for each in pair.groupings[1:]
        ),
        widening=pair.steps.widening,
        cautious_p_value=persistence.cautious_p_value if persistence else math.nan,
        challenger_impossible=gains.barred_rows,
        champion_impossible=gains.champion_impossible,
        both_impossible=gains.both_impossible,
        **vars(test) | {"delta": pair.superiority.test.delta, "ci": gain_interval(pair)},
    )
    note = e_value_text(pair, threshold, evidence.first_won)
    message, objection = awaiting_rare_rows(pair) or _interpret(pair, gains, note)
    if not objection:
        message, objection = _slow_swing(pair, adjustment, persistence, message)
    if not objection and not pair.margin:
        message, objection = _few_cases(pair, adjustment, message)
    caveats = (
        *_short_series(pair, persistence),
        *_impossible_rows(pair, gains),
        *past_caveats(pair),
    )
    if not test.ran:
        return Finding("unavailable", message, evidence, objection, caveats)
    return Finding("failed" if objection else "passed", message, evidence, objection, caveats)


def _interpret(pair: Pair, gains: Gains, note: str) -> tuple[str, Objection | None]:
    test, alpha = pair.test, pair.policy.alpha
    if gains.barred_rows:
        rows = pair.timeline.steps.rows if pair.timeline else pair.champion.rows
        first = rows.describe(gains.values == -math.inf)[0]
        return (
            f"The challenger's `{pair.objective}` is infinitely bad on "
            f"{counted(gains.barred_rows, 'row')} where the champion's is finite (first: {first})",
            Objection(
                ReasonCode.IMPOSSIBLE_OUTCOME,
                "it called an outcome impossible that then happened",
                "give every possible outcome some probability"
                + (_FOR_EXACT_ZEROS if is_classifier(pair.challenger) else ""),
            ),
        )
    if not test.ran:
        return _untested(pair, gains)
    if gains.identical and not pair.margin:
        remedy = "check that the intended predictions were sent"
        message = f"Both fits have the same `{pair.objective}` on every row"
        return message, Objection(ReasonCode.IDENTICAL, "the two score alike on every row", remedy)
    column = pair.steps.column
    each = f", one for each `{column}`" if column else ""
    lower, upper = gain_interval(pair)
    interval = f"{100 * (1 - alpha):g}% interval {amount(lower)} to {amount(upper)}"
    if test.ci == (-math.inf, math.inf):
        interval = "too few for an interval"
    message = (
        f"The gain in `{pair.objective}`{scale_text(pair.policy.scale)} is "
        f"{gain_text(pair.superiority.test.delta, pair.objective)} over "
        f"{counted(test.steps, 'step')}{each} ({interval}, {p_text(test.p_value)}"
        f"{note})"
    )
    return _against_margin(pair, message) if pair.margin else _against_zero(pair, message)


def _against_zero(pair: Pair, message: str) -> tuple[str, Objection | None]:
    test, alpha, column = pair.test, pair.policy.alpha, pair.steps.column
    if test.p_value >= alpha:
        gist = f"the difference is within noise ({p_text(test.p_value)})"
        remedy = "score more steps" if test.delta > 0 else "improve the model before trying again"
        if column and pair.steps.unit != "cluster":
            gist = f"over {test.steps:,} values of `{column}`, {gist}"
            if test.delta > 0:
                remedy = (
                    f"rows of one `{column}` count as one, so score more of its values, or set "
                    "`cluster` or `independent` if they share no luck"
                )
        if pair.look:
            remedy = "let the trial run on"
        objection = Objection(ReasonCode.NOT_SIGNIFICANT, gist, remedy)
        return f"{message}, which is within noise at `alpha` {alpha:g}", objection
    if test.delta < 0:
        gist = f"it is worse by {gain_text(-test.delta, pair.objective)} ({p_text(test.p_value)})"
        remedy = "look at the steps and slices where it loses most"
        return f"{message}, so the champion is better", Objection(ReasonCode.WORSE, gist, remedy)
    return message, None


def gain_interval(pair: Pair) -> tuple[float, float]:
    """It lies above the margin's loss exactly when the test finds the challenger no worse."""
    lower, upper = pair.test.ci
    return lower - pair.margin, upper - pair.margin


def _against_margin(pair: Pair, message: str) -> tuple[str, Objection | None]:
    test, margin = pair.test, f"the margin of {amount(pair.margin)}"
    if test.p_value >= pair.policy.alpha:
        gist = f"it may be worse by more than {margin} ({p_text(test.p_value)})"
        remedy = "score more steps" if test.delta > 0 else "improve the model before trying again"
        objection = Objection(ReasonCode.NOT_SIGNIFICANT, gist, remedy)
        return f"{message}, which does not rule out a loss beyond {margin}", objection
    if test.delta < 0:
        gist = f"it is worse by more than {margin} ({p_text(test.p_value)})"
        remedy = "look at the steps and slices where it loses most"
        return f"{message}, a loss beyond {margin}", Objection(ReasonCode.WORSE, gist, remedy)
    return f"{message}, which rules out a loss beyond {margin}", None


def _untested(pair: Pair, gains: Gains) -> tuple[str, Objection]:
    if gains.shortage is None:
        gist = "one step cannot be tested"
        return "One step gives no test", Objection(ReasonCode.NO_TEST, gist, "score more steps")
    gist = f"{gains.shortage}, too few to decide on `{pair.objective}`"
    remedy = "let the trial run on" if pair.look else "score more rows of that class"
    message = f"No test can run, since {gains.shortage} and `{pair.objective}` needs {FEWEST_CASES}"
    return message, Objection(ReasonCode.TOO_FEW_CASES, gist, remedy)


def _few_cases(pair: Pair, adjustment: Adjustment, message: str) -> tuple[str, Objection | None]:
    if not (lacking := rows_lacking(pair, unadjusted_level(pair, adjustment))):
        return message, None
    gist = "a few lost cases of the rarer class would undo its lead"
    remedy = "let the trial run on" if pair.look else f"score {counted(lacking, 'more row')}"
    message += f", but {gist}, and so few may not have shown"
    return message, Objection(ReasonCode.TOO_FEW_CASES, gist, remedy)


def _scalar_only(pair: Pair) -> Finding:
    old, new = pair.scores
    bare = any(fit.scores.scalar is not None for fit in pair.fits)
    remedy = "send one prediction or score per row" if bare else "choose a pointwise `objective`"
    return Finding(
        "unavailable",
        f"The challenger's mean `{pair.objective}` is {amount(new)} and the champion's "
        f"{amount(old)}, but with no score per row the difference cannot be tested",
        objection=Objection(
            ReasonCode.SCALAR_ONLY,
            "a difference of two means cannot be tested",
            f"{remedy}, or have an admin review it",
        ),
    )


def _excess_persistence(pair: Pair) -> _Persistence | None:
    """None unless the steps are a series that is short for its persistence."""
    gains, steps, policy = pair.gains, pair.steps, pair.policy
    if pair.timeline and steps.unit == "time":
        gains, steps = pair.timeline.gains, pair.timeline.steps
    if gains is None or gains.barred_rows or gains.constant or gains.negligible or steps.count < 2:
        return None
    sums = steps.sums(gains.values)
    lag1, usual = float(lag1_autocorrelation(sums)), cosine_terms(steps.count)
    usable = unbiased_terms(lag1, steps.count)
    if usable >= usual or not serial_lines(sums[None, :], steps, policy)[0]:
        return None
    terms, p_value = max(FEWEST_TERMS, int(usable)), math.nan
    if policy.test == "auto" and terms < usual:
        weights = pair.timeline.shares if pair.timeline and steps.unit == "time" else steps.weights
        p_value = paired_test(
            with_margin(gains, pair.margin, weights), steps, policy, terms
        ).p_value
    return _Persistence(steps.count, lag1, p_value)


def _slow_swing(
    pair: Pair, adjustment: Adjustment, persistence: _Persistence | None, message: str
) -> tuple[str, Objection | None]:
    """A win on a short or very persistent series must reach a lower level, on fewer cosines."""
    test, p_value = pair.test, adjustment.p_adjusted
    level = adjustment.level * test.level_share
    cautious = math.nan
    if persistence:
        inflation = p_value / test.p_value if test.p_value else 1.0
        cautious = min(persistence.cautious_p_value * inflation, 1.0)
    if test.level_share < 1:
        short = "short for its persistence" if test.steps >= LONG_SERIES else "so short"
        message += f", where a series {short} must reach p < {level:.3g}"
        message += f" after adjustment, which gives {p_value:.3g}" if p_value > test.p_value else ""
    if p_value >= adjustment.level or not (p_value >= level or cautious >= level):
        return message, None
    if p_value < level:
        p_value = cautious
        message += (
            f", but allowing for a lag-1 autocorrelation of {test.lag1_autocorr:.2f} gives "
            f"{p_text(cautious)}, which misses the level of {level:.3g}"
        )
    gist = (
        f"its lead over {counted(test.steps, 'step')} could be one slow swing "
        f"({p_text(p_value)}, where {level:.3g} is needed)"
    )
    remedy = "score a longer period, or set `independent` if no step shares luck with the next"
    return message, Objection(ReasonCode.SLOW_SWING, gist, remedy)


def _short_series(pair: Pair, persistence: _Persistence | None) -> list[Remark]:
    if persistence is None:
        return []
    message = (
        f"{counted(persistence.steps, 'step')} are few for gains as persistent as those of "
        f"'{pair.challenger.name}' (lag-1 autocorrelation {persistence.lag1_autocorr:.2f}), so "
        "the p-value may be too small and the interval too narrow; score a longer period."
    )
    return [Remark(code=CaveatCode.SHORT_SERIES, message=message)]


def _impossible_rows(pair: Pair, gains: Gains) -> list[Remark]:
    alone, both = gains.champion_impossible, gains.both_impossible
    if not alone + both:
        return []
    message = (
        f"'{pair.champion.name}' called the outcome impossible on {counted(alone + both, 'row')}: "
        f"{alone:,} count as a gain of at least 10 for '{pair.challenger.name}', and the {both:,} "
        "where both did as no gain."
    )
    return [Remark(code=CaveatCode.CHAMPION_IMPOSSIBLE, message=message)]
