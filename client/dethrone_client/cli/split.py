import csv
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from dethrone_client.cli.environment import connect
from dethrone_client.cli.options import READING, with_options
from dethrone_client.cli.output import Shape, ShapeOption, fields, show
from dethrone_client.client import Answer
from dethrone_client.errors import bad_input
from dethrone_client.files import fit_name

_OF_OBSERVATIONS = (
    *("y_column", "time_column", "keys", "weight_column"),
    *("date_order", "time_zone", "decimal", "encoding", "sheet"),
)
# A spreadsheet set to another separator starts a cell after a semicolon, tab or line break too.
_FORMULA = re.compile(r'(^|[;\t\r\n])([\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])', re.ASCII)
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?", re.ASCII)


@with_options("read", {name: READING[name] for name in _OF_OBSERVATIONS}, "Reading the file")
def split(
    task: str,
    file: Annotated[Path, typer.Argument(help="The observations, with their times.")],
    holdout_after: Annotated[
        str, typer.Option(help="The last time to train on, or `last_obs - 4 weeks`.")
    ],
    read: dict[str, Any],
    output: Annotated[
        Path | None, typer.Option(help="The CSV to write. Default: FILE's name + `-training.csv`.")
    ] = None,
    shape: ShapeOption = Shape.text,
) -> None:
    """Store a dataset, write its training rows, and print the seal and the dataset's id."""
    output = output or Path(f"{fit_name(file)}-training.csv")
    if output.exists() and file.exists() and output.samefile(file):
        raise bad_input(f"`--output` would overwrite the observations in '{file}'.")
    output.parent.mkdir(parents=True, exist_ok=True)
    with connect() as client:
        stored = client.store_dataset(task, {"file": file, "holdout_after": holdout_after}, read)
        sealed = client.seal(task, stored["id"])
    training = sealed.pop("training")
    _write(output, training)
    summary = sealed | {"training_rows": len(training["y"]), "training_file": str(output)}
    show(shape, summary, fields(summary))


def _write(path: Path, training: Answer) -> None:
    labels = {name: map(_as_text, cells) for name, cells in training["keys"].items()}
    columns = {"time": training["time"], **labels, "y": map(_as_text, training["y"])}
    covariates, weight = training["covariates"], training.get("weight")
    # A file's column of weights is among the covariates, under its own name.
    if weight is not None and weight not in covariates.values():
        columns["weight"] = weight
    columns |= covariates
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(map(_as_text, columns))
        writer.writerows(zip(*columns.values(), strict=True))


def _as_text(cell: object) -> object:
    if not isinstance(cell, str) or _NUMBER.fullmatch(cell):
        return cell
    return _FORMULA.sub(r"\1'\2", cell)
