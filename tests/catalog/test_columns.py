"""What each column becomes, and how a user overrules it."""

import csv
import io
import json

import numpy as np
import pytest

from backend.catalog import CatalogError, ColumnsError, encode, parse_roles, read_catalog
from tests.support.data import shared_data


def one_column(cells, name="x", separator=",", **options):
    text = io.StringIO()
    rows = [("id", "name", name), *((f"a{n}", f"A{n}", cell) for n, cell in enumerate(cells))]
    csv.writer(text, delimiter=separator).writerows(rows)
    return read_catalog(text.getvalue().encode(), **options)


def values(catalog, key="x"):
    return [arm.get("features", {}).get(key) for arm in catalog.arms]


def codes(catalog):
    return {warning.code for warning in catalog.warnings}


def roles(catalog):
    return {column.name: column.role for column in catalog.columns}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1.234", "5"], [1.234, 5]),
        (["1,234.5", "1,200"], [1234.5, 1200]),
        (["1.234,5", "1.200"], [1234.5, 1200]),
        (["0,125", "1,200"], [0.125, 1.2]),
        (["1\u202f234,5", "12"], [1234.5, 12]),
        (["1'234.50", "12,34,567"], [1234.5, 1234567]),
        (["−3.5", "(2)", "4-", "+.5"], [-3.5, -2, -4, 0.5]),
        (["1.250E+01", "2e-3"], [12.5, 0.002]),
        (["$5", "-$1,299.00", "0"], [5, -1299, 0]),
        (["5,50 €", "12 €"], [5.5, 12]),
        (["5%", "50 %"], [0.05, 0.5]),
        (["1 day", "3 days"], [1, 3]),
        (["１２", "3"], [12, 3]),
        (["1", "", "n/a", "NaN", "#DIV/0!", "-", "2.5"], [1, *[None] * 5, 2.5]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    catalog = one_column(cells)
    assert values(catalog) == numbers
    assert ("missing_values" in codes(catalog)) == (None in numbers)


def test_an_ambiguous_number_is_never_guessed_in_silence():
    with pytest.raises(CatalogError, match=r"line 3: '1\.234' .* could be 1\.234 or 1234"):
        one_column(["5", "1.234"], separator=";")
    assert values(one_column(["5", "1.234"], separator=";", decimal=",")) == [5, 1234]
    assert values(one_column(["5", "1.234"], separator=";", decimal=".")) == [5, 1.234]

    catalog = one_column(["5", "1,234"])
    assert values(catalog) == [5, 1234]
    assert "ambiguous_number" in codes(catalog)


def test_another_column_can_settle_the_decimal_mark():
    assert values(read_catalog(b"id;x;y\na;1.234;0,5\nb;5;2\n")) == [1234, 5]


def test_a_number_stored_as_one_is_not_ambiguous():
    data = json.dumps([{"id": "a", "x": 1.234, "y": "0,5"}, {"id": "b", "x": 5, "y": "2"}])
    assert values(read_catalog(data.encode())) == [1.234, 5]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", "2", "about 3"], "line 4: 'about 3' in column 'x' is not a number"),
        (["1.5", "2,5", "3"], "line 3: '2,5' .* decimal mark, as on line 2"),
        (["1", "inf", "3"], "line 3: 'inf' .* not a finite number"),
        (["1", "1e60", "3"], "line 3: '1e60' .* beyond the limit"),
        (["0.1 0.2", "0.3 0.4", "0.5 0.6 0.7"], "line 4: .* has 3 numbers, but line 2 has 2"),
        (["[1, 2]", "", "[3, 4]"], "line 3: the empty cell .* not a list of numbers"),
    ],
)
def test_a_bad_cell_is_refused_with_its_line(cells, cause):
    with pytest.raises(CatalogError, match=cause):
        one_column(cells)


