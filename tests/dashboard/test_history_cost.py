"""A task's page does the same work however long its history is, counted in SQLite's own steps."""

from sqlalchemy import text

from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.services import browsing, tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.rounds import submit
from app.services.submissions import no_files
from app.settings import Settings
from app.storage.verdicts import Selection
from tests.support.tasks import first_round

# Only the oldest verdict passes the filters, and only the newest are ever parsed.
REFUSALS = text("""
    WITH RECURSIVE n(i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :last)
    INSERT INTO verdicts (position, id, round_id, task, challenger, promote, favored, document)
    SELECT i, 'copy' || i, round_id, task, 'other', false, 'tie',
        CASE WHEN i > :last - 30 OR i < 30 THEN document ELSE '' END
    FROM n, verdicts WHERE position = 1
""")
PAGES = [{}, {"before": 30}, {"promote": True}, {"favored": "challenger"}, {"challenger": "v2"}]


def steps_with(database, first, last):
    steps = []
    with database.write() as tx:
        tx.execute(REFUSALS, {"first": first, "last": last})
        tx.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
    steps.clear()
    browsing.task_version(database, OPERATOR, "long")
    for filters in PAGES:
        selection = Selection(limit=25, **filters)
        assert browsing.task_history(database, OPERATOR, "long", selection, None).verdicts
    with database.read() as tx:
        tx.connection.driver_connection.set_progress_handler(None, 1)
    return len(steps)


def test_a_page_of_history_costs_the_same_with_many_verdicts(tmp_path):
    with open_database(Settings(home=tmp_path, database_url=None)) as database:
        tasks.create_task(database, OPERATOR, TaskIn(name="long"))
        request = RoundIn.model_validate(first_round())
        submit.play_round(
            database, submit.plan_round(database, OPERATOR, "long", request, no_files)
        )
        few, many = steps_with(database, 2, 100), steps_with(database, 101, 10_000)
    assert 0 < many < 1.1 * few
