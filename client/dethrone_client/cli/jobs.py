"""Costly rounds and looks: their price and progress on stderr, and cancelling them."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from dethrone_client.cli.environment import connect
from dethrone_client.cli.output import emit, tell
from dethrone_client.client import Answer


def cancel(task: str, job_id: str) -> None:
    """Cancel a job. Interrupting `submit` or `observe` leaves it running."""
    with connect() as client:
        job = client.cancel(task, job_id)
    emit(f"Job {job['id']} is {job['status']}.\n")


class JobDisplay:
    """A bar in a terminal; in a log, a line for each tenth of the work."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        self._live = console.is_interactive
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("passes"),
            TimeElapsedColumn(),
            console=console,
            redirect_stdout=False,
        )
        self._row = self._bar.add_task("queued")
        self._seen: tuple[str, int] | None = None
        self._note: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def __call__(self, job: Answer) -> None:
        status, done, total = job["status"], job["passes_done"], job["passes_total"]
        if self._seen is None:
            passes = f"{total:,} {'pass' if total == 1 else 'passes'}"
            tell(f"Job {job['id']}: {passes}, about {job['estimated_seconds']:,.0f} s.")
            for line in job["cost"]:
                tell(f"  {line}")
            if self._live:
                self._bar.start()
        if job.get("note") not in (None, self._note):
            self._note = job["note"]
            tell(job["note"])
        self._bar.update(self._row, description=status, completed=done, total=total)
        tenths = 10 * done // max(total, 1)
        if not self._live and (status, tenths) != self._seen:
            tell(f"[{'#' * tenths:<10}] {done:,}/{total:,} passes, {status}")
        self._seen = (status, tenths)