@pytest.mark.parametrize(
    ("name", "cells", "role", "warning"),
    [
        ("x", ["red", "blue", "red"], "category", None),
        ("x", ["Austin, TX", "Dallas, TX", "Austin, TX", "Reno, NV"], "category", None),
        ("x", ["on sale", "", "on sale"], "category", "missing_values"),
        ("x", ["red", "blue", "green"], "payload", None),
        ("x", ["red", "red", "red"], "payload", None),
        ("x", ["", "", ""], "ignored", None),
        ("x", ["https://a.test/1", "https://a.test/1", "/2"], "payload", None),
        ("x", ["a.png", "a.png", "b.png"], "payload", None),
        ("x", ["2024-01-31", "31/01/2024", "31/01/2024"], "payload", None),
        ("released", ["45000", "45001", "45000"], "payload", None),
        ("x", [f"A tale of {n} cities, told well, and at length" for n in "ABB"], "payload", None),
        ("description", ["Good", "Good", "Bad", "Bad"], "payload", None),
        ("imdbId", ["114709", "113497", "113228"], "payload", None),
        ("ISBN-13", ["9780439023481", "9780439554930", "x"], "payload", None),
        ("paid", ["1", "5", "3"], "number", None),
        ("brand_id", ["17", "4", "17", "4"], "category", "looks_like_code"),
        ("zip", ["10115", "80331", "10115"], "category", "looks_like_code"),
        ("x", ["01067", "80331", "10115"], "payload", "looks_like_code"),
        ("x", ["4006381333931", "4006381333948"], "payload", "looks_like_code"),
        ("rank", ["1", "2", "3", "4", "5"], "number", "looks_like_code"),
        ("x", ["12", "PG", "15", "PG", "12", "15"], "category", "mixed_values"),
        ("x", ["512 GB", "1 TB", "512 GB"], "category", "mixed_values"),
        ("x", ["500", "1.2k", "700"], "payload", "mixed_values"),
        ("x", ["$5", "€6", "$7"], "payload", "mixed_values"),
    ],
)
def test_the_role_of_a_column(name, cells, role, warning):
    catalog = one_column(cells, name)
    assert roles(catalog)[name] == role
    assert codes(catalog) - {"twins", "no_features", "no_saving"} == {warning} - {None}


@pytest.mark.parametrize(
    "cells",
    [
        ["a|b", "b", ""],
        ["a | b|", "b|b", ""],
        ["a, b", "b", ""],
        ["a;b", "b", ""],
        ['["a", "b"]', '["b"]', "[]"],
        ["['a', 'b']", "['b']", "[]"],
    ],
)
def test_tags(cells):
    assert values(one_column(cells)) == [["a", "b"], ["b"], []]


@pytest.mark.parametrize(
    "cells",
    [
        ["[0.5, -1]", "[2, 3e0]"],
        ["[ 0.5 -1. ]", "[2. 3.]"],
        ["0.5,-1", "2,3.0"],
        ["0,5;-1", "2;3"],
        ["0.5|-1", "2|3"],
    ],
)
def test_a_lone_vector_is_used_as_given(cells):
    assert [arm["features"] for arm in one_column(cells).arms] == [[0.5, -1], [2, 3]]


def test_a_vector_beside_other_features_becomes_named_numbers():
    catalog = read_catalog(b"id,embedding,price\na,1 2,5\nb,3 4,6\n")
    assert catalog.arms[0]["features"] == {"embedding[0]": 1, "embedding[1]": 2, "price": 5}


def test_spellings_of_one_label_are_merged_and_na_is_a_label():
    catalog = one_column(["EU", "eu", "EU.", "EU", "NA", "NA"])
    assert values(catalog) == ["EU"] * 4 + ["NA"] * 2
    assert "merged_labels" in codes(catalog)
    assert values(one_column(["TRUE", "false", "Yes"])) == [True, False, True]


