"""Programs rely on error codes, so the docs name none that the service never raises."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def raised_codes():
    """The first argument of each error that is made, and the second of `refuse_rows`."""
    for package in ("app", "gate", "scoring"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text())):
                called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
                if called.endswith(("Error", "refuse_rows")) and node.args:
                    code = node.args[called.endswith("refuse_rows")]
                    yield from (n.value for n in ast.walk(code) if isinstance(n, ast.Constant))


def documented_codes():
    api, jobs = ((ROOT / "docs" / name).read_text() for name in ("api.md", "jobs.md"))
    for row in re.findall(r"^\| [45]\d\d.*", api, re.MULTILINE):
        yield from re.findall(r"`([a-z_]+)`", row)
    yield from re.findall(r"(?:\b[45]\d\d|fails with)\s+`([a-z_]+)`", api + jobs)


def test_every_documented_code_is_raised():
    documented = set(documented_codes())
    assert documented > {"no_token", "storage_full", "job_ended", "too_many_jobs", "worker_lost"}
    assert documented - set(raised_codes()) == set()
