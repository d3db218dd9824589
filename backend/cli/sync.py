"""linbai sync"""

from typing import Any, BinaryIO

import click

from backend.catalog import MAX_CATALOG_BYTES, CatalogError, parse_roles
from backend.cli import remote
from backend.cli.options import catalog_options, with_option
from backend.results.catalog_changes import word_changes


@click.command()
@click.argument("experiment")
@click.argument("file", type=click.File("rb"))
@catalog_options
@click.option("--dry-run", is_flag=True, help="Only show what would change.")
@click.option("--yes", "confirm", is_flag=True, help="Go ahead even if most arms are taken away.")
@click.option("--reopen", is_flag=True, help="Take back a result that the catalog has outgrown.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@remote.server_options
def sync(
    experiment: str,
    file: BinaryIO,
    dry_run: bool,
    confirm: bool,
    reopen: bool,
    as_json: bool,
    url: str,
    key: str | None,
    **options: Any,
) -> None:
    """Bring an experiment in line with today's whole catalog.

    New arms are added. Those missing from FILE, or out of stock in it, are unavailable until they
    are back. Columns are read as they were when the experiment was created.

    A draft's arms and features are replaced, and FILE is read as `create` would read it.
    """
    try:
        roles = parse_roles(options["role"])
    except CatalogError as error:
        raise remote.Failure(with_option(error)) from error
    with remote.connected(url, key) as client:
        catalog = client.parse_catalog(
            file.read(MAX_CATALOG_BYTES + 1),
            id=options["id_column"],
            name=options["name_column"],
            features=options["features"] or None,
            roles=roles,
            decimal=options["decimal"],
            sheet=options["sheet"],
            experiment=experiment,
        )
        for line in remote.warning_lines(catalog["warnings"]):
            remote.console(stderr=True).print(line)
        arms = catalog["arms"]
        changes = client.sync_arms(experiment, arms, dry_run=True)
        held_back = changes["needs_confirmation"] and not (dry_run or confirm)
        if not (dry_run or held_back):
            changes = client.sync_arms(experiment, arms, confirm=confirm, reopen=reopen)
    if as_json:
        remote.print_json(changes)
    else:
        for words in word_changes(changes) or ["No arm changes."]:
            click.echo(remote.plain(words))
        click.echo(
            remote.verdict(changes["experiment"]) if changes["applied"] else "Nothing was stored."
        )
        for line in remote.warning_lines(changes["experiment"]["warnings"]):
            remote.console(stderr=True).print(line)
    if held_back:
        raise remote.Failure(
            "this would take most arms away. If the file is whole and has the same ids, add --yes"
        )
