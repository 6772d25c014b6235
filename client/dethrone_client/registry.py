"""An MLflow model registry, over its REST API."""

import os
import re
import ssl
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from dethrone_client.bodies import given_only
from dethrone_client.connection import Connection, bearer, json_object, problem_in, web_address
from dethrone_client.errors import DethroneError

_API = "/api/2.0/mlflow"
_VERSION = re.compile(r"models:/+([^/]+)/(\d+)")
_LOGGED_MODEL = re.compile(r"models:/+([^/@]+)")
_RUN = re.compile(r"runs:/+([^/]+)/?(.*)")
_LOGGED_FILES = re.compile(r".*/models/(m-[0-9a-f]+)/artifacts")


class Version(NamedTuple):
    name: str
    version: str


class Registry:
    def __init__(self, uri: str | None, *, timeout: float = 120, retries: int = 4) -> None:
        uri = uri or os.environ.get("MLFLOW_REGISTRY_URI") or os.environ.get("MLFLOW_TRACKING_URI")
        self._connection = Connection(
            web_address(uri, "MLFLOW_TRACKING_URI"), timeout=timeout, retries=retries, **_access()
        )

    def close(self) -> None:
        self._connection.close()

    def version_of(self, artifact_uri: str, model: str | None) -> Version:
        """`model` confines the search to one registered model."""
        uri = artifact_uri.rstrip("/")
        exact = _VERSION.fullmatch(uri)
        if exact and model in (None, exact[1]):
            return Version(exact[1], str(int(exact[2])))
        if uri.startswith("models:") and not (exact or _LOGGED_MODEL.fullmatch(uri)):
            raise DethroneError(
                "mlflow_moving_uri",
                f"'{uri}' names an alias or a stage, which may have moved since the fit was "
                "judged; submit fits with a version, as in models:/NAME/3.",
            )
        found = [each for each in self._candidates(uri, model) if self._holds(each, uri)]
        found = found or self._under_other_addresses(uri, model)
        if not found:
            among = f"of '{model}'" if model else "in the registry"
            message = f"No version {among} has the source or the run '{uri}'; register it first."
            raise DethroneError("mlflow_no_version", message)
        if len({(each["name"], each["source"].rstrip("/")) for each in found}) > 1:
            listed = ", ".join(f"{each['name']}/{each['version']}" for each in found[:5])
            raise DethroneError(
                "mlflow_ambiguous",
                f"'{uri}' could be any of {listed}; pass `--model`, or submit fits with a version.",
            )
        # One artifact, perhaps registered more than once.
        return Version(found[0]["name"], max((each["version"] for each in found), key=int))

    def set_alias(self, alias: str, target: Version) -> bool:
        """Whether it had to be moved."""
        found = self._call("GET", "model-versions/get", params=target._asdict())
        if alias in found["model_version"].get("aliases", ()):
            return False
        self._call("POST", "registered-models/alias", json={"alias": alias, **target._asdict()})
        return True

    def _under_other_addresses(self, uri: str, model: str | None) -> list[dict[str, Any]]:
        """MLflow 3 knows a logged model by its id, by its files, and by its run and name."""
        found = []
        for logged in self._logged_models(uri):
            own = f"models:/{logged['model_id']}"
            addresses = [own, logged["artifact_uri"].rstrip("/")]
            by_run = f"runs:/{logged.get('source_run_id', '')}/{logged['name']}"
            # A run may log several checkpoints under one name, which then means none of them.
            if len(self._logged_models(by_run)) == 1:
                addresses.append(by_run)
            found += [
                version | {"source": own}
                for address in addresses
                for version in self._search("source_path", address)
                if version["source"] == address and model in (None, version["name"])
            ]
        return found

    def _logged_models(self, uri: str) -> list[dict[str, Any]]:
        """Those that the address may mean. MLflow 2 has none."""
        if named := _LOGGED_MODEL.fullmatch(uri) or _LOGGED_FILES.fullmatch(uri):
            found = self._call("GET", f"logged-models/{quote(named[1], safe='')}", optional=True)
            return [found["model"]["info"]] if found else []
        run = _RUN.fullmatch(uri)
        found = (
            self._call("GET", "runs/get", params={"run_id": run[1]}, optional=True) if run else {}
        )
        if not (run and found):
            return []
        query = {
            "experiment_ids": [found["run"]["info"]["experiment_id"]],
            "filter": f"source_run_id = '{found['run']['info']['run_id']}'",
        }
        logged = self._pages("models", query, "POST", "logged-models/search", optional=True)
        return [each["info"] for each in logged if each["info"]["name"] == run[2]]

    def _candidates(self, uri: str, model: str | None) -> Iterator[dict[str, Any]]:
        if model is not None:
            return self._search("name", model)
        run = _RUN.fullmatch(uri)
        return self._search("run_id", run[1]) if run else self._search("source_path", uri)

    def _search(self, field: str, value: str) -> Iterator[dict[str, Any]]:
        # MLflow's filters have no escapes, so an awkward value is compared here alone.
        awkward = re.search(r"""['"\\]""", value)
        query: dict[str, Any] = {"filter": None if awkward else f"{field} = '{value}'"}
        versions = self._pages("model_versions", given_only(query), "GET", "model-versions/search")
        return (each for each in versions if field != "name" or each["name"] == value)

    def _pages(
        self, items: str, query: dict[str, Any], method: str, route: str, *, optional: bool = False
    ) -> Iterator[dict[str, Any]]:
        while True:
            content = {"params" if method == "GET" else "json": query}
            page = self._call(method, route, optional=optional, **content)
            yield from page.get(items, ())
            if not page.get("next_page_token"):
                return
            query = query | {"page_token": page["next_page_token"]}

    def _holds(self, version: dict[str, Any], uri: str) -> bool:
        source = version.get("source", "").rstrip("/")
        if source == uri:
            return True
        run = _RUN.fullmatch(uri)
        if run is None or version.get("run_id") != run[1]:
            return False
        # A run may have logged several models, so its path must agree too.
        if run[2] and (logged := _LOGGED_MODEL.fullmatch(source)):
            found = self._call("GET", f"logged-models/{quote(logged[1], safe='')}")
            return bool(found["model"]["info"]["name"] == run[2])
        return not run[2] or source.endswith(f"/{run[1]}/artifacts/{run[2]}")

    def _call(
        self, method: str, route: str, *, optional: bool = False, **content: Any
    ) -> dict[str, Any]:
        """What is `optional` and does not exist gives an empty answer."""
        response = self._connection.send(method, f"{_API}/{route}", **content)
        answer = json_object(response)
        if response.is_success and answer is not None:
            return answer
        if optional and response.status_code == 404:
            return {}
        if response.status_code in (401, 403):
            cause = "access denied; check MLFLOW_TRACKING_TOKEN, or _USERNAME and _PASSWORD"
        else:
            cause = (answer or {}).get("message") or problem_in(response)["detail"]
        raise DethroneError("mlflow_refused", f"MLflow at {self._connection.url}: {cause}")


def _access() -> dict[str, Any]:
    """As in MLflow's own client, a user and a password go before a token."""

    def setting(name: str) -> str:
        return os.environ.get(f"MLFLOW_TRACKING_{name}", "")

    workspace = os.environ.get("MLFLOW_WORKSPACE") or None
    access: dict[str, Any] = {"headers": given_only({"X-MLFLOW-WORKSPACE": workspace})}
    if setting("USERNAME") and setting("PASSWORD"):
        access["auth"] = (setting("USERNAME"), setting("PASSWORD"))
    elif setting("TOKEN"):
        access["headers"] |= bearer(setting("TOKEN"), "MLFLOW_TRACKING_TOKEN")
    insecure = setting("INSECURE_TLS").lower() in ("true", "1")
    if insecure or setting("SERVER_CERT_PATH") or setting("CLIENT_CERT_PATH"):
        context = access["verify"] = ssl.create_default_context(
            cafile=setting("SERVER_CERT_PATH") or None
        )
        if setting("CLIENT_CERT_PATH"):
            context.load_cert_chain(setting("CLIENT_CERT_PATH"))
        if insecure:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return access