@pytest.mark.parametrize(
    "arms",
    [
        [{"id": "a", "features": [1.0], "payload": "x"}, {"id": "b", "features": [0.0]}],
        [
            {"id": "a", "features": {"name": "x", "zip": 10115}, "payload": {"imageUrl": [1, {}]}},
            {"id": "b", "name": "B", "features": {"name": "y", "zip": 80331}},
        ],
    ],
)
def test_arms_in_the_form_of_the_api_come_back_as_they_are(arms):
    assert read_catalog(json.dumps(arms).encode()).arms == arms


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("brand_id,movieId,x\n1,10,5\n1,20,6\n", ["10", "20"]),
        ("product_id,SKU\n1,S\n2,M\n", ["S", "M"]),
        (",x\nm1,5\nm2,7\n", ["m1", "m2"]),
        ("Artikelnummer;Preis\n4711;5\n4712;7\n", ["4711", "4712"]),
        ("price,title\n5,Up\n7,Heat\n", ["Up", "Heat"]),
        ("width,height\n5,3\n7,4\n", ["1", "2"]),
    ],
)
def test_the_id_column_is_found(content, ids):
    assert [arm["id"] for arm in read_catalog(content.encode()).arms] == ids


def test_headlines_that_repeat_are_a_feature_and_not_names():
    text = "id,headline,colour\n1,Save,red\n2,Save,blue\n3,Go on,red\n4,Go\u00a0on,blue\n"
    catalog = read_catalog(text.encode())
    assert catalog.arms[0] == {"id": "1", "features": {"headline": "Save", "colour": "red"}}


def test_a_repeated_id_is_not_dodged_by_taking_another_column():
    with pytest.raises(CatalogError, match="line 4"):
        read_catalog(b"movie_id,imdb_id\n1,a\n2,b\n2,c\n")


SHOP = b"id,Ref,Name,Unit Price,size,colour\n1,x,Cap,5,38,red\n2,y,Hat,7,40,blue\n"


def test_the_user_picks_the_id_the_name_and_the_features():
    catalog = read_catalog(SHOP, id="ref", name="ID", features=["unit_price,Colour"])
    assert catalog.arms[0] == {
        "id": "x",
        "name": "1",
        "features": {"unit_price": 5, "colour": "red"},
        "payload": {"name": "Cap", "size": "38"},
    }
    assert "no_features" in codes(read_catalog(SHOP, features=[""]))


def test_the_user_sets_any_role():
    chosen = parse_roles(["size=category", "colour=Tags", "Unit Price=payload", "ref=ignored"])
    assert read_catalog(SHOP, roles=chosen).arms[0] == {
        "id": "1",
        "name": "Cap",
        "features": {"size": "38", "colour": ["red"]},
        "payload": {"unit_price": "5"},
    }


def test_the_reported_roles_can_be_sent_back_unchanged():
    catalog = read_catalog(shared_data("catalogs/obd-item_context.csv").read_bytes())
    again = read_catalog(
        shared_data("catalogs/obd-item_context.csv").read_bytes(), roles=roles(catalog)
    )
    assert again.arms == catalog.arms


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"id": "sku"}, "no column 'sku'; the file has 'id', 'Ref'"),
        ({"features": ["weight"]}, "no column 'weight'"),
        ({"roles": {"size": "huge"}}, "'huge' is not a role"),
        ({"roles": {"size": "id"}, "id": "ref"}, "only one column can be the id"),
        ({"roles": {"colour": "number"}}, "line 2: 'red' .* not a number"),
    ],
)
def test_a_wrong_choice_is_explained(options, cause):
    with pytest.raises(CatalogError, match=cause):
        read_catalog(SHOP, **options)


def test_warnings_about_twins_and_features_that_save_nothing():
    assert codes(one_column(["5", "7", "9"])) == set()
    assert codes(one_column(["5", "7", "7"])) == {"twins"}
    assert codes(one_column(["5", "7"])) == {"no_saving"}


def test_labels_beyond_the_limits_are_set_aside_unless_asked_for():
    cells = [f"brand {n % 600}" for n in range(2000)]
    catalog = one_column(cells)
    assert roles(catalog)["x"] == "payload"
    assert "too_many_labels" in codes(catalog)
    with pytest.raises(CatalogError, match="over the limit"):
        one_column(cells, features=["x"])


def test_text_too_long_for_a_payload_is_left_out_with_a_warning():
    catalog = one_column(["word " * 5000, "short"], "description")
    assert [arm.get("payload") for arm in catalog.arms] == [None, {"description": "short"}]
    assert "shortened" in codes(catalog)


