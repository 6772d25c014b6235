"""A `dethrone serve` of the demo's own, which no setting of the user's can reach."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from app.services.auth.access import token_hash
from app.services.auth.sign_ins import one_time_link
from app.services.auth.tokens import admin_token, admin_token_file
from app.services.opening import open_database
from app.settings import Settings
from scoring.errors import DethroneError

_HOST = "127.0.0.1"
_START_SECONDS, _STOP_SECONDS = 180, 20


def program(name: str, distribution: str) -> str:
    found = shutil.which(name, path=Path(sys.executable).parent) or shutil.which(name)
    if found is None:
        raise DethroneError(
            "program_missing",
            f"The demo runs `{name}`, which is not on PATH; install the package `{distribution}`.",
        )
    return str(Path(found).absolute())


@dataclass(frozen=True)
class DemoServer:
    settings: Settings
    url: str
    token: str
    process: subprocess.Popen[bytes]

    @property
    def token_file(self) -> Path:
        return admin_token_file(self.settings)

    @property
    def client_environment(self) -> dict[str, str]:
        return _environment(DETHRONE_URL=self.url, DETHRONE_TOKEN=self.token)

    def get(self, path: str) -> Any:
        return self._http.get(path).raise_for_status().json()

    def post(self, path: str, body: object) -> Any:
        return self._http.post(path, json=body).raise_for_status().json()

    @cached_property
    def _http(self) -> httpx.Client:
        headers = {"Authorization": f"Bearer {self.token}", "Connection": "close"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=30, trust_env=False)

    def sign_in_link(self) -> str:
        with open_database(self.settings) as database:
            return one_time_link(database, token_hash(self.token), self.url, "/")

    def failure(self) -> DethroneError:
        lines = _log(self.settings).read_text(errors="replace").strip().splitlines()
        said = f" Its log ends: {' '.join(lines[-3:])}" if lines else ""
        return DethroneError("server_stopped", f"The demo's server is not answering.{said}")


@contextmanager
def serving(home: Path, port: int) -> Iterator[DemoServer]:
    """On `port`, or on a free one if that is taken."""
    # The constructor would read the environment, which may name the user's real database.
    settings = Settings.model_construct(home=home)
    with open_database(settings) as database:
        token = admin_token(settings, database)
    # Another demo may take the port between the look and the start, hence the second try.
    for wanted in (port, 0):
        with _started(settings, token, _free_port(wanted)) as server:
            if _answers(server):
                yield server
                return
    raise server.failure()


@contextmanager
def _started(settings: Settings, token: str, port: int) -> Iterator[DemoServer]:
    with _log(settings).open("wb") as log:
        process = subprocess.Popen(
            [program("dethrone", "dethrone"), "serve", "--host", _HOST, "--port", str(port)],
            env=_environment(DETHRONE_HOME=str(settings.home)),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield DemoServer(settings, f"http://{_HOST}:{port}", token, process)
    finally:
        try:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
        finally:
            process.kill()
            process.wait()


def _answers(server: DemoServer) -> bool:
    """Only this server knows the token, so no other can pass for it."""
    deadline = time.monotonic() + _START_SECONDS
    while server.process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            server.get("/v1/tasks")
            return True
        time.sleep(0.2)
    return False


def _free_port(wanted: int) -> int:
    try:
        listener = socket.create_server((_HOST, wanted))
    except OSError:
        listener = socket.create_server((_HOST, 0))
    with listener:
        return int(listener.getsockname()[1])


def _log(settings: Settings) -> Path:
    return settings.home / "server.log"


def _environment(**own: str) -> dict[str, str]:
    foreign = ("DETHRONE_", "DBOS_", "PROMETHEUS_", "UVICORN_")
    kept = {k: v for k, v in os.environ.items() if not k.upper().startswith(foreign)}
    return kept | {"NO_PROXY": _HOST, "no_proxy": _HOST} | own
