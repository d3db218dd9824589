"""Search that ignores case and accents. It is not in SQL, where each database folds differently."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

_ACCENTS = re.compile("[\u0300-\u036f]")
# Unicode does not take these apart.
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})


def matching(search: str, rows: Iterable[Sequence[Any]]) -> list[int]:
    """Each row is a key and its labels. Returns the keys of those with `search` in a label."""
    wanted = _folded(search)
    return [key for key, *labels in rows if any(wanted in _folded(label) for label in labels)]


def _folded(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_LETTERS)
    return " ".join(unicodedata.normalize("NFC", bare).split())
