"""Datasets, predictions, traces and attempts <-> a JSON manifest and the bytes of its arrays.

Each value in a manifest is a number, a text, a list, or `{tag: content}`. Nothing is pickled.
"""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, get_args

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter

from app.storage import blobs, formats
from app.storage.compression import Coding, decoded, encoded
from app.storage.database import Transaction
from app.storage.format_1 import UnkeptPredictions
from gate import Attempt
from gate.reuse.views import HashedRows
from scoring.candidate import Candidate
from scoring.dataset import Dataset
from scoring.errors import DethroneError
from scoring.hashing import digest, text_buffers
from scoring.labels import Labels
from scoring.options import ScoringOptions
from scoring.predictions import Predictions
from scoring.rescoring import Rescoring, ScoredPredictions, rescoring
from scoring.rows import Rows, row_ids
from scoring.trace import Note, Scores, Trace


@dataclass(frozen=True, eq=False)
class _Fingerprints:
    scored: ScoredPredictions


_CLASSES: dict[str, Any] = {
    "attempt": Attempt,
    "candidate": Candidate,
    "dataset": Dataset,
    "fingerprints": _Fingerprints,
    "hashed_rows": HashedRows,
    "labels": Labels,
    "note": Note,
    "rescoring": Rescoring,
    "rows": Rows,
    "scored_predictions": ScoredPredictions,
    "scores": Scores,
    "trace": Trace,
}
# These stand for what they derive.
_DERIVED: dict[str, Callable[[Any], Any]] = {
    "fingerprints": lambda each: each.scored.fingerprints(),
    "rescoring": Rescoring.scores,
}
# What unpacking a damaged record may raise. Damaged rows can be deleted too.
DAMAGE = DethroneError, ValueError, LookupError, TypeError
_TAGS = {cls: tag for tag, cls in _CLASSES.items()}
_PREDICTIONS: TypeAdapter[Any] = TypeAdapter(Predictions | UnkeptPredictions)


@dataclass(frozen=True)
class Packed:
    """Made apart from the storing, since hashing and compressing large arrays takes time."""

    manifest: str
    arrays: Mapping[str, memoryview]

    def store(self, tx: Transaction, task: str, table: str, record: str) -> str:
        """For the `record` of that table."""
        blobs.put(tx, task, table, record, self.arrays)
        return self.manifest


def pack(value: Attempt | Candidate | Dataset | Trace) -> Packed:
    return Packer().pack(value)


def candidate_digest(candidate: Candidate) -> str:
    """Of its manifest in format 2. Models are known by it, so no later format may move it."""
    content = {"format": 2, **_PlainEncoder().encode(candidate)}
    return digest(json.dumps(content, separators=(",", ":")))


