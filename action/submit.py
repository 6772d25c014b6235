"""The GitHub Action's work: one `dethrone-ci` command, then the job summary and the outputs."""

import html
import json
import os
import secrets
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, TextIO

# GitHub drops a step's summary that is over 1 MiB.
_MOST_SUMMARY_BYTES = 1_000_000


def main() -> int:
    folder = Path(tempfile.mkdtemp(prefix="dethrone-", dir=os.environ.get("RUNNER_TEMP")))
    answer, report = folder / "round.json", folder / "report.md"
    promote, looking_up = _input("PROMOTE").lower(), _input("COMMAND") == "champion"
    # Fits' names and files' contents reach the log, where a line could pass for a command.
    marker = secrets.token_hex(16)
    print(f"::stop-commands::{marker}", flush=True)
    try:
        _check_inputs()
        if looking_up:
            with answer.open("w", encoding="utf-8") as file:
                status, error = _run(["champion", "--format=json", "--", _input("TASK")], file)
        else:
            status, error = _run(["submit", *_arguments(promote, answer, report)], sys.stdout)
    except ValueError as invalid:
        status, error = 2, f"Error: {invalid}."
        print(error)
    finally:
        print(f"\n::{marker}::", flush=True)
    found = json.loads((answer.exists() and answer.read_text(encoding="utf-8")) or "{}")
    champion = found if looking_up else {}
    outputs = _outputs({} if looking_up else found, status, promoting=promote == "true")
    if champion:
        outputs["decision"] = ""
    remarks = {"error": error, "promoted": f"Promoted: '{outputs['winner']}' is the champion."}
    _write_summary(report, remarks.get(outputs["decision"]))
    outputs["report"] = str(report) if report.exists() else ""
    outputs["champion"] = champion.get("name", "")
    outputs["champion-artifact-uri"] = champion.get("artifact_uri") or ""
    _write_outputs(outputs)
    return 2 if outputs["decision"] == "error" else status


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def _lines(name: str) -> list[str]:
    return [line.strip() for line in _input(name).splitlines() if line.strip()]


def _check_inputs() -> None:
    if _input("COMMAND") not in ("submit", "champion"):
        raise ValueError("the input `command` must be submit or champion")
    if _input("COMMAND") == "submit" and not _lines("FITS"):
        raise ValueError("the input `fits` names no fit")
    if not os.environ.get("DETHRONE_TOKEN"):
        raise ValueError("the input `token` is empty; pull requests from forks get no secrets")


def _champion() -> list[str]:
    """None in a job that is run again after its fit was promoted, and would meet itself."""
    challengers = {fit.partition("=")[0] for fit in _lines("FITS") if "=" in fit}
    return [each for each in _lines("CHAMPION") if each.partition("=")[0] not in challengers]


def _arguments(promote: str, answer: Path, report: Path) -> list[str]:
    if promote not in ("true", "false"):
        raise ValueError("the input `promote` must be true or false")
    try:
        more = shlex.split(_input("ARGUMENTS"))
    except ValueError:
        raise ValueError("the input `arguments` has an unfinished quote or escape") from None
    if "--promote" in more:
        raise ValueError("use the input `promote`, not `--promote` in `arguments`")
    options = [
        f"--{name.lower().replace('_', '-')}={value}"
        for name in ("OBSERVED", "ARTIFACT_URI", "FAIL_ON")
        for value in _lines(name)
    ]
    options += [f"--champion={champion}" for champion in _champion()]
    options += [f"--save=json={answer}", f"--save=markdown={report}"]
    options += ["--promote"] if promote == "true" else []
    # After `--`, no name can be taken for an option.
    return [*options, *more, "--", _input("TASK"), *_lines("FITS")]


def _run(arguments: list[str], output: TextIO) -> tuple[int, str]:
    """The exit status, and the error if there was one."""
    command = [sys.executable, "-I", "-X", "utf8", "-m", "dethrone_client", *arguments]
    error = "Error: see the step's log."
    # All on one stream, so that nothing reaches the runner after commands are switched back on.
    with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as process:
        for line in process.stderr or ():
            sys.stdout.buffer.write(line)
            sys.stdout.flush()
            if line.startswith(b"Error: "):
                error = line.decode(errors="replace").strip()
    return process.returncode, error


def _outputs(judged: dict[str, Any], status: int, *, promoting: bool) -> dict[str, str]:
    winner = judged.get("winner")
    verdict: dict[str, Any] = next(
        (each for each in judged.get("verdicts", ()) if each["challenger"] == winner), {}
    )
    fit: dict[str, Any] = next(
        (each for each in judged.get("fits", ()) if each["name"] == winner), {}
    )
    if status not in (0, 1) or not judged:
        decision = "error"
    elif winner is None:
        decision = "stays"
    else:
        decision = "promoted" if promoting else "passed"
    return {
        "decision": decision,
        "promoted": str(decision == "promoted").lower(),
        "winner": winner or "",
        "artifact-uri": fit.get("artifact_uri") or "",
        "verdict-id": verdict.get("id", ""),
        "round-id": judged.get("id", ""),
    }


def _write_outputs(outputs: dict[str, str]) -> None:
    # No value can hold a delimiter that did not exist when the value was made.
    end = secrets.token_hex(16)
    with Path(os.environ["GITHUB_OUTPUT"]).open("a", encoding="utf-8") as file:
        file.writelines(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())


def _write_summary(report: Path, remark: str | None) -> None:
    text = f"<pre>{html.escape(remark)}</pre>\n\n".encode() if remark else b""
    text += report.read_bytes() if report.exists() else b""
    if len(text) > _MOST_SUMMARY_BYTES:
        text = text[:_MOST_SUMMARY_BYTES].rpartition(b"\n")[0] + b"\n\nThe log has the rest.\n"
    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("ab") as file:
        file.write(text)


if __name__ == "__main__":
    sys.exit(main())
