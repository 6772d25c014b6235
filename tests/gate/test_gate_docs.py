import inspect
import re

from gate import CaveatCode, CheckName, Policy, ReasonCode, Status, TableRow
from gate.codes import ObjectionKind
from gate.evidence import CHECKS
from tests.support.shared import ROOT

PAGE = (ROOT / "docs/gate.md").read_text("utf-8")
REFUSAL = re.compile(r'RefusalError\(\s*"(\w+)"')


def section(title):
    return PAGE.split(f"\n## {title}\n")[1].split("\n## ")[0]


def test_every_policy_field_has_a_row():
    rows = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/policy.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(rows) == sorted(Policy.model_fields)


def test_every_code_and_table_column_is_explained():
    sources = "".join(file.read_text("utf-8") for file in (ROOT / "gate").rglob("*.py"))
    codes = {*REFUSAL.findall(sources), *ReasonCode, *CaveatCode, *CheckName, *Status}
    assert {"reuse_guard", "missing_rows", "short_series", "plug_in"} <= codes
    columns = set(TableRow.model_fields) - {"model", "conditioning", "provenance"}
    assert {name for name in codes | columns if f"`{name}`" not in PAGE} == set()
    assert {code for code in CaveatCode if f"`{code}`" not in section("Caveats")} == set()


def test_every_reason_is_listed_with_its_check_and_its_kind():
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \|.*\|(.*)\|$", section("Reasons"), re.MULTILINE)
    assert sorted(code for code, _, _ in rows) == sorted(ReasonCode)
    for code, check, also in rows:
        if kind := ReasonCode(code).kind:
            assert kind is ObjectionKind[also.strip().upper().replace(" ", "_") or "UNPROVEN"]
            source = inspect.getsource(inspect.getmodule(CHECKS[check].run))
            assert f"ReasonCode.{code.upper()}," in source


def test_every_check_name_is_registered():
    assert list(CHECKS) == list(CheckName)
