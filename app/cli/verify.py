from typing import Annotated

import typer

from app.services.opening import open_database
from app.services.verify import Verification, verify_database
from app.settings import Settings

_REMEDY = (
    "Import an export from before the damage into an empty database. Until then, requests that "
    "need these records may fail or be judged wrongly."
)


def verify(
    known_hash: Annotated[
        str | None, typer.Option(help="A head hash noted earlier, which the chain must still hold.")
    ] = None,
) -> None:
    """Check the ledger, its verdicts and every stored record, and print the ledger's head hash."""
    with open_database(Settings(), create=False) as database:
        found = verify_database(database, known_hash)
    report(found)


def report(found: Verification) -> None:
    if found.problems:
        typer.echo("\n".join(("The record is damaged.", *found.problems, _REMEDY)), err=True)
        raise typer.Exit(2)
    deletions = f" Deletions: {found.deletions}." if found.deletions else ""
    typer.echo(
        f"The ledger is intact. Entries: {found.entries}.{deletions} Head hash: {found.head_hash}"
    )
