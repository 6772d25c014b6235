"""A verdict's outcome, its obstacles and its checks, in words for whoever has to approve it."""

from typing import NamedTuple

from app.dashboard.effects import effect_of, required_effect
from app.reports.view import WINS, acted_on, deciding_reasons, is_outdated, status_word
from app.schemas.results import Fate, RoundOut, VerdictOut
from app.schemas.trials import TrialState
from gate import CheckName, CheckOutcome, Policy, ReasonCode, Status, Verdict
from gate.codes import ObjectionKind
from gate.restating import is_as_good_as_equal


class Headline(NamedTuple):
    # Names the colour and the icon.
    tone: str
    label: str
    # What stands between the two names, and what follows them.
    verb: str
    ending: str


HEADLINES: dict[str, Headline] = {
    WINS: Headline("good", "Challenger wins", "beats", " and passes every check"),
    Status.PASSES: Headline("good", "Also passes", "beats", " and passes every check"),
    Status.TIE: Headline("even", "Tie", "has not been shown to beat", ""),
    Status.WORSE: Headline("bad", "Worse", "does worse than", ", which stays"),
    Status.BLOCKED: Headline("warn", "Blocked", "is blocked from replacing", " by a check"),
    Status.REVIEW: Headline("warn", "Needs review", "may replace", " only if a person decides so"),
}
_NO_WORSE = Headline(
    "good", "No worse", "is no worse than", ", within the margin, and passes every check"
)
_UNDER_FLOOR = Headline("even", "Under the floor", "is better than", ", but by less than required")
_SHORT = Headline("note", "Short of evidence", "leads", ", but by too little evidence for a win")
# For those that speak of the champion as reigning, once it has been replaced.
_IN_THE_PAST = {
    Status.WORSE: ("did worse than", ""),
    Status.BLOCKED: ("was blocked from replacing", " by a check"),
    Status.REVIEW: ("needed a person's decision to replace", ""),
}

# Tone and label.
FATES = {
    Fate.WAITING: ("note", "Ready to promote"),
    Fate.PROMOTED: ("good", "Promoted"),
    Fate.OVERRIDDEN: ("warn", "Overridden"),
    Fate.ROLLED_BACK: ("warn", "Rolled back"),
    Fate.STALE: ("idle", "Not promoted, and now stale"),
}

TRIAL_STATES = {
    TrialState.RUNNING: ("note", "Running"),
    TrialState.WON: ("good", "Won"),
    TrialState.LOST: ("bad", "Lost"),
    TrialState.STOPPED: ("idle", "Stopped"),
}

OBSTACLES = {
    ReasonCode.NOT_SIGNIFICANT: "The difference could be chance",
    ReasonCode.WORSE: "It is worse, by more than chance explains",
    ReasonCode.IDENTICAL: "The two score the same",
    ReasonCode.SLOW_SWING: "The lead could be one long lucky spell",
    ReasonCode.IMPOSSIBLE_OUTCOME: "It ruled out something that then happened",
    ReasonCode.TOO_FEW_CASES: "A class has too few cases to decide on",
    ReasonCode.NO_TEST: "There is too little data for a test",
    ReasonCode.MIN_STEPS: "There is too little data to trust a win",
    ReasonCode.MIN_EFFECT: "The gain is too small to be worth a change",
    ReasonCode.SCALAR_ONLY: "Averages alone cannot tell a gain from luck",
    ReasonCode.VUONG: "The gain does not pay for the added complexity",
    ReasonCode.CLARKE: "It does not win on most rows",
    ReasonCode.NONNESTED_UNAVAILABLE: "A required test could not run",
    ReasonCode.ELPD_BAND: "Cross-validation shows no clear lead",
    ReasonCode.FILTER_NOISE: "The difference could be simulation noise",
    ReasonCode.CALIBRATION: "Its stated uncertainty is less reliable",
    ReasonCode.CALIBRATION_MISSING: "It does not say how uncertain it is",
    ReasonCode.CALIBRATION_ERROR: "The calibration check broke",
    ReasonCode.SLICE_WORSE: "It is clearly worse in a guarded part of the data",
    ReasonCode.SLICES_UNAVAILABLE: "The guarded parts of the data could not be tested",
    ReasonCode.GUARD_OBJECTIVE: "It got worse on another measure",
    ReasonCode.COMPANION_WORSE: "It wins on a measure that nobody chose, and loses on another",
    ReasonCode.CONSTANT_GAP: "The lead could be a term left out of a density",
    ReasonCode.UNTRUSTED_SCORES: "Unreliable scores could explain the lead",
    ReasonCode.BARE_CHOICES: "The champion was sent without its scores",
    ReasonCode.MULTIPLICITY: "It could be the luck of trying several challengers",
    ReasonCode.OVER_LIMIT: "It breaks a limit, such as on latency or size",
    ReasonCode.MARGIN_TOO_FINE: "There is too little data to show so small a margin",
    ReasonCode.SLICE_UNPROVEN: "A guarded part of the data is not shown to hold up",
    ReasonCode.SMALL_SLICE_WORSE: "A small guarded part of the data seems much worse",
    ReasonCode.GUARD_UNPROVEN: "Another measure is not shown to hold up",
    ReasonCode.ROLLED_BACK: "It was the champion before, and was rolled back",
    ReasonCode.REUSE_GUARD: "These rows were tried before, so the bar is higher",
    ReasonCode.IN_SAMPLE: "It was scored on the rows that it learned from",
    ReasonCode.TOO_MANY_DROPPED: "Too many rows were left out",
    ReasonCode.FEW_GROUPS: "The lead could be the luck of a few groups",
    ReasonCode.ONE_DRAW: "One date or one forecast could be one piece of luck",
    ReasonCode.FEW_ROWS_SHARED: "Most of its rows could not be compared",
    ReasonCode.POWER: "A small gain would not have shown",
}

