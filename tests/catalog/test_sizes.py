"""What is too large is refused before it is built, with its real size."""

import io
import json
import tracemalloc
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backend.catalog import CatalogError, ColumnsError, outline, read_catalog, read_priors, reader
from backend.catalog.names import read_names
from backend.catalog.outline import outline_of

TEXT = st.text('a"\\,[]{}é', max_size=6)
VALUES = st.recursive(
    st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=20,
)


def inside(value):
    if not isinstance(value, list | dict):
        return 0
    items = list(value.values() if isinstance(value, dict) else value)
    return max(len(items), 1) + sum(map(inside, items))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.lists(VALUES, min_size=1, max_size=4), min_size=1, max_size=3), st.integers(1, 40)
)
def test_an_outline_agrees_with_the_parser_wherever_the_slices_fall(lists, size):
    document = {f"key{n}": items for n, items in enumerate(lists)}
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(outline, "_SLICE", size)
        found = outline_of(json.dumps(document, ensure_ascii=False).encode())
    assert (found.documents, found.items, found.values) == (1, len(lists), inside(document))
    assert [(one.key, one.items, one.values, one.largest[0]) for one in found.members] == [
        (key, len(items), inside(items), max(map(inside, items))) for key, items in document.items()
    ]


def repeated(item, times):
    return ",".join([item] * times)


NEW = '{"name": "Big", "reward": {"type": "binary", "missing": "zero"}, %s}'
WIDE = f'{{"id": "a", "features": [{repeated("0.5", 150)}]}}'
MANY = f'"arms": [{repeated("{}", 200_000)}]'
BODIES = {
    "create": ("POST", "", NEW % MANY, "arms: has 200,000 items, over the limit of 10,000"),
    "add": ("POST", "/any/arms", f"{{{MANY}}}", "arms: has 200,000 items"),
    "sync": ("PUT", "/any/arms", f"{{{MANY}}}", "arms: has 200,000 items"),
    "change": ("PATCH", "/any", f"{{{MANY}}}", "arms: has 200,000 items"),
    "features": ("POST", "", NEW % f'"arms": [{repeated(WIDE, 10_000)}]', "10,000 arms × 150"),
    "one arm": (
        *("POST", "", NEW % f'"arms": [{{}}, {{"payload": [{repeated("[1]", 200_000)}]}}]'),
        "arms.1: has 400,001 values",
    ),
    "factors": (
        "POST",
        "",
        NEW % f'"factors": {{"a": [{repeated("12", 99_000)}]}}',
        "99,000 levels",
    ),
    "priors": ("POST", "", NEW % f'"priors": [{repeated("{}", 200_000)}]', "priors: has 200,000"),
    "batch": (
        *("POST", "/any/suggestions/batch", f'{{"user_ids": [{repeated("12", 200_000)}]}}'),
        "user_ids: has 200,000 items, over the limit of 1,000",
    ),
    "context": (
        *("POST", "/any/suggestions", f'{{"context": {{"a": [{repeated("[]", 400_000)}]}}}}'),
        "800,002 JSON values",
    ),
}


@pytest.mark.parametrize("case", BODIES)
def test_a_body_is_refused_before_it_is_parsed(shared_api, case):
    method, path, body, cause = BODIES[case]
    client, data, headers = shared_api.app.test_client(), body.encode(), dict(shared_api.headers)
    tracemalloc.start()
    response = client.open(f"/api/v1/experiments{path}", method=method, data=data, headers=headers)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert response.status_code == 422
    assert cause in response.json["detail"]
    assert peak < 2 * len(data) + 2**24


def sheet_of(rows, columns, *, alone):
    book, plain, made = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["id", *(f"e{n}" for n in range(columns - 1))])
    if not alone:
        book.create_sheet("notes")
    book.save(plain)
    more = ("<row>" + "<c><v>1</v></c>" * columns + "</row>") * rows + "<row><c/></row>" * 500
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(made, "w") as new:
        for name in old.namelist():
            end = b"</row></sheetData>"
            new.writestr(name, old.read(name).replace(end, f"</row>{more}</sheetData>".encode()))
    return made.getvalue()


def grid(rows, columns, title=""):
    header = "id," + ",".join(f"e{n}" for n in range(columns - 1))
    return f"{title}{header}\n" + f'"a\nb",{repeated("1", columns - 1)}\n\n' * rows


@pytest.mark.parametrize(
    ("rows", "columns", "cause"),
    [(12_000, 3, "has 12,000 rows, over the limit"), (900, 40, "900 rows of 40 columns")],
)
@pytest.mark.parametrize("kind", ["csv", "one sheet", "two sheets", "json", "jsonl", "xml"])
def test_a_file_is_refused_by_its_reader(monkeypatch, kind, rows, columns, cause):
    record = {"id": "x" * 90} | {f"e{n}": 1 for n in range(columns - 1)}
    fields = "".join(f"<{name}>1</{name}>" for name in record)
    content = {
        "csv": lambda: grid(rows, columns, "A title\n").encode(),
        "one sheet": lambda: sheet_of(rows, columns, alone=True),
        "two sheets": lambda: sheet_of(rows, columns, alone=False),
        "json": lambda: json.dumps({"products": [record] * rows}).encode(),
        "jsonl": lambda: f"{json.dumps(record)}\n".encode() * rows,
        "xml": lambda: f"<all>{f'<item>{fields}</item>' * rows}</all>".encode(),
    }[kind]()
    with pytest.raises(CatalogError, match=cause):
        reader.read_table(content, max_bytes=2**25, max_lines=10**6, room=reader.Room(1000, 10_000))


def test_too_many_features_are_seen_in_the_first_rows_and_can_be_left_out():
    vector = repeated("0.5", 120)
    content = "id,year,embedding\n" + "".join(f'a{n},{n % 7},"{vector}{n}"\n' for n in range(9000))
    with pytest.raises(ColumnsError, match=r"9,000 arms of 121 features.*at most 109 components"):
        read_catalog(content.encode())
    assert len(read_catalog(content.encode(), roles={"embedding": "ignored"}).arms) == 9000


def test_names_and_priors_past_their_limits():
    with pytest.raises(CatalogError, match="2,000,000 names"):
        read_names("a\n" * 2_000_000)
    with pytest.raises(CatalogError, match=r"line 100002: .* over 100,000 different ids"):
        read_priors(("id,reward\n" + "".join(f"{n},1\n" for n in range(101_000))).encode())
