"""linbai reopen"""

from typing import Any

import click

from backend.cli import remote
from backend.cli.options import limit_options, segment_option


@click.command()
@click.argument("experiment")
@limit_options
@click.option("--no-limits", is_flag=True, help="Remove the budget and the deadline, unless given.")
@segment_option
@remote.server_options
def reopen(
    experiment: str, no_limits: bool, segment: str | None, url: str, key: str | None, **limits: Any
) -> None:
    """Go on after a budget, a deadline or a stop, with the evidence kept."""
    sent = {name: value for name, value in limits.items() if value is not None or no_limits}
    with remote.connected(url, key) as client:
        click.echo(remote.verdict(client.reopen(experiment, segment=segment, **sent)))
