import os
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import pytest

from app.demo.server import program
from app.demo.story import Terminal
from scoring.errors import DethroneError
from tests.support.ports import free_port
from tests.support.server import BIN, clean_environment


@contextmanager
def demo(tmp_path, *arguments):
    """Afterwards, no process and no file may be left, and the user's own places stay empty."""
    environment = clean_environment() | {
        "TMPDIR": str(tmp_path),
        "DETHRONE_HOME": str(tmp_path / "home"),
        "DETHRONE_DATABASE_URL": f"sqlite:///{tmp_path / 'real.db'}",
        "DETHRONE_ADMIN_TOKEN": "the-real-token",
    }
    with subprocess.Popen(
        [BIN / "dethrone", "demo", *map(str, arguments)],
        env=environment,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
            assert process.wait(300) == 0
            with pytest.raises(ProcessLookupError):
                os.killpg(process.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert not list(tmp_path.iterdir())


def test_it_tells_its_story_and_exits_although_its_port_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with demo(tmp_path, "--exit", "--port", port) as process:
            output = process.stdout.read()
    for outcome in ("'negbin' beats 'poisson'", "within noise", "worse calibrated", "(rollback,"):
        assert outcome in output
    assert "'ar1-wide' beats 'naive'" in output
    assert len(output.splitlines()) < 45
    assert f":{port}/" not in output


def test_its_link_signs_in_and_it_serves_until_told_to_stop(tmp_path):
    with demo(tmp_path, "--port", free_port()) as process:
        link = next(line for line in process.stdout if line.startswith("http://127.0.0.1:"))
        with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
            page = browser.get(link.strip())
            assert page.status_code == 200
            tasks = browser.get(page.url.join("/")).text
        assert all(word in tasks for word in ("visits", "poisson", "ar1-wide"))
        process.terminate()


def test_a_scene_that_goes_otherwise_stops_the_demo(tmp_path):
    answer = {"name": "old", "items": [{"promote": False, "reasons": []}]}
    terminal = Terminal(SimpleNamespace(get=lambda _: answer), "dethrone-ci", tmp_path)
    with pytest.raises(DethroneError, match="`promote` of 'visits' is False"):
        terminal.expect("visits", promote=True)


def test_a_missing_client_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    with pytest.raises(DethroneError, match="install the package `dethrone-client`"):
        program("dethrone-ci", "dethrone-client")
