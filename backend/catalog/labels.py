"""Categories and tags, with the spellings of one label brought together."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from backend.catalog.errors import listed
from backend.catalog.lists import split_tags
from backend.catalog.table import Values, tidy

_TRUTH = {"true": True, "false": False, "yes": True, "no": False, "wahr": True, "falsch": False}


def truth_of(text: str) -> bool | None:
    return _TRUTH.get(text.casefold())


def folded(text: str) -> str:
    """What the spellings of one label have in common."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold().removesuffix(".")


def to_categories(values: Values) -> list[str | bool | None]:
    if all(truth_of(text) is not None for text in values.filled):
        return [truth_of(text) for text in values.texts]
    spelling = _usual_spellings(values, values.filled)
    return [spelling.get(text) for text in values.texts]


def to_tags(values: Values) -> list[list[str]]:
    split = split_tags(values)
    if None in split:
        raise values.error(split.index(None), "is not a list of labels or of named objects", "role")
    tags = [own or [] for own in split]
    spelling = _usual_spellings(values, (tag for own in tags for tag in own))
    return [list(dict.fromkeys(spelling[tag] for tag in own)) for own in tags]


def _usual_spellings(values: Values, texts: Iterable[str]) -> dict[str, str]:
    usual: dict[str, str] = {}
    spelling, merged = {}, []
    for text, _ in Counter(texts).most_common():
        spelling[text] = usual.setdefault(folded(text), tidy(text))
        if spelling[text] != tidy(text):
            merged.append(text)
    if merged:
        targets = [spelling[text] for text in merged]
        values.warn("merged_labels", f"has {listed(merged)}, read as {listed(targets)}")
    return spelling
