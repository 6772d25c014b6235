import json
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import typer

from app.cli.options import OF_LIVE_TRIALS, options_for
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.replay import ReplayedRound, replay_rounds
from app.settings import Settings
from gate import Policy, Verdict
from scoring.errors import RefusalError


@options_for("changes", Policy, "Changes to the task's policy", skip={"dataset", *OF_LIVE_TRIALS})
def replay(
    task: str,
    format: Annotated[Literal["text", "json"], typer.Option()] = "text",
    *,
    changes: Policy,
) -> None:
    """Judge a task's stored rounds under another policy, and list the decisions that would change.

    Each round meets the champion that it met then. Nothing is stored.
    """
    with open_database(Settings(), create=False) as database:
        replayed = list(replay_rounds(database, OPERATOR, task, changes))
    changed = [change for each in replayed for change in _changes(each)]
    total = sum(len(each.then.verdicts) for each in replayed)
    if format == "json":
        typer.echo(
            json.dumps({"rounds": len(replayed), "verdicts": total, "changes": changed}, indent=2)
        )
        return
    unjudged = sum(change["now"] == "not judged" for change in changed)
    headline = f"{len(changed) - unjudged} of {total} decisions would change"
    typer.echo(f"{headline}, and {unjudged} could not be judged." if unjudged else f"{headline}.")
    for change in changed:
        typer.echo(
            "\n{date}  {challenger} against {champion}: {then} -> {now}  ({verdict_id})\n"
            "  {why}".format(**change)
        )


def _changes(replayed: ReplayedRound) -> Iterator[dict[str, Any]]:
    then, now = replayed.then, replayed.now
    for place, verdict in enumerate(then.verdicts):
        before = _decision(verdict, then.winner)
        if isinstance(now, RefusalError):
            after, why = "not judged", str(now)
        else:
            again = now.verdicts[place]
            after, why = _decision(again, now.winner), again.summary
        if after != before:
            yield {
                "verdict_id": verdict.id,
                "date": f"{verdict.created_at:%Y-%m-%d}",
                "champion": verdict.champion,
                "challenger": verdict.challenger,
                "then": before,
                "now": after,
                "why": why,
            }


def _decision(verdict: Verdict, winner: str | None) -> str:
    if verdict.challenger == winner:
        return "no worse" if verdict.only_no_worse else "wins"
    return "passes" if verdict.promote else "stays out"
