"""`kill -9` at random moments, and work for it to cut off."""

import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.support.feeds import batch, outcomes

KILLS = int(os.environ.get("KILLS", "2"))


def kill_during(server, workloads, kills=KILLS):
    """Kills and restarts it, each time soon after every workload has set the event it is given."""
    moments = random.Random(0)
    for _ in range(kills):
        events = [threading.Event() for _ in workloads]
        with ThreadPoolExecutor(len(workloads)) as pool:
            running = list(map(pool.submit, workloads, events))
            for future, working in zip(running, events, strict=True):
                future.add_done_callback(lambda _, working=working: working.set())
                working.wait(120)
            time.sleep(moments.uniform(0, 0.5))
            server.kill()
        assert [each.result() for each in running] == [None] * len(workloads)
        server.start()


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

    def check(self):
        for _ in range(3 - self.acknowledged % 3):
            self.send_next()
        sent = range(self.acknowledged)
        assert [self.request(number).json()["added"] for number in sent] == [0] * len(sent)
        assert steps_of_looks(self.task) == list(range(1, len(sent) // 3 + 1))
