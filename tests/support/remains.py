"""What is left in a database, as rows and as bytes."""

from pathlib import Path

from sqlalchemy import MetaData, select


def tables_holding(api, text):
    """By the database's own list of tables, so that a new one is searched too."""
    with api.service.database.read() as connection:
        found = MetaData()
        found.reflect(connection)
        return {
            name
            for name, table in found.tables.items()
            if any(text in str(cell) for row in connection.execute(select(table)) for cell in row)
        }


def file_bytes(api):
    """SQLite's file and its log. Nothing, on PostgreSQL."""
    database = api.service.database
    if not database.is_sqlite:
        return b""
    path = Path(database.engine.url.database)
    return b"".join(one.read_bytes() for one in (path, Path(f"{path}-wal")) if one.exists())
