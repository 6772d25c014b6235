"""A round reads only the earlier rounds that may share rows with it, and misses none of those."""

import numpy as np
import pytest
from sqlalchemy import delete, func, select, update

from app.storage.tables import attempts, batches, blobs
from tests.support.reigns import SHAPES, fresh_round
from tests.support.spoiling import spoiled_database, spoiled_server  # noqa: F401
from tests.support.tasks import problem

SIZE, ROUNDS = 60, 5


def reign(task, shape):
    bodies = [fresh_round(shape, number, SIZE) for number in range(ROUNDS)]
    assert [task.play(body)["try"] for body in bodies] == [1] * ROUNDS
    return bodies


def with_another_challenger(body, name):
    (challenger,) = body["challengers"]
    values = challenger["predictions"]["values"]
    predictions = challenger["predictions"] | {"values": values[1:] + values[:1]}
    return body | {"challengers": [{"name": name, "predictions": predictions}]}


@pytest.mark.parametrize("shape", SHAPES)
def test_fresh_rows_read_no_round_but_the_first(task, database, shape):
    own = blobs.c.task == task.name
    task.play(fresh_round(shape, 100, SIZE))
    with database.read() as tx:
        first = tx.execute(select(blobs.c.digest).where(own)).scalars().all()
    reign(task, shape)
    # Whatever reads one of these now fails.
    with database.write() as tx:
        assert tx.execute(delete(blobs).where(own, blobs.c.digest.not_in(first))).rowcount
    assert task.play(fresh_round(shape, ROUNDS, SIZE))["try"] == 1


@pytest.mark.parametrize("shape", SHAPES)
def test_rows_from_the_middle_of_a_reign_are_known_again(task, shape):
    body = with_another_challenger(reign(task, shape)[2], "again")
    # With a column more, it is not the stored dataset.
    body["dataset"]["covariates"] = {"x": list(range(SIZE))}
    assert task.play(body | {"champion": None})["try"] == 2

    body["dataset"]["covariates"] = {"z": list(range(SIZE))}
    rewritten = body["challengers"][0] | {"name": "champion"}
    problem(task.post("/rounds", body | {"champion": rewritten}), 409, "fit_conflict")


@pytest.mark.parametrize("shape", ["timed", "keyed", "keyed classes"])
def test_one_old_row_among_fresh_ones_is_noticed(task, shape):
    old, new = reign(task, shape)[2], fresh_round(shape, ROUNDS, SIZE)
    before, now = old["dataset"], new["dataset"]
    for ours, theirs in (
        (now["y"], before["y"]),
        (now.get("time") or now["keys"]["id"], before.get("time") or before["keys"]["id"]),
        (new["champion"]["predictions"]["values"], old["champion"]["predictions"]["values"]),
    ):
        ours[0] = theirs[-1]
    assert task.play(new)["try"] == 2


def test_outcomes_saved_in_single_precision_are_the_same_rows(task):
    body = with_another_challenger(reign(task, "bare")[2], "again")
    body["dataset"]["y"] = np.float32(body["dataset"]["y"]).tolist()
    assert task.play(body | {"champion": None})["champion"] == "champion"


def test_a_damaged_outline_hides_nothing(task, database):
    body = with_another_challenger(reign(task, "keyed")[2], "again")
    with database.write() as tx:
        for table in (attempts, batches):
            own = table.c.task == task.name, table.c.outline.is_not(None)
            for outline in tx.execute(select(table.c.outline).where(*own)).scalars().all():
                zeroed = outline[:16] + bytes(len(outline) - 16)
                tx.execute(
                    update(table).where(table.c.outline == outline, *own).values(outline=zeroed)
                )
            assert tx.execute(select(func.count()).where(*own)).scalar()
    body["dataset"]["covariates"] = {"x": list(range(SIZE))}
    assert task.play(body | {"champion": None})["try"] == 2
