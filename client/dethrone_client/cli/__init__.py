"""The `dethrone-ci` command. Exit status: 0 yes, 1 the champion stays, 2 anything went wrong."""

import os
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from dethrone_client.cli import champions, jobs, split, submit, sync_mlflow, task, trials
from dethrone_client.cli.options import in_command_terms
from dethrone_client.cli.output import tell
from dethrone_client.errors import DethroneError

cli = typer.Typer(
    help="Submits fits to a Dethrone service (DETHRONE_URL, DETHRONE_TOKEN) and acts on verdicts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Python and Typer both end a crash with status 1, which CI would read as a verdict."""

    @wraps(command)
    def run(**arguments: Any) -> None:
        try:
            command(**arguments)
            return
        except typer.Exit:
            raise
        except DethroneError as error:
            message = f"{in_command_terms(str(error))} [{error.code}]"
        except OSError as error:
            message = str(error)
        except KeyboardInterrupt:
            message = "Interrupted."
        except Exception as error:
            if os.environ.get("DETHRONE_DEBUG"):
                traceback.print_exc()
            message = f"Unexpected {type(error).__name__}: {error} (DETHRONE_DEBUG=1 shows where)."
        tell(f"Error: {message}")
        raise typer.Exit(2)

    return run


for _command in (
    submit.submit,
    task.task,
    trials.predict,
    trials.observe,
    trials.trials,
    champions.promote,
    champions.rollback,
    champions.champion,
    champions.history,
    split.split,
    jobs.cancel,
    sync_mlflow.sync_mlflow,
):
    cli.command()(_guarded(_command))


def main() -> None:
    cli(prog_name="dethrone-ci")
