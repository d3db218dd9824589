"""linbai start"""

import click

from backend.cli import remote


@click.command()
@click.argument("experiment")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@remote.server_options
def start(experiment: str, as_json: bool, url: str, key: str | None) -> None:
    """Start a draft. What has already started is left as it is."""
    with remote.connected(url, key) as client:
        started = client.start(experiment)
    if as_json:
        remote.print_json(started)
        return
    for line in (remote.verdict(started), *remote.launch_lines(started)):
        click.echo(line)
    for warning in remote.warning_lines(started["warnings"]):
        remote.console(stderr=True).print(warning)
