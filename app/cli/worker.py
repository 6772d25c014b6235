import signal
import time
from contextlib import suppress

import typer


def worker() -> None:
    """Run the jobs of costly rounds, one at a time, from the database that the server uses."""
    from app.logs import configure_logging
    from app.services.exiting import exit_deadline
    from app.services.jobs.supervisor import supervising
    from app.services.opening import open_database
    from app.services.sweeping import sweeping
    from app.settings import Settings

    settings = Settings()
    configure_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        exit_deadline() as start_countdown,
        open_database(settings, create=False) as database,
        sweeping(),
        supervising(database, settings.job_lease_seconds, run_jobs=True),
    ):
        typer.echo("The worker is waiting for jobs.")
        try:
            while True:
                time.sleep(3600)
        finally:
            start_countdown()
