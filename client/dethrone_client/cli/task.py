from http import HTTPStatus
from typing import Annotated, Any

import typer

from dethrone_client.cli.environment import connect
from dethrone_client.cli.options import POLICY, with_options
from dethrone_client.cli.output import Shape, ShapeOption, fields, show
from dethrone_client.client import Answer, Client
from dethrone_client.errors import ServiceError

# Fields that are null, not empty, when they are cleared.
_OBJECTS = ("decision_losses", "alerts")
# What the service adds to `alerts` that do not say it.
_ALERT_DEFAULTS = {"batches": 8}


@with_options("policy", POLICY, "Policy (an empty value clears a field)")
def task(
    name: Annotated[str, typer.Argument(metavar="TASK")],
    policy: dict[str, Any],
    shape: ShapeOption = Shape.text,
) -> None:
    """Create a task or bring its policy up to date, and show it. Fields not named stay."""
    wanted = {
        field: None if value == "" or (field in _OBJECTS and not value) else value
        for field, value in policy.items()
    }
    if alerts := wanted.get("alerts"):
        wanted["alerts"] = _ALERT_DEFAULTS | alerts
    with connect() as client:
        found = _ensured(client, name, wanted)
    summary = {
        "task": found["name"],
        "champion": found["champion"]["name"] if found["champion"] else "none yet",
        "policy_version": found["policy_version"],
    }
    show(shape, found, [*fields(summary), *(f"  {line}" for line in fields(found["policy"]))])


def _ensured(client: Client, name: str, policy: dict[str, Any]) -> Answer:
    """Reads first, so that a job with no admin token passes while the policy is as it says."""
    try:
        found = client.task(name)
    except ServiceError as error:
        if error.code != "task_not_found":
            raise
        return client.create_task(name, policy)
    if not all(_same(value, found["policy"].get(field)) for field, value in policy.items()):
        return client.update_task(name, policy)
    if policy.get("objective"):
        # It may be only the default so far, and naming it settles a review by the companion.
        try:
            return client.update_task(name, policy)
        except ServiceError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
    return found


def _same(given: Any, stored: Any) -> bool:
    """Some numbers are given as text, which the service converts."""
    if isinstance(given, dict) and isinstance(stored, dict):
        return all(_same(given.get(key), stored.get(key)) for key in given.keys() | stored.keys())
    if isinstance(given, str) and isinstance(stored, float):
        try:
            return float(given) == stored
        except ValueError:
            return False
    return bool(given == stored)
