"""Multipart bodies, however they are cut into chunks."""

from contextlib import closing

import httpx
import pytest

from app.api import multipart
from app.api.multipart import MultipartWriter
from app.services.uploads import Upload
from scoring.errors import RefusalError

FILES = {"données.csv": b"y\r\n1\r\n--\r\n", "hub/model/a.parquet": bytes(range(256)), "empty": b""}


def encoded(files, **fields):
    parts = [("files", each) for each in files.items()]
    request = httpx.Request("POST", "/", data=fields, files=parts)
    return request.headers["content-type"], request.read()


def received(folder, content_type, body, step=1 << 16):
    upload = Upload(folder)
    with closing(MultipartWriter(upload, "round", content_type)) as parts:
        parts.write(body[start : start + step] for start in range(0, len(body), step))
        parts.require_whole()
    files = {name: path.read_bytes() for name, path in upload.files().items()}
    return upload.json_file.read_text(), files


@pytest.mark.parametrize("step", [1, 2, 7, 64, 1 << 16])
def test_each_part_arrives_whole(tmp_path, step):
    sent = encoded(FILES, round='{"é": 1}', other="passed over")
    assert received(tmp_path, *sent, step) == ('{"é": 1}', FILES)


def test_the_json_may_be_sent_as_a_file(tmp_path):
    request = httpx.Request("POST", "/", files={"round": ("round.json", b"{}")})
    assert received(tmp_path, request.headers["content-type"], request.read()) == ("{}", {})


def test_a_body_that_ends_within_a_file_is_refused(tmp_path):
    content_type, body = encoded({"a.csv": b"1\n" * 100}, round="{}")
    with pytest.raises(RefusalError, match="malformed"):
        received(tmp_path, content_type, body[:-100])


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(multipart, "MAX_FILES", 2)
    with pytest.raises(RefusalError, match="at most 2 files"):
        received(tmp_path, *encoded(FILES, round="{}"))