@pytest.mark.parametrize(
    ("name", "arms", "rank"),
    [("movies", 100, 22), ("movies-latent", 100, 11), ("headlines", 90, 26), ("cars", 80, 6)],
)
def test_real_data_sets_have_their_known_ranks(name, arms, rank):
    catalog = read_catalog((shared_data(name) / "arms.csv").read_bytes())
    matrix = encode([arm["features"] for arm in catalog.arms]).matrix
    assert (len(matrix), np.linalg.matrix_rank(matrix)) == (arms, rank)


def test_publishers_catalogs():
    folder = shared_data("catalogs")
    books = read_catalog((folder / "goodbooks-sample-books.csv").read_bytes())
    assert len(books.arms) == 99
    assert (roles(books)["book_id"], roles(books)["title"]) == ("id", "name")
    further = ("work_id", "isbn", "isbn13", "image_url", "original_title")
    assert {roles(books)[name] for name in further} == {"payload"}

    items = read_catalog((folder / "obd-item_context.csv").read_bytes())
    assert len(items.arms) == 80
    assert list(roles(items).values()) == ["ignored", "id", "number", *["category"] * 3]

    films = (folder / "movietweetings-movies.dat").read_bytes()
    with pytest.raises(CatalogError, match=r"no header.*10,506 rows, over the limit of 10,000"):
        read_catalog(films)
    mended = b"\n".join([b"id::name::tags", *films.splitlines()[:10_000]])
    first = read_catalog(mended).arms[0]
    assert (first["id"], first["features"]) == ("0002844", {"tags": ["Crime", "Drama"]})


@pytest.mark.parametrize(
    ("name", "cells", "first"),
    [
        ("genre_ids", ["28,12", "18,35", "28,35", "18"], ["28", "12"]),
        ("genre_ids", ["[28, 12]", "[18, 35]", "[28, 35]"], ["28", "12"]),
        ("genre", ["28,12", "18,35", "28,35", "18"], ["28", "12"]),
        ("sizes", ["38|39", "39|40", "40|41"], ["38", "39"]),
        ("genre", ["War, Comedy", "Drama", "War, Crime, Noir", "Music, Comedy"], ["War", "Comedy"]),
        ("mood", ["funny; dark", "dark; slow", "slow; funny", "fast; dark"], ["funny", "dark"]),
        ("num_tags", ["1,200.5", "3,400", "12"], 1200.5),
        ("Note", ["4,5", "3,9", "4,1"], 4.5),
        ("comments", ["12", "0", "340"], 12),
    ],
)
def test_a_column_is_read_by_its_name_and_its_cells_together(name, cells, first):
    assert values(one_column(cells, name), name.lower())[0] == first


def test_whole_numbers_that_may_be_tags_are_a_vector_only_with_a_warning():
    assert "looks_like_code" in codes(one_column(["3|17", "4|17", "3|9"]))
    assert "looks_like_code" not in codes(one_column(["1|0", "0|1", "1|1"]))


@pytest.mark.parametrize("name", ["Item Number", "Model No.", "Part #", "Art.-Nr."])
def test_a_serial_number_is_not_an_amount(name):
    catalog = one_column(["48213", "90417", "11873"], name)
    assert roles(catalog)[name] == "payload"
    assert "looks_like_code" in codes(catalog)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("cert", ["18", "15", "U", "15", "12"]),
        ("age", ["18", "15", "PG", "PG", "U", "15", "18", "15", "18", "15"]),
    ],
)
def test_a_rare_word_on_a_scale_of_numbers_and_words_is_a_label(name, cells):
    catalog = one_column(cells, name)
    assert values(catalog, name) == cells
    assert "mixed_values" in codes(catalog)


def test_rows_of_totals_and_averages_are_not_arms():
    catalog = read_catalog(b"name,price\nLamp,3\nDesk,4\nRug,5\nTotal,12\nAverage,4\n")
    assert [arm["id"] for arm in catalog.arms] == ["Lamp", "Desk", "Rug"]
    assert "skipped_rows" in codes(catalog)


@pytest.mark.parametrize("name", ["genre", "genres"])
def test_genres_that_are_already_encoded_stay_a_vector(name):
    catalog = one_column(["[1, 0, 1]", "[0, 1, 0]", "[0, 1, 1]"], name)
    assert catalog.arms[0]["features"] == [1, 0, 1]


