"""Request bodies, read by dependencies rather than by FastAPI.

FastAPI would read a body before it checks the token, with no limit, and parse it twice over.
"""

import shutil
import tempfile
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.types import Message

from app.api.uploads import receive_body, receive_files
from app.errors import TooLargeError
from app.limits import MAX_BODY_BYTES, MAX_SMALL_BODY_BYTES
from app.schemas.parsing import ModelT, parse_json
from app.services.rounds.parse import Files, no_files
from app.services.uploads import UploadFolder

_LARGE_BYTES = 2**20


@dataclass(frozen=True)
class Json(Generic[ModelT]):
    model: type[ModelT]

    async def __call__(self, request: Request) -> ModelT:
        body = await limited(request, MAX_SMALL_BODY_BYTES).body()
        return await run_in_threadpool(parse_json, self.model, body or b"{}")

    @property
    def openapi(self) -> dict[str, Any]:
        return _request_body({"application/json": {"schema": _reference(self.model)}})


@dataclass(frozen=True)
class Upload(Generic[ModelT]):
    """A body on disk until the request ends, not yet parsed: another process may do that."""

    model: type[ModelT]
    json_file: Path
    # Holds the files that came with it.
    folder: Path | None
    large: bool

    @property
    def body(self) -> bytes:
        return self.json_file.read_bytes()

    def parse(self) -> ModelT:
        return parse_json(self.model, self.body)

    @property
    def files(self) -> Files:
        return UploadFolder(self.folder) if self.folder else no_files


@dataclass(frozen=True)
class JsonOrFiles(Generic[ModelT]):
    """JSON, or multipart with the same object in the part named `part`."""

    model: type[ModelT]
    part: str

    async def __call__(self, request: Request) -> AsyncIterator[Upload[ModelT]]:
        request = limited(request, MAX_BODY_BYTES)
        scratch = Path(tempfile.mkdtemp(prefix="dethrone-"))
        json_file, folder = scratch / "request.json", None
        try:
            if request.headers.get("content-type", "").lower().startswith("multipart/"):
                (folder := scratch / "files").mkdir()
                size = await receive_files(request, self.part, json_file, UploadFolder(folder))
            else:
                size = await receive_body(request, json_file)
            yield Upload(self.model, json_file, folder, large=size > _LARGE_BYTES)
        finally:
            await run_in_threadpool(shutil.rmtree, scratch)

    @property
    def openapi(self) -> dict[str, Any]:
        files = {"type": "array", "items": {"type": "string", "format": "binary"}}
        form = {
            "type": "object",
            "required": [self.part],
            "properties": {self.part: _reference(self.model), "files": files},
        }
        return _request_body(
            {
                "application/json": {"schema": _reference(self.model)},
                "multipart/form-data": {
                    "schema": form,
                    "encoding": {self.part: {"contentType": "application/json"}},
                },
            }
        )


def limited(request: Request, limit: int) -> Request:
    """The same request, refused as soon as its body is declared or found to pass the limit."""
    refusal = TooLargeError("too_large", f"The request's body is over {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise refusal
        return message

    return Request(request.scope, receive)


# The OpenAPI document must define each of these, since FastAPI does not see them.
BODY_MODELS: dict[str, type[BaseModel]] = {}


def _reference(model: type[BaseModel]) -> dict[str, str]:
    BODY_MODELS[model.__name__] = model
    return {"$ref": f"#/components/schemas/{model.__name__}"}


def _request_body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}
