"""Every stored JSON record says which format it was written in, and is upgraded as it is read.

Stored text is never rewritten, since the ledger holds the hashes of verdicts. To change what a
record holds, raise `FORMAT` and add the step from the old format to `_UPGRADES`.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel
from pydantic_core import to_json

from app.errors import ConflictError
from app.storage import format_1

FORMAT = 6
RecordKind = Literal[
    "claims",
    "dataset",
    "deletion",
    "fit",
    "health",
    "job_look",
    "live_batch",
    "look",
    "manifest",
    "policy",
    "round",
    "verdict",
]
Content = dict[str, Any]
ModelT = TypeVar("ModelT", bound=BaseModel)

# From each format to the next. A kind that is not named stays as it is.
_UPGRADES: Mapping[int, Mapping[RecordKind, Callable[[Content], Content]]] = {
    1: {"manifest": format_1.upgraded_manifest, "verdict": format_1.upgraded_verdict},
    # Manifests may now compress an array, or say how to derive it.
    2: {},
    # Manifests may now shuffle an array's bytes before they compress it.
    3: {},
    # An attempt may now hold its rows' hashes in place of their footprint.
    4: {},
    # An attempt's outcomes may now be the numbers themselves, and a kept PIT single precision.
    5: {},
}


def write(content: Content) -> str:
    return json.dumps({"format": FORMAT, **content}, separators=(",", ":"))


def read(kind: RecordKind, text: str) -> Content:
    content: Content = json.loads(text)
    # The first format did not name itself.
    written_in = content.pop("format", 1)
    if written_in > FORMAT:
        raise newer_release()
    for version in range(written_in, FORMAT):
        if upgrade := _UPGRADES[version].get(kind):
            content = upgrade(content)
    return content


def write_model(model: BaseModel, exclude: set[str] | None = None) -> str:
    content = model.model_dump(mode="json", exclude=exclude)
    return to_json({"format": FORMAT, **content}, inf_nan_mode="null").decode()


def read_model(model: type[ModelT], kind: RecordKind, text: str) -> ModelT:
    return model.model_validate(read(kind, text))


def newer_release() -> ConflictError:
    return ConflictError("newer_database", "A newer release wrote this database; upgrade Dethrone.")
