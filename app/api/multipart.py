"""Writes each part of a multipart body to its place in an upload, as it arrives.

Starlette would spool them first, which writes large files twice and holds small ones in memory.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from app.limits import MAX_FILES
from app.services.uploads import Upload
from scoring.errors import RefusalError

# Those that are no file. All but the JSON are passed over.
_MAX_FIELDS = 1000


class MultipartWriter:
    """Takes the body in any number of `write`, then `require_whole`, and then `close`."""

    def __init__(self, upload: Upload, json_part: str, content_type: str) -> None:
        self._upload, self._json_part = upload, json_part
        self._files = self._fields = 0
        self._header_name = self._header_value = self._disposition = b""
        self._ended = False
        self._target: BinaryIO | None = None
        with _refusing_malformed():
            self._parser = self._parser_for(content_type)

    def write(self, chunks: Iterable[bytes]) -> None:
        with _refusing_malformed():
            for chunk in chunks:
                self._parser.write(chunk)

    def require_whole(self) -> None:
        if not self._ended:
            raise _malformed()
        if not self._upload.json_file.exists():
            message = f"A multipart request needs its JSON in a part named `{self._json_part}`."
            raise RefusalError("invalid_request", message)

    def close(self) -> None:
        target, self._target = self._target, None
        if target is not None:
            target.close()

    def _parser_for(self, content_type: str) -> MultipartParser:
        if not (boundary := parse_options_header(content_type)[1].get(b"boundary")):
            raise _malformed()
        return MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header_name,
                "on_header_value": self._on_header_value,
                "on_header_end": self._on_header_end,
                "on_headers_finished": self._open_target,
                "on_part_data": self._on_data,
                "on_part_end": self.close,
                "on_end": self._on_end,
            },
        )

    def _on_header_name(self, data: bytes, start: int, end: int) -> None:
        self._header_name += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._header_value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header_name.lower() == b"content-disposition":
            self._disposition = self._header_value
        self._header_name = self._header_value = b""

    def _open_target(self) -> None:
        options = parse_options_header(self._disposition)[1]
        self._disposition = b""
        if b"name" not in options:
            raise _malformed()
        is_file = b"filename" in options
        self._files += is_file
        self._fields += not is_file
        if self._files > MAX_FILES or self._fields > _MAX_FIELDS:
            most = f"{MAX_FILES:,} files and {_MAX_FIELDS:,} other parts"
            raise RefusalError("invalid_request", f"A request may have at most {most}.")
        if options[b"name"] == self._json_part.encode():
            self._target = self._upload.json_file.open("wb")
        elif is_file:
            name = options[b"filename"] or options[b"name"]
            self._target = self._upload.create(name.decode(errors="replace"))

    def _on_end(self) -> None:
        self._ended = True

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._target is not None:
            self._target.write(memoryview(data)[start:end])


@contextmanager
def _refusing_malformed() -> Iterator[None]:
    try:
        yield
    except FormParserError:
        raise _malformed() from None


def _malformed() -> RefusalError:
    return RefusalError("invalid_request", "The multipart body is malformed.")
