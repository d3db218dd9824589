"""A shop's export, whose rows of variants and images are merged into one arm for each product."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

from backend.catalog.availability import availability_column, read_availability
from backend.catalog.errors import quoted
from backend.catalog.labels import folded
from backend.catalog.notation import DecimalMark
from backend.catalog.numbers import proven_mark
from backend.catalog.table import Guess, Row, Values
from backend.catalog.vocabulary import is_price_name, words

_OF_A_VARIANT = re.compile(r"option|variant|variation|attribute|image|stock|inventory|store_view")
_SIGN_OF_A_SHOP = re.compile(r"option_?1.*|variant_(sku|price)|image_src|field_type")
_KINDS_OF_ROW = {"product", "variant", "sku", "rule", "image", "video"}
_MAGENTO_CHILD = re.compile(r"(?:^|[|,])sku=([^,|]+)")


class _Products(NamedTuple):
    """Rows with the same key are one product, which `parents` describe if it has any."""

    keys: list[str]
    parents: list[bool] | None = None
    id: Values | None = None
    # A row that names a store view has that store's price, maybe in another currency.
    views: Values | None = None
    # Texts in `id` that are another product's, so that the key must serve.
    taken: Collection[str] = ()


def merge_variants(columns: list[Values], decimal: DecimalMark | None) -> list[Row] | None:
    """The products' rows, or None if no row is a variant of another."""
    shapes = (_woocommerce, _magento, _bigcommerce, _squarespace, _by_handle, _by_group, _by_parent)
    products = next(filter(None, (shape(columns) for shape in shapes)), None)
    if products is None:
        return None
    groups: dict[str | int, list[int]] = {}
    for row, key in enumerate(products.keys):
        groups.setdefault(key or row, []).append(row)
    table, rows = columns[0].table, columns[0].rows
    if len(groups) == len(rows):
        return None

    prices = [values for values in columns if is_price_name(values.label)]
    marks = {values: proven_mark([values]) or decimal or "." for values in prices}
    merged, priced, stock = [], 0, availability_column(columns)
    for group in groups.values():
        head = next((row for row in group if products.parents and products.parents[row]), group[0])
        cells = list(rows[head].cells)
        if not any(values.texts[head].strip("0.,") for values in prices):
            variants = [row for row in group if not (products.views and products.views.texts[row])]
            for values, mark in marks.items():
                readings = ((values.readings[row], row) for row in variants if row != head)
                amounts = ((reading and reading.value(mark), row) for reading, row in readings)
                with suppress(ValueError):  # No variant has this price.
                    cells[values.column] = values.cells[min(a for a in amounts if a[0])[1]]
            priced += cells != rows[head].cells
        if stock:  # A product is on offer if any of its variants is.
            said = {read_availability(stock.texts[row]): row for row in group}
            cells[stock.column] = stock.cells[said.get(True, said.get(False, head))]
        if products.id and (not (own := products.id.texts[head]) or own in products.taken):
            cells[products.id.column] = products.keys[head]
        merged.append(Row(rows[head].line, cells))

    for values in columns:
        if values.filled and values not in prices and _OF_A_VARIANT.search(words(values.label)):
            table.declared[values.column] = Guess("payload", "differs between variants")
    detail = f"{len(rows):,} rows were merged into {len(merged):,} products"
    if products.id:
        table.declared[products.id.column] = Guess("id", "names the product")
        detail += f", one for each {quoted(products.id.label)}"
    detail += "; each is read from its " + ("own row" if products.parents else "first row")
    if priced:
        detail += f", and {priced:,} with no price took the lowest of their variants"
    table.warn("merged_variants", detail)
    return merged


def _called(columns: list[Values], pattern: str) -> Values | None:
    return next((v for v in columns if v.filled and re.fullmatch(pattern, words(v.label))), None)


def _woocommerce(columns: list[Values]) -> _Products | None:
    """A variation names its parent as `id:41` or by SKU. The header is in the shop's language."""
    kind = next((v for v in columns if any(_is_of_type(t, "variation") for t in v.filled)), None)
    if kind is None or kind is columns[-1]:
        return None
    parents = [not _is_of_type(text, "variation") for text in kind.texts]
    ids, skus = _called(columns, "id"), _called(columns, "sku") or columns[kind.column + 1]
    named = _called(columns, "parent(_id|_sku)?")
    owners: dict[str, int] = {}
    for row in (row for row, text in enumerate(kind.texts) if _is_of_type(text, "variable")):
        own_id = ids.texts[row] if ids else ""
        names = (f"id:{own_id}", skus.texts[row], own_id if named else "")
        owners |= dict.fromkeys(filter(None, names), row)
    links = named or max(columns, key=lambda v: _references(v, parents, owners) * (v is not skus))
    keys = [row if parents[row] else owners.get(text, row) for row, text in enumerate(links.texts)]
    return _Products(list(map(str, keys)), parents) if owners else None


def _is_of_type(text: str, kind: str) -> bool:
    """A type is followed by its flags, as in `variation, virtual`."""
    return folded(text[: len(kind)]) == kind


def _references(values: Values, parents: list[bool], owners: dict[str, int]) -> int:
    return sum(not own and text in owners for own, text in zip(parents, values.texts, strict=True))


