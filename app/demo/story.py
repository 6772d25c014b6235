"""The demo's five scenes. After each, the service's record must show what its title says."""

import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from app.demo.server import DemoServer
from scoring.errors import DethroneError


@dataclass(frozen=True)
class Terminal:
    server: DemoServer
    client: str
    folder: Path

    def type(self, arguments: str, *, status: int = 0, paragraphs: int = 2) -> None:
        """Runs `dethrone-ci`, and shows how its output opens: of a report, up to the reasons."""
        typer.secho(f"$ dethrone-ci {arguments}", bold=True)
        done = subprocess.run(
            [self.client, *shlex.split(arguments)],
            cwd=self.folder,
            env=self.server.client_environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode != status:
            said = done.stderr.strip() or done.stdout.partition("\n\n")[0]
            raise _off_script(f"`dethrone-ci` exited with {done.returncode}, not {status}: {said}")
        if opening := done.stdout.replace("\n\nWhy\n", "\n\n").split("\n\n")[:paragraphs]:
            typer.echo("\n".join([*map(str.rstrip, opening), done.stderr]).rstrip())

    def expect(self, task: str, **wanted: Any) -> None:
        """Of the task's `reigning` fit, its latest verdict, and that verdict's `reasons`."""
        verdict = self.server.get(f"/v1/verdicts?task={task}")["items"][-1]
        found = verdict | {
            "reigning": self.server.get(f"/v1/tasks/{task}/champion")["name"],
            "reasons": [reason["code"] for reason in verdict["reasons"]],
        }
        for field, value in wanted.items():
            if found[field] != value:
                raise _off_script(f"`{field}` of '{task}' is {found[field]!r}, not {value!r}.")


def _off_script(what: str) -> DethroneError:
    return DethroneError("demo_failed", f"The demo did not go as it says: {what}")


def _scene(title: str) -> None:
    typer.secho(f"\n# {title}", fg="cyan")


def _feed_until_decided(terminal: Terminal, task: str, fits: tuple[str, ...]) -> None:
    """A quarter's forecasts and then its outcomes, over HTTP, since a command for each is slow."""
    tables = {name: pd.read_csv(terminal.folder / f"{name}.csv") for name in fits}
    observed, post = pd.read_csv(terminal.folder / "temperatures.csv"), terminal.server.post
    for quarters, start in enumerate(range(0, len(observed), 3), start=1):
        months = slice(start, start + 3)
        time, y = observed["date"][months].tolist(), observed["y"][months].tolist()
        for name, table in tables.items():
            params = table[months][["mean", "sd"]].to_dict("list")
            predictions = {"kind": "distribution", "family": "normal", "params": params}
            batch = {"name": name, "predictions": predictions, "rows": {"time": time}}
            post(f"/v1/tasks/{task}/predictions", batch)
        look = post(f"/v1/tasks/{task}/outcomes", {"time": time, "y": y})
        if look["promoted"]:
            typer.echo(f"After {quarters} quarters of forecasts, then outcomes, it takes over:")
            typer.echo(look["trials"][0]["summary"])
            return


def play(terminal: Terminal) -> None:
    _scene("1. A promotion. Doctor visits (RAND): negative binomial regression against Poisson.")
    terminal.type("task visits", paragraphs=0)
    terminal.type("submit visits --observed visits.csv poisson.csv negbin.csv --promote")
    terminal.expect("visits", promote=True, reigning="negbin")

    _scene("2. A tie. One more term in the regression changes nothing that these rows can show.")
    terminal.type("submit visits --observed visits.csv interaction.csv --promote", status=1)
    terminal.expect("visits", favored="tie", reigning="negbin")

    _scene("3. A refusal. Sea temperature (El Nino): AR(1) wins on CRPS, but is overconfident.")
    terminal.type("task sea --objective crps", paragraphs=0)
    terminal.type(
        "submit sea --observed temperatures.csv naive.csv ar1.csv --promote", status=1, paragraphs=3
    )
    terminal.expect("sea", favored="challenger", reasons=["calibration"], reigning="naive")

    _scene("4. A rollback. The former champion returns, and the ledger records who did it and why.")
    terminal.type('rollback visits --reason "Practising a rollback."')
    terminal.expect("visits", reigning="poisson")

    _scene("5. A live trial. With its spread corrected, AR(1) runs beside the champion.")
    terminal.type("task sea --auto-promote", paragraphs=0)
    _feed_until_decided(terminal, "sea", ("naive", "ar1-wide"))
    terminal.expect("sea", promote=True, reigning="ar1-wide")
