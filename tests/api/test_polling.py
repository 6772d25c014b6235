"""Following the history."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from app.api.not_modified import NotModifiedCache, _task_of
from app.schemas.tasks import TaskIn
from app.schemas.tokens import TokenIn
from app.services import tasks
from app.services.auth import tokens
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.settings import Settings
from app.storage.revision import Revision
from gate import Policy
from tests.support.tasks import Task, answered, first_round, point_fit, problem


def test_a_poller_sees_each_concurrent_verdict_once(server, api):
    writers = [Task(api) for _ in range(5)]
    seen, cursor = [], ""
    token = server.new_token("reader", [task.name for task in writers])
    with server.client(token) as poller, ThreadPoolExecutor(5) as pool:
        writes = [pool.submit(task.play) for task in writers]
        while True:
            finished = all(write.done() for write in writes)
            page = answered(poller.get("/v1/verdicts", params={"limit": 2, "after": cursor}), 200)
            seen += [verdict["id"] for verdict in page["items"]]
            cursor = page["next"]
            if finished and not page["items"]:
                break
    assert sorted(seen) == sorted(write.result()["verdicts"][0]["id"] for write in writes)


def test_an_etag_holds_until_there_is_news(api, task):
    polls = [
        ("/v1/verdicts", {"task": task.name}),
        (f"{task.path}/promotions", {}),
        (f"{task.path}/champion", {}),
    ]

    def poll(tags):
        return [
            api.get(path, params=params, headers={"If-None-Match": tag})
            for (path, params), tag in zip(polls, tags, strict=True)
        ]

    task.play()
    tags = [answer.headers["etag"] for answer in poll(['"none"'] * 3)]
    Task(api).play()
    for _ in range(2):
        assert [(answer.status_code, answer.content) for answer in poll(tags)] == [(304, b"")] * 3
    answered(task.promote(task.play(first_round(point_fit("v3", 0.5)))["verdicts"][0]), 201)
    assert [answer.status_code for answer in poll(tags)] == [200] * 3


@pytest.mark.parametrize("query", ["", "task=", "task={own}", "task={other}&task={own}"])
def test_a_remembered_304_ends_with_a_write_to_a_task_that_the_poll_covers(api, task, query):
    other = Task(api)
    (verdict,) = task.play()["verdicts"]
    path = "/v1/verdicts?" + query.format(own=task.name, other=other.name)
    while (page := api.get(path).json())["items"]:
        path = f"{path.partition('&after')[0]}&after={page['next']}"
    # The query names no task of this route.
    paths = path, f"{task.path}/champion?task={other.name}"
    known = [{"If-None-Match": api.get(each).headers["etag"]} for each in paths]

    def statuses():
        return [api.get(p, headers=tag).status_code for p, tag in zip(paths, known, strict=True)]

    assert statuses() == statuses() == [304, 304]
    answered(task.promote(verdict), 201)
    task.play(first_round(point_fit("v3", 0.5)) | {"champion": {"name": verdict["challenger"]}})
    assert statuses() == [200, 200]


def test_a_tasks_revision_moves_with_its_own_writes_and_with_revoked_tokens(database_url):
    async def revisions():
        revision = Revision(database)
        found = await revision.read(["one", "two", None, "unknown"])
        await revision.close()
        assert "unknown" not in found
        return found["one"], found["two"], found[None]

    def moved_by(write, *arguments):
        before = asyncio.run(revisions())
        write(database, OPERATOR, *arguments)
        return [new > old for old, new in zip(before, asyncio.run(revisions()), strict=True)]

    with open_database(Settings(database_url=database_url)) as database:
        for name in ("one", "two"):
            tasks.create_task(database, OPERATOR, TaskIn(name=name))
        tokens.create_token(database, OPERATOR, TokenIn(name="poller", role="reader"))
        assert moved_by(tasks.change_policy, "one", Policy(alpha=0.01)) == [True, False, True]
        assert moved_by(tokens.revoke_token, "poller") == [True, True, True]


def test_polls_that_wait_together_share_a_read_that_began_after_they_came():
    reads = []

    async def read(wanted):
        reads.append(wanted)
        await asyncio.sleep(0.01)
        return dict.fromkeys(wanted, len(reads))

    app = SimpleNamespace(state=SimpleNamespace(context=SimpleNamespace(revision=Mock(read=read))))
    scopes = [{"app": app, "path": f"/v1/tasks/task{n % 3}/champion"} for n in range(30)]

    async def revisions():
        return await asyncio.gather(*map(NotModifiedCache(app)._fresh_revision, scopes))

    assert asyncio.run(revisions()) == [1] + [2] * 29
    assert reads == [{"task0"}, {"task0", "task1", "task2"}]


@pytest.mark.parametrize(("query", "task"), [(b"", None), (b"task=", None), (b"task=a", "a")])
def test_a_poll_that_names_no_task_is_about_all(query, task):
    assert _task_of({"path": "/v1/verdicts", "query_string": query}) == task


def test_any_etag_matches_a_star(api, task):
    star = {"If-None-Match": "*"}
    problem(api.get(f"{task.path}/champion", headers=star), 404, "no_champion")
    task.play()
    for path in ("/v1/verdicts", f"{task.path}/promotions", f"{task.path}/champion"):
        assert api.get(path, headers=star).status_code == 304


def test_an_empty_history_has_a_cursor_and_a_wrong_one_is_refused(api, task):
    assert api.get("/v1/verdicts", params={"task": task.name}).json() == {"items": [], "next": "0"}
    problem(api.get("/v1/verdicts", params={"after": "soon"}), 422, "invalid_request")
    problem(api.get("/v1/verdicts", params={"task": "misspelt"}), 404, "task_not_found")


def test_a_revoked_token_gets_no_more_304s(server, api, task):
    token = api.post("/v1/tokens", json={"name": task.name, "role": "reader"}).json()["token"]
    with server.client(token) as poller:
        poller.headers["If-None-Match"] = poller.get(f"{task.path}/promotions").headers["etag"]
        assert [poller.get(f"{task.path}/promotions").status_code for _ in range(3)] == [304] * 3
        answered(api.delete(f"/v1/tokens/{task.name}"), 200)
        problem(poller.get(f"{task.path}/promotions"), 401, "bad_token")


def test_a_late_n_params_is_news_about_the_champion(api, task):
    task.play()
    known = {"If-None-Match": task.get("/champion").headers["etag"]}
    assert api.get(f"{task.path}/champion", headers=known).status_code == 304
    answered(task.post("/fits", {"name": "v1", "n_params": 3}), 200)
    assert answered(api.get(f"{task.path}/champion", headers=known), 200)["n_params"] == 3
