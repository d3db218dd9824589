"""linbai rollout"""

import click

from backend.cli import remote
from backend.cli.options import share


@click.command()
@click.argument("experiment")
@click.argument("traffic_share", type=share, metavar="SHARE")
@remote.server_options
def rollout(experiment: str, traffic_share: float, url: str, key: str | None) -> None:
    """Raise or lower the share of visitors who enter: 0.25, or 25%.

    Whoever has entered keeps their arm. The others see the default arm, and are not counted.
    """
    with remote.connected(url, key) as client:
        changed = client.update_experiment(experiment, traffic_share=traffic_share)
    click.echo(remote.entering(changed))
    if changed["status"] != "running":
        click.echo(f"Its status is {changed['status']}, so for now nobody does.")
