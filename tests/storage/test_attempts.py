"""The reuse guard's memory of a round, as it is stored."""

from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import select, update

from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.forgetting.loss import Loss, conclude
from app.services.opening import open_database
from app.settings import Settings
from app.storage import attempts, blobs, tables
from app.storage.checksums import require_sound
from app.storage.manifests import Packer, pack
from gate import Policy, judge
from gate.reuse.screening import TimeSpan
from gate.reuse.views import footprint_of
from scoring.dataset import Dataset
from scoring.errors import DethroneError
from scoring.hashing import digest
from scoring.rows import Rows
from tests.support.judged import normal

SIZE = 6000
ALL = np.arange(SIZE)
Y = (ALL * 7919 % 10007).astype(float)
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
    old, new = (
        normal(name, Y + np.cos(ALL * at), 1, y=Y, **LAYOUTS[layout])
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
        attempts.add(
            tx, "task", "old", 1, attempts.pack_attempt(Packer(), judged(layout, 2).attempt)
        )
        (stored,) = attempts.of_round(tx, "task", 1)
    assert digest(footprint_of(stored.rows))[:16] == FOOTPRINTS[layout]
    again = judged(layout, 3, lambda screen: attempts.against(database.read, "task", "old", screen))
    assert (again.try_number, again.verdicts[0].evidence.reuse.new_share) == (2, 0)


def test_a_panels_attempt_adds_under_a_byte_a_row_to_its_dataset():
    arrays = attempts.pack_attempt(Packer(), judged("panel", 2).attempt).content.arrays
    added = arrays.keys() - pack(Dataset(Y, Rows.build(SIZE))).arrays.keys()
    assert sum(len(arrays[name]) for name in added) < SIZE


def test_an_attempt_with_the_hashed_outcomes_of_format_5_has_the_same_footprint():
    rows = judged("panel", 2).attempt.rows
    hashed = replace(rows, outcomes=rows.outcome_hashes)
    assert digest(footprint_of(hashed))[:16] == FOOTPRINTS["panel"]


def test_attempts_on_the_same_panel_are_matched_once():
    first, second, other = (
        judged(*each).attempt for each in (("panel", 2), ("panel", 3), ("panel of one run", 2))
    )
    assert first.rows_key == second.rows_key != other.rows_key


def test_a_deletion_leaves_only_the_footprint_of_a_panel(database):
    with database.write() as tx:
        for position in (1, 2):
            packed = attempts.pack_attempt(Packer(), judged("panel", 1 + position).attempt)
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


def test_a_deletion_takes_damaged_outcomes_from_an_attempt_and_keeps_its_try(database):
    with database.write() as tx:
        packed = attempts.pack_attempt(Packer(), judged("panel", 2).attempt)
        attempts.add(tx, "task", "old", 1, packed)
        (outcomes,) = packed.content.arrays.keys() & pack(Dataset(Y, Rows.build(SIZE))).arrays
        tx.execute(update(tables.blobs).filter_by(digest=outcomes).values(data=b"damaged"))
        assert list(blobs.damaged(tx))
        nothing = Loss(set(), set(), set()).counted()
        conclude(tx, OPERATOR, "task", "task", removed=nothing, verdicts={})
        assert outcomes not in set(tx.execute(select(tables.blobs.c.digest)).scalars())
        assert not list(blobs.damaged(tx))
    again = judged("panel", 3, lambda span: attempts.against(database.read, "task", "old", span))
    assert (again.try_number, again.verdicts[0].evidence.reuse.new_share) == (2, 0)


def test_a_deletion_takes_the_outcomes_from_an_attempt_whose_places_are_damaged(database):
    with database.write() as tx:
        packed = attempts.pack_attempt(Packer(), judged("panel", 2).attempt)
        attempts.add(tx, "task", "old", 1, packed)
        places = packed.content.arrays.keys() - pack(Dataset(Y, Rows.build(SIZE))).arrays.keys()
        tx.execute(update(tables.blobs).filter_by(digest=min(places)).values(data=b"damaged"))
        for _ in range(2):
            nothing = Loss(set(), set(), set()).counted()
            conclude(tx, OPERATOR, "task", "task", removed=nothing, verdicts={})
            assert not tx.execute(select(tables.blobs)).all()
            assert list(blobs.damaged(tx)) == [("task", "attempts", "1")]
    with pytest.raises(DethroneError, match="do not match their hash"):
        judged("panel", 3, lambda span: attempts.against(database.read, "task", "old", span))
