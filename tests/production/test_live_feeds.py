"""Live trials on servers that are killed, and on two servers that share a database."""

import itertools
from copy import copy
from functools import partial

from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.kills import Feeder, kill_during
from tests.support.server import Server
from tests.support.tasks import at_once


def test_a_killed_server_loses_no_batch_and_stores_no_look_twice(tmp_path, database_url):
    with Server(tmp_path, database_url) as server, server.client() as api:
        feeders = [Feeder(LiveTask(api)) for _ in range(3)]
        kill_during(server, [feeder.send_until_killed for feeder in feeders])

        for feeder in feeders:
            feeder.check()
        assert server.run("dethrone", "verify").returncode == 0


def test_on_any_replica_a_prediction_counts_only_if_it_came_first(tmp_path, database_url):
    with (
        Server(tmp_path, database_url) as one,
        Server(tmp_path, database_url) as two,
        one.client() as first,
        two.client() as second,
    ):
        task = LiveTask(first)
        other = copy(task)
        other.api = second
        task.run([0], old=2, new=2)
        on_time = 1
        for week, (near, far) in zip(range(1, 9), itertools.cycle([(task, other), (other, task)])):
            near.predict(batch("old", 2, week))
            predicted, *observed = at_once(
                [partial(far.predict, batch("new", 2, week))]
                + [partial(side.observe, outcomes(week)) for side in (near, far)]
            )
            on_time += not predicted["late"]
            assert sorted(answer["added"] for answer in observed) == [0, 3]
            (trial,) = near.trials
            assert (trial["steps"], trial["awaited"]) == (on_time, 0)
        assert len(other.verdicts) == 9
