"""The fits named on a command line, and what the options say about each."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dethrone_client.cli.options import flag, pairs
from dethrone_client.errors import bad_input
from dethrone_client.files import FIT_ENDINGS, ending, fit_name, parts_of, trace_in

# A bare value of these is one model's own, so it cannot be shared out among challengers.
_OF_ONE_FIT = ("artifact_uri", "artifact_digest", "n_params")
# A bare value of these describes the round, so it holds for a champion that is sent with it.
_OF_THE_ROUND = ("train_end", "seal", "provenance")


@dataclass(frozen=True)
class TypedFit:
    name: str
    # None for a stored fit, a hub's model or a table's column.
    file: Path | None = None
    # Whether the name is only that of the file.
    unnamed: bool = False


@dataclass(frozen=True)
class Roles:
    # None leaves it to the service, which has the champion's predictions.
    champion: TypedFit | None
    challengers: tuple[TypedFit, ...]


def typed_fit(argument: str, *, hub: bool, table: bool) -> TypedFit:
    """FILE, NAME=FILE or NAME. Beside a table, a bare word is a column even if a file has it."""
    name, path = _split(argument)
    bare = path.name == argument and not path.suffix
    exists = bool(parts_of(path)) if path.is_dir() else path.exists()
    if hub or not (ending(path) in FIT_ENDINGS or (exists and not (table and bare))):
        return TypedFit(argument.strip())
    if not exists:
        raise bad_input(f"There is no file '{path}'.")
    name = name or _name_inside(path)
    return TypedFit((name or fit_name(path)).strip(), path, unnamed=not name)


def _split(argument: str) -> tuple[str | None, Path]:
    """A path may hold an equals sign too, as partitioned data does."""
    name, _, path = argument.partition("=")
    if not name or not path or Path(argument).exists():
        name, path = "", argument
    return name or None, trace_in(Path(path))


def told_apart(fits: Sequence[TypedFit]) -> list[TypedFit]:
    """Files that share a name are called by as much of their paths as it takes."""
    named = list(fits)
    for name in {fit.name for fit in fits if sum(each.name == fit.name for each in fits) > 1}:
        paths = {
            place: fit.file.resolve()
            for place, fit in enumerate(fits)
            if fit.name == name and fit.file and fit.unnamed
        }
        apart = (each for each in _longer_names([*paths.values()]) if len(set(each)) == len(each))
        for place, longer in zip(paths, next(apart, []), strict=False):
            named[place] = replace(named[place], name=longer)
    names = [fit.name for fit in named]
    if twin := next((name for name in names if names.count(name) > 1), None):
        raise bad_input(f"Two fits are named '{twin}'; tell them apart with NAME=FILE.")
    return named


def _longer_names(paths: Sequence[Path]) -> Iterator[list[str]]:
    yield [path.name for path in paths]
    for depth in range(1, max((len(path.parts) for path in paths), default=0)):
        yield [
            "/".join((*path.parent.parts[1:][-depth:], fit_name(Path(path.name)))) for path in paths
        ]


def described(
    roles: Roles, facts: Mapping[str, Sequence[str] | None], *, in_folder: bool
) -> dict[str, Any]:
    """`champion` and `challengers` for `Client.submit`. A fact is VALUE or FIT=VALUE."""
    champion, challengers = roles.champion, [each.name for each in roles.challengers]
    everyone = [*filter(None, [champion]), *roles.challengers]
    fits = {each.name: {"name": each.name, "file": each.file} for each in everyone}
    sent = list(fits) if champion and (champion.file or in_folder) else challengers
    for field, texts in facts.items():
        said = [_addressed(text, everyone) for text in texts or () if text]
        # What names a fit goes over what does not.
        for name, value in sorted(said, key=lambda each: each[0] is not None):
            if name is None and field in _OF_ONE_FIT and len(challengers) > 1:
                raise bad_input(f"With several challengers, write {flag(field)} as FIT=VALUE.")
            for each in [name] if name else sent if field in _OF_THE_ROUND else challengers:
                _set(fits[each], field, value, addressed=name is not None)
    return {
        "champion": champion and fits[champion.name],
        "challengers": [fits[name] for name in challengers],
    }


def _addressed(text: str, fits: Sequence[TypedFit]) -> tuple[str | None, str]:
    """A fit goes by its name, or else by its file. Either may hold an equals sign."""
    for end in reversed([place for place, character in enumerate(text) if character == "="]):
        label = text[:end]
        found = [fit for fit in fits if fit.name == label]
        for fit in found or [fit for fit in fits if _is_file_of(fit, Path(label))]:
            return fit.name, text[end + 1 :]
    return None, text


def _is_file_of(fit: TypedFit, path: Path) -> bool:
    return fit.file in (path, path / "prequential.json")


def _set(fit: dict[str, Any], field: str, value: str, *, addressed: bool) -> None:
    if field == "metadata":
        fit[field] = fit.get(field, {}) | pairs(field, [value])
    elif not addressed and "=" in value.partition(":")[0].partition("/")[0]:
        # Left alone, a mistyped name would be stored for good as part of an artifact's address.
        raise bad_input(f"{flag(field)} names '{value.partition('=')[0]}', which is no fit here.")
    else:
        fit[field] = value


def _name_inside(path: Path) -> str | None:
    """A JSON file may hold a whole fit, with its name. The service reports what is malformed."""
    if path.suffix.lower() != ".json" or path.name == "prequential.json" or not path.is_file():
        return None
    try:
        name = json.loads(path.read_bytes())["name"]
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
    return name if isinstance(name, str) else None
