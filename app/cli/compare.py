import os
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from app.cli.options import OF_LIVE_TRIALS, options_for
from app.readers.options import ReadOptions
from gate import Policy

_ROWS, _FITS, _OUTPUT = "Observations", "Facts about the fits", "Output"


def _option(panel: str, metavar: str | None, text: str) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=panel)


@options_for("read", ReadOptions, "Reading the files", skip={"or_stored"})
@options_for(
    "policy",
    Policy,
    "Policy",
    skip={"dataset", "require_approval", "require_sealed", *OF_LIVE_TRIALS},
)
def compare(
    champion: Annotated[
        str, typer.Argument(help="A file, NAME=FILE, a hub's model or a wide table's column.")
    ],
    challengers: Annotated[list[str], typer.Argument(help="One or more, in the same way.")],
    observed: Annotated[Path | None, _option(_ROWS, "FILE", "The observations.")] = None,
    table: Annotated[
        Path | None, _option(_ROWS, "FILE", "The observations, and one column a fit.")
    ] = None,
    hub: Annotated[Path | None, _option(_ROWS, "DIR", "A hubverse hub with the fits.")] = None,
    training: Annotated[
        Path | None, _option(_ROWS, "FILE", "The rows before those of `--observed`.")
    ] = None,
    holdout_after: Annotated[
        str | None,
        _option(_ROWS, "TIME", "Score only later rows: a number, a date or `last_obs - 4 weeks`."),
    ] = None,
    in_sample: Annotated[
        bool,
        typer.Option(
            "--in-sample",
            help="Score the rows that the fits saw; never passes.",
            rich_help_panel=_ROWS,
        ),
    ] = False,
    n_params: Annotated[
        list[str] | None, _option(_FITS, "[NAME=]K", "A fit's parameter count, for `--nonnested`.")
    ] = None,
    train_end: Annotated[
        list[str] | None, _option(_FITS, "[NAME=]TIME", "The last time that a fit, or each, saw.")
    ] = None,
    provenance: Annotated[
        list[str] | None, _option(_FITS, "[NAME=]STAMP", "`plug_in` or `posterior`.")
    ] = None,
    metadata: Annotated[
        list[str] | None,
        _option(_FITS, "[NAME=]KEY=VALUE,...", "Challengers' numbers for `--limits`; or JSON."),
    ] = None,
    format: Annotated[
        Literal["text", "json", "markdown", "junit", "html"], _option(_OUTPUT, None, "The report.")
    ] = "text",
    pointwise: Annotated[
        Path | None, _option(_OUTPUT, "FILE", "Write each row's scores: CSV, TSV, Parquet or JSON.")
    ] = None,
    fail_on: Annotated[
        Literal["stay", "worse"], _option(_OUTPUT, None, "With `worse`, a tie exits with 0.")
    ] = "stay",
    *,
    policy: Policy,
    read: ReadOptions,
) -> None:
    """Judge challengers against a champion, from files. No server is needed and nothing is stored.

    Exit status: 0 a challenger passes, 1 the champion stays, 2 anything went wrong.
    """
    # Imported here, so that `compare --help` does not wait for the service's modules.
    from app import reports
    from app.cli import offline

    sources = offline.RowOptions(observed, table, hub, training, holdout_after, in_sample)
    facts = {"n_params": n_params, "train_end": train_end, "provenance": provenance}
    typed = [champion, *challengers]
    request = offline.request_of(typed, facts, metadata or (), sources, policy, read)
    if pointwise is not None:
        offline.check_destination(pointwise, request)
    answer, scored = offline.run(request)
    if pointwise is not None:
        offline.write_pointwise(pointwise, scored)
    if format == "html":
        from app.dashboard.standalone import render_standalone

        _print(render_standalone(answer, scored))
    else:
        _print(reports.render(answer, format, fail_on=fail_on))
    raise typer.Exit(reports.exit_status(answer.verdicts, fail_on))


def _print(report: str) -> None:
    """Always in UTF-8. A reader such as `head` may leave early without changing the status."""
    try:
        typer.echo(report.encode(), nl=False)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
