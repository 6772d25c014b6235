"""Live trials: predictions now, outcomes later, and how each challenger stands."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dethrone_client.cli.champions import announcement
from dethrone_client.cli.environment import ApprovedBy, Commit, RunUrl, connect, origin
from dethrone_client.cli.fit_arguments import Roles, described, typed_fit
from dethrone_client.cli.jobs import JobDisplay
from dethrone_client.cli.options import READING, Command, with_options
from dethrone_client.cli.output import Shape, ShapeOption, show
from dethrone_client.client import Answer
from dethrone_client.errors import bad_input

_OF_BOTH = (
    *("time_column", "keys", "y_column", "weight_column"),
    *("date_order", "time_zone", "decimal", "encoding", "sheet"),
    *("target", "horizons", "output_type", "where"),
)
_OF_PREDICTIONS = (
    *("prediction_column", "quantile_level_column", "sample_id_column", "class_column"),
    *("family", "family_column", "parameter_columns", "interval_level"),
    *("score_column", "loss_column"),
)


def _reading(*names: str) -> Callable[[Command], Command]:
    options = {name: option for name, option in READING.items() if name in names}
    return with_options("read", options, "Reading the files")


def _of_batch(description: str) -> Any:
    return typer.Option(help=f"{description} VALUE or FIT=VALUE.", rich_help_panel="For the record")


@_reading(*_OF_BOTH, *_OF_PREDICTIONS)
def predict(
    task: str,
    fits: Annotated[
        list[str], typer.Argument(help="NAME=FILE or FILE; with `--hub`, a model's name.")
    ],
    read: dict[str, Any],
    hub: Annotated[Path | None, typer.Option(help="A hubverse hub that holds the fits.")] = None,
    artifact_uri: Annotated[list[str] | None, _of_batch("Where the model is kept.")] = None,
    artifact_digest: Annotated[list[str] | None, _of_batch("The model's digest.")] = None,
    train_end: Annotated[list[str] | None, _of_batch("The last time that it saw.")] = None,
    metadata: Annotated[list[str] | None, _of_batch("KEY=VALUE,... or JSON.")] = None,
    shape: ShapeOption = Shape.text,
) -> None:
    """Add predictions whose outcomes are still to come. Each file is one batch of its fit."""
    typed = [typed_fit(text, hub=hub is not None, table=False) for text in fits]
    if hub is None and (bare := next((fit for fit in typed if fit.file is None), None)):
        raise bad_input(f"'{bare.name}' is no file; write NAME=FILE, or pass `--hub`.")
    facts = {
        "artifact_uri": artifact_uri,
        "artifact_digest": artifact_digest,
        "train_end": train_end,
        "metadata": metadata,
    }
    distinct = tuple({fit.name: fit for fit in typed}.values())
    said = described(Roles(None, distinct), facts, in_folder=False)["challengers"]
    by_name, answers = {fit["name"]: fit for fit in said}, []
    with connect() as client:
        for fit in typed:
            # The service names a hub's file after its model, whatever the week.
            own = {"name": None if fit.unnamed else fit.name, "file": fit.file}
            answers.append(client.predict(task, by_name[fit.name] | own, hub=hub, read=_set(read)))
            if shape is Shape.text:
                show(shape, None, _batch_lines(answers[-1]))
    show(shape, answers, [])


@_reading(*_OF_BOTH, "target_file")
def observe(
    task: str,
    read: dict[str, Any],
    file: Annotated[
        Path | None, typer.Argument(help="A table of outcomes, or a hub. Own scores need none.")
    ] = None,
    promote: Annotated[
        bool, typer.Option("--promote", help="Promote the won trial with the largest gain.")
    ] = False,
    approved_by: ApprovedBy = None,
    commit: Commit = None,
    ci_run_url: RunUrl = None,
    shape: ShapeOption = Shape.text,
) -> None:
    """Add or revise outcomes, and show each trial after them."""
    source = origin(commit, ci_run_url)
    with connect() as client:
        with JobDisplay() as display:
            answer = client.observe(
                task, file, read=_set(read), wait=True, on_progress=display, **source
            )
        if shape is Shape.text:
            show(shape, None, _outcome_lines(answer))
        won = [trial for trial in answer["trials"] if trial["state"] == "won"]
        best = max(won, key=lambda trial: float(trial["delta"]), default=None)
        lines = []
        if answer["promoted"]:
            lines = [f"'{answer['promoted']}' is now the champion of '{task}' (auto_promote)."]
        elif best and promote:
            record = source | {"approved_by": approved_by or None}
            entry = client.promote(task, best["verdict_id"], **record)
            answer["promoted"], lines = entry["champion"], [announcement(entry)]
        elif best:
            command = f"dethrone-ci promote {task} {best['verdict_id']}"
            lines = [f"To promote '{best['challenger']}': {command}"]
    show(shape, answer, lines)


def trials(task: str, shape: ShapeOption = Shape.text) -> None:
    """Show how each challenger stands, and how the champion has done lately."""
    with connect() as client:
        answer = client.trials(task)
    none = f"'{task}' has no trial: it needs a champion, and another fit that predicts."
    lines = [line for trial in answer["items"] for line in _trial_lines(trial)] or [none]
    show(shape, answer, [*lines, *_health_lines(answer["health"])])


def _set(read: dict[str, Any]) -> dict[str, Any]:
    return {option: value for option, value in read.items() if value != ""}


def _batch_lines(answer: Answer) -> list[str]:
    added, late = answer["added"], answer["late"]
    news = f"{_counted(added, 'prediction')} added" if added else "these were stored already"
    lines = [f"{answer['fit']}: {news}.", *(f"  {note}" for note in answer["reading"])]
    if late:
        lines.append(
            f"  Late, and never evidence: {_counted(late, 'row')} whose outcome came first."
        )
    return lines


def _outcome_lines(answer: Answer) -> list[str]:
    lines = [f"{_counted(answer['added'], 'outcome')} added, {answer['revised']:,} revised."]
    lines += [f"  {note}" for note in answer["reading"]]
    if answer["unmatched"]:
        lines.append(f"  No fit had predicted {answer['unmatched']:,} of those added.")
    lines += [f"Note: {note}" for note in answer["notes"]]
    return lines + [line for trial in answer["trials"] for line in _trial_lines(trial)]


def _trial_lines(trial: Answer) -> list[str]:
    parts = [trial["state"] + ("" if trial["current"] else ", under an earlier champion")]
    if trial["steps"]:
        parts.append(_counted(trial["steps"], "step"))
    if trial["e_value"] is not None and trial["e_threshold"] is not None:
        parts.append(
            f"evidence {_number(trial['e_value'])} of {_number(trial['e_threshold'])} needed"
        )
    if trial["awaited"]:
        parts.append(f"outcomes awaited for {_counted(trial['awaited'], 'prediction')}")
    head = f"{trial['challenger']} against {trial['champion']}: {'; '.join(parts)}."
    return [head, f"  {trial['summary']}"]


def _health_lines(health: Answer | None) -> list[str]:
    if health is None:
        return []
    parts = [f"mean {health['objective']} {_number(health['score'])}"]
    if health["coverage"] is not None:
        parts.append(f"its 90% intervals cover {health['coverage']:.0%}")
    rows = _counted(health["rows"], "row")
    head = f"The champion '{health['champion']}' on its latest {rows}: {'; '.join(parts)}."
    return [head, *(f"  Alert: {alert}" for alert in health["alerts"])]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _number(value: float | str | None) -> str:
    return f"{float('nan' if value is None else value):.3g}"
