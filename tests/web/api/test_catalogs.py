import io

import openpyxl
import pytest

from backend.catalog import MAX_CATALOG_BYTES, read_outcomes
from tests.support.api import LocalApi
from tests.support.data import shared_data

SHOP = b"sku,title,price,size,url\nA1,Cap,5,38,/cap\nB2,Hat,7,40,/hat\nC3,Fez,9,38,/fez\n"


@pytest.fixture
def api(sqlite_url):
    local = LocalApi(sqlite_url)
    yield local
    local.close()


def parse(api, data, **query):
    return api.ok("POST", "/catalogs/parse", content=data, params=query)


def test_a_file_becomes_arms_and_a_report_and_nothing_is_stored(api):
    answer = parse(api, SHOP)
    assert answer["arms"][0] == {
        "id": "A1",
        "name": "Cap",
        "features": {"price": 5, "size": 38},
        "payload": {"url": "/cap"},
    }
    roles = [column["role"] for column in answer["columns"]]
    assert roles == ["id", "name", "number", "number", "payload"]
    assert [warning["code"] for warning in answer["warnings"]] == ["no_saving"]
    assert answer["source"]["encoding"] == "utf-8"
    assert api.ok("GET", "/experiments")["items"] == []


def test_the_query_overrules_the_guesses(api):
    arm = parse(api, SHOP, id="title", name="sku", features="price,size")["arms"][0]
    assert (arm["id"], arm["name"], arm["features"]) == ("Cap", "A1", {"price": 5, "size": 38})
    assert parse(api, SHOP, features=["price", "size"])["arms"][0]["features"] == arm["features"]
    assert "features" not in parse(api, SHOP, features="")["arms"][0]
    arm = parse(api, SHOP, role=["size=category", "url=ignored"])["arms"][0]
    assert arm == {"id": "A1", "name": "Cap", "features": {"price": 5, "size": "38"}}


def test_a_workbook_can_come_as_a_form(api):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (["id", "price"], ["007", 1.5], [8, 2]):
        book.active.append(row)
    book.save(file)
    answer = api.ok("POST", "/catalogs/parse", files={"file": ("shop.xlsx", file.getvalue())})
    assert [arm["id"] for arm in answer["arms"]] == ["007", "8"]


def test_curls_default_content_type_does_not_eat_the_file(api):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert api.ok("POST", "/catalogs/parse", content=SHOP, headers=headers) == parse(api, SHOP)


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ({"id": "nope"}, "id"),
        ({"features": "nope"}, "features"),
        ({"role": "size"}, "role"),
        ({"role": "size=huge"}, "role"),
        ({"decimal": ";"}, "decimal"),
        ({"sheet": "one"}, "sheet"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_wrong_option_is_named(api, query, field):
    response = api.post("/catalogs/parse", content=SHOP, params=query)
    assert response.status_code == 422
    assert [error["field"] for error in response.json()["errors"]] == [field]


def test_an_oversized_file_is_413(api):
    assert api.post("/catalogs/parse", content=b"a" * (MAX_CATALOG_BYTES + 1)).status_code == 413


def test_only_an_admin_may_parse(api):
    key = api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]
    assert api.with_key(key).post("/catalogs/parse", content=SHOP).status_code == 403
    assert api.with_key(None).post("/catalogs/parse", content=SHOP).status_code == 401


@pytest.mark.parametrize(
    ("file", "arms"),
    [("goodbooks-sample-books.csv", 99), ("obd-item_context.csv", 80)],
)
def test_publishers_catalogs_start_experiments(api, file, arms):
    slug = api.create(parse(api, (shared_data("catalogs") / file).read_bytes())["arms"])
    assert api.experiment(slug)["arms_total"] == arms


def test_an_export_can_be_read_back_as_outcomes(api):
    means = {"007": 2, "=1+1": 8}
    slug = api.create(means)
    api.reward_many(api.suggest_many(slug, 20), means.get)
    api.suggest(slug)
    outcomes = read_outcomes(api.get(f"/experiments/{slug}/export.csv").content, list(means))
    assert (outcomes.means.tolist(), outcomes.count.sum()) == ([2, 8], 20)


def test_a_refusal_starts_with_its_line_and_names_the_option_that_mends_it(shared_api):
    problem = shared_api.post("/catalogs/parse", content="id;x\na;1.234\nb;5\n").json()
    assert problem["detail"].startswith("line 2: ")
    assert problem["errors"][0]["field"] == "decimal"
