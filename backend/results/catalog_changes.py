"""What a sync changes, in the words that the command line and the dashboard share."""

from collections.abc import Mapping
from typing import Any

_NAMED = 5
_WORDS = {
    "added": "New",
    "removed": "Removed",
    "unavailable": "No longer available",
    "available": "Available again",
    "renamed": "Renamed",
    "payloads_changed": "With a new payload, which a result will name as a doubt",
    "features_changed": "With other features, or another prior",
    "features_kept": "With other features, which stay as they were",
    "withdrawn": "Withdrawn, and staying so",
}
_DRAFT_WORDS = {"payloads_changed": "With a new payload"}


def word_changes(changes: Mapping[str, Any]) -> list[str]:
    lines = []
    is_draft = changes["experiment"]["status"] == "draft"
    for kind, words in (_WORDS | (_DRAFT_WORDS if is_draft else {})).items():
        if ids := changes.get(kind):
            more = f" and {len(ids) - _NAMED:,} more" if len(ids) > _NAMED else ""
            lines.append(f"{words} ({len(ids):,}): {', '.join(ids[:_NAMED])}{more}")
    return lines
