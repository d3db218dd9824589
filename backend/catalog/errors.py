"""What is said about input: the error that refuses it, and the warning that does not."""

from collections.abc import Sequence
from dataclasses import dataclass

from linbai.errors import InputError

# Its `field` is the option that would mend it. No message names one: each front end has its own.
CatalogError = InputError


@dataclass(frozen=True)
class Notice:
    """A warning: something that was assumed, skipped, or is likely to be a mistake."""

    code: str
    detail: str


def shortened(text: str) -> str:
    return text if len(text) <= 60 else text[:59] + "…"


def quoted(value: object) -> str:
    """A user's value inside a message: short, and with control characters spelled out."""
    return repr(shortened(str(value)))


def listed(values: Sequence[object], limit: int = 5) -> str:
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
