"""A verdict's outcome, its obstacles and its checks, in words for whoever has to approve it."""

from typing import NamedTuple

from app.dashboard.effects import effect_of
from app.reports.view import WINS
from app.schemas.results import Fate
from gate import CheckOutcome, Policy, Status, Verdict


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

# Tone and label.
FATES = {
    Fate.WAITING: ("note", "Ready to promote"),
    Fate.PROMOTED: ("good", "Promoted"),
    Fate.OVERRIDDEN: ("warn", "Overridden"),
    Fate.ROLLED_BACK: ("warn", "Rolled back"),
    Fate.STALE: ("idle", "Not promoted, and now stale"),
}

OBSTACLES = {
    "not_significant": "The difference could be chance",
    "worse": "It is worse, by more than chance explains",
    "identical": "The two score the same",
    "slow_swing": "The lead could be one long lucky spell",
    "impossible_outcome": "It ruled out something that then happened",
    "no_test": "There is too little data for a test",
    "min_steps": "There is too little data to trust a win",
    "min_effect": "The gain is too small to be worth a change",
    "scalar_only": "Averages alone cannot tell a gain from luck",
    "vuong": "The gain does not pay for the added complexity",
    "clarke": "It does not win on most rows",
    "nonnested_unavailable": "A required test could not run",
    "elpd_band": "Cross-validation shows no clear lead",
    "filter_noise": "The difference could be simulation noise",
    "calibration": "Its stated uncertainty is less reliable",
    "calibration_missing": "It does not say how uncertain it is",
    "calibration_error": "The calibration check broke",
    "slice_worse": "It is clearly worse in a guarded part of the data",
    "slices_unavailable": "The guarded parts of the data could not be tested",
    "guard_objective": "It got worse on another measure",
    "multiplicity": "It could be the luck of trying several challengers",
    "reuse_guard": "These rows were tried before, so the bar is higher",
    "in_sample": "It was scored on the rows that it learned from",
    "too_many_dropped": "Too many rows were left out",
    "power": "A small gain would not have shown",
}

QUESTIONS = {
    "paired": "Is the gain more than chance?",
    "min_steps": "Is there enough data?",
    "effect": "Is the gain worth a change?",
    "vuong": "Does the gain pay for added complexity?",
    "clarke": "Does it win on most rows?",
    "elpd": "Does cross-validation agree?",
    "filter_noise": "Is it more than simulation noise?",
    "calibration": "Is its stated uncertainty as reliable?",
    "slices": "Is any group worse off?",
    "guard_objectives": "Did another measure suffer?",
    "multiplicity": "Is it the luck of many challengers?",
    "reuse": "Is it the luck of many retries?",
    "stamps": "Is the data new to both fits?",
    "rows": "Were both judged on the same rows?",
    "power": "How small a gain would show?",
    "drivers": "Do a few rows carry it?",
}

ASSURANCES = {
    "paired": "The gain is more than chance",
    "min_steps": "There is enough data",
    "effect": "The gain is large enough",
    "vuong": "The gain pays for its complexity",
    "clarke": "It wins on most rows",
    "elpd": "Cross-validation agrees",
    "filter_noise": "It is more than simulation noise",
    "calibration": "Its stated uncertainty holds up as well",
    "slices": "No guarded part of the data is clearly worse",
    "guard_objectives": "No guarded measure is clearly worse",
    "multiplicity": "It is not the luck of many challengers",
    "reuse": "It is not the luck of many retries",
    "stamps": "It was scored on held-out data",
    "rows": "Both were judged on the same rows",
}

# In a table, and in full.
STAMPS = {
    "in_sample": ("in sample", "In sample"),
    "hold_out_declared": ("held out", "Held out, on the submitter's word"),
    "hold_out_tail": ("sealed", "Held out, under seal"),
    "plug_in": ("plug-in", "Point estimates (plug-in)"),
    "posterior": ("posterior", "Posterior draws"),
}

# For the comparison table's columns, which reports head with the names of their fields.
HEADINGS = {
    "score": "Mean score",
    "gain": "Gain",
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
    "evidence": "Evidence",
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


def obstacle_of(verdict: Verdict) -> str:
    """What first stood in the way of a refused challenger."""
    return OBSTACLES[verdict.reasons[0].code]


def gist_of(verdict: Verdict, policy: Policy) -> str:
    """The size of the difference and the first obstacle, in one sentence."""
    size = effect_of(verdict, policy)
    if verdict.promote or verdict.reasons[0].code == "worse":
        return f"{size}, which is more than chance explains."
    obstacle = obstacle_of(verdict)
    if verdict.delta > 0:
        return f"{size}, but {obstacle[0].lower()}{obstacle[1:]}."
    return f"{size}. {obstacle}."


def worst_first(verdict: Verdict) -> list[CheckOutcome]:
    return sorted(verdict.checks, key=lambda check: list(OUTCOMES).index(check.outcome))
