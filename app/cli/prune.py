import re
from datetime import UTC, datetime, timedelta
from typing import Annotated

import typer

from app.schemas.deletions import Removed
from app.services.auth.access import OPERATOR
from app.services.forgetting import pruning
from app.services.opening import open_database
from app.settings import Settings

_UNITS = {"s": "seconds", "h": "hours", "d": "days", "w": "weeks"}


def _age(text: str) -> timedelta:
    # No `m`, which one person means as minutes and the next as months.
    if (age := re.fullmatch(r"([0-9]{1,5})([shdw])", text)) is None:
        raise typer.BadParameter("Give a whole number and one of s, h, d and w, such as 90d.")
    return timedelta(**{_UNITS[age[2]]: int(age[1])})


def prune(
    older_than: Annotated[
        timedelta, typer.Option(parser=_age, metavar="AGE", help="Such as 12h, 90d or 26w.")
    ],
    task: Annotated[str | None, typer.Option(help="Default: every task.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Drop the rows of old rounds for good, with old jobs and webhook deliveries.

    Verdicts stay, and so does all that a champion, a pinned or sealed holdout, a waiting win or a
    running trial needs.
    """
    if task == "":
        raise typer.BadParameter("It is empty; leave it out for every task.", param_hint="--task")
    before, tasks = datetime.now(UTC) - older_than, 0
    with open_database(Settings(), create=False) as database:
        for name, removed in pruning.prune(database, OPERATOR, task, before, dry_run=dry_run):
            typer.echo(f"{name}: {'would drop' if dry_run else 'dropped'} {_listed(removed)}.")
            tasks += 1
    if not tasks:
        typer.echo(f"Nothing from before {before:%Y-%m-%d %H:%M} UTC can go.")


def _listed(removed: Removed) -> str:
    counts = [
        (removed.rounds, "round's rows", "rounds' rows"),
        (len(removed.datasets), "dataset", "datasets"),
        (removed.batches, "batch of predictions", "batches of predictions"),
        (removed.outcomes, "batch of live outcomes", "batches of live outcomes"),
        (removed.jobs, "job", "jobs"),
        (removed.deliveries, "delivery", "deliveries"),
    ]
    return ", ".join(f"{n:,} {one if n == 1 else many}" for n, one, many in counts if n)
