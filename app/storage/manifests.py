"""Datasets, predictions, traces and attempts <-> a JSON manifest and the bytes of its arrays.

Each value in a manifest is a number, a text, a list, or `{tag: content}`. Nothing is pickled.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, TypeAdapter

from app.storage import blobs, formats
from app.storage.database import Transaction
from app.storage.format_1 import UnkeptPredictions
from gate import Attempt
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.hashing import text_buffers
from scoring.labels import Labels
from scoring.predictions import Predictions
from scoring.rows import Rows
from scoring.trace import Note, Scores, Trace

_CLASSES: dict[str, Any] = {
    "attempt": Attempt,
    "candidate": Candidate,
    "dataset": Dataset,
    "labels": Labels,
    "note": Note,
    "rows": Rows,
    "scores": Scores,
    "trace": Trace,
}
_TAGS = {cls: tag for tag, cls in _CLASSES.items()}
_PREDICTIONS: TypeAdapter[Any] = TypeAdapter(Predictions | UnkeptPredictions)


@dataclass(frozen=True)
class Packed:
    """Made before the write lock is taken, since hashing large arrays takes time."""

    manifest: str
    arrays: Mapping[str, memoryview]

    def store(self, tx: Transaction, task: str, table: str, record: str) -> str:
        """For the `record` of that table."""
        blobs.put(tx, task, table, record, self.arrays)
        return self.manifest


def pack(value: Attempt | Candidate | Dataset | Trace) -> Packed:
    arrays: dict[str, memoryview] = {}

    def keep(data: memoryview) -> str:
        arrays[digest := blobs.digest_of(data)] = data
        return digest

    return Packed(formats.write(_encode(value, keep)), arrays)


def _encode(value: Any, keep: Callable[[memoryview], str]) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": [keep(np.ravel(value).view(np.uint8).data), value.dtype.str, value.shape]}
    if isinstance(value, pa.Array):
        return {"texts": _encode(text_buffers(value), keep)}
    if isinstance(value, np.datetime64):
        return {"instant": str(value)}
    if isinstance(value, BaseModel):
        return {"predictions": _encode(value.model_dump(), keep)["map"]}
    if tag := _TAGS.get(type(value)):
        return {
            tag: {each.name: _encode(getattr(value, each.name), keep) for each in fields(value)}
        }
    if isinstance(value, Mapping):
        return {"map": {key: _encode(item, keep) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item, keep) for item in value]
    return value.item() if isinstance(value, np.generic) else value


@dataclass
class Unpacker:
    """Reads each array once, however many manifests name it."""

    tx: Transaction
    task: str
    _arrays: dict[str, Any] = field(default_factory=dict)

    def unpack(self, manifest: str) -> Any:
        return self._decode(formats.read("manifest", manifest))

    def unpack_field(self, manifest: str, name: str) -> Any:
        """One field of the value, without reading the arrays of the others."""
        (parts,) = formats.read("manifest", manifest).values()
        return self._decode(parts[name])

    def field_key(self, manifest: str, name: str) -> str:
        """Where two are equal, so are the fields. It reads no array."""
        (parts,) = formats.read("manifest", manifest).values()
        return repr(parts[name])

    def _decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self._decode, value))
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "array":
            return self._array(*content)
        if tag == "texts":
            offsets, utf8 = self._decode(content)
            return pa.LargeStringArray.from_buffers(
                len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(utf8)
            )
        if tag == "instant":
            return np.datetime64(content, "us")
        parts = {name: self._decode(part) for name, part in content.items()}
        if tag == "predictions":
            return _PREDICTIONS.validate_python(parts)
        return parts if tag == "map" else _CLASSES[tag](**parts)

    def _array(self, digest: str, dtype: str, shape: list[int]) -> Any:
        key = f"{digest}{dtype}{shape}"
        if key not in self._arrays:
            data = blobs.get(self.tx, self.task, digest)
            self._arrays[key] = np.frombuffer(data, dtype).reshape(shape)
        return self._arrays[key]
