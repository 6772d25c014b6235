"""Changing the champion, and reading who it is and was."""

from typing import Annotated, Any

import typer

from dethrone_client.cli.environment import ApprovedBy, Commit, RunUrl, connect, origin
from dethrone_client.cli.output import Shape, ShapeOption, fields, show, tell
from dethrone_client.client import Answer, Client
from dethrone_client.errors import ServiceError, bad_input


def promote(
    task: str,
    verdict_id: Annotated[str | None, typer.Argument(help="A verdict that passed.")] = None,
    fit: Annotated[
        str | None, typer.Option(help="Name the first champion, or override the gate; for admins.")
    ] = None,
    reason: Annotated[str | None, typer.Option(help="An override needs one.")] = None,
    expected_champion: Annotated[
        str | None, typer.Option(help="Refuse if another fit reigns. An override needs it.")
    ] = None,
    approved_by: ApprovedBy = None,
    commit: Commit = None,
    ci_run_url: RunUrl = None,
    shape: ShapeOption = Shape.text,
) -> None:
    """Make a verdict's challenger the champion."""
    if (verdict_id is None) == (fit is None) or (fit is not None and not reason):
        raise bad_input("Give a verdict's id; or, for an override, `--fit` and `--reason`.")
    record = origin(commit, ci_run_url) | {"approved_by": approved_by or None}
    with connect() as client:
        if verdict_id is not None:
            entry = client.promote(
                task, verdict_id, reason=reason, expected_champion=expected_champion, **record
            )
        else:
            record |= {"reason": reason, "expected_champion": expected_champion}
            entry = _override(client, task, str(fit), **record)
    show(shape, entry, [announcement(entry)])


def _override(client: Client, task: str, fit: str, **record: Any) -> Answer:
    """A task's first champion may be named before it has predicted anything."""
    try:
        return client.override(task, fit, **record)
    except ServiceError as error:
        if error.code != "fit_not_found" or record["expected_champion"] is not None:
            raise
    tell(f"'{fit}' is a new fit; send its predictions under that name.")
    return client.override(task, {"name": fit}, **record)


def rollback(
    task: str,
    reason: Annotated[str, typer.Option(help="Why; the ledger keeps it.")],
    expected_champion: Annotated[
        str | None,
        typer.Option(help="The fit to unseat. Default: whichever reigns."),
    ] = None,
    approved_by: ApprovedBy = None,
    commit: Commit = None,
    ci_run_url: RunUrl = None,
    shape: ShapeOption = Shape.text,
) -> None:
    """Undo the latest change of champion that still stands."""
    with connect() as client:
        reigning = client.champion(task)
        entry = client.rollback(
            task,
            reason=reason,
            expected_champion=reigning["name"] if expected_champion is None else expected_champion,
            expected_position=reigning["position"],
            approved_by=approved_by or None,
            **origin(commit, ci_run_url),
        )
    again = "Nothing changed: the last rollback had this reason. To go further back, give another."
    repeated = entry["position"] == reigning["position"]
    show(shape, entry, [*([again] if repeated else []), announcement(entry)])


def champion(
    task: str,
    at: Annotated[
        str | None, typer.Option(help="An ISO 8601 time, in UTC unless it names a zone.")
    ] = None,
    shape: ShapeOption = Shape.text,
) -> None:
    """Show the champion, now or at an earlier time."""
    with connect() as client:
        found = client.champion(task, at)
    shown = ("name", "artifact_uri", "artifact_digest", "n_params", "metadata", "since", "kind")
    show(shape, found, fields({name: found[name] for name in shown}))


def history(task: str, shape: ShapeOption = Shape.text) -> None:
    """List every change of champion, oldest first."""
    with connect() as client:
        entries = list(client.history(task))
    lines = [_history_line(entry) for entry in entries] or [f"'{task}' has no champion yet."]
    show(shape, entries, lines)


def announcement(entry: Answer) -> str:
    before = f", in place of '{entry['previous_champion']}'" if entry["previous_champion"] else ""
    return (
        f"'{entry['champion']}' is the champion of '{entry['task']}'{before} "
        f"({entry['kind']}, ledger entry {entry['position']})."
    )


def _history_line(entry: Answer) -> str:
    change = " -> ".join(filter(None, (entry["previous_champion"], entry["champion"])))
    approval = f", approved by {entry['approved_by']}" if entry["approved_by"] else ""
    when = entry["created_at"][:19].replace("T", " ")
    return (
        f"{when} UTC  {entry['kind']:<9}  {change}  by {entry['actor']}{approval}: "
        f"{entry['reason']}"
    )
