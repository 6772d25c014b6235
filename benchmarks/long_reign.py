"""A round late in a champion's reign against an early one, each on rows that none before had."""

import tempfile
import tracemalloc
from collections.abc import Iterator
from dataclasses import dataclass, field

from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.rounds import submit
from app.services.submissions import no_files
from app.settings import Settings
from app.storage.database import Database
from benchmarks.table import Line, best_in_turns, print_table
from tests.support.reigns import SHAPES, fresh_round

EARLY, LATE, ROWS, TURNS = 40, 320, 5000, 7


@dataclass
class _Reign:
    """Plays the use case alone: a server's fixed costs would flatter the ratio."""

    database: Database
    shape: str
    length: int
    waiting: list[RoundIn] = field(default_factory=list)

    def fill(self) -> None:
        """Up to the rounds that are measured, whose requests are made ahead."""
        tasks.create_task(self.database, OPERATOR, TaskIn(name=f"reign{self.length}"))
        for number in range(self.length + TURNS):
            self.waiting.append(RoundIn.model_validate(fresh_round(self.shape, number, ROWS)))
            if number < self.length - 1:
                self.play()

    def play(self) -> None:
        task, request = f"reign{self.length}", self.waiting.pop(0)
        plan = submit.plan_round(self.database, OPERATOR, task, request, no_files)
        submit.play_round(self.database, plan)

    def peak_bytes(self) -> int:
        tracemalloc.start()
        self.play()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak


def _line(database: Database, shape: str) -> Line:
    reigns = [_Reign(database, shape, length) for length in (EARLY, LATE)]
    for reign in reigns:
        reign.fill()
    early, late = best_in_turns(*(reign.play for reign in reigns), turns=TURNS)
    small, large = (reign.peak_bytes() for reign in reigns)
    return (
        f"Round {LATE} of a reign against round {EARLY}, each on {ROWS:,} fresh rows: {shape}",
        "at most 1.5x the time and memory",
        f"{late / early:.2f}x the time ({1000 * late:.0f} ms), "
        f"{large / small:.2f}x the memory ({large / 1e6:.1f} MB)",
        late <= 1.5 * early and large <= 1.5 * small,
    )


def lines() -> Iterator[Line]:
    for shape in SHAPES:
        with (
            tempfile.TemporaryDirectory() as home,
            open_database(Settings(home=home, database_url=None)) as database,
        ):
            yield _line(database, shape)


if __name__ == "__main__":
    print_table(lines())