def test_a_running_time_is_not_a_name():
    catalog = read_catalog(b"film,year,runtime\nFerry,1979,1h 57m\nMoons,1995,2h 50m\n")
    assert roles(catalog) == {"film": "id", "year": "number", "runtime": "payload"}


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["49,-", "19,95", "1.299,-", "5,–", "7,--"], [49, 19.95, 1299, 5, 7]),
        (["Fr. 49.–", "Fr. 1'299.50", "Fr. 1’300.—"], [49, 1299.5, 1300]),
        (["€ 49,-", "1.299,- €", "€ 5,="], [49, 1299, 5]),
        (["Rs. 499/-", "Rs. 1,299/-"], [499, 1299]),
        (["-,99 €", "49,00 € *"], [0.99, 49]),
        (["49:-", "1 299:-"], [49, 1299]),
        (["1 299,00 kr", "kr. 49,50", "kr 99,-"], [1299, 49.5, 99]),
        (["₹1,29,999", "₹499"], [129999, 499]),
        (["Rs.499", "Rs. 1,29,999.50"], [499, 129999.5]),
        (["R$ 1.299,90", "R$49,90"], [1299.9, 49.9]),
        (["R 1 299.00", "R49.50"], [1299, 49.5]),
        (["¥1,200", "￥９８０"], [1200, 980]),
        (["1,200円", "15,000円"], [1200, 15000]),
        (["Rp15.000", "Rp 250.000"], [15000, 250000]),
        (["250.000₫", "1.250.000₫"], [250000, 1250000]),
        (["1 299,99 zł", "49 zł"], [1299.99, 49]),
        (["1 299,- Kč", "49 Kč"], [1299, 49]),
        (["1 299 руб.", "49 руб"], [1299, 49]),
        (["12€50", "8 €"], [12.5, 8]),
        (["19,99 $ CA", "5 $ CA"], [19.99, 5]),
        (["$19.99 USD", "$5 USD"], [19.99, 5]),
        (["BRL 12.50", "7"], [12.5, 7]),
        (["S/. 12.50", "S/ 7"], [12.5, 7]),
        (["١٬٢٩٩٫٥", "٤٩"], [1299.5, 49]),
        (["1.299", "499"], [1299, 499]),
        (["1,299", "499"], [1299, 499]),
        (["49,50-", "3"], [-49.5, 3]),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_prices_as_each_country_writes_them(cells, numbers, separator):
    assert values(one_column(cells, "price", separator), "price") == numbers


def test_prices_that_cannot_be_read_are_not_set_aside_in_silence():
    assert "mixed_values" in codes(one_column(["from $5", "from $7"], "price"))


def test_labels_that_resemble_prices_stay_labels():
    assert values(one_column(["R1", "R2", "R1"])) == ["R1", "R2", "R1"]


@pytest.mark.parametrize(("name", "first"), [("Preis", 1299), ("reviews", 1.299)])
@pytest.mark.parametrize(("cell", "rating"), [("1.299", "4.5"), ("1,299", "4,5")])
def test_another_column_does_not_make_a_fraction_of_thousands_in_silence(name, first, cell, rating):
    data = f"id;{name};rating\na;{cell};{rating}\nb;499;3\n".encode()
    catalog = read_catalog(data)
    assert values(catalog, name.lower()) == [first, 499]
    detail = catalog.warnings[0].detail
    assert all(part in detail for part in (name, "1299", "1.299"))

    chosen = read_catalog(data, decimal="," if "." in cell else ".")
    assert list(chosen.arms[0]["features"].values()) == [1299, 4.5]
    assert "ambiguous_number" not in codes(chosen)


def test_a_price_that_may_be_of_fuel_is_a_question():
    with pytest.raises(CatalogError, match=r"could be 1\.299 or 1299"):
        one_column(["1.299 €", "1.459 €"])


