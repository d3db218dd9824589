"""linbai export"""

import codecs
import sys
from collections.abc import Iterable
from pathlib import Path
from uuid import uuid4

import click

from backend.cli import remote
from backend.cli.options import segment_option


@click.command()
@click.argument("experiment")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    default="-",
    help="Write here, once the whole export has arrived.  [default: standard output]",
)
@click.option(
    "--since", metavar="TIME", help="Only rows changed since, as in 2030-01-31T12:00:00Z."
)
@segment_option
@remote.server_options
def export(
    experiment: str, output: Path, since: str | None, segment: str | None, url: str, key: str | None
) -> None:
    """Download an experiment's suggestions and rewards as CSV.

    EXPERIMENT is an id or a slug. The columns are suggestion_id, phase, arm_id, user_id,
    issued_at, status, value and rewarded_at; then events, metrics and segment, where it has any.
    """
    with remote.connected(url, key) as client:
        pieces = client.export(experiment, since=since, segment=segment)
        if str(output) != "-":
            _save(pieces, output)
        elif sys.stdout.isatty():
            for text in codecs.iterdecode(pieces, "utf-8"):
                lines = text.replace("\r", "").split("\n")
                click.echo("\n".join(map(remote.plain, lines)), nl=False)
        else:
            for piece in pieces:
                click.echo(piece, nl=False)


def _save(pieces: Iterable[bytes], output: Path) -> None:
    """A failed download leaves an earlier export as it was, and no half of a new one."""
    try:
        if output.exists() and not output.is_file():  # A pipe or a device cannot be replaced.
            with output.open("wb") as stream:
                stream.writelines(pieces)
            return
        target = output.resolve()
        partial = target.with_name(f".linbai-{uuid4().hex}.partial")
        try:
            with partial.open("xb") as file:
                if target.exists():
                    partial.chmod(target.stat().st_mode)
                file.writelines(pieces)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise remote.Failure(f"cannot write {output}: {error.strerror}") from error
