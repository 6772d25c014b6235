"""The work of `dethrone compare`: local files in, a judged round out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import typer
from pyarrow import parquet
from pydantic import ValidationError
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from app.cli.fit_arguments import (
    existing_file,
    fit_arguments,
    fit_metadata,
    fit_requests,
    names_a_file,
)
from app.cli.options import bad_options
from app.limits import MAX_ROUND_SECONDS
from app.readers.options import ReadOptions
from app.reports.blocks import printable
from app.reports.pointwise import json_chunks, round_table
from app.reports.spreadsheet import csv_chunks
from app.schemas.results import RoundOut
from app.schemas.submissions import CompareIn, FitIn
from app.services.rounds.compare import prepare_comparison
from app.services.rounds.score import ScoredRound
from gate import Policy, pointwise
from scoring.errors import RefusalError


@dataclass(frozen=True)
class RowOptions:
    observed: Path | None
    table: Path | None
    hub: Path | None
    training: Path | None
    holdout_after: str | None
    in_sample: bool

    def __post_init__(self) -> None:
        for path in filter(None, (self.observed, self.table, self.training)):
            existing_file(path)
        if self.training and not (self.observed or self.table):
            raise RefusalError(
                "bad_option", "`--training` needs the holdout in `--observed` or `--table`."
            )
        if self.training and self.holdout_after is not None:
            raise RefusalError("bad_option", "Give `--holdout-after` or `--training`, not both.")


def request_of(
    typed: Sequence[str],
    facts: Mapping[str, Sequence[str] | None],
    metadata: Sequence[str],
    given: RowOptions,
    policy: Policy,
    read: ReadOptions,
) -> CompareIn:
    if given.observed and not (given.table or given.hub or any(map(names_a_file, typed))):
        # No fit is a file, so they can only be columns beside the observations.
        given = replace(given, table=given.observed, observed=given.training and given.observed)
    arguments = fit_arguments(typed, hub=given.hub is not None, table=given.table is not None)
    fits = zip(fit_requests(arguments, facts), fit_metadata(arguments, metadata), strict=True)
    try:
        champion, *challengers = (
            FitIn.model_validate(fit | ({"metadata": own} if own else {})) for fit, own in fits
        )
    except ValidationError as invalid:
        raise bad_options(invalid, {*facts, "metadata"}) from None
    dataset = {
        "file": given.observed and str(given.observed),
        "training_file": given.training and str(given.training),
        "holdout_after": given.holdout_after,
    }
    request: dict[str, Any] = {
        "dataset": dataset,
        "champion": champion,
        "challengers": challengers,
        "in_sample": given.in_sample,
        "hub": given.hub and str(given.hub),
        "table": given.table and str(given.table),
    }
    return CompareIn(**request, policy=policy, read=read)


def run(request: CompareIn) -> tuple[RoundOut, ScoredRound]:
    comparison = prepare_comparison(request, Path)
    cost = comparison.cost
    if not cost.passes:
        return comparison.run()
    cost.refuse_over(MAX_ROUND_SECONDS, "use fewer draws, replicates or particles")
    for line in cost.lines:
        typer.echo(printable(line), err=True)
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, redirect_stdout=False) as bar:
        passes = bar.add_task(f"Scoring, about {max(cost.seconds, 1):,.0f} s", total=cost.passes)
        return comparison.run(lambda done: bar.advance(passes, done))


def check_destination(path: Path, request: CompareIn) -> None:
    """Before the work, so that a slip costs neither an hour nor a file."""
    if path.is_dir() or not path.parent.is_dir():
        raise RefusalError("bad_option", f"`--pointwise` needs a file in a folder, not {path}.")
    parts = (request.dataset, request.champion, *request.challengers)
    inputs = [getattr(part, field, None) for part in parts for field in ("file", "training_file")]
    if path.exists() and any(path.samefile(each) for each in (*inputs, request.table) if each):
        raise RefusalError("bad_option", f"`--pointwise` would overwrite the input {path}.")


def write_pointwise(path: Path, scored: ScoredRound) -> None:
    table = round_table(pointwise(scored.traces[0], scored.traces[1:], scored.policy))
    with path.open("wb") as file:
        match path.suffix.lower():
            case ".parquet":
                parquet.write_table(table, file)
            case ".json":
                file.writelines(json_chunks(table))
            case ending:
                file.writelines(csv_chunks(table, "\t" if ending == ".tsv" else ","))
