"""A database with a little history, and edits behind the service's back."""

from contextlib import contextmanager

from app.schemas.submissions import RoundIn
from app.schemas.tasks import PromotionIn, RollbackIn, TaskIn
from app.services import promotions, tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.rounds import submit
from app.services.submissions import no_files
from app.settings import Settings
from tests.support.tasks import first_round


@contextmanager
def small_record(database_url):
    """With three ledger entries: a bootstrap, a promotion and a rollback."""
    with open_database(Settings(database_url=database_url)) as database:
        tasks.create_task(database, OPERATOR, TaskIn(name="t"))
        plan = submit.plan_round(database, OPERATOR, "t", RoundIn(**first_round()), no_files)
        (verdict,) = submit.play_round(database, plan)[0].verdicts
        promotions.promote(database, OPERATOR, "t", PromotionIn(verdict_id=verdict.id))
        promotions.roll_back(
            database, OPERATOR, "t", RollbackIn(reason="No.", expected_champion="v2")
        )
        yield database


def execute(database, *statements):
    with database.write() as tx:
        for statement in statements:
            tx.exec_driver_sql(statement)
