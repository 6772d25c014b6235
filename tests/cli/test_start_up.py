import subprocess
import sys

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from app.cli import command_line
from tests.support.server import BIN

COMMANDS = ("compare", "serve", "worker", "demo", "token", "replay")
COMMANDS += ("prune", "verify", "export", "import")


def test_help_lists_every_command_and_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", BIN / "dethrone", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "scipy", "pydantic", "sqlalchemy"}
    assert set(COMMANDS) == get_command(command_line()).commands.keys()
    assert all(f" {name} " in done.stdout for name in COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_loads_by_itself(name):
    assert CliRunner().invoke(command_line([name]), [name, "--help"]).exit_code == 0
