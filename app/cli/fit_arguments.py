"""The fits of a command line, as a request names them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.readers.formats.files import TABLE_ENDINGS, ending, fit_name
from scoring.errors import RefusalError


@dataclass
class FitArgument:
    typed: str
    # None leaves it to the file, since a JSON fit may name itself.
    name: str | None
    # None for a hub's model or a wide table's column.
    path: Path | None

    @property
    def label(self) -> str:
        return self.name or fit_name(self.path or Path(self.typed))


def existing_file(path: Path) -> Path:
    if path.is_file():
        return path
    if not path.exists():
        hint = "" if path.suffix else "; a model's name needs `--table` or `--hub`"
        raise RefusalError("bad_file", f"There is no file {path}{hint}.")
    remedy = "a hub goes after `--hub`" if path.is_dir() else "save the stream to one first"
    raise RefusalError("bad_file", f"{path} is not a file; {remedy}.")


def names_a_file(typed: str) -> bool:
    path = _split(typed)[1]
    return path.is_file() or ending(path) in (*TABLE_ENDINGS, ".json", ".nc")


def fit_arguments(typed: Sequence[str], *, hub: bool, table: bool) -> list[FitArgument]:
    fits = []
    for text in typed:
        if hub or (table and not names_a_file(text)):
            fits.append(FitArgument(text, text, None))
        else:
            name, path = _split(text)
            fits.append(FitArgument(text, name, existing_file(path)))
    _tell_apart(fits)
    return fits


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
    for label, count in Counter(fit.label for fit in fits).items():
        twins = [fit for fit in fits if fit.label == label and fit.name is None]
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
    requests: list[dict[str, Any]] = [{"name": fit.name} if fit.name else {} for fit in fits]
    for fit, request in zip(fits, requests, strict=True):
        if fit.path:
            request["file"] = str(fit.path)
    for field, options in facts.items():
        for option in sorted(options or (), key=lambda text: "=" in text):
            name, _, value = option.rpartition("=")
            if not name and field == "n_params":
                raise RefusalError("bad_option", "`--n-params` takes NAME=K, once for each fit.")
            chosen = [
                request
                for fit, request in zip(fits, requests, strict=True)
                if name in ("", fit.label, fit.typed)
            ]
            if not chosen:
                known = ", ".join(f"'{fit.label}'" for fit in fits)
                flag = field.replace("_", "-")
                raise RefusalError(
                    "bad_option", f"`--{flag}` names '{name}'; the fits are {known}."
                )
            for request in chosen:
                request[field] = value
    return requests
