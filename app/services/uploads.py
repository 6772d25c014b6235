"""A private folder of uploaded files. No name that a user sends can lead out of it."""

import errno
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from app.services.submissions import no_files
from scoring.errors import RefusalError

_MAX_DEPTH = 16
_MAX_NAME_BYTES = 255


@dataclass(frozen=True)
class UploadFolder:
    root: Path

    def save(self, name: str, content: BinaryIO) -> None:
        path = self._path(name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.EISDIR):
                message = f"Two uploaded files share the name '{name}'."
                raise RefusalError("bad_file_name", message) from None
            raise

    def __call__(self, name: str) -> Path:
        path = self._path(name)
        return path if path.exists() else no_files(name)

    def _path(self, name: str) -> Path:
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
        if (
            not name.isprintable()
            or not 0 < len(parts) <= _MAX_DEPTH
            or any(part == ".." or ":" in part[1:2] for part in parts)
            or max(len(part.encode()) for part in parts) >= _MAX_NAME_BYTES
        ):
            raise RefusalError(
                "bad_file_name", "A file's name must be a short relative path, without `..`."
            )
        return self.root.joinpath(*parts)
