"""The stable words in a verdict. Programs read them, and docs/gate.md explains each."""

from enum import Enum, StrEnum, auto
from typing import Self


class Status(StrEnum):
    PASSES = auto()
    TIE = auto()
    WORSE = auto()
    BLOCKED = auto()
    REVIEW = auto()


class CheckName(StrEnum):
    PAIRED = auto()
    MIN_STEPS = auto()
    EFFECT = auto()
    VUONG = auto()
    CLARKE = auto()
    ELPD = auto()
    FILTER_NOISE = auto()
    CALIBRATION = auto()
    SLICES = auto()
    GUARD_OBJECTIVES = auto()
    COMPANION = auto()
    TRUST = auto()
    LIMITS = auto()
    MULTIPLICITY = auto()
    REUSE = auto()
    ROLLBACK = auto()
    STAMPS = auto()
    ROWS = auto()
    POWER = auto()
    DRIVERS = auto()


class ObjectionKind(Enum):
    """Every objection bars a promotion. Its kind says what else follows."""

    # Nothing else: the evidence falls short.
    UNPROVEN = auto()
    # The challenger is not `favored`.
    NO_LEAD = auto()
    # Neither fit is `favored`.
    NO_DIFFERENCE = auto()
    # The challenger is worse in some respect, whatever its mean gain.
    HARM = auto()
    # A person may find that the challenger deserves promotion all the same.
    REVIEW = auto()
    # The same, but only if the challenger is `favored`.
    REVIEW_IF_AHEAD = auto()


class ReasonCode(StrEnum):
    # None for a reason that only describes.
    kind: ObjectionKind | None

    def __new__(cls, value: str, kind: ObjectionKind | None = None) -> Self:
        code = str.__new__(cls, value)
        code._value_, code.kind = value, kind
        return code

    BETTER = "better"
    NO_WORSE = "no_worse"
    POWER = "power"
    NOT_SIGNIFICANT = "not_significant", ObjectionKind.UNPROVEN
    WORSE = "worse", ObjectionKind.UNPROVEN
    IDENTICAL = "identical", ObjectionKind.UNPROVEN
    NO_TEST = "no_test", ObjectionKind.UNPROVEN
    TOO_FEW_CASES = "too_few_cases", ObjectionKind.NO_LEAD
    MIN_STEPS = "min_steps", ObjectionKind.UNPROVEN
    MULTIPLICITY = "multiplicity", ObjectionKind.UNPROVEN
    MARGIN_TOO_FINE = "margin_too_fine", ObjectionKind.NO_LEAD
    SLICE_UNPROVEN = "slice_unproven", ObjectionKind.UNPROVEN
    GUARD_UNPROVEN = "guard_unproven", ObjectionKind.UNPROVEN
    REUSE_GUARD = "reuse_guard", ObjectionKind.UNPROVEN
    MIN_EFFECT = "min_effect", ObjectionKind.NO_LEAD
    VUONG = "vuong", ObjectionKind.NO_LEAD
    CLARKE = "clarke", ObjectionKind.NO_LEAD
    NONNESTED_UNAVAILABLE = "nonnested_unavailable", ObjectionKind.NO_LEAD
    ELPD_BAND = "elpd_band", ObjectionKind.NO_LEAD
    FILTER_NOISE = "filter_noise", ObjectionKind.NO_DIFFERENCE
    IMPOSSIBLE_OUTCOME = "impossible_outcome", ObjectionKind.HARM
    CALIBRATION = "calibration", ObjectionKind.HARM
    SLICE_WORSE = "slice_worse", ObjectionKind.HARM
    GUARD_OBJECTIVE = "guard_objective", ObjectionKind.HARM
    OVER_LIMIT = "over_limit", ObjectionKind.HARM
    ROLLED_BACK = "rolled_back", ObjectionKind.HARM
    SCALAR_ONLY = "scalar_only", ObjectionKind.REVIEW
    SLOW_SWING = "slow_swing", ObjectionKind.REVIEW
    CALIBRATION_MISSING = "calibration_missing", ObjectionKind.REVIEW
    CALIBRATION_ERROR = "calibration_error", ObjectionKind.REVIEW
    SLICES_UNAVAILABLE = "slices_unavailable", ObjectionKind.REVIEW
    TOO_MANY_DROPPED = "too_many_dropped", ObjectionKind.REVIEW
    IN_SAMPLE = "in_sample", ObjectionKind.REVIEW_IF_AHEAD
    COMPANION_WORSE = "companion_worse", ObjectionKind.REVIEW_IF_AHEAD
    SMALL_SLICE_WORSE = "small_slice_worse", ObjectionKind.REVIEW_IF_AHEAD
    CONSTANT_GAP = "constant_gap", ObjectionKind.REVIEW_IF_AHEAD
    UNTRUSTED_SCORES = "untrusted_scores", ObjectionKind.REVIEW_IF_AHEAD
    BARE_CHOICES = "bare_choices", ObjectionKind.REVIEW_IF_AHEAD
    ONE_DRAW = "one_draw", ObjectionKind.REVIEW_IF_AHEAD
    FEW_GROUPS = "few_groups", ObjectionKind.REVIEW_IF_AHEAD
    FEW_ROWS_SHARED = "few_rows_shared", ObjectionKind.REVIEW_IF_AHEAD


class CaveatCode(StrEnum):
    """The gate's own. A fit's notes become caveats under the codes that they bring."""

    IN_SAMPLE = auto()
    PLUG_IN = auto()
    READY_MADE_SCORES = auto()
    ROUGH_SE = auto()
    SHORT_SERIES = auto()
    NOT_A_BAYES_FACTOR = auto()
    LOW_COVERAGE = auto()
    SCORES_DISAGREE = auto()
    CONCENTRATED = auto()
    CONSTANT_GAP = auto()
    COMPANION_WORSE = auto()
    CLARKE_MEDIAN = auto()
    CHAMPION_IMPOSSIBLE = auto()
    SLICES_UNTESTED = auto()
    COLUMNS_DISPUTED = auto()
    COLUMNS_SKIPPED = auto()
    ROWS_DROPPED = auto()
    ROWS_LEFT_OUT = auto()
    RECENT_ROWS = auto()
