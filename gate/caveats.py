"""What a reader should know before trusting a comparison. None of it changes a verdict."""

from collections.abc import Iterator

from gate.checks.base import Remark
from gate.checks.calibration import LOW_COVERAGE, pit_remedy
from gate.codes import CaveatCode
from gate.pairing.pair import Pair
from gate.pairing.slicing import ATTRIBUTES_SEARCHED
from gate.verdict import TableRow
from gate.wording import amount, counted
from scoring.coverage import shared_band
from scoring.objectives import is_classifier
from scoring.rules.pit import pit_counts
from scoring.trace import Trace
from scoring.weights import relative_weights

_COLUMNS_NAMED = 20
_Caveats = Iterator[tuple[str, str]]


def caveats_of(pair: Pair, row: TableRow) -> list[Remark]:
    found = (*_of_fits(pair), *_of_log_scores(pair, row), *_of_size(pair, row))
    return [Remark(code=code, message=message) for code, message in found]


def _of_fits(pair: Pair) -> _Caveats:
    if pair.champion.conditioning == "in_sample":
        yield (
            CaveatCode.IN_SAMPLE,
            "In-sample scores favour the more flexible model; score held-out rows.",
        )
    intervals = (fit for fit in pair.fits if fit.scores.pit is not None and not is_classifier(fit))
    if any(fit.provenance == "plug_in" for fit in intervals):
        yield (
            CaveatCode.PLUG_IN,
            "Plug-in forecasts leave out parameter uncertainty, so their intervals tend to be too "
            "narrow; posterior draws carry it.",
        )
    if any(fit.kind == "scores" for fit in pair.fits):
        yield (
            CaveatCode.READY_MADE_SCORES,
            "Scores came ready-made, so the service could not check that all fits scored the same "
            "outcome on the same scale; predictions would let it.",
        )
    if disputed := [name for name in pair.aligned.disputed if name not in pair.policy.guard_slices]:
        yield (
            CaveatCode.COLUMNS_DISPUTED,
            f"The rows are not sliced by {', '.join(f'`{name}`' for name in disputed)}, on which "
            "the fits disagree; send a column that is about the rows with the observations.",
        )
    if skipped := pair.sliced_columns.skipped:
        names = ", ".join(f"`{name}`" for name in skipped[:_COLUMNS_NAMED])
        more = len(skipped) - _COLUMNS_NAMED
        yield (
            CaveatCode.COLUMNS_SKIPPED,
            f"Only the {ATTRIBUTES_SEARCHED} columns with the fewest values are searched for harm, "
            f"which leaves out {names}{f' and {more:,} more' if more > 0 else ''}; name any that "
            "matter in `guard_slices`.",
        )
    for fit in pair.fits:
        yield from _of_coverage(fit)
        yield from ((note.code, note.message) for note in fit.notes)


def _of_coverage(fit: Trace) -> _Caveats:
    band, pit = shared_band(fit), fit.scores.pit
    if band is None or pit is None or not (held := band.coverage(fit)) < LOW_COVERAGE * band.level:
        return
    remedy = pit_remedy(pit_counts(pit, relative_weights(fit.rows)))
    few_draws = ", or send more draws if it has very few" if fit.kind == "samples" else ""
    yield (
        CaveatCode.LOW_COVERAGE,
        f"The {band.name} of '{fit.name}' cover only {held:.0%} of outcomes; {remedy}{few_draws}.",
    )


def _of_log_scores(pair: Pair, row: TableRow) -> _Caveats:
    gains, name = pair.log_gains, pair.challenger.name
    if gains is None:
        return
    yield (
        CaveatCode.NOT_A_BAYES_FACTOR,
        "`lr` and the `evidence` tiers describe these rows; they are neither a Bayes factor nor "
        "an e-value.",
    )
    if row.delta_elpd * row.delta_crps > 0:
        ahead, behind = ("log score", "CRPS") if row.delta_elpd > 0 else ("CRPS", "log score")
        yield (
            CaveatCode.SCORES_DISAGREE,
            f"'{name}' is ahead by {ahead} and behind by {behind}; the log score weighs the tails "
            "and CRPS the bulk, so guard the other with `guard_objectives` if both matter.",
        )


def _of_size(pair: Pair, row: TableRow) -> _Caveats:
    if pair.gains is None:
        return
    if pair.test.steps < 100:
        # The rule of three: what n steps never showed may still strike 3 steps in n.
        rarity = max(2, round(pair.test.steps / 3))
        yield (
            CaveatCode.ROUGH_SE,
            f"With {counted(pair.test.steps, 'step')}, under 100, the standard error is itself "
            f"rough, and a large loss that strikes one step in {rarity} may not have shown yet.",
        )
    elif 0 < abs(row.delta_elpd) < 4:
        yield (
            CaveatCode.ROUGH_SE,
            f"The elpd of '{row.model}' differs by only {amount(row.delta_elpd)}; under 4, its "
            "standard error is rough.",
        )
