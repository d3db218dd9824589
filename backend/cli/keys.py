from typing import get_args

import click

from backend.access.schemas import Key, NewKey, Role
from backend.cli.local import local_service
from backend.cli.remote import console, print_json, table
from backend.schemas.base import PageQuery

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def keys() -> None:
    """Create, list and revoke keys.

    These work on the database itself (LINBAI_DATABASE_URL), so they need no key and no server.
    """


@keys.command()
@click.argument("name", default="Unnamed key")
@click.option(
    "--role",
    type=click.Choice(get_args(Role)),
    required=True,
    help="admin does everything; read only looks; site asks for suggestions and sends rewards; "
    "public does that from a web page.",
)
@click.option(
    "--origin",
    "origins",
    multiple=True,
    metavar="ORIGIN",
    help="A site that may use a public key, as in https://shop.example; may be repeated.",
)
@_json_option
def create(name: str, role: Role, origins: tuple[str, ...], as_json: bool) -> None:
    """Create a key, and print it. It cannot be shown again."""
    if (role == "public") != bool(origins):
        raise click.UsageError("--role public needs an --origin, and no other role takes one")
    with local_service() as service:
        created = service.keys.create(NewKey(name=name, role=role, origins=list(origins) or None))
    click.echo(created.model_dump_json(indent=2) if as_json else created.key)


@keys.command("list")
@_json_option
def list_keys(as_json: bool) -> None:
    """List the stored keys. LINBAI_ADMIN_KEY is not stored."""
    found: list[Key] = []
    cursor: str | None = "0"
    with local_service() as service:
        while cursor:
            page = service.keys.page(PageQuery(cursor=int(cursor)))
            found += page.items
            cursor = page.next_cursor
    if as_json:
        print_json([key.model_dump(mode="json") for key in found])
        return
    rows = [
        (
            key.id,
            key.name,
            key.role,
            key.created_at.date(),
            "revoked" if key.revoked_at else "valid",
            " ".join(key.origins or ()),
        )
        for key in found
    ]
    console().print(table(("Id", "Name", "Role", "Created", "Status", "Origins"), rows))


@keys.command()
@click.argument("key_id")
def revoke(key_id: str) -> None:
    """Revoke the key with this id. Running servers refuse it within a second.

    The last admin key is not revoked, unless LINBAI_ADMIN_KEY is set.
    """
    with local_service() as service:
        service.keys.revoke(key_id)
    click.echo(f"Revoked {key_id}.")
