"""linbai report"""

import click

from backend.cli import remote
from backend.cli.options import segment_option
from linbai.client.types import Json


@click.command()
@click.argument("experiment")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@segment_option
@remote.server_options
def report(experiment: str, as_json: bool, segment: str | None, url: str, key: str | None) -> None:
    """Say what to ship and what it gains, for someone who did not run the experiment."""
    with remote.connected(url, key) as client:
        found = client.report(experiment, segment=segment)
    if as_json:
        remote.print_json(found)
        return
    for line in _lines(found, found["name"]):
        click.echo(remote.plain(line))


def _lines(found: Json, name: str) -> list[str]:
    dates = [remote.clock_time(found[end]) for end in ("started_at", "closed_at") if found[end]]
    period = f", from {' to '.join(dates)}" if dates else ""
    traffic = f"{found['arms_total']:,} arms and {found['visitors']:,} visitors{period}."
    remarks = [one["detail"] for one in found["guardrails"] + found["caveats"]]
    title = f"{name}: {found['segment']}" if found["segment"] else name
    lines = [title, traffic, "", found["summary"], *found["findings"], *remarks]
    return lines + [line for part in found["segments"] for line in ("", *_lines(part, name))]
