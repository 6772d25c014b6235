"""The `dethrone` command. Exit status: 0 yes, 1 the champion stays, 2 anything went wrong."""

import os
import sys
import traceback
from collections.abc import Collection
from pkgutil import resolve_name

import typer

# Each command's module and function, and its line in `--help`, which imports none of them.
_COMMANDS = {
    "compare": ("compare:compare", "Judge challengers against a champion, from files."),
    "serve": ("serve:serve", "Run the service."),
    "worker": ("worker:worker", "Run the jobs of costly rounds and looks."),
    "demo": ("demo:demo", "Show a promotion, a tie, a refusal and a rollback."),
    "token": ("token:cli", "Make, list and revoke tokens."),
    "replay": ("replay:replay", "Judge a task's stored rounds under another policy."),
    "prune": ("prune:prune", "Drop the rows of old rounds, and keep their verdicts."),
    "verify": ("verify:verify", "Check all that is stored, and print the ledger's head hash."),
    "export": ("backup:export", "Write everything to one file."),
    "import": ("backup:import_", "Load an export into an empty database."),
}
# Typer's exit status after Ctrl-C.
_INTERRUPTED = 130


def command_line(loaded: Collection[str] = _COMMANDS) -> typer.Typer:
    """A command that is not among `loaded` is only listed."""
    cli = typer.Typer(
        help="Promotes a challenger model only when it really beat the champion.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode="markdown",
    )
    for name, (home, summary) in _COMMANDS.items():
        command = resolve_name(f"{__name__}.{home}") if name in loaded else typer.Typer()
        if isinstance(command, typer.Typer):
            cli.add_typer(command, name=name, short_help=summary)
        else:
            cli.command(name, short_help=summary)(command)
    return cli


def main() -> None:
    try:
        command_line(loaded=[word for word in sys.argv[1:] if word in _COMMANDS][:1])()
    except SystemExit as ended:
        sys.exit(2 if ended.code == _INTERRUPTED else ended.code)
    # Python's own status for a crash is 1, which CI would read as a verdict.
    except Exception as error:
        message = "".join(c if c.isprintable() else repr(c)[1:-1] for c in _explained(error))
        typer.echo(f"Error: {message}", err=True)
        sys.exit(2)


def _explained(error: Exception) -> str:
    from pydantic import ValidationError

    from app.errors import UnavailableError
    from app.schemas.parsing import invalid_request
    from scoring.errors import DethroneError

    if isinstance(error, UnavailableError) and error.cause:
        return f"{error} ({error.cause})"
    if isinstance(error, DethroneError | OSError):
        return str(error)
    if isinstance(error, ValidationError):
        return str(invalid_request(error.errors()))
    if os.environ.get("DETHRONE_DEBUG"):
        traceback.print_exc()
    return f"Unexpected {type(error).__name__}: {error} (DETHRONE_DEBUG=1 shows where)."
