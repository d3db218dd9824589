"""The `linbai` command. A subcommand's module is imported only when it is needed."""

from importlib import import_module
from typing import Any

import click
from pydantic import ValidationError

from backend.errors import ServiceError, Unavailable
from backend.schemas.base import explain

COMMANDS = (
    "demo",
    "serve",
    "worker",
    "migrate",
    "create",
    "start",
    "rollout",
    "sync",
    "status",
    "report",
    "effects",
    "reopen",
    "export",
    "erase",
    "simulate",
    "verify",
    "keys",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"backend.cli.{cmd_name}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Unavailable as error:
            cause = getattr(error.__cause__, "orig", None) or error
            raise click.ClickException(f"Cannot use the database: {cause}") from error
        except ServiceError as error:
            raise click.ClickException(str(error)) from error
        except ValidationError as error:
            raise click.ClickException("; ".join(map(str, explain(error)))) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="linbai")
def main() -> None:
    """Find the best of many arms from live traffic, with a stated confidence."""
