"""Made-up products, in the shapes that shops export."""

import pytest

from backend.catalog import CatalogError, read_catalog

SHOPIFY = """Handle,Title,Option1 Value,Variant SKU,Variant Price,Variant Compare At Price
mug,Mug,38,mug-s,12.00,
mug,,40,mug-l,9.00,15.00
jug,Jug,Default Title,jug-1,30.00,
pot,Pot,42,pot-1,45.00,
"""
WOOCOMMERCE = """ID,Type,SKU,Name,Published,Regular price,Parent
3,"variation, virtual",,Mug - L,1,14,id:1
1,variable,mug,Mug,1,,
2,variation,mug-s,Mug - S,1,12,mug
4,simple,jug,Jug,1,30,
5,variable,,Pot,1,,
6,variation,,Pot - S,1,100,id:5
7,variation,,Pot - L,1,45,id:5
"""
FEED = """id,item_group_id,title,price
m1,mug,Mug,12.00 EUR
m2,mug,Mug,14.00 EUR
jug,,Jug,30.00 EUR
p1,pot,Pot,45.00 EUR
"""
HANDLES = ["mug", "jug", "pot"]
EXPORTS = {
    "shopify": (HANDLES, SHOPIFY + "pot,,,,,\n"),
    "shopify, later header": (
        HANDLES,
        "Title,URL handle,SKU,Option1 value,Price\nMug,mug,m1,S,12\nMug,mug,m2,L,14\n"
        "Jug,jug,,,30\nPot,pot,p1,S,45\n",
    ),
    "shopify, cut down": (
        HANDLES,
        "Handle,Title,Price\nmug,Mug,12\nmug,,14\njug,Jug,30\npot,Pot,45\n",
    ),
    "woocommerce": (["1", "4", "5"], WOOCOMMERCE),
    "woocommerce, capitalised": (["1", "4", "5"], WOOCOMMERCE.replace("varia", "Varia")),
    "woocommerce in German": (
        ["1", "4", "5"],
        WOOCOMMERCE.replace("Type,SKU", "Typ,Artikelnummer")
        .replace("Regular price,Parent", "Regulärer Preis,Übergeordnetes Produkt")
        .replace(",100,", ',"1.100,50",'),
    ),
    "magento": (
        HANDLES,
        "sku,store_view_code,product_type,name,price,configurable_variations\n"
        "mug-s,,simple,Mug S,12.000000,\nmug-l,,simple,Mug L,14.000000,\n"
        'mug,,configurable,Mug,0.000000,"sku=mug-s,size=S|sku=mug-l,size=L"\n'
        "mug,de,configurable,Becher,5.000000,\nmug-s,de,simple,Becher S,4.000000,\n"
        "jug,,simple,Jug,30.000000,\njug,de,simple,Krug,,\npot,,simple,Pot,45.000000,\n",
    ),
    "bigcommerce": (
        ["7", "8", "9"],
        "Item,ID,Name,SKU,Price\nProduct,7,Mug,mug,12\nVariant,8,,mug-l,14\nImage,9,,,\n"
        "Product,8,Jug,jug,30\nVideo,,,,\nProduct,9,Pot,pot,45\n",
    ),
    "bigcommerce, earlier header": (
        ["7", "8", "9"],
        "Item Type,Product ID,Product Name,Product Code/SKU,Price\nProduct,7,Mug,mug,12\n"
        "  SKU,70,[RB]Size=L,mug-l,\n  Rule,71,,mug-l,[ADD]2\n"
        "Product,8,Jug,,30\nProduct,9,Pot,,45\n",
    ),
    "wix": (
        HANDLES,
        "handleId,fieldType,name,sku,price,inventory\nmug,Product,Mug,,12,InStock\n"
        "mug,Variant,,mug-l,,4\njug,Product,Jug,j,30,5\npot,Product,Pot,p,45,7\n",
    ),
    "squarespace": (
        ["a1", "b2", "c3"],
        "Product ID [Non Editable],Variant ID [Non Editable],Title,SKU,Price,Stock\n"
        "a1,v1,Mug,S1,12.00,Unlimited\n,v2,,S2,14.00,3\nb2,v3,Jug,S3,30.00,4\nc3,v4,Pot,S4,45.00,9\n",
    ),
    "merchant feed": (HANDLES, FEED),
    "merchant feed with a parent": (HANDLES, FEED.replace("m1,mug,Mug,", "mug,,Mug,")),
    "an item with a group's id": (["m1", "mug", "pot"], FEED.replace("jug,,", "mug,,")),
    "amazon": (
        HANDLES,
        "item_sku,item_name,parent_sku,standard_price\nmug,Mug,,\nm1,Mug S,mug,12\n"
        "m2,Mug L,mug,14\njug,Jug,,30\npot,Pot,,45\n",
    ),
    "shopware": (
        HANDLES,
        "id;parent_id;product_number;name;price_gross\nm1;mug;S1.1;Large;14\nmug;;S1;Mug;12\n"
        "jug;;S2;Jug;30\npot;;S3;Pot;45\n",
    ),
    "parent id": (
        HANDLES,
        "id,parent_id,name,price\nmug,,Mug,\nm1,mug,Mug S,12\nm2,mug,,14\n"
        "jug,,Jug,30\npot,,Pot,45\n",
    ),
    "parent sku": (
        HANDLES,
        "sku,parent_sku,name,price\nm1,mug,Mug S,12\nmug,,Mug,\njug,,Jug,30\npot,,Pot,45\n",
    ),
}


