"""linbai effects"""

import click

from backend.cli import remote
from backend.cli.options import segment_option
from linbai.client.types import Json


@click.command()
@click.argument("experiment")
@segment_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@remote.server_options
def effects(experiment: str, segment: str | None, as_json: bool, url: str, key: str | None) -> None:
    """Show what each feature or level of a factor is worth."""
    with remote.connected(url, key) as client:
        found = client.effects(experiment, segment=segment)
    if as_json:
        remote.print_json(found)
        return
    for part in found["segments"] or [found]:
        if part["segment"]:
            remote.console().print(remote.plain(part["segment"]), style="bold")
        if not part["items"]:
            click.echo("None yet: effects need arms with features, and their rewards.")
            continue
        headers = ("Feature", "Level", "Effect", "95% interval")
        remote.console().print(remote.table(headers, map(_row, part["items"]), right=headers[2:]))
    provisional = " Some rewards are still due." if found["provisional"] else ""
    click.echo(f"From a linear fit: a guide, not a proof.{provisional}")


def _row(effect: Json) -> tuple[str, ...]:
    level = f"+{effect['step']:g}" if effect["step"] else effect["level"] or "missing"
    ends = effect["interval"]
    interval = f"{ends['low']:+.3g} to {ends['high']:+.3g}" if ends else ""
    return effect["feature"], level, f"{effect['estimate']:+.3g}", interval
