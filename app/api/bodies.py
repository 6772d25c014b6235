"""Request bodies, read by dependencies rather than by FastAPI.

FastAPI would read a body before it checks the token, with no limit, and parse it twice over.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel
from starlette.types import Message

from app.api.multipart import MultipartWriter
from app.errors import TooLargeError
from app.limits import MAX_BODY_BYTES, MAX_SMALL_BODY_BYTES
from app.schemas.parsing import parse_json
from app.services.uploads import Upload
from app.storage.scratch import scratch_folder
from scoring.errors import RefusalError

_LARGE_BYTES = 2**20
_PLAIN_ENDINGS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson")
# 40 kB of Parquet can hold two million rows.
_PACKING_RATIO = 100
# Handing a chunk to a thread takes as long as writing it.
_BYTES_A_WRITE = 2**21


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
        content_type = request.headers.get("content-type", "")
        if not content_type.lower().startswith("multipart/"):
            with upload.json_file.open("wb") as file:
                await _pour(request, file.writelines)
                return file.tell()
        with closing(MultipartWriter(upload, self.part, content_type)) as parts:
            await _pour(request, parts.write)
            parts.require_whole()
        return await run_in_threadpool(_unpacked_bytes, upload)


async def _pour(request: Request, write: Callable[[list[bytes]], None]) -> None:
    """In a thread, so that no poll waits for the disk."""
    chunks, size, stream = [], 0, request.stream()
    async for chunk in stream:
        chunks.append(chunk)
        if (size := size + len(chunk)) >= _BYTES_A_WRITE:
            try:
                await run_in_threadpool(write, chunks)
            except (RefusalError, OSError):
                # A client that is still sending might see a reset in place of the answer.
                async for _ in stream:
                    pass
                raise
            chunks, size = [], 0
    await run_in_threadpool(write, chunks)


def _unpacked_bytes(upload: Upload) -> int:
    return upload.json_file.stat().st_size + sum(
        path.stat().st_size * (1 if name.lower().endswith(_PLAIN_ENDINGS) else _PACKING_RATIO)
        for name, path in upload.files().items()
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
