import numpy as np
import pytest

from gate import Verdict
from tests.support.judged import given, scalar, verdict

NOISE = np.tile([1.0, -1, -1, 1, 0.5, -0.5, -0.5, 0.5], 25)
EVEN = np.linspace(0, 1, 200)


def fits(gain, *, pit=EVEN, **stamps):
    return given("old", 0 * NOISE, pit=EVEN, **stamps), given(
        "new", NOISE + gain, pit=pit, **stamps
    )


def within_filter_noise():
    replicates = np.column_stack([NOISE - 0.1, NOISE - 20])
    return given("old", 0 * NOISE), given("new", log_score_replicates=replicates)


@pytest.mark.parametrize(
    ("pair", "policy", "status", "found_worse", "checks"),
    [
        (fits(1), {}, "passes", False, ["paired"]),
        (fits(0), {}, "tie", False, ["paired", "power"]),
        (fits(-1), {}, "worse", True, ["paired"]),
        (fits(1), {"min_effect": 2}, "tie", False, ["effect"]),
        (fits(1), {"min_steps": 500}, "blocked", False, ["min_steps"]),
        (fits(1, pit=EVEN**4), {}, "blocked", True, ["calibration"]),
        (fits(0, pit=EVEN**4), {}, "blocked", True, ["paired", "calibration", "power"]),
        (fits(1, pit=None), {}, "review", False, ["calibration"]),
        (fits(-1, pit=None), {}, "worse", True, ["paired", "calibration"]),
        (fits(1, in_sample=True), {}, "review", False, ["stamps"]),
        (fits(0, in_sample=True), {}, "tie", False, ["paired", "stamps", "power"]),
        (fits(-1, in_sample=True), {}, "worse", True, ["paired", "stamps"]),
        (within_filter_noise(), {}, "tie", False, ["paired", "filter_noise"]),
        ((scalar("old", 1), scalar("new", 2)), {}, "review", False, ["paired"]),
        ((scalar("old", 2), scalar("new", 1)), {}, "review", True, ["paired"]),
    ],
)
def test_a_verdict_has_one_status_and_its_reasons_name_their_checks(
    pair, policy, status, found_worse, checks
):
    fresh = verdict(*pair, **policy)
    for result in (fresh, Verdict.model_validate_json(fresh.model_dump_json())):
        assert (result.status, result.found_worse) == (status, found_worse)
        assert [reason.check for reason in result.reasons] == checks
