"""Arms that are typed or pasted as a list of names, for a plain A/B/n test."""

import re

from backend.catalog.errors import CatalogError, quoted
from backend.catalog.reader import Catalog
from backend.catalog.room import MAX_ROWS
from backend.catalog.table import MAX_COLUMNS, Source, text_of, tidy
from backend.catalog.vocabulary import is_sure_heading
from backend.limits import MAX_ID
from linbai.limits import MAX_ARMS


def is_table(text: str) -> bool:
    """Whether several columns were pasted, from a spreadsheet or a CSV file."""
    first, _, rest = text.strip().partition("\n")
    cells = [cell.strip('" \r') for cell in re.split("[,;\t]", first, maxsplit=MAX_COLUMNS)]
    return bool(rest and cells[1:]) and ("\t" in first.strip() or any(map(is_sure_heading, cells)))


def read_names(text: str) -> Catalog:
    """One name a line, or one line of them with separators. A name is also its arm's id."""
    text = text.strip()
    if (count := 1 + (text.count("\n") or max(map(text.count, "\r\t;,")))) > MAX_ROWS:
        raise CatalogError(f"there are {count:,} names, over the limit of {MAX_ARMS:,} arms")
    parts = text.splitlines()
    if len(parts) == 1:
        parts = parts[0].split(next((mark for mark in "\t;" if mark in parts[0]), ","))
    names = [name for part in parts if (name := tidy(text_of(part)))]
    if len(names) < 2:
        raise CatalogError("an experiment needs at least two names, one a line")
    if len(names) > MAX_ARMS:
        raise CatalogError(f"there are {len(names):,} names, over the limit of {MAX_ARMS:,} arms")
    arms = {}
    for name in names:
        if name in arms:
            raise CatalogError(f"{quoted(name)} is there twice; give each arm a name of its own")
        if len(name) > MAX_ID:
            raise CatalogError(f"{quoted(name)} is longer than the limit of {MAX_ID} characters")
        arms[name] = {"id": name, "name": name}
    return Catalog(list(arms.values()), [], [], Source("names"))
