"""What a reader should know before trusting a comparison. None of it changes a verdict."""

from collections.abc import Iterator

from gate.checks.base import Remark
from gate.checks.calibration import LOW_COVERAGE
from gate.codes import CaveatCode
from gate.pairing.pair import Pair
from gate.verdict import TableRow
from gate.wording import amount, counted

_Caveats = Iterator[tuple[str, str]]


def caveats_of(pair: Pair, baseline: TableRow, row: TableRow) -> list[Remark]:
    found = (*_of_fits(pair, baseline, row), *_of_log_scores(pair, row), *_of_size(pair, row))
    return [Remark(code=code, message=message) for code, message in found]


def _of_fits(pair: Pair, baseline: TableRow, row: TableRow) -> _Caveats:
    if pair.champion.conditioning == "in_sample":
        yield (
            CaveatCode.IN_SAMPLE,
            "In-sample scores favour the more flexible model; score held-out rows.",
        )
    if any(fit.provenance == "plug_in" and fit.scores.pit is not None for fit in pair.fits):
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
    for fit, own in zip(pair.fits, (baseline, row), strict=True):
        if own.pit_cov90 < LOW_COVERAGE:
            few_draws = ", or has very few draws" if fit.kind == "samples" else ""
            yield (
                CaveatCode.LOW_COVERAGE,
                f"The 90% intervals of '{fit.name}' cover only {own.pit_cov90:.0%} of outcomes; "
                f"it is too sure of itself, or biased{few_draws}.",
            )
        yield from ((note.code, note.message) for note in fit.notes)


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
    if gains.barred_rows or gains.champion_impossible or gains.negligible or len(gains.values) < 3:
        return
    # Files often hold six decimals, so the gap need not be constant to the last bit.
    if gains.values.max() - gains.values.min() <= 1e-4 * abs(gains.mean):
        yield (
            CaveatCode.CONSTANT_GAP,
            f"The log score of '{name}' differs by {amount(gains.mean)} on every row, as it would "
            "if one fit had dropped a normalizing constant; check both densities.",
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