def _magento(columns: list[Values]) -> _Products | None:
    """A configurable product lists its children, and each store view repeats a SKU."""
    skus, views = _called(columns, "sku"), _called(columns, "store_view_code")
    lists = _called(columns, "configurable_variations")
    if not skus or not (lists or views):
        return None
    pairs = zip(skus.texts, lists.texts if lists else (), strict=False)
    owners = {child: sku for sku, text in pairs for child in _MAGENTO_CHILD.findall(text)}
    parents = [s not in owners and not (views and views.texts[i]) for i, s in enumerate(skus.texts)]
    return _Products([owners.get(sku, sku) for sku in skus.texts], parents, skus, views)


def _bigcommerce(columns: list[Values]) -> _Products | None:
    """A product's row is followed by those of its variants, rules and images."""
    column = _called(columns, "item|item_type")
    kinds = [text.casefold() for text in column.texts] if column else [""]
    if kinds[0] != "product" or set(kinds) - _KINDS_OF_ROW or not _called(columns, ".*sku"):
        return None
    return _following([kind == "product" for kind in kinds], _called(columns, "(product_)?id"))


def _squarespace(columns: list[Values]) -> _Products | None:
    """Only a product's first row has a title."""
    titles = _called(columns, "title")
    if not titles or not any(words(v.label).endswith("_non_editable") for v in columns):
        return None
    return _following(list(map(bool, titles.texts)), _called(columns, "product_id_non_editable"))


def _following(starts: list[bool], ids: Values | None) -> _Products:
    whole = ids and all(text for text, start in zip(ids.texts, starts, strict=True) if start)
    return _Products(list(map(str, accumulate(map(int, starts)))), None, ids if whole else None)


def _by_handle(columns: list[Values]) -> _Products | None:
    """Shopify and Wix repeat the handle. Without their columns, a repeat must lack a title."""
    handles = _called(columns, "(url_|product_)?handle(_id)?")
    if not handles or "" in handles.texts or _variants_wanted(columns, handles):
        return None
    titles = _called(columns, "title|name") or handles
    titled = Counter(key for key, title in zip(handles.texts, titles.texts, strict=True) if title)
    shop = any(_SIGN_OF_A_SHOP.fullmatch(words(values.label)) for values in columns)
    if not shop and titled != Counter(set(handles.texts)):
        return None
    return _Products(handles.texts, None, handles)


def _by_group(columns: list[Values]) -> _Products | None:
    """A feed's variants share a group. A product that has none keeps its own id."""
    groups, ids = _called(columns, "item_?group_id|parent_sku"), _called(columns, "(item_)?id|sku")
    names_parent = groups and words(groups.label) == "parent_sku"
    if names_parent:
        ids = _called(columns, "sku") or _called(columns, "(item|seller|product)_sku")
    if not groups or not ids or _variants_wanted(columns, groups):
        return None
    keys = [group or own for group, own in zip(groups.texts, ids.texts, strict=True)]
    parents = [key == own for key, own in zip(keys, ids.texts, strict=True)]
    # Groups are numbered apart from items, so an item may have a group's id by chance.
    if not names_parent and (titles := _titles(columns)):
        first = {group: row for row, group in reversed(list(enumerate(groups.texts)))}
        lone = [(row, key) for row, key in enumerate(keys) if not groups.texts[row]]
        lone = [(row, key) for row, key in lone if key in first]
        if taken := {key for row, key in lone if not _alike(titles[row], titles[first[key]])}:
            own = {group: ids.texts[first[group]] for group in taken}
            keys = [own.get(group, key) for group, key in zip(groups.texts, keys, strict=True)]
            return _Products(keys, parents, groups, taken=taken)
    return _Products(keys, parents if set(groups.filled) & set(ids.texts) else None, groups)


def _by_parent(columns: list[Values]) -> _Products | None:
    """Shopware's variants have a parent's id. So have categories, but with names of their own."""
    links, ids = _called(columns, "parent_id"), _called(columns, "(product_)?id")
    priced = any(is_price_name(values.label) for values in columns)
    if not (links and ids and priced) or _variants_wanted(columns, ids):
        return None
    titles = dict(zip(ids.texts, _titles(columns), strict=False))
    children = [(own, to) for own, to in zip(ids.texts, links.texts, strict=True) if to in titles]
    named_so = children and all(_alike(titles[own], titles[to]) for own, to in children)
    if not (named_so or _called(columns, "product_number")):
        return None
    known = set(ids.filled)
    keys = [to if to in known else own for own, to in zip(ids.texts, links.texts, strict=True)]
    return _Products(keys, [to not in known for to in links.texts], ids)


def _titles(columns: list[Values]) -> list[str]:
    titles = _called(columns, "(item_|product_?)?(title|name)")
    return titles.texts if titles else []


def _alike(title: str, other: str) -> bool:
    """Whether one title only adds to the other, as `Tee S` does to `Tee`."""
    short, long = sorted((set(words(text).split("_")) - {""} for text in (title, other)), key=len)
    return short <= long


def _variants_wanted(columns: list[Values], key: Values) -> bool:
    """Whether the user chose an id that every row has for itself."""
    chosen = (values for values in columns if values.guess.role == "id" and values is not key)
    return any(len(set(values.filled)) == len(values.texts) for values in chosen)
