"""How long `dethrone --help` takes, against the client's command."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.table import Line, best_in_turns, print_table

MOST_TIMES = 3


def show_help(program: str) -> None:
    command = Path(sys.executable).with_name(program)
    subprocess.run([command, "--help"], check=True, stdout=subprocess.DEVNULL)


def lines() -> Iterator[Line]:
    ours, clients = best_in_turns(partial(show_help, "dethrone"), partial(show_help, "dethrone-ci"))
    yield (
        "`dethrone --help`, against `dethrone-ci --help`",
        f"at most {MOST_TIMES} times",
        f"{ours / clients:.2f} times ({ours:.2f} s)",
        ours <= MOST_TIMES * clients,
    )


if __name__ == "__main__":
    print_table(lines())
