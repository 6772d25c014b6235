"""A job's request as it was sent, kept in the database because workers share no disk."""

import hashlib
import io
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic_core import from_json

from app.schemas.parsing import parse_json
from app.schemas.submissions import Origin, RoundIn
from app.services.rounds.parse import Files, no_files
from app.services.uploads import UploadFolder
from app.storage import jobs
from app.storage.database import Transaction
from scoring.hashing import digest

# No uploaded file can have this name.
_BODY = ""


@dataclass(frozen=True)
class SentRound:
    body: bytes
    folder: Path | None

    def parse(self) -> RoundIn:
        return parse_json(RoundIn, self.body)

    @property
    def files(self) -> Files:
        return UploadFolder(self.folder) if self.folder else no_files

    @cached_property
    def digest(self) -> str:
        """Leaves out the origin, since a CI job that is run again has another URL."""
        asked = {k: v for k, v in from_json(self.body).items() if k not in Origin.model_fields}
        parts = [json.dumps(asked, sort_keys=True)]
        for name, path in self._uploads().items():
            with path.open("rb") as file:
                parts += [name, hashlib.file_digest(file, "sha256").hexdigest()]
        return digest(*parts)

    def keep(self, tx: Transaction, job_id: str) -> None:
        jobs.add_file(tx, job_id, _BODY, io.BytesIO(self.body))
        for name, path in self._uploads().items():
            with path.open("rb") as file:
                jobs.add_file(tx, job_id, name, file)

    def _uploads(self) -> dict[str, Path]:
        if self.folder is None:
            return {}
        paths = sorted(path for path in self.folder.rglob("*") if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path for path in paths}


def restore(tx: Transaction, job_id: str, folder: Path) -> SentRound:
    body = []
    for name, data in jobs.file_parts(tx, job_id):
        if name == _BODY:
            body.append(data)
            continue
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("ab") as file:
            file.write(data)
    return SentRound(b"".join(body), folder)
