"""Finding, checking and opening the database file."""

import atexit
import contextlib
import os
import shutil
import sqlite3
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from evals.store.migrations import APPLICATION_ID, VERSION, migrate
from evals.util.errors import InputError
from evals.util.files import PathLike
from evals.util.processes import temporary_folder

if TYPE_CHECKING:
    from sqlite_utils import Database

DEFAULT_PATH = Path(".evals/evals.db")
BUSY_SECONDS = 60
OLDEST_SQLITE = (3, 32, 0)
"""The first with `iif`, which the views use."""

_ADVICE = {
    "SQLITE_NOTADB": "is not a SQLite database. Name another file with --db",
    "SQLITE_CORRUPT": 'is damaged. `sqlite3 FILE ".recover"` may save its contents',
    "SQLITE_FULL": "cannot grow: the disk is full. Free some space",
    "SQLITE_IOERR": "cannot be written or read. Check the disk and its free space",
    "SQLITE_READONLY": "is read-only. Change its permissions, or name another file with --db",
    "SQLITE_CANTOPEN": "cannot be opened. Check the path and its permissions",
    "SQLITE_BUSY": "stays locked by another program. Close that program",
}


def database_path(given: PathLike | None) -> Path:
    return Path(given or os.environ.get("EVALS_DB") or DEFAULT_PATH).expanduser()


def connect(path: Path, *, create: bool) -> sqlite3.Connection:
    """Open our database at the current version. Any other file is refused untouched."""
    _check_library()
    if not create and not path.exists():
        raise InputError(f"there is no database at {path}. Start with `evals run`, or pass --db.")
    try:
        _make_folder(path.parent)
        connection = sqlite3.connect(
            path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
    except (OSError, sqlite3.Error) as error:
        raise InputError(explain(error, path)) from error
    try:
        if _version(connection, path) < VERSION:
            with FileLock(f"{path}-migrate.lock"):
                connection.execute("PRAGMA journal_mode = WAL")
                migrate(connection, _version(connection, path))  # another process may have done it
        connection.execute("PRAGMA foreign_keys = ON")
        # In WAL mode this survives a killed process; a power cut can lose the last commits.
        connection.execute("PRAGMA synchronous = NORMAL")
        if create:  # a read-only file is better found now than after the first paid call
            connection.executescript("BEGIN IMMEDIATE; DELETE FROM runs WHERE 0; ROLLBACK")
    except BaseException as error:
        connection.close()
        if isinstance(error, OSError | sqlite3.Error):
            raise InputError(explain(error, path)) from error
        raise
    return connection


def connect_to_read(path: Path) -> sqlite3.Connection:
    """Open our database even if we may not change it, and then leave it as it is."""
    _check_library()
    try:
        real = path.resolve()
        if not real.is_file() or (os.access(real, os.W_OK) and os.access(real.parent, os.W_OK)):
            return connect(path, create=False)
        connection = _open_read_only(real)
        return connection or connect(_copy(real, real.stat().st_mtime_ns), create=False)
    except (OSError, sqlite3.Error) as error:
        raise InputError(explain(error, path)) from error


def with_sqlite_utils(connection: sqlite3.Connection) -> "Database":
    """Wrap a connection in sqlite-utils. A plain run must not call this, as it imports pandas."""
    from sqlite_utils import Database

    return Database(connection, execute_plugins=False, recursive_triggers=False)


def sqlite_shortfall(version: tuple[int, ...], options: Collection[str]) -> str | None:
    """Say what a SQLite of this version and these compile options lacks, if anything."""
    if version < OLDEST_SQLITE:
        return "is too old"
    is_json_built_in = version >= (3, 38)
    if "OMIT_JSON" in options or not (is_json_built_in or "ENABLE_JSON1" in options):
        return "was built without JSON"
    if "ENABLE_FTS5" not in options:  # the first migration uses it
        return "was built without FTS5"
    return None


@cache
def _check_library() -> None:
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        options = [option for (option,) in db.execute("PRAGMA compile_options")]
    if not options:  # a build may leave the list out
        options = ["ENABLE_JSON1", "ENABLE_FTS5"]
    shortfall = sqlite_shortfall(sqlite3.sqlite_version_info, options)
    if shortfall:
        raise InputError(
            f"this Python's SQLite, {sqlite3.sqlite_version}, {shortfall}. evals needs"
            f" {OLDEST_SQLITE[0]}.{OLDEST_SQLITE[1]} or newer, with JSON and FTS5. Upgrade the"
            " system's SQLite, or use a Python that brings its own, as uv's and conda's do."
        )


def _open_read_only(path: Path) -> sqlite3.Connection | None:
    """Open a database in place. None if that takes a write: to migrate, or to index its log."""
    has_log = Path(f"{path}-wal").exists()
    if has_log and not Path(f"{path}-shm").exists():
        return None
    # Unless it is told that the file is immutable, SQLite creates a log even to read.
    mode = "mode=ro" if has_log else "immutable=1"
    uri = f"{path.as_uri()}?{mode}"
    with contextlib.ExitStack() as stack:
        connection = sqlite3.connect(uri, uri=True, isolation_level=None, check_same_thread=False)
        stack.callback(connection.close)
        if _version(connection, path) < VERSION:
            return None
        stack.pop_all()
    return connection


@cache
def _copy(path: Path, changed_at: int) -> Path:
    """Copy a database, once for each state of the file: the viewer opens it for every page."""
    until_exit = contextlib.ExitStack()
    atexit.register(until_exit.close)
    folder = until_exit.enter_context(temporary_folder())
    for file in (path, Path(f"{path}-wal")):
        if file.exists():
            shutil.copyfile(file, folder / file.name)
    return folder / path.name


def explain(error: Exception, path: Path) -> str:
    """Say what an error means for the database, and how to mend it."""
    code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    problem = _ADVICE.get(code) or f"cannot be used: {getattr(error, 'strerror', None) or error}"
    return f"the database {path} {problem}."


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        if folder.name == DEFAULT_PATH.parent.name:
            (folder / ".gitignore").write_text("*\n")


def _version(connection: sqlite3.Connection, path: Path) -> int:
    """Return the schema's version. Raises InputError for a database that we cannot use."""
    owner, version, has_tables = connection.execute(
        "SELECT application_id, user_version,"
        " EXISTS (SELECT 1 FROM sqlite_master WHERE tbl_name != '_sqlite_migrations')"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if owner != APPLICATION_ID and (owner or version or has_tables):
        raise InputError(f"{path} is another program's database. Name another file with --db.")
    if version > VERSION:
        raise InputError(
            f"{path} was written by a newer version of evals. Upgrade evals to open it."
        )
    return int(version)
