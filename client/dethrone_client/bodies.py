"""Datasets, fits and rounds, from what a Python user holds to what the service takes."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from dethrone_client.errors import bad_input
from dethrone_client.files import Attachments, fit_name, is_time_index, trace_in
from dethrone_client.predictions import columns_of, predictions_of
from dethrone_client.row_order import check_order
from dethrone_client.wire import is_frame

Body = dict[str, Any]


def given_only(fields: Mapping[str, Any]) -> Body:
    return {name: value for name, value in fields.items() if value is not None}


def round_request(dataset: Any, champion: Any, challengers: Any, **fields: Any) -> Body:
    """httpx's arguments for a round."""
    files = Attachments()
    challengers = challengers if isinstance(challengers, list | tuple) else [challengers]
    check_order(dataset, [champion, *challengers])
    body: Body = given_only(fields) | {"challengers": [fit_body(fit, files) for fit in challengers]}
    if champion is not None:
        body["champion"] = fit_body(champion, files)
    if dataset is not None:
        body["dataset"] = dataset_body(dataset, files)
    fits = [*([body["champion"]] if champion is not None else []), *body["challengers"]]
    if "table" in body:
        body["table"] = _attached(body["table"], "table", files)
    if "hub" in body:
        models = [
            fit["name"] for fit in fits if fit.keys().isdisjoint(("predictions", "file", "id"))
        ]
        observed = not body.get("dataset", {}).keys().isdisjoint(("y", "file", "id"))
        named = body.get("read", {}).get("target_file")
        body["hub"] = files.add_hub(body["hub"], models, targets=not observed, target_file=named)
    return files.request("round", body)


def predictions_request(fit: Any, hub: Any, read: Mapping[str, Any] | None) -> Body:
    files = Attachments()
    if isinstance(fit, Mapping) and fit.get("rows") is None:
        index = getattr(fit.get("predictions"), "index", None)
        if is_time_index(index) and not is_frame(fit["predictions"]):
            fit = {**fit, "rows": {"time": index}}
    body = fit_body(fit, files) | {"read": read or {}}
    if hub is not None:
        body["hub"] = files.add_hub(hub, [str(body.get("name"))], targets=False, target_file=None)
    return files.request("fit", body)


def outcomes_request(outcomes: Any, read: Mapping[str, Any] | None, **fields: Any) -> Body:
    files = Attachments()
    if isinstance(outcomes, PathLike) and Path(outcomes).is_dir():
        named = (read or {}).get("target_file")
        body = {"hub": files.add_hub(outcomes, [], targets=True, target_file=named)}
    else:
        body = {} if outcomes is None else dataset_body(outcomes, files)
    return files.request("dataset", body | given_only(fields) | {"read": read or {}})


def dataset_body(given: Any, files: Attachments) -> Body:
    if isinstance(given, str):
        return {"id": given}
    if isinstance(given, PathLike) or is_frame(given):
        given = {"file": given}
    elif not isinstance(given, Mapping):
        index = getattr(given, "index", None)
        given = {"y": given, "time": index if is_time_index(index) else None}
    body = _with_columns(given)
    for field, name in (("file", "observed"), ("training_file", "training")):
        if field in body:
            body[field] = _attached(body[field], name, files)
    return body


def fit_body(given: Any, files: Attachments) -> Body:
    if isinstance(given, str):
        return {"name": given}
    if isinstance(given, PathLike):
        given = {"file": given}
    if not isinstance(given, Mapping) or "kind" in given:
        raise bad_input('A fit needs a name: pass {"name": ..., "predictions": ...}.')
    body = given_only(given)
    if is_frame(body.get("predictions")) and "file" not in body:
        body["file"] = body.pop("predictions")
    if "predictions" in body:
        body["predictions"] = predictions_of(body["predictions"])
    if "rows" in body:
        body["rows"] = _with_columns(body["rows"])
    if "file" in body:
        source = body["file"] if is_frame(body["file"]) else trace_in(Path(body["file"]))
        if is_frame(source) and "name" not in body:
            raise bad_input("A fit in a frame needs a `name`.")
        body["file"] = _attached(source, str(body.get("name")), files)
        if isinstance(source, Path) and Path(body["file"]).name != source.name:
            body.setdefault("name", fit_name(source))
    return body


def _with_columns(given: Mapping[str, Any]) -> Body:
    return {
        field: columns_of(value) if field in ("keys", "covariates") else value
        for field, value in given_only(given).items()
    }


def _attached(source: Any, name: str, files: Attachments) -> str:
    return files.add_frame(source, name) if is_frame(source) else files.add_file(source)
