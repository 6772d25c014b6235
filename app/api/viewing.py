"""Requests that read stored rows. They are small to send, and may take gigabytes to answer."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request
from fastapi.responses import FileResponse

from app.api.context import Context, context_of
from app.storage.database import Database
from app.storage.scratch import scratch_folder

ResultT = TypeVar("ResultT")
LARGE_ROWS = 50_000


async def view(
    context: Context, rows: int, work: Callable[..., ResultT], *arguments: Any
) -> ResultT:
    """Calls `work(database, *arguments)`; for many rows in another process, and in its turn."""
    if rows <= LARGE_ROWS:
        return await context.offloader.run(False, work, *arguments)
    async with context.large_views:
        return await context.offloader.run(True, work, *arguments)


@dataclass(frozen=True)
class _Downloader:
    """An answer waits for its reader on disk, so a slow one holds neither memory nor a turn."""

    context: Context
    file: Path

    async def answer(
        self, rows: int, chunks: Callable[..., Iterable[bytes]], *arguments: Any, **response: Any
    ) -> FileResponse:
        """Of `chunks(database, *arguments)`."""
        await view(self.context, rows, _write, self.file, chunks, *arguments)
        return FileResponse(self.file, **response)


def _write(
    database: Database, file: Path, chunks: Callable[..., Iterable[bytes]], *arguments: Any
) -> None:
    with file.open("wb") as opened:
        opened.writelines(chunks(database, *arguments))


def _downloader(request: Request) -> Iterator[_Downloader]:
    with scratch_folder() as folder:
        yield _Downloader(context_of(request), folder / "answer")


Download = Annotated[_Downloader, Depends(_downloader)]