QUESTIONS = {
    CheckName.PAIRED: "Is the gain more than chance?",
    CheckName.MIN_STEPS: "Is there enough data?",
    CheckName.EFFECT: "Is the gain worth a change?",
    CheckName.VUONG: "Does the gain pay for added complexity?",
    CheckName.CLARKE: "Does it win on most rows?",
    CheckName.ELPD: "Does cross-validation agree?",
    CheckName.FILTER_NOISE: "Is it more than simulation noise?",
    CheckName.CALIBRATION: "Is its stated uncertainty as reliable?",
    CheckName.SLICES: "Is any group worse off?",
    CheckName.GUARD_OBJECTIVES: "Did another measure suffer?",
    CheckName.COMPANION: "Does the win depend on the measure?",
    CheckName.TRUST: "Could unreliable scores explain it?",
    CheckName.MULTIPLICITY: "Is it the luck of many challengers?",
    CheckName.LIMITS: "Is it within the limits?",
    CheckName.ROLLBACK: "Was it rolled back before?",
    CheckName.REUSE: "Is it the luck of many retries?",
    CheckName.STAMPS: "Is the data new to both fits?",
    CheckName.ROWS: "Were both judged on the same rows?",
    CheckName.POWER: "How small a gain would show?",
    CheckName.DRIVERS: "Do a few rows carry it?",
}

ASSURANCES = {
    CheckName.PAIRED: "The gain is more than chance",
    CheckName.MIN_STEPS: "There is enough data",
    CheckName.EFFECT: "The gain is large enough",
    CheckName.VUONG: "The gain pays for its complexity",
    CheckName.CLARKE: "It wins on most rows",
    CheckName.ELPD: "Cross-validation agrees",
    CheckName.FILTER_NOISE: "It is more than simulation noise",
    CheckName.CALIBRATION: "Its stated uncertainty holds up as well",
    CheckName.SLICES: "No guarded part of the data is clearly worse",
    CheckName.GUARD_OBJECTIVES: "No guarded measure is clearly worse",
    CheckName.COMPANION: "A second measure does not contradict it",
    CheckName.TRUST: "It holds without the doubtful scores",
    CheckName.MULTIPLICITY: "It is not the luck of many challengers",
    CheckName.LIMITS: "It is within the limits",
    CheckName.ROLLBACK: "It was never rolled back",
    CheckName.REUSE: "It is not the luck of many retries",
    CheckName.STAMPS: "It was scored on held-out data",
    CheckName.ROWS: "Both were judged on the same rows",
}

# Under a margin, these two checks ask about the loss.
MARGIN_QUESTIONS = {
    CheckName.PAIRED: "Is it shown to be within the margin?",
    CheckName.EFFECT: "Could a rare loss break the margin?",
}
MARGIN_ASSURANCES = {
    CheckName.PAIRED: "It is shown to be within the margin",
    CheckName.EFFECT: "There are enough rows for that margin",
}

# In a table, and in full.
STAMPS = {
    "in_sample": ("in sample", "In sample"),
    "hold_out_declared": ("held out", "Held out, on the submitter's word"),
    "hold_out_tail": ("sealed", "Held out, under seal"),
    "prospective": ("prospective", "Predicted before the outcomes were known"),
    "plug_in": ("plug-in", "Point estimates (plug-in)"),
    "posterior": ("posterior", "Posterior draws"),
}

