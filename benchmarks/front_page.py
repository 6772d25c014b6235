"""The list of tasks, with many tasks against few. Each task has a champion and a waiting winner."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

import httpx

from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.rounds import submit
from app.services.submissions import no_files
from app.settings import Settings
from benchmarks.table import Line, best_in_turns, print_table
from tests.support.server import Server
from tests.support.tasks import first_round

FEW, MANY = 20, 2000


def _fill(home: str, count: int) -> None:
    request = RoundIn.model_validate(first_round())
    with open_database(Settings(home=home, database_url=None)) as database:
        for name in (f"task-{number}" for number in range(count)):
            tasks.create_task(database, OPERATOR, TaskIn(name=name))
            plan = submit.plan_round(database, OPERATOR, name, request, no_files)
            submit.play_round(database, plan)


def _get(client: httpx.Client, path: str) -> None:
    client.get(path).raise_for_status()


def lines() -> Iterator[Line]:
    with ExitStack() as stack:
        clients = []
        for count in (FEW, MANY):
            home = stack.enter_context(tempfile.TemporaryDirectory())
            _fill(home, count)
            clients.append(stack.enter_context(stack.enter_context(Server(home)).client()))
        for path in ("/", "/?search=V1", "/v1/tasks"):
            few, many = best_in_turns(*(partial(_get, each, path) for each in clients), turns=25)
            yield (
                f"`GET {path}` with {MANY:,} tasks against {FEW}",
                "at most 2x",
                f"{many / few:.2f}x ({1000 * many:.0f} ms)",
                many <= 2 * few,
            )


if __name__ == "__main__":
    print_table(lines())