@pytest.mark.parametrize(
    "cells",
    [
        ['[{"id": 1, "name": "Café, bar"}, {"id": 2, "name": "b"}]', '[{"name": "b"}]', "[]"],
        ["[{'id': 1, 'name': 'Café, bar'}, {'name': 'b', 'x': None}]", "[{'name': 'b'}]", ""],
        ['[\n {\n  "label": "Café, bar"\n },\n {"tagName": "b"}\n]', '[{"value": "b"}]', ""],
        ['["Caf\\u00e9, bar", "b", null]', '["b"]', "[]"],
        ["['Café, bar', \"b\"]", "['b']", "[]"],
        ["['Café, bar' 'b']", "['b']", "[]"],
        ["('Café, bar', 'b')", "('b',)", "()"],
        ['c("Café, bar", "b")', "b", ""],
        ['"Café, bar","b"', '"b"', ""],
        ["Café\\, bar, b", "b", ""],
        ["{'b', 'Café, bar'}", "{'b'}", ""],
        ['{"Café, bar",b}', "{b}", "{}"],
        ["Café, bar\r\nb", "b", ""],
        ["• Café, bar\n• b\n", "b\n", ""],
    ],
)
def test_lists_inside_cells(cells):
    first, second, third = cells
    more = [first.replace("b'", "c'").replace('b"', 'c"').replace("\nb", "\nc"), second]
    catalog = one_column([first, second, third, *more, first.replace("• b", "• c")])
    assert values(catalog)[:3] == [["Café, bar", "b"], ["b"], []]


def test_named_objects_in_json_are_tags_and_whole_records_are_payload():
    variant = {"id": 1, "title": "S", "price": 5, "sku": "s", "grams": 9}
    films = [{"id": n, "genres": [{"id": 7, "name": n}], "variants": [variant]} for n in "ab"]
    arm = read_catalog(json.dumps(films).encode()).arms[0]
    assert (arm["features"], arm["payload"]) == ({"genres": ["a"]}, {"variants": [variant]})


@pytest.mark.parametrize(
    "cell", ['[{"id": 1}, {"id": 2}]', '[{"id": 1, "name": "a"}, {"id', '[["a", "b"], ["c"]]']
)
def test_a_structure_is_never_cut_into_tags(cell):
    cells = [cell, cell, "[]"]
    assert roles(one_column(cells, "tags"))["tags"] == "payload"
    with pytest.raises(CatalogError, match=r"line 2: .* not a list of labels"):
        one_column(cells, roles={"x": "tags"})


def test_a_list_may_break_its_line_after_a_comma():
    assert values(one_column(["a,\nb", "b,\nc", "a", "c"], "tags"), "tags")[0] == ["a", "b"]


def test_a_column_of_one_label_in_two_spellings_is_no_feature():
    assert roles(one_column(["Movie", "movie.", "Movie"]))["x"] == "payload"


def test_units_below_a_header_with_no_id_are_skipped():
    catalog = read_catalog(b"name,price\n,EUR\nMug,3\nJug,4\n")
    assert values(catalog, "price") == [3, 4]


def test_a_wrapped_label_is_one_label():
    assert values(one_column(["Dark\nblue", "Dark blue", "blue"]))[:2] == ["Dark blue"] * 2
    assert values(one_column(["Dark\nred", "Blue", "Blue", "Dark"]))[0] == "Dark red"


@pytest.mark.parametrize("header", ["title", "film"])
def test_names_that_serve_as_ids_are_told_apart(header):
    names = ["Up", "Up (2)", "Heat", "Jaws", "Rope", "Up"]
    data = "\n".join([f"{header},year", *(f"{name},{1990 + n}" for n, name in enumerate(names))])
    catalog = read_catalog(data.encode())
    assert [arm["id"] for arm in catalog.arms] == [*names[:-1], "Up (3)"]
    assert catalog.arms[-1]["name"] == "Up"
    assert "repeated_names" in codes(catalog)
    with pytest.raises(CatalogError, match="repeats the id"):
        read_catalog(data.encode(), id=header)


def test_a_lists_codes_are_its_ids_and_its_positions_no_feature():
    catalog = read_catalog(b"Position,Title,Const\n4,Up,tt0001\n1,Up,tt0002\n2,Heat,tt0003\n")
    assert roles(catalog) == {"Position": "ignored", "Title": "name", "Const": "id"}
    assert roles(one_column(["3.0", "", "1.0"], "position"))["position"] == "ignored"
    assert roles(one_column(["1", "2", "1"], "position"))["position"] == "number"


