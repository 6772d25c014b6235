"""Request bodies, read by dependencies rather than by FastAPI.

FastAPI would read a body before it checks the token, with no limit, and parse it twice over.
"""

import shutil
from collections.abc import AsyncIterator
from contextlib import ExitStack
from dataclasses import dataclass

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from python_multipart.exceptions import FormParserError
from starlette.datastructures import FormData
from starlette.types import Message

from app.errors import TooLargeError
from app.limits import MAX_BODY_BYTES, MAX_FILES, MAX_SMALL_BODY_BYTES
from app.schemas.parsing import parse_json
from app.services.uploads import Upload
from app.storage.scratch import scratch_folder
from scoring.errors import RefusalError

_LARGE_BYTES = 2**20
_PLAIN_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
# 40 kB of Parquet can hold two million rows.
_PACKING_RATIO = 100


@dataclass(frozen=True)
class Json:
    model: type[BaseModel]

    async def __call__(self, request: Request) -> BaseModel:
        body = await limited(request, MAX_SMALL_BODY_BYTES).body()
        return await run_in_threadpool(parse_json, self.model, body or b"{}")


@dataclass(frozen=True)
class JsonOrFiles:
    """JSON, or multipart with the same object in `part`. It is on disk until the request ends."""

    model: type[BaseModel]
    part: str

    async def __call__(self, request: Request) -> AsyncIterator[Upload]:
        request = limited(request, MAX_BODY_BYTES)
        cleanup = ExitStack()
        upload = Upload(cleanup.enter_context(scratch_folder()))
        try:
            yield Upload(upload.root, large=await self._receive(request, upload) > _LARGE_BYTES)
        finally:
            await run_in_threadpool(cleanup.close)

    async def _receive(self, request: Request, upload: Upload) -> int:
        """Returns a guess at the unpacked bytes."""
        if not request.headers.get("content-type", "").lower().startswith("multipart/"):
            with upload.json_file.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
                return file.tell()
        try:
            async with request.form(max_files=MAX_FILES, max_part_size=MAX_BODY_BYTES) as form:
                return await run_in_threadpool(self._save, form, upload)
        except FormParserError:
            raise RefusalError("invalid_request", "The multipart body is malformed.") from None

    def _save(self, form: FormData, upload: Upload) -> int:
        body = form.get(self.part)
        if body is None:
            message = f"A multipart request needs its JSON in a part named `{self.part}`."
            raise RefusalError("invalid_request", message)
        with upload.json_file.open("wb") as file:
            if isinstance(body, str):
                file.write(body.encode())
            else:
                shutil.copyfileobj(body.file, file)
            size = file.tell()
        for name, part in form.multi_items():
            if name != self.part and not isinstance(part, str):
                upload.save(part.filename or name, part.file)
                plain = (part.filename or name).lower().endswith(_PLAIN_ENDINGS)
                size += (part.size or 0) * (1 if plain else _PACKING_RATIO)
        return size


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
