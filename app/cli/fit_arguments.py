"""The fits of a command line, as a request names them. `dethrone-ci` has the same rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from app.cli.options import pairs
from app.limits import MAX_TRACE_BYTES
from app.readers.formats.files import FIT_ENDINGS, ending, fit_name
from app.readers.options import flag
from scoring.errors import RefusalError


@dataclass
class FitArgument:
    name: str
    # None for a hub's model or a wide table's column.
    path: Path | None = None
    # Whether the name is only that of the file.
    unnamed: bool = False


class _NamedFit(BaseModel):
    name: str


def existing_file(path: Path) -> Path:
    if _is_table(path):
        return path
    if not path.exists():
        hint = "" if path.suffix else "; a model's name needs `--table` or `--hub`"
        raise RefusalError("bad_file", f"There is no file {path}{hint}.")
    remedy = "a hub goes after `--hub`" if path.is_dir() else "save the stream to one first"
    raise RefusalError("bad_file", f"{path} is not a file; {remedy}.")


def names_a_file(typed: str, *, table: bool = False) -> bool:
    """Beside a table, a bare word is a column even if some file has that name."""
    path = _split(typed)[1]
    bare = path.name == typed and not path.suffix
    return ending(path) in FIT_ENDINGS or (_is_table(path) and not (table and bare))


def _is_table(path: Path) -> bool:
    """A folder of parts is one if it is named like a file, or has Spark's mark."""
    if path.is_dir():
        return ending(path) in FIT_ENDINGS or (path / "_SUCCESS").is_file()
    return path.is_file()


def fit_arguments(typed: Sequence[str], *, hub: bool, table: bool) -> list[FitArgument]:
    fits = []
    for text in typed:
        if hub or (table and not names_a_file(text, table=True)):
            fits.append(FitArgument(text.strip()))
        else:
            name, path = _split(text)
            inside = _name_inside(existing_file(path))
            label = name or inside or fit_name(path)
            fits.append(FitArgument(label.strip(), path, unnamed=not (name or inside)))
    _tell_apart(fits)
    return fits


def _name_inside(path: Path) -> str | None:
    """A JSON file may hold a whole fit, with its name. What is malformed is reported later."""
    if path.suffix.lower() != ".json" or path.name == "prequential.json" or path.is_dir():
        return None
    try:
        with path.open("rb") as file:
            return _NamedFit.model_validate_json(file.read(MAX_TRACE_BYTES)).name
    except ValidationError:
        return None


def _split(typed: str) -> tuple[str | None, Path]:
    """A path may hold an equals sign too, as partitioned data does."""
    name, _, path = typed.partition("=")
    if not name or not path or Path(typed).exists():
        name, path = "", typed
    # camdl keeps each fit's trace in a folder of its own.
    trace = Path(path, "prequential.json")
    return name or None, trace if trace.is_file() else Path(path)


def _tell_apart(fits: Sequence[FitArgument]) -> None:
    """Files that share a name are called by as much of their paths as it takes."""
    for label, count in Counter(fit.name for fit in fits).items():
        twins = [fit for fit in fits if fit.name == label and fit.unnamed]
        if count == 1 or not twins:
            continue
        paths = [fit.path.resolve() for fit in twins if fit.path]
        choices = [[path.name for path in paths]]
        choices += [
            [
                "/".join((*path.parent.parts[1:][-depth:], fit_name(Path(path.name))))
                for path in paths
            ]
            for depth in range(1, max(len(path.parts) for path in paths))
        ]
        numbered = [f"{label} ({place})" for place in range(1, len(twins) + 1)]
        names = next((each for each in choices if len(set(each)) == len(each)), numbered)
        for fit, name in zip(twins, names, strict=True):
            fit.name = name


def fit_requests(
    fits: Sequence[FitArgument], facts: Mapping[str, Sequence[str] | None]
) -> list[dict[str, Any]]:
    """`facts` holds each field's options: NAME=VALUE for one fit, or VALUE for all the others."""
    requests = [{"name": fit.name} | ({"file": str(fit.path)} if fit.path else {}) for fit in fits]
    for field, options in facts.items():
        for option in sorted(filter(None, options or ()), key=lambda text: "=" in text):
            label, _, value = option.rpartition("=")
            if label:
                places = [_place_of(label, fits, field)]
            elif field != "n_params":
                places = list(range(len(fits)))
            elif len(fits) == 2:
                places = [1]
            else:
                message = "With several challengers, write `--n-params` as NAME=K."
                raise RefusalError("bad_option", message)
            for place in places:
                requests[place][field] = value
    return requests


def fit_metadata(fits: Sequence[FitArgument], options: Sequence[str]) -> list[dict[str, Any]]:
    """Each option is FIT=PAIRS for one fit, or PAIRS for every challenger. The first kind wins."""
    shared: dict[str, Any] = {}
    own: list[dict[str, Any]] = [{} for _ in fits]
    for option in filter(None, options):
        target, text = shared, option
        for end in (place for place, character in enumerate(option) if character == "="):
            if places := _places_of(option[:end], fits):
                target, text = own[places[0]], option[end + 1 :]
        target |= pairs("metadata", text)
    return [own[0], *(shared | each for each in own[1:])]


def _places_of(label: str, fits: Sequence[FitArgument]) -> list[int]:
    """A fit goes by its name, or else by its file."""
    named = [place for place, fit in enumerate(fits) if fit.name == label]
    return named or [place for place, fit in enumerate(fits) if fit.path == _split(label)[1]]


def _place_of(label: str, fits: Sequence[FitArgument], field: str) -> int:
    if places := _places_of(label, fits):
        return places[0]
    names = ", ".join(f"'{fit.name}'" for fit in fits)
    raise RefusalError("bad_option", f"{flag(field)} names '{label}'; the fits are {names}.")