class _PlainEncoder:
    """Names each array by the digest of its own bytes."""

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return self._array(value)
        if isinstance(value, pa.Array):
            return {"texts": self.encode(text_buffers(value))}
        if isinstance(value, np.datetime64):
            return {"instant": str(value)}
        if isinstance(value, BaseModel):
            return {"predictions": self.encode(value.model_dump())["map"]}
        if tag := _TAGS.get(type(value)):
            return {tag: {name: self.encode(part) for name, part in self._parts(value).items()}}
        if isinstance(value, Mapping):
            return {"map": {key: self.encode(item) for key, item in value.items()}}
        if isinstance(value, tuple | list):
            return [self.encode(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    def _parts(self, value: Any) -> dict[str, Any]:
        return {name: part for name, part in _fields(value).items() if name != "captions"}

    def _array(self, array: NDArray[Any]) -> Any:
        return {"array": [blobs.digest_of(_bytes(array)), array.dtype.str, array.shape]}


class Packer(_PlainEncoder):
    """Hashes and compresses each array once, however many values have it."""

    def __init__(self, on_blob: Callable[[str, memoryview], None] | None = None) -> None:
        self._on_blob = on_blob
        # By `id`: the object, which so keeps that id to itself; its encoding; and its blobs.
        self._known: dict[int, tuple[Any, Any, dict[str, memoryview]]] = {}
        self._used: dict[str, memoryview] = {}

    def pack(self, value: Attempt | Candidate | Dataset | Trace) -> Packed:
        self._used = {}
        return Packed(formats.write(self.encode(value)), self._used)

    def pack_trace(
        self, trace: Trace, scored: ScoredPredictions | None, options: ScoringOptions
    ) -> Packed:
        """Without what its `scored` predictions give again. Those are its batch's own blobs."""
        if scored is None:
            return self.pack(trace)
        scores = rescoring(trace, scored, options) or trace.scores
        derived: dict[str, Any] = {"scores": scores, "fingerprints": _Fingerprints(scored)}
        return self.pack(replace(trace, **derived))

    def encode(self, value: Any) -> Any:
        if not isinstance(value, np.ndarray | pa.Array | Rows):
            return super().encode(value)
        if id(value) not in self._known:
            outer, self._used = self._used, {}
            self._known[id(value)] = value, super().encode(value), self._used
            self._used = outer
        _, content, used = self._known[id(value)]
        self._used |= used
        return content

    def _parts(self, value: Any) -> dict[str, Any]:
        parts = _fields(value)
        if isinstance(value, Rows) and value.has_plain_ids:
            del parts["ids"]
        return parts

    def _array(self, array: NDArray[Any]) -> Any:
        coding, data = encoded(_bytes(array), array.itemsize)
        self._used[name := blobs.digest_of(data)] = data
        if self._on_blob is not None:
            self._on_blob(name, data)
        return {coding: [name, array.dtype.str, array.shape]}


def _fields(value: Any) -> dict[str, Any]:
    return {each.name: getattr(value, each.name) for each in fields(value)}


def _bytes(array: NDArray[Any]) -> memoryview:
    return np.ravel(array).view(np.uint8).data


def field_key(manifest: str, name: str) -> str:
    """Where two are equal, so are the fields. It reads no array."""
    return repr(_field_at(manifest, name))


def _field_at(manifest: str, *path: str) -> Any:
    content = formats.read("manifest", manifest)
    for name in path:
        (parts,) = content.values()
        content = parts[name]
    return content


@dataclass
class Unpacker:
    """Reads each array once, however many manifests name it."""

    tx: Transaction
    task: str
    _read: dict[str, Any] = field(default_factory=dict)

    def unpack(self, manifest: str) -> Any:
        return self._decode(formats.read("manifest", manifest))

    def unpack_field(self, manifest: str, *path: str) -> Any:
        """One field of the value, or one of that field's, without reading the others' arrays."""
        return self._decode(_field_at(manifest, *path))

    def _decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self._decode, value))
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        if tag == "rows":
            return self._rows(content)
        if tag in get_args(Coding):
            return self._array(tag, *content)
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
        if tag == "map":
            return parts
        built = _CLASSES[tag](**parts)
        return _DERIVED[tag](built) if tag in _DERIVED else built

    def _rows(self, content: dict[str, Any]) -> Any:
        """A round's fits and its dataset mostly have the same ones."""
        key = json.dumps(content)
        if key not in self._read:
            parts = self._decode({"map": content})
            if "ids" not in parts:
                time, keys = parts["time"], parts["keys"]
                size = len(next(iter(keys.values())) if time is None else time)
                parts["ids"] = row_ids(size, time, keys)
            self._read[key] = Rows(**parts)
        return self._read[key]

    def _array(self, coding: Coding, digest: str, dtype: str, shape: list[int]) -> Any:
        key = f"{coding}{digest}{dtype}{shape}"
        if key not in self._read:
            data = blobs.get(self.tx, self.task, digest)
            data = decoded(coding, data, math.prod(shape), np.dtype(dtype).itemsize)
            self._read[key] = np.frombuffer(data, dtype).reshape(shape)
        return self._read[key]
