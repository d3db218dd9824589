"""What `create` and `simulate` share: their options, and settings that come in a JSON file."""

import json
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import click

from backend.catalog import ROLES, CatalogError
from backend.cli.remote import Command


def share(text: str) -> float:
    """The type of an option: 0.25, or 25%."""
    with suppress(ArithmeticError):
        number = Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
        if 0 <= number <= 1:
            return float(number)
    raise click.BadParameter(f"{text[:100]!r} is not from 0 to 1, or from 0% to 100%.")


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


reward_options = _together(
    click.option("--min", type=float, help="The lowest bounded reward."),
    click.option("--max", type=float, help="The highest bounded reward."),
    click.option("--clip", is_flag=True, default=None, help="Cap rewards outside --min and --max."),
    click.option("--sigma", type=float, help="The noise of a gaussian reward."),
)

method_options = _together(
    click.option("--delta", type=float, help="The chance of a wrong winner.  [default: 0.05]"),
    click.option(
        "--epsilon", type=float, help="Accept an arm this close to the best.  [default: 0]"
    ),
    click.option(
        "--model", type=click.Choice(["auto", "linear", "direct"]), help="[default: auto]"
    ),
    click.option("--alpha", type=float, help="For xy-adaptive-2014 only."),
    click.option(
        "--control", "control_arm_id", metavar="ARM_ID", help="The arm that is live today."
    ),
)

limit_options = _together(
    click.option(
        "--max-suggestions",
        "--budget",
        "max_suggestions",
        type=int,
        help="Stop issuing after this many.",
    ),
    click.option(
        "--ends-at", metavar="TIME", help="Stop issuing then, as in 2030-01-31T12:00:00Z."
    ),
)

segment_option = click.option("--segment", metavar="VALUE", help="Only this segment.")

catalog_options = _together(
    click.option("--id-column", metavar="COLUMN", help="The column of arm ids."),
    click.option("--name-column", metavar="COLUMN", help="The column of arm names."),
    click.option(
        "--features",
        multiple=True,
        metavar="COLUMNS",
        help="The only features, separated by commas; '' for a plain A/B/n test.",
    ),
    click.option(
        "--role",
        multiple=True,
        metavar="COLUMN=ROLE",
        help=f"Overrule one column; may be repeated. Roles: {', '.join(ROLES)}.",
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark in files."),
    click.option("--sheet", help="The catalog's sheet in a workbook."),
)


def with_option(error: CatalogError) -> str:
    """A catalog's refusal, and the option that can mend it."""
    flag = {"id": "id-column", "name": "name-column"}.get(error.field or "", error.field)
    known = flag in (
        "id-column",
        "name-column",
        "features",
        "role",
        "decimal",
        "sheet",
        "components",
    )
    return f"{error} (see --{flag})" if known else str(error)


def settings_in(data: bytes) -> dict[str, Any]:
    """All but the arms, if the file is a JSON body for POST /experiments."""
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    if (
        isinstance(body, dict)
        and body.keys() & {"arms", "factors"}
        and isinstance(body.get("reward"), dict)
    ):
        return {field: value for field, value in body.items() if field != "arms"}
    return {}
