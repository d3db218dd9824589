from contextlib import closing

import click

from backend.settings import Settings
from backend.storage import schema
from backend.storage.database import Database


@click.command()
def migrate() -> None:
    """Bring the database (LINBAI_DATABASE_URL) to the current schema."""
    with closing(Database(Settings().database_url)) as database:
        before, after = schema.migrate(database)
    if before == after:
        click.echo(f"The database already has the current schema, {after}.")
    else:
        click.echo(f"Migrated the database from {before or 'empty'} to schema {after}.")
