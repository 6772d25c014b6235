"""The service's API. Answers are its JSON, as dicts."""

import os
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from typing import Any, Self
from urllib.parse import quote

import httpx

from dethrone_client.bodies import (
    dataset_body,
    fit_body,
    given_only,
    outcomes_request,
    predictions_request,
    round_request,
)
from dethrone_client.connection import Connection, accepted, bearer, document, web_address
from dethrone_client.errors import DethroneError, ServiceError, UnreachableError
from dethrone_client.files import Attachments
from dethrone_client.wire import to_json

Answer = dict[str, Any]
Watcher = Callable[[Answer], None]

_LONGEST_POLL_SECONDS = 2.0
# What an answer says of the outcomes themselves, also beside a job.
_OF_OUTCOMES = ("added", "revised", "unmatched", "notes", "reading")


class Client:
    """`timeout` bounds each wait for the server, in seconds; `retries` the repeats of a request."""

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 300,
        retries: int = 4,
    ) -> None:
        self._connection = Connection(
            web_address(url or os.environ.get("DETHRONE_URL"), "DETHRONE_URL"),
            headers=bearer(token or os.environ.get("DETHRONE_TOKEN"), "DETHRONE_TOKEN"),
            timeout=timeout,
            retries=max(retries, 0),
        )
        self._latest_trials: dict[str, httpx.Response] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def compare(
        self,
        *,
        champion: Any,
        challengers: Any,
        dataset: Any = None,
        policy: Mapping[str, Any] | None = None,
        **fields: Any,
    ) -> Answer:
        """Judges a round and stores nothing. `fields`: `hub`, `table`, `read`, `in_sample`."""
        request = round_request(dataset, champion, challengers, policy=policy, **fields)
        return document(self._connection.send("POST", _path("compare"), **request))

    def submit(
        self,
        task: str,
        *,
        challengers: Any,
        dataset: Any = None,
        champion: Any = None,
        wait: bool = True,
        on_progress: Watcher | None = None,
        **fields: Any,
    ) -> Answer:
        """The stored round; or, for a costly one with `wait=False`, its job."""
        request = round_request(dataset, champion, challengers, **fields)
        response = self._connection.send("POST", _path("tasks", task, "rounds"), **request)
        answer = document(response)
        if response.status_code == httpx.codes.ACCEPTED and wait:
            return self.wait(answer, on_progress)
        return answer

    def wait(
        self, job: Answer, on_progress: Watcher | None = None, *, outage: float = 600
    ) -> Answer:
        """The job's round or look. The server may be away for `outage` seconds at a time."""
        pause, last_answer = 0.1, time.monotonic()
        while True:
            if on_progress:
                on_progress(job)
            try:
                if job["status"] == "succeeded":
                    return job.get("look") or self.round(job["task"], job["round_id"])
                if job["status"] == "failed":
                    raise ServiceError.of(job["problem"])
                if job["status"] == "cancelled":
                    raise DethroneError("job_cancelled", f"Job {job['id']} was cancelled.")
                time.sleep(pause)
                job, last_answer = self.job(job["task"], job["id"]), time.monotonic()
            except UnreachableError:
                if time.monotonic() - last_answer > outage:
                    raise
                time.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_POLL_SECONDS)

    def predict(
        self, task: str, fit: Any, *, hub: Any = None, read: Mapping[str, Any] | None = None
    ) -> Answer:
        """Adds a batch to a live fit: a fit with `rows`, a frame, a file, or a model of `hub`."""
        path, request = _path("tasks", task, "predictions"), predictions_request(fit, hub, read)
        return document(self._connection.send("POST", path, **request))

    def observe(
        self,
        task: str,
        outcomes: Any = None,
        *,
        read: Mapping[str, Any] | None = None,
        wait: bool = True,
        on_progress: Watcher | None = None,
        **fields: Any,
    ) -> Answer:
        """Adds or revises outcomes, given as a dataset or a hub's `Path`. Own scores need none."""
        path, request = _path("tasks", task, "outcomes"), outcomes_request(outcomes, read, **fields)
        response = self._connection.send("POST", path, **request)
        answer = document(response)
        if response.status_code == httpx.codes.ACCEPTED and wait:
            return {name: answer[name] for name in _OF_OUTCOMES} | self.wait(answer, on_progress)
        return answer

    def trials(self, task: str) -> Answer:
        """`items`, and the champion's `health`. Cheap to poll: an unchanged list is not resent."""
        before = self._latest_trials.get(task)
        tag = given_only({"If-None-Match": before and before.headers.get("etag")})
        response = self._connection.send("GET", _path("tasks", task, "trials"), headers=tag)
        if before is not None and response.status_code == httpx.codes.NOT_MODIFIED:
            response = before
        answer = document(response)
        self._latest_trials[task] = response
        return answer

    def job(self, task: str, job: str) -> Answer:
        return self._get("tasks", task, "jobs", job)

    def cancel(self, task: str, job: str) -> Answer:
        return self._send("POST", _path("tasks", task, "jobs", job, "cancel"), {})

    def round(self, task: str, round_id: str) -> Answer:
        return self._get("tasks", task, "rounds", round_id)

    def rounds(self, task: str) -> Iterator[Answer]:
        return self._every(_path("tasks", task, "rounds"))

    def report(
        self, task: str, round_id: str, format: str = "text", fail_on: str | None = None
    ) -> str:
        """A round as `text`, `markdown` or `junit`."""
        path = _path("tasks", task, "rounds", round_id, "report")
        return self._text(path, format=format, fail_on=fail_on)

    def create_task(self, name: str, policy: Mapping[str, Any] | None = None) -> Answer:
        """Creates the task, or brings these fields of its policy up to date."""
        try:
            return self._send("POST", _path("tasks"), {"name": name, "policy": policy or {}})
        except ServiceError as error:
            if error.code != "task_exists":
                raise
        return self.update_task(name, policy or {})

    def update_task(self, name: str, policy: Mapping[str, Any]) -> Answer:
        return self._send("PATCH", _path("tasks", name), {"policy": policy})

    def task(self, name: str) -> Answer:
        return self._get("tasks", name)

    def tasks(self) -> list[Answer]:
        return list(self._every(_path("tasks"), limit=1000))

    def delete_task(self, name: str) -> Answer:
        """For good. Answers with the record of the deletion."""
        return document(self._connection.send("DELETE", _path("tasks", name)))

    def delete_dataset(self, task: str, dataset_id: str) -> Answer:
        path = _path("tasks", task, "datasets", dataset_id)
        return document(self._connection.send("DELETE", path))

    def deletions(self, task: str | None = None) -> Iterator[Answer]:
        return self._every(_path("deletions"), task=task)

    def policies(self, task: str) -> list[Answer]:
        return list(self._get("tasks", task, "policies")["items"])

    def store_dataset(
        self, task: str, dataset: Any, read: Mapping[str, Any] | None = None
    ) -> Answer:
        files = Attachments()
        request = files.request("dataset", dataset_body(dataset, files) | {"read": read or {}})
        return document(self._connection.send("POST", _path("tasks", task, "datasets"), **request))

    def dataset(self, task: str, dataset_id: str) -> Answer:
        return self._get("tasks", task, "datasets", dataset_id)

    def datasets(self, task: str) -> list[Answer]:
        return list(self._get("tasks", task, "datasets")["items"])

    def seal(self, task: str, dataset_id: str, holdout_after: Any = None) -> Answer:
        """The `training` rows, their `seal`, and the id of the `dataset` as it was split."""
        path = _path("tasks", task, "datasets", dataset_id, "seals")
        return self._send("POST", path, {"holdout_after": holdout_after})

    def store_fit(self, task: str, fit: Any) -> Answer:
        return self._send("POST", _path("tasks", task, "fits"), fit_body(fit, Attachments()))

    def fit(self, task: str, name_or_id: str) -> Answer:
        return self._get("tasks", task, "fits", name_or_id)

    def fits(self, task: str) -> list[Answer]:
        return list(self._get("tasks", task, "fits")["items"])

    def verdict(self, verdict_id: str) -> Answer:
        return self._get("verdicts", verdict_id)

    def verdict_report(self, verdict_id: str, format: str = "text") -> str:
        return self._text(_path("verdicts", verdict_id, "report"), format=format)

    def pointwise(self, verdict_id: str) -> Answer:
        return self._get("verdicts", verdict_id, "pointwise")

    def verdicts(self, task: str | None = None) -> Iterator[Answer]:
        """Every verdict so far, oldest first."""
        return self._every(_path("verdicts"), task=task)

    def follow_verdicts(
        self, task: str | None = None, *, after: str | None = None, interval: float = 5
    ) -> Iterator[Answer]:
        """Endless pages of new verdicts. Keep a page's `next` to resume `after` it."""
        for page in self._pages(_path("verdicts"), after, task=task):
            if page["items"]:
                yield page
            else:
                time.sleep(interval)

    def promote(self, task: str, verdict_id: str, **fields: Any) -> Answer:
        """`fields`: `reason`, `approved_by`, `commit`, `ci_run_url`, `idempotency_key`, ..."""
        return self._change(task, "promotions", verdict_id=verdict_id, **fields)

    def override(
        self, task: str, fit: Any, *, reason: str, expected_champion: str | None, **fields: Any
    ) -> Answer:
        """Crowns a fit with no verdict. On an empty task, `expected_champion` is None."""
        named = fit if isinstance(fit, str) else fit_body(fit, Attachments())
        fields |= {"reason": reason, "expected_champion": expected_champion}
        return self._change(task, "promotions", fit=named, **fields)

    def rollback(self, task: str, *, reason: str, expected_champion: str, **fields: Any) -> Answer:
        fields |= {"reason": reason, "expected_champion": expected_champion}
        return self._change(task, "rollbacks", **fields)

    def champion(self, task: str, at: date | str | None = None) -> Answer:
        moment = at.isoformat() if isinstance(at, date) else at
        return self._get("tasks", task, "champion", at=moment)

    def history(self, task: str) -> Iterator[Answer]:
        """The task's ledger, oldest first."""
        return self._every(_path("tasks", task, "promotions"))

    def _change(
        self, task: str, route: str, idempotency_key: str | None = None, **fields: Any
    ) -> Answer:
        key = {"Idempotency-Key": idempotency_key or str(uuid.uuid4())}
        return self._send("POST", _path("tasks", task, route), given_only(fields), key)

    def _get(self, *segments: str, **query: Any) -> Answer:
        return document(self._connection.send("GET", _path(*segments), params=given_only(query)))

    def _text(self, path: str, **query: Any) -> str:
        return accepted(self._connection.send("GET", path, params=given_only(query))).text

    def _send(
        self, method: str, path: str, body: object, headers: Mapping[str, str] | None = None
    ) -> Answer:
        headers = {"Content-Type": "application/json", **(headers or {})}
        return document(self._connection.send(method, path, content=to_json(body), headers=headers))

    def _every(self, path: str, **query: Any) -> Iterator[Answer]:
        for page in self._pages(path, None, **query):
            if not page["items"]:
                return
            yield from page["items"]

    def _pages(self, path: str, after: str | None, **query: Any) -> Iterator[Answer]:
        tag = None
        while True:
            response = self._connection.send(
                "GET",
                path,
                params=given_only(query | {"after": after}),
                headers=given_only({"If-None-Match": tag}),
            )
            unchanged = response.status_code == httpx.codes.NOT_MODIFIED
            page: Answer = {"items": [], "next": after} if unchanged else document(response)
            # An ETag speaks only for the address that it came from.
            tag = response.headers.get("etag") if page["next"] == after else None
            after = page["next"]
            yield page


def _path(*segments: str) -> str:
    """Dots are escaped too, or a name like `..` would lead to another route."""
    if not all(segments):
        raise DethroneError("bad_input", "A name or an id is empty.")
    return "/v1/" + "/".join(quote(part, safe="").replace(".", "%2E") for part in segments)
