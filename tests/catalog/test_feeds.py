"""Made-up products in XML."""

import pytest

from backend.catalog import CatalogError, read_catalog

GOOGLE = 'xmlns:g="http://base.google.com/ns/1.0"'
PRODUCTS = [("a", "Café & Co", 12, "Cups"), ("b", "Jug", 30, "Cups"), ("c", "Pot", 45, "Pots")]


def each(template):
    return "\n".join(template.format(*product) for product in PRODUCTS).replace(" & ", " &amp; ")


FIELDS = "<id>{}</id><name>{}</name><price>{}</price><kind>{}</kind>"
PLAIN = f"<cups>{each(f'<cup>{FIELDS}</cup>')}</cups>"
MERCHANT = "<g:id>{0}</g:id><title>{1}</title><g:price>{2}.00 USD</g:price><g:kind>{3}</g:kind>"
SHIPPING = "<g:shipping><g:country>US</g:country><g:price>{2}.50 USD</g:price></g:shipping>"
FEEDS = {
    "rss": f'<?xml version="1.0"?><rss {GOOGLE}><channel><title>Shop</title>'
    + each(f"<item>{MERCHANT}{SHIPPING * 2}<description><![CDATA[<b>x</b>]]></description></item>")
    + "</channel></rss>",
    "atom": f'<feed xmlns="http://www.w3.org/2005/Atom" {GOOGLE}><link href="a"/><link href="b"/>'
    + each(f'<entry><id>tag:{{2}}</id><link href="https://a.test/{{0}}"/>{MERCHANT}</entry>')
    + "</feed>",
    "plain": PLAIN,
    "after a blank line": f'\n<?xml version="1.0"?>{PLAIN}',
    "attributes": "<rows>" + each('<row id="{}" name="{}" price="{}" kind="{}"/>') + "</rows>",
    "named fields": "<table>"
    + each('<row id="{}"><name>{}</name><price>{}</price><field name="kind">{}</field></row>')
    + "</table>",
    "in groups": "<shop>" + each(f"<group><product>{FIELDS}</product></group>") + "</shop>",
    "beside categories": '<!DOCTYPE shop SYSTEM "shops.dtd"><shop><categories>'
    + '<category id="1">A</category>' * 5
    + f"</categories><offers>{each(f'<offer>{FIELDS}</offer>')}</offers></shop>",
    "utf-16": f'<?xml version="1.0" encoding="UTF-16"?>{PLAIN}'.encode("utf-16"),
    "declared encoding": f'<?xml version="1.0" encoding="macintosh"?>{PLAIN}'.encode("macintosh"),
}


@pytest.mark.parametrize("shape", FEEDS)
def test_every_shape_gives_the_same_arms(shape):
    data = FEEDS[shape]
    arms = read_catalog(data.encode() if isinstance(data, str) else data).arms
    assert [(arm["id"], arm["name"], *arm["features"].values()) for arm in arms] == PRODUCTS


def test_repeated_elements_are_tags():
    genres = ["<genre>War</genre><genre>Noir, French</genre>", "<genre>War</genre>", ""]
    films = (f'<film id="{n}"><genres>{own}</genres></film>' for n, own in enumerate(genres))
    arms = read_catalog(f"<films>{''.join(films)}</films>".encode()).arms
    assert [arm["features"]["genres.genre"] for arm in arms] == [
        ["War", "Noir, French"],
        ["War"],
        [],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n" + PLAIN.replace("Jug", "J & g"), "line 3: not valid XML"),
        (PLAIN[:-3], "not valid XML"),
        (f'<!DOCTYPE cups [<!ENTITY shop "Shop">]>{PLAIN}', "declares entities"),
        (PLAIN.replace("<id>b", "<id>a"), "record 2: 'a' .* repeats the id on record 1"),
        ("<rss><channel><title>Shop</title><link/><link/></channel></rss>", "no list of items"),
        (f"<feed><link/><link/><entry>{FIELDS}</entry></feed>", "only one arm"),
        ("<Workbook><Worksheet/><Worksheet/></Workbook>", "a document, not a list"),
        (PLAIN.replace("Jug", "<a>" * 5000 + "</a>" * 5000), "nested more than 20"),
        ("<a>" + "<b/>" * 1_000_000 + "</a>", "more than 1,000,000 XML elements"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(CatalogError, match=cause):
        read_catalog(text.encode())


def many(tag, fields=FIELDS):
    return each(f"<{tag}>{fields}</{tag}>")


RATES = '<rate id="EUR" is="1"/><rate id="USD" is="2"/>'
KINDS = "<Kind><Id>1</Id><Name>A</Name></Kind>" * 9
OFFERS = "<seller>A</seller><offer><shop>A</shop><fee>1</fee></offer>"


@pytest.mark.parametrize(
    ("inner", "unread"),
    [
        (f"{RATES}<all><items>{many('item')}</items></all>", "rate"),
        (f"{RATES}<all><cups>{many('cup')}</cups></all>", "rate"),
        (f"<Kinds>{KINDS}</Kinds><Products>{many('Product')}</Products>", "Kind"),
        (f"<a>{RATES.replace('rate', 'item')}</a><b>{many('item')}</b>", "other item"),
        (many("offer", FIELDS + "<product><brand>A</brand></product>"), None),
        (many("cup", FIELDS + OFFERS), None),
        (each(f'<shelf name="A"><item>{FIELDS}</item></shelf>'), None),
        (each(f'<shelf name="A"><cup>{FIELDS}</cup></shelf>'), None),
        ("<men>" + many("product").replace("\n", "</men><women>", 1) + "</women>", None),
    ],
    ids=range(9),
)
def test_the_products_are_read_and_other_lists_named(inner, unread):
    catalog = read_catalog(f"<shop>{inner}</shop>".encode())
    assert [(arm["id"], arm["name"], *arm["features"].values()) for arm in catalog.arms] == PRODUCTS
    named = [w.detail.partition("not ")[2] for w in catalog.warnings if w.code == "other_keys"]
    assert named == ([f"'{unread}'"] if unread else [])
