"""The stored record: its schema, its verification, and its way to another database."""

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Table

from app.errors import ConflictError
from app.schemas.submissions import RoundIn
from app.schemas.tasks import PromotionIn, TaskIn
from app.services import promotions, tasks
from app.services.auth.access import OPERATOR
from app.services.backup import export_to, import_from
from app.services.opening import open_database
from app.services.rounds import submit
from app.services.submissions import no_files
from app.services.verify import verify_database
from app.settings import Settings
from app.storage import ledger, tables
from scoring.errors import DethroneError, RefusalError
from tests.support.record import execute, small_record
from tests.support.server import Server
from tests.support.tasks import Task, answered, first_round, observations, point_fit


@pytest.fixture
def database(database_url):
    with small_record(database_url) as database:
        yield database


def test_the_migrations_build_the_schema_that_the_code_uses(database):
    with database.read() as tx:
        assert compare_metadata(MigrationContext.configure(tx), tables.metadata) == []


def test_every_table_is_declared_where_an_export_looks():
    declared = {each.name for each in vars(tables).values() if isinstance(each, Table)}
    assert declared == set(tables.metadata.tables)


def test_a_database_of_a_newer_release_is_left_alone(database, database_url):
    execute(database, "UPDATE alembic_version SET version_num = '9999'")
    with (
        pytest.raises(ConflictError, match="newer"),
        open_database(Settings(database_url=database_url)),
    ):
        pass


def test_of_two_rounds_planned_at_once_only_one_takes_predictions_that_came_ahead(database):
    tasks.create_task(database, OPERATOR, TaskIn(name="u", policy={"objective": "absolute_error"}))
    promotions.promote(
        database, OPERATOR, "u", PromotionIn(fit=point_fit("v1", 2), reason="First.")
    )
    first, second = (
        submit.plan_round(
            database,
            OPERATOR,
            "u",
            RoundIn(dataset=rows, challengers=[point_fit("v2", 1, rows)]),
            no_files,
        )
        for rows in (observations(), observations(start=40))
    )
    submit.play_round(database, first)
    with pytest.raises(RefusalError, match="no stored predictions"):
        submit.play_round(database, second)


SWAP = [
    f"UPDATE ledger SET position = {new} WHERE position = {old}"
    for old, new in ((2, 9), (3, 2), (9, 3))
]


@pytest.mark.parametrize(
    ("tampering", "finding"),
    [
        (["UPDATE ledger SET actor = 'another' WHERE position = 2"], "Entry 2 does not match"),
        (["UPDATE ledger SET artifact_uri = NULL WHERE position = 3"], "Entry 3 does not match"),
        (["DELETE FROM ledger WHERE position = 2"], "Entry 3 follows entry 1"),
        (["DELETE FROM ledger WHERE position = 3"], "ends at entry 2, but 3 were written"),
        (SWAP, "edited or reordered"),
        (["UPDATE verdicts SET document = replace(document, '0.05', '0.5')"], "rests on verdict"),
        (["UPDATE verdicts SET challenger = 'v1'"], "rests on verdict"),
        (["DELETE FROM verdicts"], "rests on verdict"),
        (["DELETE FROM blobs"], "in `batches` of task 't') were changed or are missing"),
    ],
)
def test_verify_finds_tampering(database, tampering, finding):
    assert verify_database(database).problems == ()
    execute(database, *tampering)
    assert finding in " ".join(verify_database(database).problems)


def test_a_noted_head_hash_exposes_a_chain_that_was_rewritten_whole(database):
    noted = verify_database(database).head_hash
    assert verify_database(database, noted).problems == ()
    with database.read() as tx:
        forged = ledger.entry_hash(ledger.latest(tx, "t").model_copy(update={"actor": "x"}))
    execute(database, f"UPDATE ledger SET actor = 'x', hash = '{forged}' WHERE position = 3")
    assert verify_database(database).problems == ()
    assert "rewritten" in verify_database(database, noted).problems[0]


def test_damaged_rows_are_neither_judged_nor_imported(database, tmp_path):
    export_to(database, file := tmp_path / "export.db")
    stored = np.array(observations()["y"]).tobytes()
    file.write_bytes(file.read_bytes().replace(stored, bytes(len(stored))))
    with (
        open_database(Settings(home=tmp_path / "empty", database_url=None)) as empty,
        pytest.raises(RefusalError, match="in `datasets` of task 't'"),
    ):
        import_from(empty, file)
    with open_database(Settings(database_url=f"sqlite:///{file}")) as damaged:
        request = RoundIn(dataset=observations(), challengers=[point_fit("v3", 1)])
        with pytest.raises(DethroneError, match="do not match their hash"):
            submit.plan_round(damaged, OPERATOR, "t", request, no_files)


def test_export_and_import_overwrite_nothing(database, tmp_path):
    file = tmp_path / "export.db"
    before = export_to(database, file)
    with pytest.raises(ConflictError, match="exists"):
        export_to(database, file)
    with pytest.raises(ConflictError, match="empty database"):
        import_from(database, file)
    assert verify_database(database) == before


@pytest.mark.parametrize("keep", [10, 20_000, -20_000])
def test_a_cut_export_is_refused_and_loads_nothing(database, tmp_path, keep):
    export_to(database, file := tmp_path / "export.db")
    file.write_bytes(file.read_bytes()[:keep])
    with open_database(Settings(home=tmp_path / "empty")) as empty:
        with pytest.raises(RefusalError, match="not a whole file from"):
            import_from(empty, file)
        assert tasks.list_tasks(empty, OPERATOR) == []


def test_everything_moves_from_sqlite_to_postgresql_and_back(tmp_path, cluster):
    def everything(api, task):
        (verdict, *_) = api.get("/v1/verdicts").json()["items"]
        paths = [f"{task.path}/{part}" for part in ("rounds", "fits", "promotions", "policies")]
        paths += ["/v1/tasks", "/v1/verdicts", f"/v1/verdicts/{verdict['id']}/pointwise"]
        return [answered(api.get(path), 200) for path in paths]

    with Server(tmp_path / "old") as old, old.client() as api:
        task, token = Task(api), old.new_token("promoter")
        answered(task.promote(task.play()["verdicts"][0]), 201)
        before = everything(api, task)
        exported = old.run("dethrone", "export", tmp_path / "out.db")
    head = exported.stdout.split()[-1]

    new = Server(tmp_path / "new", cluster.new_database())
    assert new.run("dethrone", "import", tmp_path / "out.db").stdout.split()[-1] == head
    with new, new.client(token) as task.api:
        assert everything(task.api, task) == before
        played = task.play({**first_round(point_fit("v3", 0.5)), "champion": None})
        entry = answered(task.promote(played["verdicts"][0]), 201)
        assert entry["previous_hash"] == head
    with (
        open_database(Settings(database_url=new.database_url)) as postgresql,
        open_database(Settings(home=tmp_path / "back")) as sqlite,
    ):
        export_to(postgresql, tmp_path / "back.db")
        assert import_from(sqlite, tmp_path / "back.db").head_hash == entry["hash"]
