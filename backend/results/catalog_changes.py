"""What a sync changes, in the words that the command line and the dashboard share."""

from collections.abc import Mapping
from typing import Any

_NAMED = 5
_WORDS = {
    "added": "New",
    "unavailable": "No longer available",
    "available": "Available again",
    "renamed": "Renamed",
    "payloads_changed": "With a new payload, which a result will name as a doubt",
    "features_kept": "With other features, which stay as they were",
    "withdrawn": "Withdrawn, and staying so",
}


def word_changes(changes: Mapping[str, Any]) -> list[str]:
    lines = []
    for kind, words in _WORDS.items():
        if ids := changes[kind]:
            more = f" and {len(ids) - _NAMED:,} more" if len(ids) > _NAMED else ""
            lines.append(f"{words} ({len(ids):,}): {', '.join(ids[:_NAMED])}{more}")
    return lines
