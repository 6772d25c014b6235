import signal
from pathlib import Path
from typing import Annotated

import typer

from app.cli.verify import report
from app.services.backup import export_to, import_from
from app.services.opening import open_database
from app.settings import Settings


def export(file: Annotated[Path, typer.Argument(dir_okay=False)]) -> None:
    """Write everything to one file: a backup, or the way to another database."""
    _clean_up_when_stopped()
    with open_database(Settings(), create=False) as database:
        found = export_to(database, file)
    typer.echo(f"Exported to {file}.")
    report(found)


def import_(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    accept_damage: Annotated[
        bool, typer.Option("--accept-damage", help="Load a damaged one too, and name the damage.")
    ] = False,
) -> None:
    """Load an export into an empty database."""
    _clean_up_when_stopped()
    with open_database(Settings()) as database:
        found = import_from(database, file, accept_damage=accept_damage)
    typer.echo(f"Imported {file}.")
    report(found)


def _clean_up_when_stopped() -> None:
    """As after Ctrl-C, so that the draft is removed."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
