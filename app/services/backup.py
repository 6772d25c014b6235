"""Export and import. An export is itself a SQLite database, so migrations upgrade old ones."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from app.errors import ConflictError
from app.services.verify import Verification, verify_ledger
from app.storage import copying
from app.storage.database import Database, sqlite_url
from app.storage.migrating import migrate
from scoring.errors import RefusalError


def export_to(database: Database, path: Path) -> Verification:
    """One snapshot, taken while the service runs. The file appears whole or not at all."""
    if path.exists():
        raise ConflictError("file_exists", f"{path} exists; choose another name.")
    with _scratch_file(path.parent) as draft:
        with closing(Database(sqlite_url(draft))) as copy:
            migrate(copy)
            with database.read() as source, copy.write() as target:
                copying.copy_all(source, target)
            found = verify_ledger(copy)
        draft.rename(path)
    return found


def import_from(database: Database, path: Path) -> Verification:
    """Into an empty database, in one transaction. The file is left as it is."""
    if Path(f"{path}-wal").exists():
        raise RefusalError(
            "not_an_export",
            f"{path} is a database in use, with changes beside it; export it first.",
        )
    with _scratch_file(None) as draft:
        shutil.copyfile(path, draft)
        with closing(Database(sqlite_url(draft))) as copy:
            if not copying.is_whole_export(copy):
                message = f"{path} is not a whole file from `dethrone export`."
                raise RefusalError("not_an_export", message)
            migrate(copy)
            if problems := verify_ledger(copy).problems:
                raise RefusalError("ledger_damaged", f"Its record is damaged. {' '.join(problems)}")
            with copy.read() as source, database.write() as target:
                if not copying.is_empty(target):
                    raise ConflictError(
                        "not_empty", "Import needs an empty database; this has data."
                    )
                copying.copy_all(source, target)
    return verify_ledger(database)


@contextmanager
def _scratch_file(parent: Path | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".dethrone-", dir=parent) as folder:
        yield Path(folder) / "copy.db"
