import re

import pytest

from backend.web.dashboard.experiment_form import DEFAULTS

CATALOG = b"id,name,floor,code\na,Ash,1,x1\nb,Birch,2,x2\nc,Cedar,3,x3\nd,Date,1,x4\n"


def send(admin, status=200, catalog=CATALOG, **fields):
    files = {"catalog": ("trees.csv", catalog)}
    return admin.submit("/new", status, files, **DEFAULTS | {"name": "Test"} | fields)


def roles(page):
    return re.findall(r'name="shown-\d+" value="(\w+)"', page.html)


def corrected(page, changes):
    """The column fields of a preview, with some roles changed by position."""
    fields = {"digest": page.value("digest")}
    for index, role in enumerate(roles(page)):
        fields |= {f"shown-{index}": role, f"role-{index}": changes.get(index, role)}
    return fields


@pytest.mark.parametrize(
    ("fields", "reward", "epsilon"),
    [
        ({"kind": "clicks"}, {"type": "binary", "missing": "zero"}, 0.007),
        ({"kind": "ratings"}, {"min": 1, "max": 5, "missing": "drop"}, 0.7),
        ({"kind": "revenue", "cap": "250"}, {"max": 250, "clip": True, "missing": "zero"}, 0.7),
        ({"kind": "other", "sigma": "2"}, {"type": "gaussian", "sigma": 2}, 0.7),
    ],
)
def test_plain_words_become_settings(site, admin, fields, reward, epsilon):
    limits = {"max_suggestions": "5000", "ends_at": "2900-01-31"}
    page = send(admin, epsilon="0.7", window="600", control_arm_id="b", **limits, **fields)
    assert page.response.url.path == "/experiments/test/connect"
    made = site.experiment("test")
    assert made["reward"].items() >= (reward | {"window_seconds": 600}).items()
    assert (made["delta"], made["epsilon"], made["control_arm_id"]) == (0.05, epsilon, "b")
    assert (made["max_suggestions"], made["ends_at"]) == (5000, "2900-01-31T23:59:59Z")


def test_a_preview_starts_nothing_and_its_corrections_are_used(site, admin):
    preview = send(admin, preview="1")
    assert roles(preview)[:3] == ["id", "name", "number"]
    assert site.ok("GET", "/experiments")["items"] == []
    preview = send(admin, preview="1", **corrected(preview, {2: "category", 3: "id", 0: "ignored"}))
    send(admin, **corrected(preview, {}))
    assert list(site.arms("test")) == ["x1", "x2", "x3", "x4"]
    assert "floor=2" in site.ok("GET", "/experiments/test/state")["columns"]


def test_a_newly_chosen_id_displaces_the_last(admin):
    preview = send(admin, preview="1")
    for column in (3, 0, 1):
        preview = send(admin, preview="1", **corrected(preview, {column: "id"}))
        assert [index for index, role in enumerate(roles(preview)) if role == "id"] == [column]


def test_corrections_do_not_carry_over_to_another_file(admin):
    fields = corrected(send(admin, preview="1"), {2: "ignored"})
    other = send(admin, catalog=CATALOG + b"e,Elm,2,x5\n", preview="1", **fields)
    assert roles(other)[2] == "number"


def test_a_correction_that_cannot_be_read_is_explained_and_blocks_the_start(site, admin):
    page = send(admin, 422, **corrected(send(admin, preview="1"), {1: "number"}))
    assert "'Ash'" in page.text
    assert roles(page)[1] == "number"
    assert site.ok("GET", "/experiments")["items"] == []


def test_a_file_that_cannot_be_read_is_explained(admin):
    assert "only one arm" in send(admin, catalog=b"id,name\na,Ash\n", preview="1").text
    assert "Choose a catalog that" in admin.submit("/new", 422, **DEFAULTS).text


@pytest.mark.parametrize(
    ("fields", "blamed"),
    [
        ({"name": " "}, "name"),
        ({"kind": "revenue"}, "cap"),
        ({"kind": "revenue", "cap": "1e60"}, "cap"),
        ({"kind": "ratings", "highest": "1"}, "highest"),
        ({"kind": "other", "sigma": "0"}, "sigma"),
        ({"confidence": "0.95"}, "confidence"),
        ({"epsilon": "NaN"}, "epsilon"),
        ({"epsilon": "-1"}, "epsilon"),
        ({"max_suggestions": "0"}, "max_suggestions"),
        ({"ends_at": "2001-01-01"}, "ends_at"),
        ({"control_arm_id": "z"}, "control_arm_id"),
    ],
)
def test_a_bad_setting_is_marked_where_it_was_typed(admin, fields, blamed):
    page = send(admin, 422, **fields)
    assert re.findall(r'about-(\w+)" aria-invalid', page.html) == [blamed]


def test_sending_the_form_twice_starts_one_experiment(site, admin):
    receipt = admin.open("/new").value("receipt")
    for _ in range(2):
        send(admin, receipt=receipt)
    assert len(site.ok("GET", "/experiments")["items"]) == 1
