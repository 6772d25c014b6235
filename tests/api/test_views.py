"""What showing a verdict's rows reads, and where."""

import json
import re
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from sqlalchemy import delete, select

from app.reports.pointwise import json_chunks, verdict_table
from app.storage import rounds, traces
from app.storage.manifests import Unpacker
from app.storage.tables import blob_uses, blobs
from gate import pointwise
from tests.support.costly import pool_processes
from tests.support.reigns import fresh_round
from tests.support.server import Server
from tests.support.spoiling import spoiled_database, spoiled_server  # noqa: F401
from tests.support.tasks import Task, answered, at_once, first_round

Y = np.random.default_rng(0).normal(10, 1, 60)


def lose_arrays(database, task, but_of_traces=()):
    """From now on, whatever reads another array of the task fails."""
    kept = select(blob_uses.c.digest).where(blob_uses.c.record.in_(but_of_traces))
    with database.write() as tx:
        tx.execute(delete(blobs).where(blobs.c.task == task.name, blobs.c.digest.not_in(kept)))


def plots(response):
    assert response.status_code == 200, response.text
    return re.findall(r"<figure.*?</figure>", response.text, re.DOTALL)


def test_a_second_view_reads_no_rows_yet_shows_how_things_stand(server, api, task, database):
    (verdict,) = task.play(first_round())["verdicts"]
    path = f"/verdicts/{verdict['id']}"
    first = api.get(path)
    assert plots(first)
    assert "Promote…" in first.text
    lose_arrays(database, task)
    assert api.get(f"{path}/rows.csv").is_error

    with server.client(server.new_token("reader")) as reader:
        assert plots(shown := reader.get(path)) == plots(first)
    assert "Promote…" not in shown.text
    with server.client(server.new_token("reader", [Task(api).name])) as outsider:
        assert outsider.get(path).status_code == 404
    answered(task.promote(verdict), 201)
    assert plots(shown := api.get(path)) == plots(first)
    assert "It is the champion." in shown.text
    assert "Promote…" not in shown.text


def test_only_the_latest_pages_are_kept(api, task, database):
    body = first_round()
    body["challengers"] = [{**body["challengers"][0], "name": f"c{n}"} for n in range(33)]
    paths = [f"/verdicts/{verdict['id']}" for verdict in task.play(body)["verdicts"]]
    assert all(plots(api.get(path)) for path in paths)
    lose_arrays(database, task)
    assert [api.get(path).is_success for path in (paths[1], paths[0])] == [True, False]


def play_files(task, lacking, weighted=None, **dataset):
    """The champion has every row, and each challenger all but those that it is `lacking`."""
    files = []
    for place, rows in enumerate([[], *lacking]):
        guess = Y + np.random.default_rng(place).normal(size=len(Y))
        table = pd.DataFrame({"time": range(len(Y)), "prediction": guess})
        if place == weighted:
            table["weight"] = 1 + table["time"] % 3
        files.append(("files", (f"fit{place}.csv", table.drop(rows).to_csv(index=False))))
    champion, *challengers = ({"file": name} for _, (name, _) in files)
    dataset |= {"y": Y.tolist(), "time": list(range(len(Y)))}
    body = json.dumps({"dataset": dataset, "champion": champion, "challengers": challengers})
    return answered(task.api.post(f"{task.path}/rounds", data={"round": body}, files=files), 201)


def as_the_whole_round_gives(database, answer):
    with database.read() as tx:
        stored = rounds.find(tx, answer["id"])
        found = traces.by_id(tx, stored.trace_ids)
        champion, *others = (Unpacker(tx, answer["task"]).unpack(each.manifest) for each in found)
    judged = pointwise(champion, others, stored.answer.policy)
    tables = (verdict_table(judged, each.name) for each in others)
    return [json.loads(b"".join(json_chunks(table))) for table in tables], stored.trace_ids


def rows_of(api, verdict):
    return answered(api.get(f"/v1/verdicts/{verdict['id']}/pointwise"), 200)


ROUNDS = {
    "each lacks other rows": ({"common_rows": True}, [[50], [], [52, 53], [50]], None),
    "only another fit has weights": ({}, [[], [], []], 2),
    "scaled": ({"common_rows": True, "objective": "mase"}, [[], [55], []], None),
}


@pytest.mark.parametrize("case", ROUNDS)
def test_a_verdicts_rows_are_those_of_its_whole_round(api, database, case):
    policy, lacking, weighted = ROUNDS[case]
    answer = play_files(Task(api, **policy), lacking, weighted, holdout_after=19)
    expected, _ = as_the_whole_round_gives(database, answer)
    for verdict, table in zip(answer["verdicts"], expected, strict=True):
        assert rows_of(api, verdict) == table
        assert np.mean(table["delta"]) == pytest.approx(verdict["delta"])


def test_one_of_forty_verdicts_reads_no_scores_of_the_others(api, database):
    task = Task(api, common_rows=True)
    answer = play_files(task, [[]] * 30 + [[7]] * 10)
    expected, trace_ids = as_the_whole_round_gives(database, answer)
    # The last one stays for its rows, which nine others share.
    lose_arrays(database, task, but_of_traces=[trace_ids[at] for at in (0, 1, 40)])
    assert rows_of(api, answer["verdicts"][0]) == expected[0]
    assert 7 not in expected[0]["time"]
    assert plots(api.get(f"/verdicts/{answer['verdicts'][0]['id']}"))
    assert api.get(f"/verdicts/{answer['verdicts'][1]['id']}").is_error


def test_large_views_take_turns_in_processes_that_end(tmp_path, database_url):
    body = fresh_round("timed", 0, 150_000)
    with Server(tmp_path, database_url) as server, server.client() as api:
        task = Task(api)
        answer = task.play(body)
    with Server(tmp_path, server.database_url) as server, server.client() as api:
        process, verdict = psutil.Process(server.process.pid), answer["verdicts"][0]["id"]
        before = process.memory_info().rss
        seal = {"holdout_after": 140_000}
        views = [
            partial(api.get, f"/verdicts/{verdict}"),
            partial(api.get, f"/v1/verdicts/{verdict}/pointwise"),
        ]
        page, rows, *others = at_once(views * 4)
        workers = [psutil.Process(pid) for pid in pool_processes(server)]
        sealing = partial(api.post, f"{task.path}/datasets/{answer['dataset']}/seals", json=seal)
        sealed, *other_seals = at_once([sealing] * 4)
        grown = process.memory_info().rss - before
        _, staying = psutil.wait_procs(workers, timeout=60)
    assert all(each.is_success for each in others + other_seals)
    assert plots(page)
    assert answered(rows, 200)["y"] == body["dataset"]["y"]
    assert answered(sealed, 201)["training"]["y"] == body["dataset"]["y"][:140_001]
    assert 0 < len(workers) <= 2
    assert not staying
    assert grown < 40e6
