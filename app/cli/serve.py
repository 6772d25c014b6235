import os
import shlex
import signal
import socket
from contextlib import nullcontext
from typing import Annotated

import typer
import uvicorn

from app.logs import configure_logging
from app.services.auth.tokens import admin_token, admin_token_file
from app.services.opening import open_database
from app.settings import Settings
from app.storage.scratch import scratch_folder
from scoring.errors import RefusalError

# Uvicorn kills a worker that is silent for longer, and importing scipy can take a while.
_WORKER_START_SECONDS = 60


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="The number of server processes.")] = 1,
) -> None:
    """Run the service, on SQLite under DETHRONE_HOME unless DETHRONE_DATABASE_URL is set."""
    settings = Settings()
    # Done here as well as in each worker, so that a bad setting is one line and not a traceback.
    with open_database(settings) as database:
        admin_token(settings, database)
    _check_free(host, port)
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    typer.echo(f"Dethrone is starting: dashboard at {url} (API reference: {url}/docs)")
    if settings.admin_token is None:
        token_file = shlex.quote(str(admin_token_file(settings)))
        typer.echo(f"To sign in, paste the token from {token_file}; for dethrone-ci, run:")
        typer.echo(f"export DETHRONE_URL={url} DETHRONE_TOKEN=$(cat {token_file})")
    configure_logging()
    # Uvicorn raises the signal again once it has shut down, which would look like a crash.
    # An ordinary exit would wait for the threads of requests that were given up.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: os._exit(0))
    with scratch_folder() if workers > 1 else nullcontext() as shared:
        if shared:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(shared)
        uvicorn.run(
            "app.main:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=None,
            access_log=False,
            timeout_graceful_shutdown=settings.shutdown_seconds,
            timeout_worker_healthcheck=_WORKER_START_SECONDS,
        )


def _check_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise RefusalError(
            "cannot_listen",
            f"Cannot listen on {host}:{port} ({error.strerror}); try another --port.",
        ) from None
