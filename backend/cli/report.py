"""linbai report"""

import click

from backend.cli import remote


@click.command()
@click.argument("experiment")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@remote.server_options
def report(experiment: str, as_json: bool, url: str, key: str | None) -> None:
    """Say what to ship and what it gains, for someone who did not run the experiment."""
    with remote.connected(url, key) as client:
        found = client.report(experiment)
    if as_json:
        remote.print_json(found)
        return
    dates = [remote.clock_time(found[end]) for end in ("started_at", "closed_at") if found[end]]
    period = f", from {' to '.join(dates)}" if dates else ""
    traffic = f"{found['arms_total']:,} arms and {found['counts']['issued']:,} visitors{period}."
    remarks = [one["detail"] for one in found["guardrails"] + found["caveats"]]
    for line in (found["name"], traffic, "", found["summary"], *found["findings"], *remarks):
        click.echo(remote.plain(line))
