"""A request as it was sent, in a private folder. No name that a user sends can lead out of it."""

import errno
import shutil
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from app.schemas.parsing import ModelT, parse_json
from app.services.submissions import no_files
from scoring.errors import RefusalError

_MAX_DEPTH = 16
_MAX_NAME_BYTES = 255
# Linux takes 4,096, and the folder's own path needs some.
_MAX_PATH_BYTES = 3500


@dataclass(frozen=True)
class Upload:
    """Its JSON and its files, not yet parsed: another process may do that."""

    root: Path
    large: bool = False

    @property
    def json_file(self) -> Path:
        return self.root / "request.json"

    @property
    def folder(self) -> Path:
        return self.root / "files"

    def parse(self, model: type[ModelT]) -> ModelT:
        return parse_json(model, self.json_file.read_bytes())

    def file(self, name: str) -> Path:
        found = self.folder.exists() and self._path(name).exists()
        return self._path(name) if found else no_files(name, self.files())

    def files(self) -> dict[str, Path]:
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path for path in paths}

    def create(self, name: str) -> BinaryIO:
        path = self._path(name)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            return path.open("xb")
        except OSError as error:
            if error.errno in (errno.EEXIST, errno.ENOTDIR, errno.EISDIR):
                message = f"Two uploaded files share the name '{name}'."
                raise RefusalError("bad_file_name", message) from None
            raise

    def discard_files(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, name: str) -> Path:
        parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
        # Python counts a no-break space as unprintable, and macOS puts one in names that it makes.
        if not "".join(c for c in name if unicodedata.category(c) != "Zs").isprintable():
            raise RefusalError("bad_file_name", "A file's name must have no control characters.")
        if (
            not 0 < len(parts) <= _MAX_DEPTH
            or any(part == ".." or ":" in part[1:2] for part in parts)
            or max(len(part.encode()) for part in parts) >= _MAX_NAME_BYTES
            or len("/".join(parts).encode()) > _MAX_PATH_BYTES
        ):
            raise RefusalError(
                "bad_file_name", "A file's name must be a short relative path, without `..`."
            )
        return self.folder.joinpath(*parts)