@pytest.mark.parametrize("shop", EXPORTS)
def test_a_product_is_one_arm_and_a_note_says_so(shop):
    ids, text = EXPORTS[shop]
    catalog = read_catalog(text.encode())
    assert [arm["id"] for arm in catalog.arms] == ids
    assert [arm["name"] for arm in catalog.arms] == ["Mug", "Jug", "Pot"]
    price = next(column.key for column in catalog.columns if column.role == "number")
    assert [arm["features"][price] for arm in catalog.arms] == [12, 30, 45]
    assert "merged into 3 products" in catalog.warnings[0].detail

    roles = {column.name: column.role for column in catalog.columns}
    assert read_catalog(text.encode(), roles=roles).arms == catalog.arms


def test_the_note_says_when_a_price_is_a_variants():
    assert (
        "2 with no price took the lowest" in read_catalog(WOOCOMMERCE.encode()).warnings[0].detail
    )


@pytest.mark.parametrize(("text", "column"), [(SHOPIFY, "Variant SKU"), (FEED, "id")])
def test_choosing_the_variants_own_id_makes_each_an_arm(text, column):
    assert len(read_catalog(text.encode(), id=column).arms) == 4


def test_a_variation_whose_parent_is_not_in_the_file_stays():
    text = WOOCOMMERCE + "9,variation,,Cup - S,1,5,id:8\n"
    assert read_catalog(text.encode()).arms[-1]["name"] == "Cup - S"


def test_the_limit_on_arms_counts_products():
    rows = (f"p{n // 3},{'' if n % 3 else f'P{n}'},{n}\n" for n in range(10_200))
    assert len(read_catalog(("Handle,Title,Price\n" + "".join(rows)).encode()).arms) == 3_400


@pytest.mark.parametrize(
    "text",
    [
        "variant_id,name,handle\n1,Oak,brass\n2,Ash,brass\n3,Elm,steel\n",
        "id,name,item_type\n1,Oak,product\n2,Ash,video\n3,Elm,image\n",
        "id,name,parent_id\n1,Hats,\n2,Caps,1\n3,Berets,1\n",
        "id,name,parent_id,price\n1,Hats,,5\n2,Caps,1,7\n3,Berets,1,9\n",
        "id,name,words\n1,control,3\n2,variation 1,4\n3,variation 2,5\n",
    ],
)
def test_other_tables_are_not_merged(text):
    assert len(read_catalog(text.encode()).arms) == 3


def test_two_products_with_one_handle_are_refused():
    with pytest.raises(CatalogError, match="repeats the id"):
        read_catalog(b"handle,title\nmug,Mug\njug,Jug\nmug,Other mug\n")
