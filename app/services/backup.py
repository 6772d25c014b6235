"""Export and import. An export is itself a SQLite database, so migrations upgrade old ones."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from app.errors import ConflictError
from app.services.verify import Verification, verify_database, verify_snapshot
from app.storage import copying, export_files
from app.storage.database import Database
from app.storage.migrating import bring_up_to_date, is_migrated
from app.storage.scratch import remove_abandoned, scratch_folder
from scoring.errors import RefusalError

_MOST_NAMED = 10
_OVERRIDE = "With no better export, pass `--accept-damage`."


def export_to(database: Database, path: Path) -> Verification:
    """One snapshot, taken while the service runs. The file appears whole or not at all."""
    if path.exists():
        raise ConflictError("file_exists", f"{path} exists; choose another name.")
    with _draft(path.parent) as draft:
        with export_files.writing(draft) as target, database.read() as source:
            bring_up_to_date(target)
            copying.copy_all(source, target)
        with export_files.reading(draft) as tx:
            found = verify_snapshot(tx)
        export_files.seal(draft)
        draft.rename(path)
    return found


def import_from(database: Database, path: Path, *, accept_damage: bool = False) -> Verification:
    """Into an empty database, in one transaction. The file is left as it is."""
    if Path(f"{path}-wal").exists():
        raise RefusalError(
            "not_an_export",
            f"{path} is a database in use, with changes beside it; export it first.",
        )
    if not export_files.is_whole(path):
        raise RefusalError("not_an_export", f"{path} is not a whole file from `dethrone export`.")
    changed = [f"{path} is not as it was exported."] if export_files.has_changed(path) else []
    with _up_to_date(path) as current, export_files.reading(current) as source:
        if not accept_damage and (problems := [*changed, *verify_snapshot(source).problems]):
            named = " ".join(problems[:_MOST_NAMED])
            raise RefusalError("ledger_damaged", f"Its record is damaged. {named} {_OVERRIDE}")
        with database.write() as target:
            if not copying.is_empty(target):
                raise ConflictError("not_empty", "Import needs an empty database; this has data.")
            copying.copy_all(source, target)
    found = verify_database(database)
    return replace(found, problems=(*changed, *found.problems))


@contextmanager
def _up_to_date(path: Path) -> Iterator[Path]:
    """The export itself or, if an earlier release wrote it, an upgraded copy."""
    with export_files.reading(path) as tx:
        is_current = is_migrated(tx)
    with _draft(None) as draft:
        if not is_current:
            shutil.copyfile(path, draft)
            with export_files.writing(draft) as tx:
                bring_up_to_date(tx)
        yield path if is_current else draft


@contextmanager
def _draft(parent: Path | None) -> Iterator[Path]:
    remove_abandoned(parent)
    with scratch_folder(parent) as folder:
        yield folder / "draft.db"
