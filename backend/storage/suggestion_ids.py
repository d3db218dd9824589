"""A suggestion's public id."""

import re

from backend.storage.records import ExperimentSettings

_SEQUENCES = 2**54  # more than any experiment issues
_SUGGESTION_ID = re.compile(r"s_([0-9a-f]{1,7})_([0-9a-f]{1,15})_([0-9a-f]{32})")


def suggestion_id(
    experiment_id: int, settings: ExperimentSettings, sequence: int, token: str
) -> str:
    """The first two parts locate the row, with no index on random text. The token proves it.

    A segment's suggestion names the parent, which must be locked first.
    """
    return f"s_{settings.parent_id or experiment_id:x}_{numbered(settings, sequence):x}_{token}"


def numbered(settings: ExperimentSettings, sequence: int) -> int:
    """A number that no suggestion of another segment has. Without segments, the sequence."""
    return settings.segment_number * _SEQUENCES + sequence


def segment_and_sequence(number: int) -> tuple[int, int]:
    return divmod(number, _SEQUENCES)


def parse_suggestion_id(text: str) -> tuple[int, int, str] | None:
    match = _SUGGESTION_ID.fullmatch(text)
    return (int(match[1], 16), int(match[2], 16), match[3]) if match else None
