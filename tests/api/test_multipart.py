"""Multipart bodies, however they are cut into chunks."""

import json
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest

from app.api import multipart
from app.api.multipart import MultipartWriter
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.jobs import lifecycle
from app.services.opening import open_database
from app.services.uploads import Upload
from app.settings import Settings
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


def test_a_body_that_ends_anywhere_before_its_last_boundary_is_refused(tmp_path):
    content_type, body = encoded({"a.csv": b"1\n", "b.csv": b"2\n"}, round="{}", other="x")
    for end in range(len(body) - len(b"\r\n")):
        (folder := tmp_path / str(end)).mkdir()
        with pytest.raises(RefusalError, match="malformed"):
            received(folder, content_type, body[:end])


def test_a_path_too_long_for_the_system_is_refused(tmp_path):
    with pytest.raises(RefusalError, match="short relative path"):
        received(tmp_path, *encoded({"/".join(["a" * 252] * 16): b""}, round="{}"))


def test_a_client_that_is_still_sending_gets_its_refusal(server, api):
    content_type, body = encoded({"../a.csv": b"", "b.csv": bytes(30_000_000)}, round="{}")
    headers = {"Content-Type": content_type, "Authorization": api.headers["authorization"]}
    with closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection:
        connection.request("POST", "/v1/compare", body, headers | {"Connection": "close"})
        assert json.load(connection.getresponse())["code"] == "bad_file_name"


def test_a_rounds_files_are_gone_before_it_is_scored(tmp_path, monkeypatch):
    upload, left = Upload(tmp_path), []
    fits = [{"name": name, "file": f"{name}.csv"} for name in ("old", "new")]
    upload.json_file.write_text(json.dumps({"champion": fits[0], "challengers": fits[1:]}))
    for fit in fits:
        with upload.create(fit["file"]) as file:
            file.write(b"id,y,prediction\na,1.5,2.5\nb,2.5,3.7\n")
    monkeypatch.setattr(lifecycle, "play_round", lambda *_: left.append(upload.files()))
    with open_database(Settings(home=tmp_path / "home", database_url=None)) as database:
        tasks.create_task(database, OPERATOR, TaskIn(name="task"))
        lifecycle.submit_round(database, OPERATOR, "task", upload, threshold_seconds=60)
    assert left == [{}]


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(multipart, "MAX_FILES", 2)
    with pytest.raises(RefusalError, match="at most 2 files"):
        received(tmp_path, *encoded(FILES, round="{}"))


def test_a_missing_file_is_told_with_those_that_arrived(tmp_path):
    received(tmp_path, *encoded({"v2.csv": b""}, round="{}"))
    with pytest.raises(RefusalError, match=r"'out/v2.csv' but .* include 'v2.csv'"):
        Upload(tmp_path).file("out/v2.csv")
