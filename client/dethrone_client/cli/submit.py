import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from dethrone_client.cli.champions import announcement
from dethrone_client.cli.environment import ApprovedBy, Commit, RunUrl, connect, origin
from dethrone_client.cli.options import READING, with_options
from dethrone_client.cli.output import emit, tell
from dethrone_client.cli.submission import RowSources, Submission
from dethrone_client.client import Answer, Client
from dethrone_client.errors import bad_input


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    junit = "junit"


class FailOn(StrEnum):
    stay = "stay"
    worse = "worse"


def _rows(description: str) -> Any:
    return typer.Option(help=description, rich_help_panel="Observations")


def _per_fit(description: str) -> Any:
    panel = "Fits (VALUE, or FIT=VALUE for one of them)"
    return typer.Option(help=description, rich_help_panel=panel, metavar="VALUE")


@with_options("read", READING, "Reading files")
def submit(
    task: str,
    fits: Annotated[
        list[str],
        typer.Argument(
            help="Each a FILE, NAME=FILE, or the name of a stored fit, hub model or table column."
        ),
    ],
    read: dict[str, Any],
    champion: Annotated[
        str | None, typer.Option(help="The champion's file or name; the other fits challenge it.")
    ] = None,
    promote: Annotated[bool, typer.Option("--promote", help="Promote the winner.")] = False,
    fail_on: Annotated[
        FailOn, typer.Option(help="Exit 1 whenever the champion stays, or only for a worse fit.")
    ] = FailOn.stay,
    report_format: Annotated[Format, typer.Option("--format", help="What to print.")] = Format.text,
    save: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMAT=FILE", help="Also write a report to a file; may be repeated."),
    ] = None,
    observed: Annotated[Path | None, _rows("The table of observations.")] = None,
    training: Annotated[Path | None, _rows("Earlier rows, if `--observed` is the holdout.")] = None,
    dataset: Annotated[str | None, _rows("A stored dataset's id.")] = None,
    hub: Annotated[Path | None, _rows("A hubverse hub; the fits are its models.")] = None,
    table: Annotated[Path | None, _rows("A wide table; the fits are its columns.")] = None,
    holdout_after: Annotated[str | None, _rows("Score only the rows after this time.")] = None,
    in_sample: Annotated[
        bool, typer.Option("--in-sample", help="Score the whole series; never promotes.")
    ] = False,
    artifact_uri: Annotated[list[str] | None, _per_fit("Where the challenger is kept.")] = None,
    artifact_digest: Annotated[list[str] | None, _per_fit("The challenger's digest.")] = None,
    metadata: Annotated[list[str] | None, _per_fit("Challengers' KEY=VALUE,... or JSON.")] = None,
    n_params: Annotated[list[str] | None, _per_fit("The challenger's parameter count.")] = None,
    train_end: Annotated[list[str] | None, _per_fit("The last time that the fits saw.")] = None,
    provenance: Annotated[list[str] | None, _per_fit("`plug_in` or `posterior`.")] = None,
    seal: Annotated[list[str] | None, _per_fit("The seal of the fits' training rows.")] = None,
    approved_by: ApprovedBy = None,
    commit: Commit = None,
    ci_run_url: RunUrl = None,
) -> None:
    """Judge challengers against a task's champion, and print the report.

    On an empty task the first fit is the champion. Later, the fit with the champion's name is,
    and a lone fit challenges the stored champion.
    """
    rows = RowSources(observed, training, dataset, hub, table, holdout_after)
    facts = {
        "artifact_uri": artifact_uri,
        "artifact_digest": artifact_digest,
        "metadata": metadata,
        "n_params": n_params,
        "train_end": train_end,
        "provenance": provenance,
        "seal": seal,
    }
    inputs = [observed, training, table, champion, *fits]
    saves = [_save(text, [Path(each) for each in inputs if each]) for text in save or ()]
    source = origin(commit, ci_run_url)
    with connect() as client:
        submission = Submission(task, fits, champion, rows, facts, promote)
        answer = submission.send(client, read=read, in_sample=in_sample, **source)
        emit(_report(client, answer, report_format, fail_on))
        for shape, path in saves:
            path.write_text(_report(client, answer, shape, fail_on), encoding="utf-8")
        winner = next((v for v in answer["verdicts"] if v["challenger"] == answer["winner"]), None)
        if winner and promote:
            entry = client.promote(task, winner["id"], approved_by=approved_by or None, **source)
            tell(announcement(entry))
        elif winner:
            tell(f"To promote it: dethrone-ci promote {task} {winner['id']}")
    worse = any(verdict["found_worse"] for verdict in answer["verdicts"])
    if winner is None and (fail_on is FailOn.stay or worse):
        raise typer.Exit(1)


def _report(client: Client, answer: Answer, shape: Format, fail_on: FailOn) -> str:
    if shape is Format.json:
        return f"{json.dumps(answer)}\n"
    return client.report(answer["task"], answer["id"], shape, fail_on)


def _save(text: str, inputs: list[Path]) -> tuple[Format, Path]:
    """Checked first: a round that is stored cannot be taken back."""
    shape, _, name = text.partition("=")
    path = Path(name)
    if shape not in list(Format) or path.is_dir():
        raise bad_input(f"`--save` takes FORMAT=FILE, with one of {', '.join(Format)}.")
    named = [*inputs, *(Path(str(each).partition("=")[2]) for each in inputs)]
    if path.resolve() in map(Path.resolve, named):
        raise bad_input(f"`--save` would overwrite the input '{path}'.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return Format(shape), path
