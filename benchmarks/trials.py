"""A long live trial: what a look costs late against early, and what is stored."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial

import numpy as np

from app.schemas.tasks import PromotionIn, TaskIn
from app.schemas.trials import OutcomesIn, PredictionsIn
from app.services import promotions, tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.state import task_state
from app.services.submissions import no_files
from app.services.trials.cost import look_cost
from app.services.trials.looks import look
from app.services.trials.outcomes import add_outcomes
from app.services.trials.predictions import add_predictions
from app.settings import Settings
from app.storage.database import Database
from benchmarks.table import Line, print_table, seconds

ROWS, EARLY, LATE = 10_000, 36, 365
SITES = {"site": list(range(ROWS))}


def _predict(database: Database, step: int) -> OutcomesIn:
    """Both fits predict the step. Returns its outcomes."""
    random = np.random.default_rng(step)
    y, rows = random.normal(size=ROWS), {"time": [step] * ROWS, "keys": SITES}
    for name in ("old", "new"):
        params = {"mean": y + random.normal(size=ROWS), "sd": 1}
        normal = {"kind": "distribution", "family": "normal", "params": params}
        body = PredictionsIn(name=name, predictions=normal, rows=rows)
        add_predictions(database, OPERATOR, "t", body, no_files)
    return OutcomesIn(y=y.tolist(), **rows)


def _look(database: Database, outcomes: OutcomesIn) -> None:
    add_outcomes(database, OPERATOR, "t", outcomes, no_files)
    with database.read() as tx:
        look_cost(tx, task_state(tx, "t"))
    (trial,) = look(database, OPERATOR, "t", outcomes).trials
    assert trial.steps == outcomes.time[0]


def _cost_at(database: Database, last: int) -> tuple[float, float, float]:
    """Seconds, the best of the last three steps; bytes of memory; bytes stored for each step."""
    looks = [
        partial(_look, database, _predict(database, step)) for step in range(last - 3, last + 1)
    ]
    taken = min(map(seconds, looks[:3]))
    tracemalloc.start()
    looks[3]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with database.read() as tx:
        pages = tx.exec_driver_sql("SELECT * FROM pragma_page_count, pragma_page_size").one()
    return taken, peak, pages[0] * pages[1] / last


def lines() -> Iterator[Line]:
    with (
        tempfile.TemporaryDirectory() as home,
        open_database(Settings(home=home, database_url=None)) as database,
    ):
        tasks.create_task(database, OPERATOR, TaskIn(name="t"))
        promotions.promote(
            database, OPERATOR, "t", PromotionIn(fit={"name": "old"}, reason="Live.")
        )
        costs = []
        for first, last in ((1, EARLY), (EARLY + 1, LATE)):
            for step in range(first, last - 3):
                _look(database, _predict(database, step))
            costs.append(_cost_at(database, last))
    time, memory, stored = (late / early for early, late in zip(*costs, strict=True))
    yield (
        f"A live trial's look at step {LATE} against step {EARLY}, with {ROWS:,} rows a step",
        "at most 2x the time and memory",
        f"{time:.2f}x the time ({costs[1][0]:.2f} s), {memory:.2f}x the memory",
        max(time, memory) <= 2,
    )
    yield (
        "The same trial's storage for each step, with a look at every one",
        "at most 1.1x",
        f"{stored:.2f}x ({costs[1][2] / 1e6:.2f} MB)",
        stored <= 1.1,
    )


if __name__ == "__main__":
    print_table(lines())
