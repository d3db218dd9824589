"""XML: Google Merchant's RSS and Atom feeds, and any other list of repeated elements."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from xml.etree.ElementTree import Element, ParseError, XMLParser

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from backend.catalog.errors import CatalogError, listed, quoted
from backend.catalog.notation import looks_numeric
from backend.catalog.records import MAX_CONTAINERS, MAX_DEPTH, tabulate
from backend.catalog.room import Room
from backend.catalog.table import Guess, Source, Table

_GOOGLE = "{http://base.google.com/ns/1.0}"
_SLICE = 2**18  # so that other threads get their turns
_RANKS = {"product": 2, "item": 1, "offer": 1, "entry": 1}


def read_feed(text: str, encoding: str | None, room: Room) -> Table:
    if (parts := text.count("<") - text.count("</") + text.count('="')) > MAX_CONTAINERS:
        items = max(text.count(f"</{name}>") for name in _RANKS)
        raise CatalogError(
            f"the file has more than {MAX_CONTAINERS:,} XML elements and attributes: {parts:,}"
            + (f", in {items:,} items" if items else "")
        )
    try:
        root = _parse(text.lstrip())
    except ParseError as error:
        line = error.position[0] + text.count("\n", 0, text.index("<"))
        problem = f"not valid XML: {str(error).partition(':')[0]}; in text, write & as &amp;"
        raise CatalogError(f"line {line}: {problem}", line=line) from None
    except DefusedXmlException:
        raise CatalogError("the XML declares entities, which are not read; remove them") from None
    if any(_local(part.tag) in ("Worksheet", "body") for part in root):
        raise CatalogError("the XML is a document, not a list; save the table as xlsx or CSV")

    table = Table(Source("xml", encoding), unit="record")
    records: list[dict[str, list[str]]] = []
    found = _items(root, table)
    room.require(len(found))
    for item in found:
        records.append(defaultdict(list))
        for path, value in _fields(item, (), 0):
            records[-1][".".join(path) or _local(item.tag)].append(value)
    lists = {name for record in records for name, own in record.items() if len(own) > 1}
    cells = ({k: own if k in lists else own[0] for k, own in r.items()} for r in records)
    tabulate(table, list(enumerate(cells, start=1)), room)
    for column, name in enumerate(table.names):
        # The prices of several variants or ways of shipping are neither tags nor a vector.
        texts = (text for record in records for text in record.get(name, ()))
        if name in lists and "." in name and all(map(looks_numeric, texts)):
            table.declared[column] = Guess("payload", "structured data")
    return table


def _parse(text: str) -> Element:
    # The guarded parser is five times as slow, and has only entities to guard against.
    parser = DefusedXMLParser() if "<!ENTITY" in text else XMLParser()
    for start in range(0, len(text), _SLICE):
        parser.feed(text[start : start + _SLICE])
    root: Element = parser.close()
    return root


def _local(name: str) -> str:
    return name.rpartition("}")[2]


@dataclass
class _List:
    """The elements of one name in one place."""

    name: str
    elements: list[Element]

    @cached_property
    def fields(self) -> set[str]:
        return {name for e in self.elements for name in (*e.attrib, *(child.tag for child in e))}

    @cached_property
    def rank(self) -> int:
        """How surely the name says that these are arms. `<item id="7">Noir</item>` is a label."""
        whole = any(len(e) or (len(e.attrib) > 1 and not e.text) for e in self.elements)
        return _RANKS.get(self.name.casefold(), 0) * whole

    def only_groups(self, inner: "_List") -> bool:
        """Whether these are shelves for the inner list, and not records of which it is a detail."""
        if len(self.elements) == 1:
            return not self.rank or (bool(inner.rank) and len(self.fields) <= len(inner.fields))
        if self.rank or inner.rank == _RANKS["product"]:
            return not self.rank
        if inner.rank:
            return len(self.fields) <= len(inner.fields)
        return len(self.fields) <= 2 < len(inner.fields)  # a name and the list, at most


def _items(root: Element, table: Table) -> list[Element]:
    """The list that is named as products are, or else the one that holds most."""
    lists: dict[tuple[str, frozenset[str]], _List] = {}
    for found in _lists([root], MAX_DEPTH):
        # Products may stand under <men> and <women>, but an <item> may be a currency too.
        shape = frozenset(() if found.rank == _RANKS["product"] else found.fields)
        lists.setdefault((found.name, shape), _List(found.name, [])).elements += found.elements
    is_feed = _local(root.tag) in ("rss", "RDF", "feed")

    def merit(own: _List) -> tuple[int, int]:
        size = sum(len(e) + len(e.attrib) for e in own.elements)
        return own.rank * (is_feed or len(own.elements) > 1), size

    chosen = max(lists.values(), key=merit, default=None)
    if chosen is None or (_local(root.tag) == "rss" and not chosen.rank):
        raise CatalogError("the XML has no list of items, such as a <product> for each arm")
    others = [own for own in lists.values() if own is not chosen]
    # A feed repeats its own links and authors.
    if names := [own.name for own in others if own.rank or not (is_feed and chosen.rank)]:
        names = [f"other {name}" if name == chosen.name else name for name in names]
        table.warn("other_keys", f"{quoted(chosen.name)} was read, and not {listed(names)}")
    return chosen.elements


def _lists(parents: list[Element], levels: int) -> Iterator[_List]:
    """The outermost lists at any depth below these elements."""
    groups = defaultdict(list)
    for child in (child for parent in parents for child in parent):
        groups[_local(child.tag)].append(child)
    for own in starmap(_List, groups.items()):
        inner = list(_lists(own.elements, levels - 1)) if levels > 1 else []
        if any(map(own.only_groups, inner)):
            yield from inner
        elif own.rank or len(own.elements) > 1:
            yield own


def _fields(
    element: Element, path: tuple[str, ...], depth: int
) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text and attribute within an element, with the names that lead to it."""
    if depth > MAX_DEPTH:
        raise CatalogError(f"the XML is nested more than {MAX_DEPTH} levels deep")
    attributes = {_local(name): value for name, value in element.attrib.items()}
    if (element.text or "").strip() or (path and element.get("type") == "xhtml"):
        if (
            path
            and path[-1] in ("param", "field", "attribute", "property")
            and "name" in attributes
        ):
            path = (*path[:-1], attributes.pop("name"))
        yield path, "".join(element.itertext()).strip()
    else:
        # Where `id` and `g:id` both stand, Google's is the product's.
        tags = sorted((child.tag for child in element), key=lambda tag: _GOOGLE not in tag)
        kept = {_local(tag): tag for tag in reversed(tags)}
        attributes = {name: value for name, value in attributes.items() if name not in kept}
        for child in (child for child in element if kept[_local(child.tag)] == child.tag):
            yield from _fields(child, (*path, _local(child.tag)), depth + 1)
    yield from (((*path, name), value) for name, value in attributes.items() if name != "nil")