@pytest.mark.parametrize(
    ("last", "arms"),
    [
        ("Total,3.9,125", 4),
        ("Average,9,125", 4),
        ("Total,3.9,125\nSum,16.4,375", 4),
        ("Total,12.5,250", 3),
        ("Total,12.5,81", 3),
        ("Average,4.2,83", 3),
        ("Total,,240", 3),
    ],
)
def test_a_last_row_is_a_total_only_if_its_numbers_are(last, arms):
    catalog = read_catalog(f"name,price,grams\nA,3.5,75\nB,4,100\nC,5,75\n{last}\n".encode())
    assert len(catalog.arms) == arms
    assert ("total_as_arm" in codes(catalog)) == (arms == 4)


def test_the_report_shows_how_each_way_of_writing_a_number_was_read():
    catalog = one_column([*map(str, range(10, 60)), "1.299,-", "n/a", ""], "price")
    shown = [(number.cell, number.value) for number in catalog.columns[-1].numbers]
    assert shown[:4] == [("10", 10), ("1.299,-", 1299), ("n/a", None), ("11", 11)]
    assert len(shown) == 20
    assert catalog.columns[0].numbers == []


@pytest.mark.parametrize(
    ("content", "field"),
    [
        ("id;x\na;1.234\nb;5\n", "decimal"),
        ("id,x\na,1\nb,2\nc,about 3\n", "role"),
        ("id,x\na,1\nb,2\na,3\n", "id"),
        ("id,x\na,1\n,2\nc,3\n", "id"),
    ],
)
def test_a_refusal_carries_the_field_that_mends_it_and_the_columns(content, field):
    with pytest.raises(ColumnsError) as raised:
        read_catalog(content.encode())
    assert raised.value.field == field
    assert "`" not in str(raised.value)
    assert [column.role for column in raised.value.columns] == ["id", "number"]


@pytest.mark.parametrize("name", ["price", "x"])
@pytest.mark.parametrize("form", ["{} € inkl. MwSt.", "¥{}0（税込）", "{} €, zzgl. Versand"])
def test_a_price_with_words_is_not_cut_into_tags(name, form):
    catalog = one_column(map(form.format, ["19,90", "29,90", "19,50", "29,50", "20"]), name)
    assert roles(catalog)[name] == "payload"
    assert "mixed_values" in codes(catalog)


@pytest.mark.parametrize("name", ["Categories (x,y,z...)", "Kategorien", "Größen"])
def test_whole_numbers_under_a_lists_name_are_tags(name):
    assert roles(one_column(["2,3", "2,4", "3", "4,5"], name, ";"))[name] == "tags"


@pytest.mark.parametrize(
    ("cells", "warned"),
    [
        (["2,3", "2,4", "3", "4,5"], True),
        (["40,38", "40,42", "42", "36,38"], True),
        (["101,205", "101,307", "205", "101,205,307"], True),
        (["4,5", "4,2", "5", "2,4"], False),
        (["1,5", "2,5", "5"], False),
        (["101,205", "340,512", "999"], False),
    ],
)
def test_amounts_that_could_be_lists_are_warned_of(cells, warned):
    assert ("looks_like_code" in codes(one_column(cells))) == warned


def test_round_thousands_are_in_doubt_under_any_name():
    assert "ambiguous_number" in codes(one_column(["150.000", "99.500", "1.250"], "harga"))
    assert "ambiguous_number" not in codes(one_column(["1.372", "2.500"]))


def test_a_legal_form_stays_with_its_name():
    brands = ["Acme, Inc.", "Bolt, Inc.", "Acme, Inc.", "Zed", "Bolt, Inc.", "Zed"]
    assert values(one_column(brands)) == brands
    lists = one_column(["Acme, Inc., Zed", "Zed, Corp wear"], "tags")
    assert values(lists, "tags") == [["Acme, Inc.", "Zed"], ["Zed", "Corp wear"]]
