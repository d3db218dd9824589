"""One small made-up catalog, saved in the ways that people save it."""

import csv
import io
import json
import unicodedata
import zipfile
from dataclasses import asdict
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.catalog import MAX_CATALOG_BYTES, CatalogError, read_catalog, read_outcomes
from backend.experiments.schemas import NewArm

ROWS = [
    ["id", "name", "price", "genres", "studio"],
    ["007", "Amélie, again", 12.5, "Comedy|Drama", "Süd"],
    ["7", 'The "Big" One', 1299, "Drama", "Nord"],
    ["NA", "Größe", 0.25, "Comedy", "Süd"],
]
ARMS = [
    {"id": id, "name": name, "features": {"price": price, "genres": tags.split("|"), "studio": by}}
    for id, name, price, tags, by in ROWS[1:]
]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]


def delimited(rows=ROWS, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


CLEAN = delimited()
SAVED = {
    "clean": CLEAN,
    "excel": "\ufeff" + delimited(lineterminator="\r\n") + "\r\n",
    "old mac": delimited(lineterminator="\r"),
    "tabs": delimited(delimiter="\t"),
    "pipes": delimited(delimiter="|"),
    "double colons": "\n".join("::".join(map(str, row)) for row in ROWS),
    "german": delimited(delimiter=";").replace(".", ",").replace("1299", "1.299"),
    "separator hint": "sep=;\n" + delimited(delimiter=";"),
    "all quoted": delimited(quoting=csv.QUOTE_ALL),
    "spaces": delimited(quoting=csv.QUOTE_ALL).replace('","', '", "').replace("\n", " \n"),
    "padded": delimited(quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": delimited(delimiter="\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "title": "Spring films\n\n" + CLEAN,
    "padded title": "Spring films,,,,\n,,,,\n" + CLEAN,
    "export details": "Name,Spring films\nRows,3\n" + CLEAN,
    "group names": "Film,,Facts,,\n" + CLEAN,
    "units": delimited([ROWS[0], ["", "", "€", "", ""], *ROWS[1:]]),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "totals": CLEAN + "Total,,1311.75,,\n",
    "footnote": CLEAN + "\nExported on Monday\n",
    "joined files": delimited([*ROWS[:2], ROWS[0], *ROWS[2:]]),
    "header case": delimited([[f" {name.upper()} " for name in ROWS[0]], *ROWS[1:]]),
    "columns reversed": delimited([row[::-1] for row in ROWS]),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "index column": delimited([[n - 1 if n else "", *row] for n, row in enumerate(ROWS)]),
    "guarded zeros": CLEAN.replace("007", '="007"'),
    "code fence": f"```csv\n{CLEAN}```\n",
    "json": json.dumps(RECORDS),
    "json wrapped": json.dumps({"total": 3, "products": RECORDS}, indent=2),
    "json by id": json.dumps({arm["id"]: {k: arm[k] for k in arm if k != "id"} for arm in ARMS}),
    "json arms": json.dumps({"arms": ARMS}),
    "json nested": json.dumps({"data": {"films": RECORDS}}),
    "json rows": json.dumps(ROWS),
    "json split": json.dumps({"columns": ROWS[0], "index": [0, 1, 2], "data": ROWS[1:]}),
    "json columns": json.dumps({name: [r[name] for r in RECORDS] for name in ROWS[0]}),
    "json data frame": json.dumps(
        {name: {str(n): r[name] for n, r in enumerate(RECORDS)} for name in ROWS[0]}
    ),
    "json utf-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "json lines": "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "xlsx": workbook(films=ROWS),
    "xlsx offset": workbook(films=[["Spring"], [], *([None, *row] for row in ROWS)]),
    "xlsx later sheet": workbook(notes=[["Read me"]] * 9, films=ROWS),
    "xlsx number as id": workbook(films=[*ROWS[:2], [7, *ROWS[2][1:]], ROWS[3]]),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_arms(way):
    assert read_catalog(as_bytes(SAVED[way])).arms == ARMS


@pytest.mark.parametrize(
    ("way", "code"),
    [
        ("cp1252", "encoding"),
        ("title", "skipped_rows"),
        ("units", "skipped_rows"),
        ("totals", "skipped_rows"),
        ("footnote", "skipped_rows"),
        ("json wrapped", "other_keys"),
        ("xlsx later sheet", "other_sheets"),
    ],
)
def test_what_was_assumed_or_skipped_is_reported(way, code):
    codes = [warning.code for warning in read_catalog(as_bytes(SAVED[way])).warnings]
    assert codes == [code, "no_saving"]


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("id,x\na,1\n\nb,2\na,3\n", 5, "repeats the id on line 2"),
        ('id,name\na,"two\nlines"\nb\n', 4, "1 cell, but the header has 2"),
        ("id,name,x\na,A\nb,B\nc,C\n", 2, "2 cells, but the header has 3"),
        ("id,name\na,Good, bad\nb,Ugly, too\n", 2, "3 cells, but the header has 2"),
        ("id,name,x,note\na,A,1,\nb,B, too,2\nc,C,3,\n", 3, "likely cause is an unquoted comma"),
        ("id,name,x,note\na,A,1,\nb,B, too,2,\nc,C,3,\n", 3, "likely cause is an unquoted comma"),
        ("id,x,note\na,1,\nb,19,95,\nc,3,new\n", 3, "likely cause is an unquoted comma"),
        ("id;name;x;y;z\na;A;1;2;\nb;B; C;2;3\nc;C;3;4;\n", 3, "an unquoted semicolon"),
        ("id,x,y\na,1,2\nb,about 2,3\nc,3,4\n", 3, "not a number; correct it"),
        ('id,name\na,A\nb,"never closed\nc,C\n', 3, "quotation mark"),
        ("id,x\na,1\n,2\nc,3\n", 3, "id is empty"),
        ("id,x,X\na,1,2\nb,3,4\n", 1, "2 columns are called 'x'"),
        ('"id,price"\n"a,5"\n"b,7"\n', 1, "in one cell"),
        ("id  price\na   5\nb   7\n", 1, "in one cell"),
        ('[["id", "x"], ["a", 1], ["b"]]', 2, "1 values, but the header has 2"),
        ("a,Alien,1979\nb,Heat,1995\n", 1, "no header"),
        ("Alien,Fox\nJaws,Fox\nHeat,Warner\n", 1, "no header"),
        (f"id\n{'a' * 257}\nb\n", 2, "too long for an id"),
        ('{"id": "a"}\n{"id": "b",}\n', 2, "remove the comma"),
        ('{"id": "a"}\n\n{"id": "a"}\n', 3, "repeats the id on line 1"),
        ('{"id": "a"}\n{"id": "b", "id": "c"}\n', 2, "key 'id' twice"),
        ('[{"id": "a"}, 5]', 2, "expected an object"),
        ("[" * 100_000, 1, "nested too deeply"),
        ("id" + ",x" * 3000 + "\n", 1, "2,048 columns"),
        ("id,x\n" + "a" * 1_000_001, 2, "longer than"),
        (workbook(films=[["Title"], [], *ROWS, ROWS[1]]), 7, "repeats the id on row 4"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_fault_is_refused_with_its_line(content, line, cause):
    with pytest.raises(CatalogError, match=cause) as raised:
        read_catalog(as_bytes(content))
    assert raised.value.line == line
    assert str(line) in str(raised.value)


def zipped():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("arms.csv", CLEAN)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" \n", "empty"),
        ("id,name\n", "no arms"),
        ("[]", "no arms"),
        ("id\na\n", "only one arm"),
        (CLEAN.encode("utf-16-le"), "no byte-order mark"),
        (b"\x81\x8d\x90", "not UTF-8"),
        ("id,name\na,あい、う\nb,かき、く\n".encode("shift_jis"), "not UTF-8"),
        (b"", "empty"),
        (b"%PDF-1.7\n\xe2\xe3\n", "not text"),
        ("<!DOCTYPE html><html>Sign in</html>", "HTML"),
        (zipped(), "not a workbook"),
        (workbook(films=ROWS)[:900], "not a workbook"),
        ("id\n" + "".join(f"a{n}\n" for n in range(10_500)), "10,500 rows, over the limit"),
        (b"\n" * 2_000_000, "1,100,000 lines"),
        ("[" + "{}," * 1_000_000 + "{}]", "1,000,001 rows"),
        ('[{"a": [' + "{}," * 1_000_000 + "{}]}]", "1,000,004 JSON lists and objects"),
        ("/" * 200 + "\n", "no header|no arms"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_is_no_catalog_is_told_why(content, cause):
    with pytest.raises(CatalogError, match=cause):
        read_catalog(as_bytes(content))


def test_an_oversized_file_is_refused_unread():
    with pytest.raises(CatalogError, match="32 MiB"):
        read_catalog(b"a" * (MAX_CATALOG_BYTES + 1))


def test_a_stray_cell_far_from_the_table_does_not_exhaust_memory():
    book = openpyxl.load_workbook(io.BytesIO(workbook(films=ROWS)))
    book.active["XFD1048576"] = "x"
    file = io.BytesIO()
    book.save(file)
    with pytest.raises(CatalogError, match="stray cells"):
        read_catalog(file.getvalue())


@pytest.mark.parametrize("extension", ["xls", "ods", "xlsx"])
def test_a_workbook_saved_by_libreoffice(extension):
    """Made up: a hidden sheet, a merged title, formulas, currency, dates, and a row of sums."""
    catalog = read_catalog((Path(__file__).parent / "files" / f"shop.{extension}").read_bytes())
    assert catalog.source.sheet == "Spring"
    assert [arm["id"] for arm in catalog.arms] == ["007", "42", "x9"]
    assert catalog.arms[0] == {
        "id": "007",
        "name": "Tasse Größe 1",
        "features": {
            "price": 1.299,
            "doubled": 2.598,
            "discount": 0.15,
            "new": True,
            "material": ["Clay", "Glaze"],
        },
        "payload": {"added": "2024-03-01"},
    }
    assert [arm["features"].get("discount") for arm in catalog.arms] == [0.15, None, 0.5]


def test_a_sheet_can_be_chosen():
    data = workbook(old=[["id"], ["a"], ["b"]], new=ROWS)
    assert [arm["id"] for arm in read_catalog(data).arms] == ["a", "b"]
    assert read_catalog(data, sheet="NEW").arms == ARMS
    with pytest.raises(CatalogError, match="only 'old', 'new'"):
        read_catalog(data, sheet="newer")


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("name\nSave now\nBuy one; get one\nHello\n", ["Save now", "Buy one; get one", "Hello"]),
        ('["a", "b"]', ["a", "b"]),
        ('{"a": [1, 0], "b": [0, 1]}', ["a", "b"]),
        ("[[1, 0], [0, 1]]", ["1", "2"]),
        ("| id | x |\n|---|--:|\n| a | 5 |\n| b | 7 |\n", ["a", "b"]),
        ("Product,Price,2024\nCap,5,10\nHat,7,3\n", ["Cap", "Hat"]),
        ('id\tname\na\t"Weird" Al\nb\t12" single\n', ["a", "b"]),
        ("part,kind\nHinge,small\nDoor handle,big\nKey,small\n", ["Hinge", "Door handle", "Key"]),
        ("id,name\na,Recall\ntotal,Total Recall\n", ["a", "total"]),
        ("name\nHello, world\nSave, now\n", ["Hello, world", "Save, now"]),
        ("id;embedding\na;0.1,0.2,0.3\nb;0.4,0.5,0.6\n", ["a", "b"]),
        ("id;tags\na;['x', 'y', 'z']\nb;['x', 'y', 'w']\n", ["a", "b"]),
        ("id;price\na;1,5\nb;2,5\n", ["a", "b"]),
        ("id,tags\na,x|y|z\nb,x|w|v\n", ["a", "b"]),
    ],
)
def test_rows_that_resemble_layout_stay_arms(content, ids):
    assert [arm["id"] for arm in read_catalog(content.encode()).arms] == ids


CELLS = st.sampled_from(
    [
        *["", "a", "b", "c", "id", "007", "1", "2", "1,5", "1.234", "1e999", "1e60", "(3)", "5%"],
        *["$", "NaN", "true", "a|b", "[1, 2]", "[]", "['a", '["a"]', '{"a": NaN}', "|", ",", '"'],
        *["\x00", "\n", "Total", "²", "٣", "'", "[,]", "0 1"],
        *["49,-", "1,234 €", "[{'name': 'a'}]", "{'a', b''}", "a\nb", "variation", "variable"],
    ]
)
NAMES = st.sampled_from(["id", "name", "x", "tags", "features", "payload", "reward", "count", ""])
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | CELLS | st.just("\ud800"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def odd_files(draw):
    names = draw(st.lists(NAMES, min_size=1, max_size=4, unique=True))
    as_json = draw(st.booleans())
    row = st.lists(JSON if as_json else CELLS, min_size=len(names), max_size=len(names))
    rows = draw(st.lists(row, max_size=5))
    if draw(st.booleans()):
        names, rows = (
            ["arm_id", *names],
            [["ab"[n] if n < 2 else n, *r] for n, r in enumerate(rows)],
        )
    if as_json:
        return json.dumps([dict(zip(names, row, strict=True)) for row in rows]).encode()
    return delimited([names, *rows], delimiter=draw(st.sampled_from(",;\t"))).encode()


@settings(max_examples=600, deadline=None, derandomize=True, database=None)
@given(odd_files() | JSON.map(lambda value: json.dumps(value).encode()) | st.binary(max_size=60))
def test_any_file_gives_arms_that_the_api_takes_or_a_catalog_error(data):
    try:
        catalog = read_catalog(data)
    except CatalogError as error:
        str(error).encode()
    else:
        json.dumps(asdict(catalog), allow_nan=False, ensure_ascii=False).encode()
        assert len({NewArm.model_validate(arm).id for arm in catalog.arms}) == len(catalog.arms)
    try:
        outcomes = read_outcomes(data, ["a", "b"])
    except CatalogError:
        return
    assert set(outcomes.arm) == {0, 1}
