import click

from backend.cli.local import local_service
from backend.learning import verification


@click.command()
@click.argument("experiment")
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def verify(experiment: str, as_json: bool) -> None:
    """Check an experiment's stored results against its suggestions.

    Rebuilds the tallies, A and b from the database (LINBAI_DATABASE_URL), replays every
    settlement, and compares. Exits 1 if anything differs.
    """
    with local_service() as service:
        report = verification.verify(service, experiment)
    if as_json:
        click.echo(report.model_dump_json(indent=2))
    elif report.agrees:
        click.echo(
            f"Everything agrees: {report.suggestions:,} suggestions, {report.observations:,} "
            f"observations, A and b, and {report.phases_replayed:,} settled phases."
        )
    else:
        click.echo("What is stored differs from what the suggestions give, in:")
        for difference in report.differences:
            click.echo(f"  {difference}")
    if not report.agrees:
        raise click.exceptions.Exit(1)
