"""A job's request as it was sent, kept in the database because workers share no disk."""

import hashlib
import io
import json

from pydantic_core import from_json

from app.schemas.submissions import Origin
from app.services.uploads import Upload
from app.storage import jobs
from app.storage.database import Transaction
from scoring.hashing import digest

# No uploaded file can have this name.
_BODY = ""


def request_digest(upload: Upload) -> str:
    """Leaves out the origin, since a CI job that is run again has another URL."""
    body = from_json(upload.json_file.read_bytes())
    asked = {name: value for name, value in body.items() if name not in Origin.model_fields}
    parts = [json.dumps(asked, sort_keys=True)]
    for name, path in upload.files().items():
        with path.open("rb") as file:
            parts += [name, hashlib.file_digest(file, "sha256").hexdigest()]
    return digest(*parts)


def store_request(tx: Transaction, job_id: str, upload: Upload) -> None:
    for name, path in {_BODY: upload.json_file, **upload.files()}.items():
        with path.open("rb") as file:
            jobs.add_file(tx, job_id, name, file)


def store_origin(tx: Transaction, job_id: str, request: Origin) -> None:
    """All that a look needs of its request, since the outcomes are stored."""
    origin = request.model_dump_json(include=set(Origin.model_fields))
    jobs.replace_file(tx, job_id, _BODY, io.BytesIO(origin.encode()))


def load_request(tx: Transaction, job_id: str, upload: Upload) -> None:
    for name, data in jobs.file_parts(tx, job_id):
        path = upload.json_file if name == _BODY else upload.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
