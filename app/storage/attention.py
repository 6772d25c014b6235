"""Which tasks may need a person, for all tasks at once and without reading a verdict.

These only sort and search the list of tasks. What a verdict's fate is, `services/fate.py` says.
"""

from typing import Any

from sqlalchemy import ColumnElement, Table, func, select

from app.storage.database import Transaction
from app.storage.tables import champion_health, ledger, policies, rounds, tasks, trials, verdicts
from gate import Status


def with_a_pass(tx: Transaction) -> set[str]:
    """A round or a trial's latest look passed, under today's champion and policy."""
    of_round = verdicts.c.position == _latest_unbeaten_pass()
    looks = select(trials.c.verdict_id).where(
        trials.c.task == tasks.c.name, trials.c.ledger_position == _latest(ledger)
    )
    of_trial = verdicts.c.id.in_(looks.correlate(tasks)), verdicts.c.status == Status.PASSES
    return _with_current(tx, of_round) | _with_current(tx, *of_trial)


def with_a_review(tx: Transaction) -> set[str]:
    """The latest round needs review, under today's champion and policy."""
    review = verdicts.c.position == _latest(verdicts, trial=0, status=Status.REVIEW)
    return _with_current(tx, review, rounds.c.position == _latest(rounds))


def with_an_alert(tx: Transaction) -> set[str]:
    health = champion_health.c
    query = select(tasks.c.name).join(champion_health)
    alerted = ~health.document.contains('"alerts":[]'), health.ledger_position == _latest(ledger)
    return set(tx.execute(query.where(*alerted)).scalars())


def champions(tx: Transaction) -> dict[str, str]:
    reigning = ledger.c.task == tasks.c.name, ledger.c.position == _latest(ledger)
    champion = select(ledger.c.champion).where(*reigning).correlate(tasks).scalar_subquery()
    return {task: name for task, name in tx.execute(select(tasks.c.name, champion)) if name}


def _latest_unbeaten_pass() -> ColumnElement[Any]:
    """A pass is stale once a later round has found its challenger worse, or harmful."""
    own, later = verdicts.alias(), verdicts.alias()
    same = {"task": own.c.task, "challenger": own.c.challenger, "promote": False}
    worse = (later.c.status == Status.WORSE) | later.c.document.contains('"found_worse":true')
    loss = select(later.c.position).filter_by(**same).where(worse)
    query = select(own.c.position).filter_by(task=tasks.c.name, trial=0, status=Status.PASSES)
    query = query.where(~loss.where(later.c.position > own.c.position).correlate(own).exists())
    return query.order_by(own.c.position.desc()).limit(1).correlate(tasks).scalar_subquery()


def _with_current(tx: Transaction, *conditions: ColumnElement[bool]) -> set[str]:
    current = (
        rounds.c.ledger_position == _latest(ledger),
        rounds.c.policy_version == _latest(policies, "version"),
    )
    found = select(verdicts.c.position).join(rounds).where(*conditions, *current).limit(1)
    query = select(tasks.c.name).where(found.correlate(tasks).scalar_subquery().is_not(None))
    return set(tx.execute(query).scalars())


def _latest(table: Table, counter: str = "position", **equal: object) -> ColumnElement[Any]:
    """Of the task that the outermost query is at."""
    own = table.alias()
    query = select(func.max(own.c[counter])).filter_by(task=tasks.c.name, **equal)
    return query.correlate(tasks).scalar_subquery()
