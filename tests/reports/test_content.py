import json
from xml.etree import ElementTree

import numpy as np
import pytest

from app.reports import exit_status, render
from app.reports.markdown import MAX_BYTES
from app.reports.view import as_shown
from tests.support.reports import alike_fit, flat, judged, normal_fit, round_body
from tests.support.showcase import compared, duel, given, noise

FITS = {
    "better": normal_fit("better"),
    "alike": alike_fit("alike"),
    "poor": normal_fit("poor", -0.5),
    "brash": normal_fit("brash", sd=0.45),
}


def answer_for(*names, **policy):
    body = round_body(normal_fit("old", 0.3), *(FITS[name] for name in names))
    return judged(body, **{"objective": "crps"} | policy)[0]


@pytest.fixture(scope="module")
def crowd():
    return answer_for(*FITS)


@pytest.mark.parametrize("name", FITS)
def test_the_decision_comes_first_and_every_finding_stands_once(name):
    answer = answer_for(name, min_effect=0.01)
    verdict, report = as_shown(answer.verdicts[0]), render(answer, "text")
    assert flat(report).startswith(verdict.summary)
    assert max(map(len, report.splitlines())) <= 100
    ran = [check for check in verdict.checks if check.outcome in ("passed", "failed")]
    for finding in (*verdict.reasons, *verdict.caveats, *(c for c in ran if c.name != "reuse")):
        assert flat(report).count(finding.message[:-1]) == 1, finding


def test_a_round_names_its_winner_and_explains_every_loser(crowd):
    report = render(crowd, "text")
    assert report.startswith("'better' beats 'old' and can be promoted, the only one of 4")
    assert max(map(len, report.splitlines())) <= 100
    for standing in ("wins better", "tie alike", "worse poor", "blocked brash"):
        assert standing in flat(report)
    for verdict in map(as_shown, crowd.verdicts[1:]):
        assert all(flat(report).count(reason.message) == 1 for reason in verdict.reasons)


def test_only_a_tie_is_told_what_a_tie_means():
    told = {name for name in FITS if "What a tie means" in render(answer_for(name), "text")}
    assert told == {"alike"}


def test_columns_that_are_empty_for_all_fits_are_left_out():
    def point(name, value):
        return {"name": name, "predictions": {"kind": "point", "values": [value] * 10}}

    body = {"dataset": {"y": [0] * 10}, "champion": point("a", 2), "challengers": [point("b", 1)]}
    assert "  model  score\n  a      2.000\n  b      1.000\n" in render(judged(body)[0], "text")


def test_caveats_that_differ_only_in_names_and_numbers_are_told_as_one():
    body = round_body(normal_fit("old"), normal_fit("a", sd=0.3), normal_fit("b 2", sd=0.45))
    answer = judged(body)[0]
    first, second = (f"{row.pit_cov90:.0%}" for row in answer.table[1:])
    assert f"of 'a' / 'b 2' cover only {first} / {second} of" in flat(render(answer, "text"))


@pytest.mark.parametrize("format", ["text", "markdown", "junit"])
def test_a_scalar_fit_has_a_report(format):
    fits = [
        {"name": name, "predictions": {"kind": "scalar", "value": value}}
        for name, value in (("a", 3), ("b", 2))
    ]
    answer = judged({"champion": fits[0], "challengers": fits[1:]}, objective="loss")[0]
    report = render(answer, format)
    assert "cannot be tested" in flat(report)
    assert "nan" not in report


@pytest.mark.parametrize(
    ("fail_on", "failing"), [("stay", {"alike", "poor", "brash"}), ("worse", {"poor", "brash"})]
)
def test_junit_fails_only_a_round_that_nobody_passes(crowd, fail_on, failing):
    def marked(answer, tag):
        suite = ElementTree.fromstring(render(answer, "junit", fail_on=fail_on)).find("testsuite")
        names = {case.get("name").split()[0] for case in suite if case.find(tag) is not None}
        assert suite.get("tests") == str(len(answer.verdicts))
        assert suite.get("failures" if tag == "failure" else tag) == str(len(names))
        return names

    assert (marked(crowd, "failure"), marked(crowd, "skipped")) == (set(), failing)
    lost = crowd.model_copy(update={"verdicts": [v for v in crowd.verdicts if not v.promote]})
    assert (marked(lost, "failure"), marked(lost, "skipped")) == (failing, set())


@pytest.mark.parametrize(
    ("names", "stay", "worse"),
    [(["better", "poor"], 0, 0), (["alike"], 1, 0), (["alike", "poor"], 1, 1), (["brash"], 1, 1)],
)
def test_exit_status(names, stay, worse):
    verdicts = answer_for(*names).verdicts
    assert (exit_status(verdicts, "stay"), exit_status(verdicts, "worse")) == (stay, worse)


def test_json_is_the_answer(crowd):
    assert json.loads(render(crowd, "json")) == crowd.model_dump(mode="json")


def test_markdown_fits_in_a_comment_and_keeps_the_winner():
    losers = [normal_fit(f"{n} {'長' * 190}", 0.3 - n / 500) for n in range(1, 40)]
    answer = judged(round_body(normal_fit("old", 0.3), *losers, FITS["better"]))[0]
    report = render(answer, "markdown")
    assert MAX_BYTES / 4 < len(report.encode()) <= MAX_BYTES < 65_536
    assert "more, which the text report has" in report
    assert "- `better` (**wins**)" in report
    assert "| `better` |" in report


def test_a_win_that_only_its_rivals_hold_back_is_called_no_tie_and_no_plain_pass():
    old = np.full(100, 10.0)
    rivals = [given(f"poor{n}", "scores", loss=old + noise(100, 1 + n, 1)) for n in range(9)]
    new = given("new", "scores", loss=old - noise(100, 0.35, 1))
    body = duel(None, given("old", "scores", loss=old), new, *rivals, test="sequential")
    answer, _ = compared(body)
    verdict = answer.verdicts[0]
    assert (verdict.status, verdict.reasons[0].code) == ("blocked", "multiplicity")
    report = flat(render(answer.model_copy(update={"verdicts": [verdict]}), "text"))
    assert "enough alone, but among several tries a win needs 400" in report
    assert ("What would settle it" in report, "What a tie means" in report) == (True, False)
