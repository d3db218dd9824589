"""What the commands that talk to a running server share: options, exit codes and safe output."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum
from typing import Any, Literal, TypeVar

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from linbai.client import ApiError, Client, Unreachable
from linbai.client.types import Experiment, Notice

DEFAULT_URL = "http://127.0.0.1:8000"

Command = TypeVar("Command", bound=Callable[..., Any])

# Control characters, and the marks that reverse the direction of the text after them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Exit(IntEnum):
    """Besides 0 for success, and click's 2 for a wrong option."""

    REFUSED = 1
    UNREACHABLE = 3
    BAD_KEY = 4
    UNCERTIFIED = 5


class Failure(click.ClickException):
    def __init__(self, message: str, code: Exit = Exit.REFUSED) -> None:
        super().__init__(plain(message))
        self.exit_code = int(code)  # type: ignore[misc]


def server_options(command: Command) -> Command:
    url = click.option(
        "--url",
        envvar="LINBAI_URL",
        default=DEFAULT_URL,
        show_default=True,
        show_envvar=True,
        metavar="URL",
        help="The server.",
    )
    key = click.option(
        "--key", metavar="KEY", help="An API key.  [env var: LINBAI_KEY, else LINBAI_ADMIN_KEY]"
    )
    return url(key(command))


@contextmanager
def connected(url: str, key: str | None) -> Iterator[Client]:
    """A client whose errors end the command with a message and an exit code."""
    key = key or os.environ.get("LINBAI_KEY") or os.environ.get("LINBAI_ADMIN_KEY")
    if not key:
        raise Failure(
            "no key: give --key, or set LINBAI_KEY. The server prints its admin key at first start",
            Exit.BAD_KEY,
        )
    try:
        with Client(url, key) as client:
            yield client
    except ValueError as error:
        raise click.UsageError(plain(error)) from error
    except Unreachable as error:
        raise Failure(f"{error}. Is `linbai serve` running there?", Exit.UNREACHABLE) from error
    except ApiError as error:
        code = Exit.BAD_KEY if error.status in (401, 403) else Exit.REFUSED
        raise Failure(str(error), Exit.UNREACHABLE if error.status >= 500 else code) from error


def plain(value: object) -> str:
    """Users' text for a terminal: what would act on it, or cannot be shown, is spelled out."""
    text = _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(value))
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def console(*, stderr: bool = False) -> Console:
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    # A pipe has no width, and an id cut in two cannot be searched for.
    width = None if terminal else 1_000
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def table(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    right: Sequence[str] = (),
    wrap: Sequence[str] = (),
) -> Table:
    """On a narrow terminal, the columns in `wrap` give way; with none named, all do."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in headers:
        side: Literal["left", "right"] = "right" if header in right else "left"
        result.add_column(
            header, justify=side, no_wrap=bool(wrap) and header not in wrap, overflow="fold"
        )
    for row in rows:
        result.add_row(*(Text(plain(cell)) for cell in row))
    return result


def warning_lines(warnings: Iterable[Notice]) -> list[Text]:
    return [Text(f"Warning: {plain(warning['detail'])}", style="yellow") for warning in warnings]


def print_json(value: object, *, one_line: bool = False) -> None:
    click.echo(json.dumps(value, indent=None if one_line else 2))


def verdict(experiment: Experiment) -> str:
    """Where an experiment stands, in words that claim no more than was shown."""
    if result := experiment["result"]:
        title = "Winners: " if len(result["arm_ids"]) > 1 else "Winner: "
        return (title if result["certified"] else "") + plain(result["summary"])
    if experiment["status"] == "draft":
        return f"Draft: nobody is counted until `linbai start {experiment['slug']}`."
    if ending := experiment["ending"]:
        return (
            f"Waiting for its last rewards ({ending['pending']:,}), having reached its "
            f"{ending['reason']}. It closes by {clock_time(ending['until'])}."
        )
    if parts := experiment["by_segment"]:
        closed = sum(part["result"] is not None for part in parts)
        return (
            f"{experiment['status'].capitalize()}; {closed} of {len(parts)} segments have closed."
        )
    status, name = experiment["status"].capitalize(), experiment["leader_name"]
    lead = f"{plain(name)} leads, which may change." if name else "No arm leads."
    return f"{status}, with no result yet. {lead}"


def entering(experiment: Experiment) -> str:
    if (share := experiment["traffic_share"]) == 1:
        return "Every visitor enters."
    others = "" if experiment["segments"] else f" see {plain(experiment['default_arm_id'])}, and"
    return f"{100 * share:g}% of visitors enter. The others{others} are not counted."


def launch_lines(experiment: Experiment) -> list[str]:
    """Who takes part and what is kept, where that is not the default."""
    lines = []
    if experiment["traffic_share"] < 1 and not experiment["result"]:
        lines.append(entering(experiment))
    if public := experiment["public"]:
        rewards = ", and send rewards" if public == "rewards" else ""
        lines.append(f"Browsers with a public key may ask for suggestions{rewards}.")
    if at := experiment["forgotten_at"]:
        gone = f"User ids and suggestions were removed on {clock_time(at)}"
        lines.append(f"{gone}, so it cannot be exported or reopened.")
    elif (days := experiment["retention_days"]) is not None:
        period = f"{days:g} day{'' if days == 1 else 's'}"
        lines.append(f"User ids and suggestions are removed {period} after the close.")
    return lines


def clock_time(text: str) -> str:
    return datetime.fromisoformat(text).strftime("%Y-%m-%d %H:%M UTC")
