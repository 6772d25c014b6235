"""A hub's folders and its configuration."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ValidationError

from app.readers.cells.column import listed
from app.readers.cells.labels import date_labels
from app.readers.cells.roles import fold
from app.readers.cells.table import Table
from app.readers.formats.files import TABLE_ENDINGS
from app.readers.formats.folders import files_under, with_partitions
from app.readers.formats.tables import read_table
from app.readers.formats.text import read_json_bytes
from app.readers.options import ReadOptions
from scoring.arrays import BoolArray
from scoring.errors import RefusalError
from scoring.times import is_calendar

# An Arrow file is valid in a hub but is not read, so it must be refused rather than passed over.
_ENDINGS = {*TABLE_ENDINGS, ".arrow"} - {".txt"}
_Config = TypeVar("_Config", bound=BaseModel)


class TargetMetadata(BaseModel):
    target_id: str = ""
    target_keys: dict[str, Any] | None = None
    time_unit: str | None = None


class _ModelTask(BaseModel):
    task_ids: dict[str, Any] = {}
    target_metadata: list[TargetMetadata] = []


class _Round(BaseModel):
    round_id_from_variable: bool = False
    round_id: str = ""
    model_tasks: list[_ModelTask] = []


class _Tasks(BaseModel):
    rounds: list[_Round] = []


class _TargetDataConfig(BaseModel):
    date_col: str | None = None


@dataclass(frozen=True)
class Hub:
    root: Path
    options: ReadOptions
    # From `hub-config`; empty where the hub has none.
    round_columns: tuple[str, ...]
    task_ids: frozenset[str]
    targets: tuple[TargetMetadata, ...]
    date_column: str | None

    @classmethod
    def at(cls, root: Path, options: ReadOptions) -> Self:
        rounds = _config(root, "tasks.json", _Tasks).rounds
        tasks = [task for each in rounds for task in each.model_tasks]
        return cls(
            root,
            options,
            tuple(each.round_id for each in rounds if each.round_id_from_variable),
            frozenset(fold(name) for task in tasks for name in task.task_ids),
            tuple(target for task in tasks for target in task.target_metadata),
            _config(root, "target-data.json", _TargetDataConfig).date_col,
        )

    @property
    def target(self) -> TargetMetadata:
        """The target that was asked for, with the columns and values that select it."""
        wanted = self.options.target
        for target in self.targets:
            if wanted is not None and wanted in (
                target.target_id,
                *(target.target_keys or {}).values(),
            ):
                return target
        if wanted is None and len({target.target_id for target in self.targets}) == 1:
            return self.targets[0]
        return TargetMetadata(target_keys=None if wanted is None else {"target": wanted})

    @property
    def target_columns(self) -> frozenset[str]:
        keys = (fold(key) for target in self.targets for key in target.target_keys or {})
        return frozenset({"target", *keys})

    def model_files(self, model: str) -> list[Path]:
        if not (self.root / "model-output").is_dir():
            message = f"The hub {listed([self.root.name])} has no `model-output` folder."
            raise RefusalError("bad_hub", message)
        # Looked up among the folders, so that a name is never used as a path.
        folders = {folder.name: folder for folder in (self.root / "model-output").iterdir()}
        files = tables_under(folders[model]) if model in folders else []
        if not files:
            models = sorted(name for name, folder in folders.items() if folder.is_dir())
            message = f"The hub has no output of {listed([model])}; it has {listed(models)}."
            raise RefusalError("bad_hub", message)
        return files

    def read(self, path: Path) -> Table:
        """With a column for each Hive partition, `name=value`, in its path."""
        relative = path.relative_to(self.root)
        table = read_table(path, self.options, relative.as_posix())
        return with_partitions(table, relative.parts[2:-1])


def tables_under(path: Path) -> list[Path]:
    return files_under(path, _ENDINGS)


def has_value(table: Table, column: str, values: Iterable[object]) -> BoolArray:
    labels = table.labels(column)
    wanted = set(map(str, values))
    return np.array([name in wanted for name in labels.names.to_pylist()] + [False])[labels.codes]


def texts(table: Table, column: str) -> pa.Array:
    return table.labels(column).to_arrow().cast(pa.string())


def dates(table: Table, column: str) -> pa.Array:
    """As text, like any task id. Only a column of numbers needs more than that."""
    numbered = table.mostly_numbers(column) and not table.labels(column).missing.any()
    if numbered and is_calendar(times := table.times(column)):
        return date_labels(times).to_arrow().cast(pa.string())
    return texts(table, column)


def stack(name: str, parts: list[dict[str, pa.Array]]) -> Table:
    """One table from several files' columns. A column that a file lacks is empty there."""
    whole = pa.concat_tables(map(pa.table, parts), promote_options="default")
    return Table.of(name, dict(zip(whole.column_names, whole.columns, strict=True)), ReadOptions())


def _config(root: Path, file: str, model: type[_Config]) -> _Config:
    path, name = root / "hub-config" / file, f"hub-config/{file}"
    if not path.is_file():
        return model()
    try:
        return model.model_validate_json(read_json_bytes(path, name))
    except ValidationError:
        raise RefusalError("bad_hub", f"{name} does not follow the hubverse's schema.") from None
