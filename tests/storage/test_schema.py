from contextlib import closing

from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from backend.storage import event_tables, webhook_tables  # noqa: F401  (they add to the metadata)
from backend.storage.database import Database
from backend.storage.tables import metadata
from tests.support.processes import run_linbai


def set_revision(database_url, revision):
    with closing(Database(database_url)) as database, database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = :r"), {"r": revision})


def test_the_migrations_make_the_tables_that_the_code_declares(database_url):
    with closing(Database(database_url)) as database, database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_migrate_can_be_repeated(empty_database_url):
    assert "from empty" in run_linbai(empty_database_url, "migrate").stdout
    assert "already" in run_linbai(empty_database_url, "migrate").stdout


def test_a_newer_database_asks_for_a_newer_linbai(database_url):
    set_revision(database_url, "9999")
    for command in (["migrate"], ["keys", "list"]):
        result = run_linbai(database_url, *command)
        assert result.returncode == 1
        assert "too new" in result.stderr
        assert "Upgrade LinBAI" in result.stderr


def test_an_older_postgresql_asks_for_a_migration(postgres):
    url = postgres.new_database()
    assert "is empty. Run `linbai migrate`" in run_linbai(url, "keys", "list").stderr
    run_linbai(url, "migrate")
    set_revision(url, "0001")
    assert "too old" in run_linbai(url, "keys", "list").stderr


def test_an_unusable_database_is_named_without_a_traceback(tmp_path):
    (tmp_path / "notes.txt").write_text("This is not a database, though it is long enough.\n" * 9)
    for url, cause in (
        ("mysql://user:secret@127.0.0.1/db", "LINBAI_DATABASE_URL"),
        ("sqlite://", "must name a file"),
        (f"sqlite:///{tmp_path}", "unable to open"),
        (f"sqlite:///{tmp_path / 'notes.txt'}", "not a database"),
    ):
        result = run_linbai(url, "migrate")
        assert result.returncode == 1
        assert cause in result.stderr
        assert "secret" not in result.stderr
        assert "Traceback" not in result.stderr
