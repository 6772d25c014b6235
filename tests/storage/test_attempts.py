"""The reuse guard's memory of a round, as it is stored."""

from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import select

from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.forgetting.loss import Loss, conclude
from app.services.opening import open_database
from app.settings import Settings
from app.storage import attempts, blobs, tables
from app.storage.checksums import require_sound
from gate import Policy, judge
from gate.reuse.screening import TimeSpan
from gate.reuse.views import footprint_of
from scoring.hashing import digest
from tests.support.judged import normal

SIZE = 6000
ALL = np.arange(SIZE)
LAYOUTS = {
    "panel": {"time": ALL // 20, "keys": {"site": (ALL % 20).tolist()}},
    "panel of one run": {
        "time": ALL // 20,
        "keys": {"site": (ALL % 20).tolist(), "run": ["a"] * SIZE},
    },
    "repeated times": {"time": ALL // 20},
    "series": {"time": ALL},
    "ids": {"keys": {"id": ALL.tolist()}},
    "bare": {},
}
# As format 4 stored them. Later rounds are matched against those.
FOOTPRINTS = {
    "panel": "6fe3726c68ab59b1",
    "panel of one run": "d105cf6d94eb7012",
    "repeated times": "cc1170ccfaa3cf38",
    "series": "d5d833f68175a118",
    "ids": "158427249ee3a124",
    "bare": "3b3440cf373f4b73",
}


def judged(layout, guess, earlier=()):
    y = (ALL * 7919 % 10007).astype(float)
    old, new = (
        normal(name, y + np.cos(ALL * at), 1, y=y, **LAYOUTS[layout])
        for name, at in (("old", 1), ("new", guess))
    )
    old = replace(old, fingerprints=ALL.astype(np.uint64))
    return judge(old, [new], Policy(), earlier)


@pytest.fixture
def database(database_url):
    with open_database(Settings(database_url=database_url)) as database:
        tasks.create_task(database, OPERATOR, TaskIn(name="task"))
        yield database


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_stored_attempt_keeps_its_footprint_and_counts_as_a_try(database, layout):
    with database.write() as tx:
        attempts.add(tx, "task", "old", 1, attempts.pack_attempt(judged(layout, 2).attempt))
        (stored,) = attempts.of_round(tx, "task", 1)
    assert digest(footprint_of(stored.rows))[:16] == FOOTPRINTS[layout]
    again = judged(layout, 3, lambda screen: attempts.against(database.read, "task", "old", screen))
    assert (again.try_number, again.verdicts[0].evidence.reuse.new_share) == (2, 0)


def test_a_panels_attempt_takes_little_more_than_one_number_a_row():
    packed = attempts.pack_attempt(judged("panel", 2).attempt).content
    assert sum(map(len, packed.arrays.values())) < 9 * SIZE


def test_attempts_on_the_same_panel_are_matched_once():
    first, second, other = (
        judged(*each).attempt for each in (("panel", 2), ("panel", 3), ("panel of one run", 2))
    )
    assert first.rows_key == second.rows_key != other.rows_key


def test_a_deletion_leaves_only_the_footprint_of_a_panel(database):
    with database.write() as tx:
        for position in (1, 2):
            packed = attempts.pack_attempt(judged("panel", 1 + position).attempt)
            attempts.add(tx, "task", "old", position, packed)
    found_before = attempts.against(database.read, "task", "old", TimeSpan(0, SIZE))
    with database.write() as tx:
        nothing = Loss(set(), set(), set()).counted()
        conclude(tx, OPERATOR, "task", "task", removed=nothing, verdicts={})
        left = [attempts.of_round(tx, "task", position)[0] for position in (1, 2)]
        assert [digest(each.rows)[:16] for each in left] == [FOOTPRINTS["panel"]] * 2
        assert len(set(tx.execute(select(tables.blobs.c.digest)).scalars())) == 1
        assert not list(blobs.damaged(tx))
        require_sound(tx, tables.attempts)
    assert judged("panel", 4, lambda _: found_before).try_number == 3
