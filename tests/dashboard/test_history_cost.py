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
from app.storage import verdicts
from app.storage.verdicts import Selection
from tests.support.tasks import first_round

# Only the oldest verdict passes the filters, and only the newest are ever parsed.
REFUSALS = text("""
    WITH RECURSIVE n(i) AS (SELECT :first UNION ALL SELECT i + 1 FROM n WHERE i < :last)
    INSERT INTO verdicts (position, id, round_id, task, challenger, promote, favored, document,
        status)
    SELECT i, 'copy' || i, round_id, task, 'other', false, 'tie',
        CASE WHEN i > :last - 30 OR i < 60 THEN document ELSE '' END, 'tie'
    FROM n, verdicts WHERE position = 1
""")
PAGES = [({}, ""), ({"before": 30}, ""), ({"status": "passes"}, ""), ({}, "V2")]


def first_round_of_long(database):
    tasks.create_task(database, OPERATOR, TaskIn(name="long"))
    request = RoundIn.model_validate(first_round())
    submit.play_round(database, submit.plan_round(database, OPERATOR, "long", request, no_files))


def steps_with(database, first, last):
    steps = []
    with database.write() as tx:
        tx.execute(REFUSALS, {"first": first, "last": last})
        tx.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
    steps.clear()
    browsing.task_version(database, OPERATOR, "long")
    for filters, search in PAGES:
        selection = Selection(limit=25, looks=False, **filters)
        assert browsing.task_history(database, OPERATOR, "long", selection, search).verdicts.items
    with database.read() as tx:
        tx.connection.driver_connection.set_progress_handler(None, 1)
    return len(steps)


def test_a_page_of_history_costs_the_same_with_many_verdicts(tmp_path):
    with open_database(Settings(home=tmp_path, database_url=None)) as database:
        first_round_of_long(database)
        few, many = steps_with(database, 2, 100), steps_with(database, 101, 10_000)
    assert 0 < many < 1.1 * few


def test_a_wins_fate_costs_the_same_however_often_its_fit_won_again(tmp_path):
    wins = text(REFUSALS.text.replace("'other', false", "challenger, true"))
    with open_database(Settings(home=tmp_path, database_url=None)) as database:
        first_round_of_long(database)
        with database.write() as tx:
            (won,) = verdicts.page(tx, Selection()).values()
            steps, costs = [], []
            tx.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
            for first, last in ((2, 100), (101, 10_000)):
                tx.execute(wins, {"first": first, "last": last})
                steps.clear()
                assert verdicts.later_refusals(tx, won) == []
                costs.append(len(steps))
            tx.connection.driver_connection.set_progress_handler(None, 1)
    assert 0 < costs[1] < 1.1 * costs[0]


def test_a_trial_is_drawn_from_as_few_looks_however_many_it_has(tmp_path):
    copies = text("""
        WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
        INSERT INTO verdicts (position, id, round_id, task, challenger, promote, favored, document,
            status, trial, look)
        SELECT i, 'look' || i, round_id, task, challenger, promote, favored, document, status, 1, i
        FROM n, verdicts WHERE position = 1
    """)
    with open_database(Settings(home=tmp_path, database_url=None)) as database:
        first_round_of_long(database)
        with database.write() as tx:
            tx.execute(copies)
            steps, costs = [], []
            tx.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
            for last in ("look100", "look1000"):
                steps.clear()
                assert len(verdicts.looks_through(tx, last, 40)) == 39
                costs.append(len(steps))
            tx.connection.driver_connection.set_progress_handler(None, 1)
    assert 0 < costs[1] < 1.1 * costs[0]
