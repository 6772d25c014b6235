import numpy as np
import pytest

from scoring.trace import Note
from tests.support.judged import codes, given, normal, verdict

GAINS = np.random.default_rng(0).normal(0.2, 1, 1000)
ROWS = np.arange(1000)


def noted(code, on, gains=GAINS, details=None):
    doubt = {"notes": (Note(code, "Doubtful."),), "details": details or {}}
    old = given("old", np.zeros(1000), **(doubt if on == "old" else {}))
    return verdict(old, given("new", gains, **(doubt if on == "new" else {})))


@pytest.mark.parametrize(
    ("code", "held_back_on"),
    [
        ("high_pareto_k", {"new"}),
        ("unreliable_waic", {"new"}),
        ("ess_collapse", {"old"}),
        ("unconverged", {"old", "new"}),
        ("other_scale", {"old", "new"}),
        ("diffuse_start", set()),
    ],
)
@pytest.mark.parametrize("on", ["old", "new"])
def test_a_note_holds_back_only_a_win_that_it_could_explain(code, held_back_on, on):
    assert noted(code, on).status == ("review" if on in held_back_on else "passes")
    assert noted(code, on, -GAINS).status == "worse"
    assert noted(code, on, GAINS - GAINS.mean() + 0.01).status == "tie"


@pytest.mark.parametrize("detail", ["high_pareto_k", "pareto_k"])
def test_one_bad_k_holds_back_no_clear_win_but_a_win_made_of_them_needs_review(detail):
    assert noted("high_pareto_k", "new", details={detail: 1.0 * (ROWS == 7)}).promote
    bad = 1.0 * (ROWS % 20 == 0)
    result = noted("high_pareto_k", "new", GAINS - GAINS.mean() + 4 * bad, {detail: bad})
    assert (result.status, codes(result.reasons)) == ("review", ["untrusted_scores"])
    assert result.evidence.trust.doubted_rows == 50


def test_a_constant_lead_needs_review_unless_the_service_worked_it_out():
    old = given("old", GAINS.round(6))
    result = verdict(old, given("new", (GAINS + 0.9189385).round(6)))
    assert (result.status, codes(result.reasons)) == ("review", ["constant_gap"])
    y = np.tile([-1.0, 1.0], 20)
    assert verdict(normal("old", 0, 3, y=y), normal("new", 0, 1, y=y), calib_tol=9).promote
