"""Work for a process of the pool, which must be able to import it."""

import os
import signal


def mark_and_die(database):
    with database.write() as tx:
        tx.exec_driver_sql("INSERT INTO marks VALUES (1)")
    os.kill(os.getpid(), signal.SIGKILL)


def own_id(_database):
    return os.getpid()
