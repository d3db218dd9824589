"""XML: Google Merchant's RSS and Atom feeds, and any other list of repeated elements."""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from backend.catalog.errors import CatalogError, listed, quoted
from backend.catalog.notation import looks_numeric
from backend.catalog.records import MAX_CONTAINERS, MAX_DEPTH, tabulate
from backend.catalog.table import Guess, Source, Table

_GOOGLE = "{http://base.google.com/ns/1.0}"
_ITEMS_OF_FEED = {"rss": "item", "RDF": "item", "feed": "entry"}


def read_feed(text: str, encoding: str | None) -> Table:
    if text.count("<") - text.count("</") + text.count('="') > MAX_CONTAINERS:
        raise CatalogError(f"the file has more than {MAX_CONTAINERS:,} XML elements and attributes")
    try:
        root = fromstring(text.lstrip())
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
    for item in _items(root, table):
        records.append(defaultdict(list))
        for path, value in _fields(item, (), 0):
            records[-1][".".join(path) or _local(item.tag)].append(value)
    lists = {name for record in records for name, own in record.items() if len(own) > 1}
    cells = ({k: own if k in lists else own[0] for k, own in r.items()} for r in records)
    tabulate(table, list(enumerate(cells, start=1)))
    for column, name in enumerate(table.names):
        # The prices of several variants or ways of shipping are neither tags nor a vector.
        texts = (text for record in records for text in record.get(name, ()))
        if name in lists and "." in name and all(map(looks_numeric, texts)):
            table.declared[column] = Guess("payload", "structured data")
    return table


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _items(root: Element, table: Table) -> list[Element]:
    """The outermost elements that are a feed's items, are called product, or else repeat."""
    known = _ITEMS_OF_FEED.get(_local(root.tag), "product")
    level, repeated = [root], dict[str, list[Element]]()
    for _ in range(MAX_DEPTH):
        level = [child for element in level for child in element]
        groups = defaultdict(list)
        for element in level:
            groups[_local(element.tag)].append(element)
        if any(map(len, found := groups.get(known.upper()) or groups.get(known, []))):
            return found
        repeated = repeated or {tag: own for tag, own in groups.items() if len(own) > 1}
    if not repeated or _local(root.tag) == "rss":
        raise CatalogError("the XML has no list of items, such as a <product> for each arm")
    chosen = max(repeated, key=lambda tag: sum(len(e) + len(e.attrib) for e in repeated[tag]))
    if others := [tag for tag in repeated if tag != chosen]:
        table.warn("other_keys", f"{quoted(chosen)} was read, and not {listed(others)}")
    return repeated[chosen]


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
