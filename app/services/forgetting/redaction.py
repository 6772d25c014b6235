"""A verdict without the rows that it quotes. Its decision and its statistics stay."""

from app.storage.formats import Content
from gate import CheckName, ReasonCode
from gate.checks.slices import SlicesEvidence
from gate.codes import CaveatCode, ObjectionKind

WITHHELD = "What was said here quoted rows, and went with them."
_FORGOTTEN, _NAMELESS = "rows_forgotten", "?"
# A fit's own notes have other codes, and may name rows.
_CAVEATS_WITHOUT_ROWS = set(CaveatCode) - {CaveatCode.CONCENTRATED, CaveatCode.SLICES_UNTESTED}
_NAMING_A_SLICE = {ReasonCode.SLICE_WORSE, ReasonCode.SLICE_UNPROVEN, ReasonCode.SMALL_SLICE_WORSE}


def redacted_round(answer: Content) -> Content:
    return answer | {"caveats": _caveats(answer), "reading": []}


def redacted_verdict(verdict: Content, note: str) -> Content:
    """`note` says what became of its rows."""
    quoting = _quoting_checks(verdict)
    summary = verdict["summary"]
    if CheckName.SLICES in quoting and _leading_check(verdict) == CheckName.SLICES:
        summary = (
            f"'{verdict['challenger']}' does not replace '{verdict['champion']}': it failed the "
            "guard on a slice, whose name went with the rows."
        )
    return verdict | {
        "summary": summary,
        "reasons": [_said(each, each["check"] in quoting) for each in verdict["reasons"]],
        "checks": [_said(each, each["name"] in quoting) for each in verdict["checks"]],
        "caveats": [{"code": _FORGOTTEN, "message": note}, *_caveats(verdict)],
        "evidence": _evidence(verdict["evidence"], verdict["promote"]),
    }


def _leading_check(verdict: Content) -> str:
    """The one whose objection the summary gives: the first, but harm before a mere tie."""
    first, *others = verdict["reasons"]
    if first["code"] == ReasonCode.NOT_SIGNIFICANT:
        harms = (each for each in others if ReasonCode(each["code"]).kind is ObjectionKind.HARM)
        first = next(harms, first)
    return str(first["check"])


def _quoting_checks(verdict: Content) -> set[CheckName]:
    """Those whose messages name a step, a slice or a class."""
    codes, evidence = {each["code"] for each in verdict["reasons"]}, verdict["evidence"]
    is_sequential = (evidence.get("paired") or {}).get("test") == "sequential"
    quotes = {
        CheckName.DRIVERS: evidence.get("drivers"),
        CheckName.SLICES: codes & _NAMING_A_SLICE,
        CheckName.PAIRED: is_sequential or ReasonCode.IMPOSSIBLE_OUTCOME in codes,
        CheckName.CALIBRATION: (evidence.get("calibration") or {}).get("of_class"),
    }
    return {name for name, does in quotes.items() if does}


def _said(remark: Content, quotes: bool) -> Content:
    return remark | {"message": WITHHELD} if quotes else remark


def _caveats(holder: Content) -> list[Content]:
    return [_said(each, each["code"] not in _CAVEATS_WITHOUT_ROWS) for each in holder["caveats"]]


def _harmed_only(slices: Content) -> list[Content]:
    """Its columns. Whoever promotes a winner must still see that it does harm, though not where."""
    evidence = SlicesEvidence.model_validate(slices)
    harmed = {(column, each.value) for column, each in evidence.harmed}

    def nameless(column: Content) -> list[Content]:
        kept = (each for each in column["slices"] if (column["column"], each["value"]) in harmed)
        return [each | {"value": _NAMELESS, "harm": None} for each in kept]

    return [column | {"slices": nameless(column)} for column in slices["columns"]]


def _evidence(evidence: Content, promote: bool) -> Content:
    evidence = evidence | {"drivers": None}
    if slices := evidence.get("slices"):
        emptied = [column | {"slices": []} for column in slices["columns"]]
        evidence["slices"] = slices | {"columns": _harmed_only(slices) if promote else emptied}
    if rows := evidence.get("rows"):
        evidence["rows"] = rows | {"first_dropped": []}
    if (calibration := evidence.get("calibration")) and calibration.get("of_class"):
        evidence["calibration"] = calibration | {"of_class": _NAMELESS}
    return evidence
