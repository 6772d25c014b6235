"""Stored rounds over HTTP: against a plain script, at the stated sizes, and at ten times a size."""

import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from app.schemas.submissions import RoundIn
from app.schemas.tasks import TaskIn
from app.services import tasks
from app.services.auth.access import OPERATOR
from app.services.opening import open_database
from app.services.rounds import submit
from app.settings import Settings
from benchmarks.table import Line, best_in_turns, print_table, seconds
from benchmarks.workloads import (
    DATABASES,
    peak_megabytes,
    post_round,
    serving,
    stored_bytes,
    write_round,
)

PLAIN_SCRIPT = """
import sys
import time
import numpy as np
import pyarrow.parquet as pq
from scipy import stats

started = time.perf_counter()
names = "observed", "fit0", "fit1"
observed, *fits = (pq.read_table(f"{sys.argv[1]}/{name}.parquet") for name in names)
y = observed["y"].to_numpy()
if "sd" in fits[0].column_names:
    scores = [stats.norm.logpdf(y, fit["mean"].to_numpy(), fit["sd"].to_numpy()) for fit in fits]
elif "size" in fits[0].column_names:
    parts = [(fit["size"].to_numpy(), fit["mean"].to_numpy()) for fit in fits]
    scores = [stats.nbinom.logpmf(y, size, size / (size + mean)) for size, mean in parts]
elif "mean" in fits[0].column_names:
    scores = [stats.poisson.logpmf(y, fit["mean"].to_numpy()) for fit in fits]
else:
    scores = [np.abs(y - fit["prediction"].to_numpy()) for fit in fits]
print(stats.ttest_rel(*scores).pvalue, time.perf_counter() - started)
"""


def _run_script(command: list[str | Path], own_times: list[float]) -> None:
    done = subprocess.run(command, check=True, capture_output=True)
    own_times.append(float(done.stdout.split()[1]))


def a_million_rows(scratch: Path) -> Iterator[Line]:
    for kind in ("point", "normal", "poisson", "negative_binomial"):
        folder = write_round(scratch / kind, kind, 1_000_000)
        command = [sys.executable, "-c", PLAIN_SCRIPT, folder]
        # Its time varies twofold on a virtual machine, so the best of all its runs counts.
        own_times: list[float] = []
        script = partial(_run_script, command, own_times)
        for _ in range(4):
            script()
        for database in DATABASES:
            with serving(database) as server, server.client() as api:
                first = seconds(partial(post_round, api, folder))
                # The round goes last, so that the process that worked on it is still there.
                plain, ours = best_in_turns(script, partial(post_round, api, folder), turns=3)
                peak = peak_megabytes(server)
            after_imports = min(own_times)
            yield (
                f"A stored round of a million `{kind}` rows from Parquet, {database}",
                "at most 3x a plain script's work after its imports; under 1 GB",
                f"{ours / after_imports:.1f}x ({ours:.2f} s against {after_imports:.2f} s, or "
                f"{plain:.2f} s with imports; a server's first: {first:.1f} s); {peak:.0f} MB",
                ours <= 3 * after_imports and peak < 1000,
            )


def storage(scratch: Path) -> Iterator[Line]:
    """With one sd for all its rows, a fit's file is half as large, but its scores are not."""
    for spread, sd_range in (("one sd each", 0.0), ("an sd for each row", 0.05)):
        folder = write_round(scratch / spread, "normal", 100_000, challengers=3, sd_range=sd_range)
        sent = sum(path.stat().st_size for path in folder.iterdir())
        for database in DATABASES:
            with serving(database) as server, server.client() as api:
                before = stored_bytes(server)
                post_round(api, folder)
                stored = stored_bytes(server) - before
            yield (
                f"Storing 100,000 rows of four normal fits with {spread}, {database}",
                "at most 3x the Parquet",
                f"{stored / sent:.1f}x ({stored / 1e6:.1f} MB against {sent / 1e6:.1f} MB)",
                stored <= 3 * sent,
            )


def many_draws(scratch: Path) -> Iterator[Line]:
    folder = write_round(scratch / "draws", "samples", 20_000, draws=1000)
    with serving() as server, server.client() as api:
        taken = seconds(partial(post_round, api, folder))
        measured = f"{taken:.1f} s; {peak_megabytes(server):.0f} MB"
    yield "A stored round of 20,000 rows of 1,000 draws from Parquet", "passes", measured, True


def _cost(scratch: Path, folder: Path) -> tuple[float, float]:
    """Seconds and bytes of the use case alone: a server's fixed costs would flatter the ratio."""
    fits = [{"file": path.name} for path in sorted(folder.glob("fit*"))]
    request = RoundIn(dataset={"file": "observed.parquet"}, champion=fits[0], challengers=fits[1:])
    with open_database(Settings(home=scratch / "home", database_url=None)) as database:

        def play() -> None:
            name = f"task{len(tasks.list_tasks(database, OPERATOR))}"
            tasks.create_task(database, OPERATOR, TaskIn(name=name))
            plan = submit.plan_round(database, OPERATOR, name, request, folder.joinpath)
            submit.play_round(database, plan)

        (taken,) = best_in_turns(play, turns=3)
        tracemalloc.start()
        play()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return taken, peak


def ten_times(scratch: Path) -> Iterator[Line]:
    for grown, kind, sizes in (
        ("rows", "point", {"rows": 100_000}),
        ("draws", "samples", {"rows": 5000, "draws": 100}),
        ("challengers", "point", {"rows": 50_000, "challengers": 4}),
    ):
        small, large = (
            _cost(scratch, write_round(scratch / f"{grown}{size}", kind, **sizes | {grown: size}))
            for size in (sizes[grown], 10 * sizes[grown])
        )
        time, memory = (after / before for before, after in zip(small, large, strict=True))
        yield (
            f"Ten times the {grown}, from {sizes[grown]:,}",
            "at most 12x the time and memory",
            f"{time:.1f}x the time, {memory:.1f}x the memory",
            max(time, memory) <= 12,
        )


def lines() -> Iterator[Line]:
    for measure in (a_million_rows, storage, many_draws, ten_times):
        with tempfile.TemporaryDirectory() as scratch:
            yield from measure(Path(scratch))


if __name__ == "__main__":
    print_table(lines())
