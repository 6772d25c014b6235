"""A database that the first format wrote opens whole. Never regenerate its dump: migrate it."""

import gzip
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from app.services import history
from app.services.auth.access import OPERATOR
from app.services.backup import import_from
from app.services.opening import open_database
from app.services.rounds import replay, score
from app.settings import Settings
from gate import judge

HEAD_HASH = "84d2fc9556eb41acd6465f49658f5fe2cb6c24cf4296d4c8545ea3a435e34171"


@pytest.fixture
def database(tmp_path, database_url):
    dump = gzip.decompress(Path(__file__).with_name("first_format.sql.gz").read_bytes())
    with closing(sqlite3.connect(tmp_path / "first.db")) as connection:
        connection.executescript(dump.decode())
    with open_database(Settings(database_url=database_url)) as database:
        assert import_from(database, tmp_path / "first.db").head_hash == HEAD_HASH
        yield database


@pytest.mark.parametrize("task", ["counts", "classes", "series"])
def test_rounds_traces_and_predictions_come_back(database, task):
    ((then, contenders),) = replay.stored_rounds(database, task)
    kept = history.scored_round(database, OPERATOR, then.id).traces
    unscored = [replace(contender, stored_trace=None) for contender in contenders]
    anew = score.score_all(unscored, then.policy).traces

    deltas = [verdict.delta for verdict in then.verdicts]
    for traces in (kept, anew):
        verdicts = judge(traces[0], traces[1:], then.policy).verdicts
        assert [verdict.delta for verdict in verdicts] == pytest.approx(deltas)
    # Fits are recognized, and holdouts remembered, by these hashes; a model by its parameters.
    for old, new in zip(kept, anew, strict=True):
        assert old.kind == "model" or np.array_equal(old.fingerprints, new.fingerprints)
    rows = kept[0].rows
    assert np.array_equal(rows.ids, rows.build(len(rows), rows.time, rows.keys).ids)
    assert replace(contenders[0].dataset).digest == then.dataset_digest
