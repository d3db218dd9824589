"""Brings a database to the current schema, or says why this version cannot use it."""

from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from backend.errors import Conflict
from backend.storage import space
from backend.storage.database import Database

_MIGRATION_LOCK = int.from_bytes(b"linbai")


def migrate(database: Database) -> tuple[str | None, str | None]:
    """Upgrades in one transaction, one process at a time. Returns the old and new revisions."""
    with database.write(patient=True) as connection:
        if not database.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
        before = _known_revision(connection)
        config = _config()
        config.attributes["connection"] = connection
        command.upgrade(config, "head")
        after = _known_revision(connection)
    space.make_shrinkable(database)
    return before, after


def require_current(database: Database) -> None:
    with database.read() as connection:
        revision = _known_revision(connection)
    head = _revisions()[0]
    if revision is None:
        raise Conflict("The database is empty. Run `linbai migrate` to create its tables.")
    if revision != head:
        raise Conflict(
            f"The database is too old: it has schema {revision}, and this version needs {head}. "
            "Back it up, then run `linbai migrate`."
        )


def prepare(database: Database) -> None:
    """A SQLite file is migrated on start. A shared PostgreSQL is migrated only on request."""
    if database.is_sqlite:
        migrate(database)
    else:
        require_current(database)


def _known_revision(connection: Connection) -> str | None:
    revision = MigrationContext.configure(connection).get_current_revision()
    if revision is not None and revision not in _revisions():
        raise Conflict(
            f"The database is too new: a later version of LinBAI gave it schema {revision}. "
            "Upgrade LinBAI; the database was not changed."
        )
    return revision


@cache
def _revisions() -> list[str]:
    """Newest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _config() -> Config:
    package = Path(__file__).resolve().parents[1]
    installed = package / "_migrations"
    folder = installed if installed.is_dir() else package.parent / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
