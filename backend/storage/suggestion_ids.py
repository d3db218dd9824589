"""A suggestion's public id."""

import re

_SUGGESTION_ID = re.compile(r"s_([0-9a-f]{1,7})_([0-9a-f]{1,15})_([0-9a-f]{32})")


def suggestion_id(experiment_id: int, sequence: int, token: str) -> str:
    """The first two parts locate the row, with no index on random text. The token proves it."""
    return f"s_{experiment_id:x}_{sequence:x}_{token}"


def parse_suggestion_id(text: str) -> tuple[int, int, str] | None:
    match = _SUGGESTION_ID.fullmatch(text)
    return (int(match[1], 16), int(match[2], 16), match[3]) if match else None
