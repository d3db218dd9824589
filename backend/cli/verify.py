from collections.abc import Iterator

import click

from backend.cli.local import local_service
from backend.learning import verification


@click.command()
@click.argument("experiment")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def verify(experiment: str, as_json: bool) -> None:
    """Check an experiment's stored results against its suggestions.

    Rebuilds the tallies, A and b from the database (LINBAI_DATABASE_URL), replays every
    settlement, and compares. Exits 1 if anything differs. Once retention_days has removed the
    suggestions, it starts from the tallies, and lists what it could not check.
    """
    with local_service() as service:
        report = verification.verify(service, experiment)
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    else:
        click.echo("\n".join(_lines(report)))
    if not report.agrees:
        raise click.exceptions.Exit(1)


def _lines(report: verification.Verification) -> Iterator[str]:
    checked = (
        f"{report.observations:,} observations, A and b, and {report.phases_replayed:,} settled "
        "phases."
    )
    if not report.agrees:
        basis = "tallies" if report.forgotten_at else "suggestions"
        yield f"What is stored differs from what the {basis} give, in:"
        yield from (f"  {difference}" for difference in report.differences)
    elif report.forgotten_at:
        yield f"Verified in part. The tallies agree with {checked}"
    else:
        yield f"Everything agrees: {report.suggestions:,} suggestions, {checked}"
    if report.forgotten_at:
        day = f"{report.forgotten_at:%Y-%m-%d}"
        yield f"retention_days removed the suggestions on {day}, so these cannot be replayed:"
        yield from (f"  {what}" for what in report.not_checked)
