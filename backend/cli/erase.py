"""linbai erase"""

import click

from backend.cli import remote


@click.command()
@click.argument("user_ids", nargs=-1, required=True, metavar="USER_ID...")
@remote.server_options
def erase(user_ids: tuple[str, ...], url: str, key: str | None) -> None:
    """Erase a user's id and its aliases everywhere, for good. Totals and results stay.

    An id that is stored nowhere is no error. Put -- before one that begins with a hyphen.
    """
    with remote.connected(url, key) as client:
        for user_id in user_ids:
            client.erase_user(user_id)
            click.echo(f"Erased {remote.plain(user_id)}, wherever it was stored.")
