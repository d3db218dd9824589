"""Made-up feeds that say what is in stock, and newer files for an experiment."""

import pytest

from backend.catalog import CatalogError, Known, encode, read_catalog


def available(text, **options):
    return {arm["id"]: arm.get("available") for arm in read_catalog(text.encode(), **options).arms}


def known_from(text):
    arms = read_catalog(text.encode()).arms
    keys = {key for arm in arms for key in arm.get("payload", ())}
    return Known(encode([arm.get("features") for arm in arms]).columns, keys)


@pytest.mark.parametrize(
    ("header", "yes", "no"),
    [
        ("availability", "in_stock", "out_of_stock"),
        ("Availability", "Backorder", "Out of Stock"),
        ("offers.availability", "https://schema.org/InStock", "https://schema.org/SoldOut"),
        ("In stock?", "1", "0"),
        ("available", "TRUE", "FALSE"),
        ("stock_status", "instock", "outofstock"),
        ("inventory", "InStock", "OutOfStock"),
    ],
)
def test_each_way_of_saying_it(header, yes, no):
    text = f"id,{header}\na,{yes}\nb,{no}\nc,\n"
    assert available(text) == {"a": True, "b": False, "c": True}
    assert all(arm.keys() == {"id", "available"} for arm in read_catalog(text.encode()).arms)


def test_a_quantity_counts_only_if_chosen():
    text = "id,stock\na,3\nb,0\nc,-1\n"
    assert set(available(text).values()) == {None}
    assert available(text, roles={"stock": "availability"}) == {"a": True, "b": False, "c": False}


def test_a_product_is_available_if_any_variant_is():
    rows = [("1", "a", "out"), ("2", "a", "in"), ("3", "b", "out"), ("4", "b", "out")]
    items = "".join(
        f"<item><g:id>{sku}</g:id><g:item_group_id>{group}</g:item_group_id><g:availability>"
        f"{'in_stock' if stock == 'in' else 'out_of_stock'}</g:availability></item>"
        for sku, group, stock in rows
    )
    feed = f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel>{items}</channel></rss>'
    assert available(feed) == {"a": True, "b": False}


def test_an_unknown_word_is_named():
    catalog = read_catalog(b"id,availability\na,in stock\nb,soon\nc,sold out\n")
    assert "'soon' on line 3, which counts as available" in catalog.warnings[0].detail


def test_a_newer_file_keeps_the_roles_of_the_first():
    known = known_from("id,genre,shelf\na,war,A\nb,war,A\nc,noir,A\n")
    newer = read_catalog(b"id,genre,shelf,price\na,war,A,1\nd,war,B,2\ne,war,B,3\n", known=known)
    assert newer.arms[1] == {"id": "d", "features": {"genre": "war"}, "payload": {"shelf": "B"}}


def test_a_vector_of_another_length_is_left_out():
    known = known_from('id,price,embedding\na,1,"[0.1,0.2]"\nb,2,"[0.3,0.5]"\n')
    newer = read_catalog(b'id,price,embedding\na,1,"[0.1,2,3]"\nc,2,"[0.3,5,1]"\n', known=known)
    assert newer.arms[1]["features"] == {"price": 2}
    assert [warning.code for warning in newer.warnings] == ["missing_features"]


def test_rows_that_have_no_id_cannot_be_matched():
    text = "price,weight\n1,2\n3,5\n"
    with pytest.raises(CatalogError, match="cannot be matched"):
        read_catalog(text.encode(), known=known_from(text))
