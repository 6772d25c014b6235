"""The OpenAPI document: what it allows never crashes the service, and every reply is in it."""

import json
import re
import subprocess
from collections import defaultdict

import pytest

from app.api.examples import EXAMPLES
from tests.support.receiver import Receiver
from tests.support.server import ADMIN_TOKEN, BIN, Server
from tests.support.tasks import Task, answered

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_schema_conformance"
)


def operations_with_bodies(document):
    return {
        operation["operationId"]: (method.upper(), path, operation["requestBody"]["content"])
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
        if "requestBody" in operation
    }


def test_every_reference_resolves_and_every_write_has_a_body(sqlite_server):
    with sqlite_server.client(None) as api:
        document = api.get("/openapi.json").json()
    references = set(re.findall(r'"(#/[^"]*)"', json.dumps(document)))
    assert references == {f"#/components/schemas/{n}" for n in document["components"]["schemas"]}
    writes = {
        operation["operationId"]
        for methods in document["paths"].values()
        for method, operation in methods.items()
        if method in ("post", "patch")
    }
    assert writes - set(operations_with_bodies(document)) == {"cancel_job"}


@pytest.mark.parametrize("multipart", [False, True])
def test_every_example_runs(tmp_path, multipart):
    with (
        Receiver() as receiver,
        Server(tmp_path, webhook_allowed_networks="127.0.0.1") as server,
        server.client() as api,
    ):
        document = api.get("/openapi.json").json()
        by_model = {
            content["application/json"]["schema"]["$ref"].rpartition("/")[2]: (*route, content)
            for *route, content in operations_with_bodies(document).values()
        }
        dataset = None
        for model in EXAMPLES:
            method, path, content = by_model.pop(model.__name__)
            (body,) = document["components"]["schemas"][model.__name__]["examples"]
            # The one change to an example: events go to this test, and to no outside host.
            sent = {"json": body | {"url": receiver.url} if "url" in body else body}
            if multipart and (form := content.get("multipart/form-data")):
                sent = {"files": dict.fromkeys(form["encoding"], (None, json.dumps(body)))}
            response = api.request(method, path.format(task="calls", id=dataset), **sent)
            creates = method == "POST" and not path.endswith(("/compare", "/outcomes"))
            answer = answered(response, 201 if creates else 200)
            dataset = answer["id"] if path.endswith("/datasets") else dataset
            assert "winner" not in answer or answer["winner"] == "weekly"
    assert not by_model


def test_schemathesis_finds_no_crash_and_no_reply_outside_the_schema(tmp_path, database_url):
    with Server(tmp_path, database_url) as server, server.client() as api:
        task = Task(api)
        played = task.play()
        # Real ids, so that requests get past the 404s.
        known = {
            "verdicts": played["verdicts"][0]["id"],
            "rounds": played["id"],
            "datasets": played["dataset"],
        }
        config = f'[parameters]\n"path.task" = "{task.name}"\n' + "".join(
            f'[[operations]]\ninclude-path-regex = "/{kind}/"\n'
            f'parameters = {{ "path.id" = "{id}" }}\n'
            for kind, id in known.items()
        )
        (tmp_path / "schemathesis.toml").write_text(config)
        command = [
            *(BIN / "schemathesis", "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {ADMIN_TOKEN}", "--checks", CHECKS),
            *("--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing"),
            *("--report", "har", "--report-har-path", "sent.har"),
            *("--suppress-health-check", "all", "--generation-database", "none"),
            # Registering a webhook would look up, and later call, whatever address was generated.
            *("--exclude-operation-id", "create_webhook"),
            # These would take away the ids that let the other requests past the 404s.
            *("--exclude-operation-id", "delete_task", "--exclude-operation-id", "delete_dataset"),
        ]
        run = subprocess.run(
            command, cwd=tmp_path, env=server.environment, capture_output=True, text=True
        )
        operations = operations_with_bodies(api.get("/openapi.json").json())
    assert run.returncode == 0, run.stdout[-6000:]
    assert int(re.search(r"(\d+) generated", run.stdout)[1]) > 200

    del operations["create_webhook"]
    statuses = statuses_by_body(tmp_path / "sent.har", operations)
    assert {name for name in operations if len(statuses[name]) < 5} == set()
    accepted = {name for name in operations if min(map(min, statuses[name].values())) < 300}
    # The others need what is on record, such as the champion's name.
    assert accepted >= {"compare", "create_task", "change_policy", "store_dataset", "store_fit"}


def statuses_by_body(har_file, operations):
    statuses = defaultdict(lambda: defaultdict(set))
    for entry in json.loads(har_file.read_text())["log"]["entries"]:
        request = entry["request"]
        for name, (method, path, _) in operations.items():
            pattern = re.sub(r"{\w+}", "[^/]+", path) + "$"
            body = request.get("postData", {}).get("text")
            if body and request["method"] == method and re.search(pattern, request["url"]):
                statuses[name][body].add(entry["response"]["status"])
    return statuses


def test_the_api_reference_needs_no_outside_host(sqlite_server):
    with sqlite_server.client(None) as browser:
        page = browser.get("/docs").text
        assets = re.findall(r'(?:src|href)="([^"]+)"', page)
        assert len(assets) >= 2
        assert "://" not in page
        assert all(browser.get(asset).is_success for asset in assets)
