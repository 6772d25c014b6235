"""Live trials on servers that are killed, and on two servers that share a database."""

import itertools
from contextlib import suppress
from copy import copy
from functools import partial

import httpx

from tests.production.test_kills import kill_during
from tests.support.feeds import LiveTask, batch, outcomes
from tests.support.server import Server
from tests.support.tasks import at_once


def steps_of_looks(task):
    return [verdict["evidence"]["paired"]["steps"] for verdict in task.verdicts]


class Feeder:
    """Sends week after week without pause, and a request that was cut off once more."""

    def __init__(self, task):
        self.task, self.acknowledged = task, 0

    def request(self, number):
        week, turn = divmod(number, 3)
        if turn == 2:
            return self.task.post("/outcomes", outcomes(week))
        return self.task.post("/predictions", batch(("old", "new")[turn], 2, week))

    def send_next(self):
        assert self.request(self.acknowledged).is_success
        self.acknowledged += 1

    def send_until_killed(self, working):
        with suppress(httpx.TransportError):
            for sent in itertools.count(1):
                self.send_next()
                if sent == 3:
                    working.set()


def test_a_killed_server_loses_no_batch_and_stores_no_look_twice(tmp_path, database_url):
    with Server(tmp_path, database_url) as server, server.client() as api:
        feeders = [Feeder(LiveTask(api)) for _ in range(3)]
        kill_during(server, [feeder.send_until_killed for feeder in feeders])

        for feeder in feeders:
            for _ in range(3 - feeder.acknowledged % 3):
                feeder.send_next()
            sent = range(feeder.acknowledged)
            assert [feeder.request(number).json()["added"] for number in sent] == [0] * len(sent)
            assert steps_of_looks(feeder.task) == list(range(1, len(sent) // 3 + 1))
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
