"""Users' files, sent as they are beside a request's JSON."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from dethrone_client.errors import DethroneError, bad_input
from dethrone_client.wire import library_of, to_json

_JSON_LINES = (".jsonl", ".ndjson")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".tab", ".parquet", ".pq", ".xlsx", ".xlsm", *_JSON_LINES)
FIT_ENDINGS = (*TABLE_ENDINGS, ".json", ".nc", ".netcdf")
# An Arrow file goes along so that the service refuses it, rather than judging without it.
_HUB_ENDINGS = {*TABLE_ENDINGS, ".arrow"} - {".txt"}
_STANDARD_TARGETS = re.compile(r"oracle.?output|time.?series", re.IGNORECASE)
# What a multipart header or the service's file system would change or refuse.
_UNSAFE = re.compile(r'["\\]|(?<=/.):')


def fit_name(path: Path) -> str:
    """The name that the service gives the fit in this file."""
    name = path.name
    for endings in ((".gz",), FIT_ENDINGS):
        if Path(name).suffix.lower() in endings:
            name = Path(name).stem
    return (path.resolve().parent.name or name) if name == "prequential" else name


def ending(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def hub_output(hub: Path, model: str) -> list[Path]:
    """Looked up among the folders, so that a name is never used as a path."""
    folders = (path for path in (hub / "model-output").glob("*/") if path.name == model)
    return [table for folder in folders for table in _tables(folder)]


def parts_of(path: Path) -> list[Path]:
    """The files of a table that is a folder of parts."""
    is_table = path.is_dir() and (ending(path) in FIT_ENDINGS or (path / "_SUCCESS").is_file())
    return list(_tables(path, {*TABLE_ENDINGS, ".json"})) if is_table else []


def trace_in(path: Path) -> Path:
    """A camdl run's folder stands for its trace."""
    trace = path / "prequential.json"
    return trace if trace.is_file() else path


class Attachments:
    """Each `add` returns the name by which the JSON refers to what was added."""

    def __init__(self) -> None:
        self._parts: dict[str, Path | bytes] = {}

    def add_file(self, given: str | os.PathLike[str]) -> str:
        path = Path(given)
        if parts := parts_of(path):
            root = _joined([str(len(self._parts)), path.resolve().name])
            self._parts |= {_joined([root, *p.relative_to(path).parts]): p for p in parts}
            return root
        if not path.exists() or path.is_dir():
            raise bad_input(f"There is no file '{given}'.")
        folder = [fit_name(path)] if path.name.startswith("prequential") else []
        # A pipe can be read only once, and a retry must send the same bytes.
        return self._add([*folder, path.name], path if path.is_file() else path.read_bytes())

    def add_frame(self, frame: Any, name: str) -> str:
        text = _pandas_csv(frame) if library_of(frame) == "pandas" else _polars_csv(frame)
        return self._add([f"{name.replace('/', '_')[:50]}.csv"], text.encode())

    def add_hub(
        self,
        given: str | os.PathLike[str],
        models: Sequence[str],
        *,
        targets: bool,
        target_file: str | None,
    ) -> str:
        """Only its configuration, the named models' output and, if wanted, its target data."""
        root = Path(given)
        needed = "model-output" if models else "target-data"
        if not (root / needed).is_dir():
            raise bad_input(f"The hub '{given}' has no `{needed}` folder.")
        paths = [root / "hub-config" / name for name in ("tasks.json", "target-data.json")]
        for model in models:
            if not (output := hub_output(root, model)):
                folders = (root / "model-output").glob("*/")
                known = ", ".join(sorted(path.name for path in folders)[:20])
                message = f"The hub has no output of '{model}'; its models include {known}."
                raise DethroneError("not_in_hub", message)
            paths += output
        if targets:
            paths += _target_data(root / "target-data", target_file)
            paths += [root / name / "locations.csv" for name in ("auxiliary-data", "target-data")]
        for path in filter(Path.is_file, paths):
            self._parts[_joined(["hub", *path.relative_to(root).parts])] = path
        return "hub"

    def request(self, part: str, body: object) -> dict[str, Any]:
        """httpx's arguments: plain JSON, or multipart with the JSON in `part`."""
        if not self._parts:
            return {"content": to_json(body), "headers": {"Content-Type": "application/json"}}
        files = [
            ("files", (name, _LazyFile(source) if isinstance(source, Path) else source))
            for name, source in self._parts.items()
        ]
        return {"files": [(part, (None, to_json(body), "application/json")), *files]}

    def _add(self, parts: list[str], source: Path | bytes) -> str:
        # A numbered folder keeps two files of one name apart.
        name = _joined([str(len(self._parts)), *parts])
        self._parts[name] = source
        return name


class _LazyFile:
    """Open only while it is read: a hub can have more files than a process may hold open."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._opened() as file:
            self._position = file.seek(offset, whence)
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._opened() as file:
            block = file.read(size)
        self._position += len(block)
        return block

    def _opened(self) -> BinaryIO:
        try:
            file = self._path.open("rb", buffering=0)
        except OSError as error:
            raise bad_input(f"Cannot read '{self._path}': {error.strerror}.") from None
        file.seek(self._position)
        return file


def _joined(parts: Iterable[str]) -> str:
    name = _UNSAFE.sub("_", "/".join(parts))
    return "".join(character if character.isprintable() else "_" for character in name).strip()


def _target_data(folder: Path, named: str | None) -> Iterator[Path]:
    """Of its subfolders, only the hubverse's two are read unless another is named."""
    entries = sorted(folder.iterdir()) if folder.is_dir() else []
    chosen = [path for path in entries if named in (path.name, f"{folder.name}/{path.name}")]
    for path in chosen or entries:
        if chosen or path.is_file() or _STANDARD_TARGETS.fullmatch(fit_name(path)):
            yield from _tables(path)


def _tables(path: Path, endings: Collection[str] = _HUB_ENDINGS) -> Iterator[Path]:
    if path.is_dir():
        for child in sorted(path.glob("[!.]*")):
            yield from _tables(child, endings)
    elif not path.name.startswith((".", "_", "~$")) and ending(path) in endings:
        yield path


def is_time_index(index: Any) -> bool:
    return type(index).__name__ in ("DatetimeIndex", "PeriodIndex")


def _polars_csv(frame: Any) -> str:
    """Columns of lists or structs go empty, so that the report names them as not used."""
    nested = {name: None for name, kind in frame.schema.items() if kind.is_nested()}
    return str(frame.with_columns(**nested).write_csv())


def _pandas_csv(frame: Any) -> str:
    """A named index is data, and so is one of dates; bare row numbers are not."""
    if type(frame.index).__name__ == "PeriodIndex":
        frame = frame.to_timestamp()
    if len(frame):
        nested = [name for name, cell in frame.iloc[0].items() if isinstance(cell, list | dict)]
        frame = frame.drop(columns=nested).reindex(columns=frame.columns) if nested else frame
    timed = any(str(name).lower() in ("time", "date") for name in frame.columns)
    if is_time_index(frame.index) and frame.index.name is None and not timed:
        frame = frame.rename_axis("time")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return str((frame.reset_index(named) if named else frame).to_csv(index=False))