# For the comparison table's columns, which reports head with the names of their fields.
HEADINGS = {
    "score": "Score",
    "elpd": "Total log score (elpd)",
    "gain": "Gain",
    "rank": "Rank",
    "in_best_set": "Could be the best",
    "p_adjusted": "Adjusted p",
    "crps": "CRPS",
    "delta_crps": "Δ\N{NO-BREAK SPACE}CRPS",
    "pit_cov90": "90% coverage",
    "mc_se": "Monte Carlo SE",
    "delta_elpd": "Δ\N{NO-BREAK SPACE}elpd",
    "se_delta_elpd": "SE",
    "lag1_autocorr": "Lag-1 autocorr.",
    "lr": "Likelihood ratio",
    "decibans": "Decibans",
    "evidence": "Log-score evidence",
}

# Tone and label, in the order in which checks are listed.
OUTCOMES = {
    "error": ("bad", "Broke"),
    "failed": ("bad", "Failed"),
    "passed": ("good", "Passed"),
    "info": ("note", "Note"),
    "unavailable": ("idle", "Not run"),
}

CHANGES = {
    "bootstrap": "First champion",
    "gate": "Passed the gate",
    "override": "Override",
    "rollback": "Rollback",
}


def status_badge(verdict: VerdictOut, winner: str | None) -> tuple[str, str]:
    """Its tone and label."""
    return _as_judged(verdict, winner)[:2]


def fate_badge(verdict: VerdictOut) -> tuple[str, str]:
    """A stale verdict's challenger may have been promoted by another, as most looks' are."""
    assert verdict.fate is not None
    if verdict.fate is Fate.STALE and verdict.champion_since == verdict.challenger:
        return "idle", "Became the champion later"
    return (
        ("idle", "Stale look")
        if verdict.fate is Fate.STALE and verdict.is_look
        else FATES[verdict.fate]
    )


def round_badge(answer: RoundOut) -> tuple[str, str]:
    winner = next((each for each in answer.verdicts if each.challenger == answer.winner), None)
    shown = acted_on(answer) or winner
    if shown is None:
        return "even", "No winner"
    if shown.fate not in (None, Fate.WAITING):
        return fate_badge(shown)
    return "good", "No worse" if shown.only_no_worse else "Has a winner"


def _is_under_floor(verdict: Verdict) -> bool:
    """The gain is more than chance, and only `min_effect` objects."""
    return [each.code for each in deciding_reasons(verdict)] == [ReasonCode.MIN_EFFECT]


def _as_judged(verdict: VerdictOut, winner: str | None) -> Headline:
    if verdict.only_no_worse:
        return _NO_WORSE
    if _is_under_floor(verdict):
        return _UNDER_FLOOR
    unproven = all(each.code.kind is ObjectionKind.UNPROVEN for each in deciding_reasons(verdict))
    if verdict.is_look and verdict.status is Status.BLOCKED and unproven:
        return _SHORT
    headline = HEADLINES[status_word(verdict, winner)]
    if is_outdated(verdict) and verdict.status in _IN_THE_PAST:
        verb, ending = _IN_THE_PAST[verdict.status]
        return headline._replace(verb=verb, ending=ending)
    return headline


def headline_of(verdict: VerdictOut, winner: str | None) -> Headline:
    headline = _as_judged(verdict, winner)
    if verdict.fate is Fate.ROLLED_BACK:
        return headline._replace(tone="warn", verb="replaced", ending=", and was rolled back")
    if verdict.fate is Fate.OVERRIDDEN:
        return headline._replace(tone="warn", verb="replaced", ending=" by override")
    return headline


def obstacle_of(verdict: Verdict) -> str:
    """What first stood in the way of a refused challenger."""
    if is_as_good_as_equal(verdict):
        return "The two are as good as equal"
    return OBSTACLES[verdict.reasons[0].code]


def gist_of(verdict: Verdict, policy: Policy) -> str:
    """The size of the difference and the first obstacle, in one sentence."""
    size = effect_of(verdict, policy)
    if verdict.only_no_worse:
        return f"{size}, and any loss is shown to be within the policy's margin."
    if verdict.promote or verdict.reasons[0].code is ReasonCode.WORSE:
        return f"{size}, which is more than chance explains."
    if _is_under_floor(verdict) and (required := required_effect(verdict)):
        return f"{size}, where the policy requires {required}."
    obstacle = obstacle_of(verdict)
    if verdict.delta > 0:
        return f"{size}, but {obstacle[0].lower()}{obstacle[1:]}."
    return f"{size}. {obstacle}."


def worst_first(verdict: Verdict) -> list[CheckOutcome]:
    return sorted(verdict.checks, key=lambda check: list(OUTCOMES).index(check.outcome))
