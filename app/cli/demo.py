import shlex
import signal
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer


def demo(
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="If it is taken, a free one is used.")
    ] = 8000,
    exit_after: Annotated[
        bool, typer.Option("--exit", help="Stop at the end, instead of serving on.")
    ] = False,
) -> None:
    """Show a promotion, a tie, a refusal, a rollback and a live trial, on a real server.

    All of it lives in a temporary folder, which is removed at the end.
    """
    # Each of these then unwinds as Ctrl-C does, which stops the server and removes the folder.
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.default_int_handler)

    # Imported once the handlers are set, since this takes seconds.
    from app.demo.models import write_temperatures, write_visits
    from app.demo.server import program, serving
    from app.demo.story import Terminal, play

    client = program("dethrone-ci", "dethrone-client")
    typer.echo("Fitting six models and starting a server...")
    with TemporaryDirectory(prefix="dethrone-demo-") as temporary:
        folder = Path(temporary)
        write_visits(folder)
        write_temperatures(folder)
        with serving(folder, port) as server:
            play(Terminal(server, client, folder))
            link = server.sign_in_link()
            if exit_after:
                typer.echo(f"\nDashboard (run without --exit to keep it open):\n{link}")
                return
            with suppress(KeyboardInterrupt):
                typer.echo(
                    "\nServing until Ctrl-C. To go on in another terminal:\n"
                    f"  cd {shlex.quote(temporary)}\n"
                    f"  export DETHRONE_URL={server.url} "
                    f"DETHRONE_TOKEN=$(cat {server.token_file.name})\n"
                    f"Dashboard, with the full verdicts (signs you in, once):\n{link}"
                )
                if server.process.wait() not in (0, -signal.SIGINT, -signal.SIGTERM):
                    raise server.failure()
