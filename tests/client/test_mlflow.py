"""`sync-mlflow` against a real `mlflow server`."""

import base64
import json
import os
import secrets
import shutil
import signal
import ssl
import subprocess
import time
from contextlib import suppress

import httpx
import pytest

from tests.support.ports import free_port
from tests.support.proxy import Proxy
from tests.support.server import ADMIN_TOKEN, clean_environment

MLFLOW = shutil.which("mlflow")
pytestmark = pytest.mark.skipif(not MLFLOW, reason="mlflow is not on PATH")


class Mlflow:
    def __init__(self, url, http):
        self.url, self.http = url, http

    def post(self, route, **body):
        response = self.http.post(f"/api/2.0/mlflow/{route}", json=body)
        assert response.is_success, response.text
        return response.json()

    def model(self, name=""):
        name += f"model {secrets.token_hex(4)}"
        return self.post("registered-models/create", name=name)["registered_model"]["name"]

    def run(self):
        return self.post("runs/create", experiment_id="0", start_time=0)["run"]["info"]

    def register(self, model, source, **fields):
        made = self.post("model-versions/create", name=model, source=source, **fields)
        return made["model_version"]["version"]

    def alias(self, model, alias="champion"):
        query = {"name": model, "alias": alias}
        found = self.http.get("/api/2.0/mlflow/registered-models/alias", params=query).json()
        return found.get("model_version", {}).get("version")


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    home, port = tmp_path_factory.mktemp("mlflow"), free_port()
    environment = {k: v for k, v in clean_environment().items() if not k.startswith("MLFLOW_")}
    environment |= {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    command = [MLFLOW, "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    command += [f"--backend-store-uri=sqlite:///{home / 'mlflow.db'}"]
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + 400
    with (
        (home / "log").open("wb") as log,
        httpx.Client(base_url=url, timeout=120, trust_env=False) as http,
        subprocess.Popen(
            command, env=environment, cwd=home, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        try:
            while not _is_up(http):
                assert process.poll() is None, (home / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield Mlflow(url, http)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _is_up(http):
    with suppress(httpx.TransportError):
        return http.get("/health").is_success
    return False


@pytest.fixture
def crown(client, name):
    def override(artifact_uri):
        reigning = client.task(name)["champion"]
        fit = {"name": secrets.token_hex(4), "artifact_uri": artifact_uri}
        client.override(name, fit, reason="Test.", expected_champion=reigning and reigning["name"])

    return override


@pytest.fixture
def sync(ci, name, mlflow):
    def run(*arguments, status=0, **environment):
        environment = {"MLFLOW_TRACKING_URI": mlflow.url} | environment
        done = ci("sync-mlflow", name, "--format=json", *arguments, status=status, **environment)
        return done.stderr if status else json.loads(done.stdout)

    return run


def test_the_alias_follows_a_promotion_and_a_rollback(ci, name, mlflow, sync):
    model = mlflow.model()
    uris = [
        f"--artifact-uri=v{k}=models:/{model}/{mlflow.register(model, f's3://b/{k}')}"
        for k in (1, 2)
    ]
    ci("submit", name, "--observed=obs.csv", "v1.csv", "v2.csv", "--promote", *uris)
    assert [sync()["changed"], sync()["changed"], mlflow.alias(model)] == [True, False, "2"]
    ci("rollback", name, "--reason=Slow.")
    sync()
    sync("--alias=live")
    assert mlflow.alias(model) == mlflow.alias(model, "live") == "1"


def test_versions_are_found_by_run_logged_model_and_source(mlflow, crown, sync):
    model, run, other = mlflow.model("it's a "), mlflow.run(), mlflow.run()
    run_id, source = run["run_id"], f"s3://b/it's/{secrets.token_hex(4)}"
    logged = mlflow.post("logged-models", experiment_id="0", name="new", source_run_id=run_id)
    model_id = logged["model"]["info"]["model_id"]
    by_path = mlflow.register(model, f"{run['artifact_uri']}/old", run_id=run_id)
    by_id = mlflow.register(model, f"models:/{model_id}", run_id=run_id, model_id=model_id)
    by_address = mlflow.register(model, f"runs:/{other['run_id']}/model", run_id=other["run_id"])
    mlflow.register(model, source)
    again = mlflow.register(model, source)
    for uri, version in [
        (f"runs:/{run_id}/old", by_path),
        (f"runs:/{run_id}/new", by_id),
        (f"runs:/{other['run_id']}/model", by_address),
        (f"models:/{model_id}", by_id),
        (source, again),
    ]:
        crown(uri)
        assert sync()["version"] == sync("--model", model)["version"] == version
        assert mlflow.alias(model) == version
    for uri, code in [(f"runs:/{run_id}", "ambiguous"), (f"runs:/{run_id}/third", "no_version")]:
        crown(uri)
        assert code in sync(status=2)


@pytest.mark.parametrize("registered_by", range(3))
def test_a_logged_model_is_found_under_any_of_its_addresses(mlflow, crown, sync, registered_by):
    model, run_id = mlflow.model(), mlflow.run()["run_id"]

    def log(name):
        logged = mlflow.post("logged-models", experiment_id="0", name=name, source_run_id=run_id)
        info = logged["model"]["info"]
        return f"models:/{info['model_id']}", info["artifact_uri"], f"runs:/{run_id}/{name}"

    def register(addresses):
        source, model_id = addresses[registered_by], addresses[0].removeprefix("models:/")
        owner = {"run_id": run_id} if source.startswith("runs:") else {"model_id": model_id}
        return mlflow.register(model, source, **owner)

    addresses, other, unregistered = log("model"), log("other"), log("third")
    version = register(addresses)
    register(other)
    for uri in addresses:
        crown(uri)
        assert sync()["version"] == sync("--model", model)["version"] == version
    for uri in (*unregistered, log("model")[0], "models:/m-0123"):
        crown(uri)
        assert "no_version" in sync(status=2)


def test_in_doubt_the_alias_stays(mlflow, crown, sync):
    first, second, source = mlflow.model(), mlflow.model(), f"s3://b/{secrets.token_hex(4)}"
    assert "no_champion" in sync(status=2)
    for model in (first, second):
        mlflow.register(model, source)
    for uri, arguments, cause in [
        (None, [], "no_artifact"),
        (f"models:/{first}@staging", [], "mlflow_moving_uri"),
        (f"models:/{first}/latest", [], "mlflow_moving_uri"),
        (f"models:/{first}/9", [], "not found"),
        (f"models:/{first}/1", ["--model", second], "mlflow_no_version"),
        (source, [], "mlflow_ambiguous"),
    ]:
        crown(uri)
        assert cause in sync(*arguments, status=2)
    sync("--model", second)
    assert (mlflow.alias(first), mlflow.alias(second)) == (None, "1")


def test_a_promotion_during_the_sync_is_followed(mlflow, crown, sync):
    model = mlflow.model()
    first, second = (f"models:/{model}/{mlflow.register(model, 's3://b/x')}" for _ in range(2))
    crown(first)
    with Proxy(mlflow.url) as proxy:
        proxy.faults.append(lambda: crown(second))
        sync(MLFLOW_TRACKING_URI=proxy.url)
    assert mlflow.alias(model) == "2"


def test_mlflow_gets_its_own_credentials_only(mlflow, crown, sync):
    model = mlflow.model()
    crown(f"models:/{model}/{mlflow.register(model, 's3://b/x')}")
    token = {"MLFLOW_TRACKING_TOKEN": "hush"}
    user = {"MLFLOW_TRACKING_USERNAME": "ci", "MLFLOW_TRACKING_PASSWORD": "pw"}
    basic = f"Basic {base64.b64encode(b'ci:pw').decode()}"
    with Proxy(mlflow.url) as proxy:
        for variables, header in (({}, None), (token, "Bearer hush"), (token | user, basic)):
            proxy.seen.clear()
            sync(MLFLOW_REGISTRY_URI=proxy.url, **variables)
            assert {each.headers.get("authorization") for each in proxy.seen} == {header}
            assert ADMIN_TOKEN not in str([dict(each.headers) for each in proxy.seen])
        proxy.faults.append((401, {}))
        refusal = sync("--tracking-uri", proxy.url, status=2, **token)
    assert "access denied" in refusal
    assert "hush" not in refusal


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not on PATH")
def test_certificates(mlflow, crown, sync, folder):
    model = mlflow.model()
    crown(f"models:/{model}/{mlflow.register(model, 's3://b/x')}")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    (folder / "both").write_text((folder / "key").read_text() + (folder / "cert").read_text())
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile="cert")
    tls.load_cert_chain("both")
    tls.verify_mode = ssl.CERT_REQUIRED
    with Proxy(mlflow.url, tls) as proxy:
        settings = {
            "DETHRONE_RETRIES": "0",
            "MLFLOW_TRACKING_URI": proxy.url,
            "MLFLOW_TRACKING_CLIENT_CERT_PATH": "both",
        }
        assert "CERTIFICATE_VERIFY_FAILED" in sync(status=2, **settings)
        assert sync(MLFLOW_TRACKING_SERVER_CERT_PATH="cert", **settings)["changed"]
        assert not sync(MLFLOW_TRACKING_INSECURE_TLS="true", **settings)["changed"]
