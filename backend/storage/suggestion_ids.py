"""A suggestion's public id: its experiment, its number, and a token that proves it.

The first two locate the row, with no index on random text. The number would tell a visitor how
much traffic there has been, so it is masked. Suggestions stored before schema 0008 have shorter
tokens, and keep their plain ids.
"""

import hashlib
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from backend.storage.records import ExperimentSettings

_SEQUENCES = 2**54  # more than any experiment issues
_NUMBERS = 2**60  # more than its segments do
_TOKEN_BYTES = 17
_SUGGESTION_ID = re.compile(r"s_([0-9a-f]{1,7})_([0-9a-f]{1,15})_([0-9a-f]{34}|[0-9a-f]{32})")


@dataclass(slots=True)
class IdParts:
    experiment_id: int
    masked: int
    token: str
    _number: int | None = None

    def number(self, settings: ExperimentSettings) -> int:
        if self._number is None:
            self._number = self.masked ^ _mask(settings, self.token)
        return self._number


def new_tokens() -> Iterator[str]:
    """Drawn many at a time, since each draw is a system call that lets go of the GIL."""
    width = 2 * _TOKEN_BYTES
    while True:
        drawn = secrets.token_hex(64 * _TOKEN_BYTES)
        yield from (drawn[start : start + width] for start in range(0, len(drawn), width))


def suggestion_id(
    experiment_id: int, settings: ExperimentSettings, sequence: int, token: str
) -> str:
    """A segment's suggestion names the parent, which must be locked first."""
    masked = numbered(settings, sequence) ^ _mask(settings, token)
    return f"s_{settings.parent_id or experiment_id:x}_{masked:x}_{token}"


def numbered(settings: ExperimentSettings, sequence: int) -> int:
    """A number that no suggestion of another segment has. Without segments, the sequence."""
    return settings.segment_number * _SEQUENCES + sequence


def segment_and_sequence(number: int) -> tuple[int, int]:
    return divmod(number, _SEQUENCES)


def parse_suggestion_id(text: str) -> IdParts | None:
    match = _SUGGESTION_ID.fullmatch(text)
    return IdParts(int(match[1], 16), int(match[2], 16), match[3]) if match else None


def _mask(settings: ExperimentSettings, token: str) -> int:
    """A pad that is used once, since no token repeats."""
    if len(token) < 2 * _TOKEN_BYTES:
        return 0
    pad = hashlib.blake2b(f"{settings.secret}/id/{token}".encode(), digest_size=8).digest()
    return int.from_bytes(pad) % _NUMBERS
