import re

import pytest

from backend.web.dashboard.experiment_form import DEFAULTS
from linbai.resolution import resolvable_epsilon

CATALOG = b"id,name,floor,code\na,Ash,1,x1\nb,Birch,2,x2\nc,Cedar,3,x3\nd,Date,1,x4\n"
TITLED = b"id,title,code\na,Ash,x101\nb,Birch,x102\nc,Cedar,x103\n"


def send(admin, status=200, catalog=CATALOG, **fields):
    files = {"catalog": ("trees.csv", catalog)} if catalog else None
    return admin.submit("/new", status, files, **DEFAULTS | {"name": "Test"} | fields)


def roles(page):
    return re.findall(r'name="shown-\d+" value="(\w+)"', page.html)


def corrected(page, changes):
    """The column fields of a preview, with some roles changed by position."""
    chosen = re.search(r"""name="chosen" value='([^']*)'""", page.html)[1]
    fields = {"digest": page.value("digest"), "chosen": chosen}
    for index, role in enumerate(roles(page)):
        fields |= {f"shown-{index}": role, f"role-{index}": changes.get(index, role)}
        fields[f"column-{index}"] = page.value(f"column-{index}")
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


def test_the_goal_and_its_limits_become_settings(site, admin):
    assert "seldom proves a winner" in admin.open("/new").text
    limits = {"min_duration_seconds": "604800", "control_share": "12,5", "serve_after": "control"}
    send(admin, goal="earn", control_arm_id="b", **limits)
    made = site.experiment("test")
    assert [made[key] for key in ("goal", *limits)] == ["earn", 604_800, 0.125, "control"]


@pytest.mark.parametrize(
    ("fields", "visitors", "noise", "scale"),
    [
        ({"base_rate": "4"}, 28_000, {"base_rate": 0.04}, 100),
        ({"base_rate": "4%", "max_suggestions": "9.000"}, 9_000, {"base_rate": 0.04}, 100),
        ({"kind": "revenue", "spread": "12"}, 28_000, {"sigma": 12}, 1),
        (
            {"kind": "other", "sigma": "2", "confidence": "99"},
            28_000,
            {"sigma": 2, "delta": 0.01},
            1,
        ),
    ],
)
def test_the_tolerance_that_the_traffic_can_resolve_is_shown(admin, fields, visitors, noise, scale):
    text = send(admin, preview="1", daily_visitors="2.000", **fields).part("traffic")
    shown = re.search(rf"{visitors:,} visitors can prove one of 4 arms .* about ([\d.]+)", text)[1]
    assert 1 <= float(shown) / (scale * resolvable_epsilon(4, visitors, **noise)) < 1.1


def test_too_little_or_unreadable_traffic_is_named_and_does_not_block_the_start(admin):
    few = {"daily_visitors": "1", "days": "3"}
    assert "cannot settle anything" in send(admin, preview="1", base_rate="4", **few).text
    assert "Usual rate: Enter" in send(admin, preview="1", base_rate="400", **few).text
    assert "Connect your site" in send(admin, base_rate="400", **few).text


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


def test_corrections_follow_their_columns_through_other_changes(admin):
    page = send(admin, preview="1", **corrected(send(admin, preview="1"), {2: "ignored"}))
    page = send(admin, preview="1", decimal=",", **corrected(page, {}))
    page = send(admin, catalog=b"id\n", preview="1", **corrected(page, {}))
    moved = b"floor,id,height\n1,a,5\n2,b,7\n"
    page = send(admin, catalog=moved, preview="1", **corrected(page, {}))
    assert roles(page) == ["ignored", "id", "number"]


def test_a_role_set_back_to_its_first_guess_stays(admin):
    page = send(admin, catalog=TITLED, preview="1")
    assert roles(page) == ["id", "name", "payload"]
    for changes in ({0: "ignored"}, {1: "name", 2: "id"}, {2: "payload"}, {}, {}):
        page = send(admin, catalog=TITLED, preview="1", **corrected(page, changes))
    assert roles(page) == ["ignored", "name", "payload"]


def test_start_refuses_arms_other_than_those_previewed(site, admin):
    fields = corrected(send(admin, preview="1"), {})
    page = send(admin, 422, catalog=CATALOG + b"e,Elm,2,x5\n", **fields)
    assert "not those of the last preview" in page.text
    assert "Read 5 arms" in page.text
    assert site.ok("GET", "/experiments")["items"] == []


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        ("id\r\n\r\n Total \r\n007\r\nBig, red\r\n", ["id", "Total", "007", "Big, red"]),
        ("A, B, C", ["A", "B", "C"]),
        ("Big, red\tSmall", ["Big, red", "Small"]),
        ("sku\tprice\r\na\t3\r\nb\t4", ["a", "b"]),
        ("id,name\r\na,Ash\r\nb,Birch", ["a", "b"]),
    ],
)
def test_typed_or_pasted_names_are_arms(site, admin, names, ids):
    send(admin, catalog=None, names=names)
    assert list(site.arms("test")) == ids


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("A", "at least two names"),
        ("A\nB\nA", "'A' is there twice"),
        ("A\n" + "B" * 257, "limit of 256 characters"),
        ("\n".join(f"{n:060}" for n in range(10_001)), "limit of 10,000 arms"),
    ],
    ids=["one", "twice", "long", "many"],
)
def test_names_that_cannot_be_arms_are_explained(admin, names, cause):
    assert cause in send(admin, 422, catalog=None, names=names).text


def test_the_preview_shows_numbers_as_read_and_ids_of_shared_names(admin):
    page = send(admin, catalog=b"id;name;price\na;Mug;1.299,-\nb;mug;n/a\nc;Jug;5\n", preview="1")
    assert "1.299,- → 1299 n/a → missing 5 → 5" in page.text
    assert "None Mug (id a) mug (id b) Jug" in page.text


@pytest.mark.parametrize(
    ("catalog", "fields", "control"),
    [
        (b"id;x\na;1.234\nb;5\n", {}, 'id="reading-options" open'),
        (CATALOG, {"sheet": "Spring"}, 'id="reading-options" open'),
        (b"id,x\na,1\nb,2\nc,about 3\n", {}, 'aria-label="Read x as"'),
        (b"id,x\na,1\nb,2\na,3\n", {}, 'aria-label="Read x as"'),
    ],
)
def test_a_refusal_comes_with_the_control_that_mends_it(admin, catalog, fields, control):
    page = send(admin, catalog=catalog, preview="1", **fields)
    assert 'id="catalog-error"' in page.html
    assert control in page.html
    assert "`" not in page.text


def test_a_file_that_is_too_large_is_told_the_limit(admin):
    assert "limit of 32 MiB" in send(admin, 413, catalog=b"x" * 34 * 2**20).text


@pytest.mark.parametrize(
    ("fields", "setting", "value"),
    [
        *(
            ({"max_suggestions": n}, "max_suggestions", 10_000)
            for n in ("10.000", "10,000", "10 000")
        ),
        ({"confidence": "99,5 %"}, "delta", 0.005),
        ({"confidence": "99.999"}, "delta", 0.00001),
        ({"epsilon": "0,5%"}, "epsilon", 0.005),
        ({"kind": "revenue", "cap": "€ 1.000,50", "epsilon": "1.500"}, "epsilon", 1.5),
    ],
)
def test_numbers_are_read_as_people_write_them(site, admin, fields, setting, value):
    send(admin, **fields)
    assert site.experiment("test")[setting] == value


@pytest.mark.parametrize(
    ("cap", "question"),
    [("1.000", "Is that 1000 or 1? Enter 1000 or 1."), ("1,299", "Enter 1299 or 1.2990.")],
)
def test_a_number_with_two_readings_is_a_question(admin, cap, question):
    assert question in send(admin, 422, kind="revenue", cap=cap).text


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
        ({"control_share": "10"}, "control_share"),
        ({"control_share": "100", "control_arm_id": "a"}, "control_share"),
        ({"min_duration_seconds": "10" * 6, "ends_at": "2900-01-01"}, "min_duration_seconds"),
        ({"epsilon": "150"}, "epsilon"),
        ({"kind": "ratings", "epsilon": "4"}, "epsilon"),
        ({"kind": "revenue", "cap": "200", "epsilon": "5%"}, "epsilon"),
        ({"max_suggestions": "10.5"}, "max_suggestions"),
        ({"max_suggestions": "10k"}, "max_suggestions"),
        ({"ends_at": "20301-01-01"}, "ends_at"),
        ({"max_suggestions": "0"}, "max_suggestions"),
        ({"ends_at": "2001-01-01"}, "ends_at"),
        ({"control_arm_id": "z"}, "control_arm_id"),
    ],
)
def test_a_bad_setting_is_marked_where_it_was_typed(admin, fields, blamed):
    page = send(admin, 422, **fields)
    assert re.findall(r'about-(\w+)" aria-invalid', page.html) == [blamed]


def test_sending_the_form_twice_starts_one_experiment_unless_it_was_changed(site, admin):
    receipt = admin.open("/new").value("receipt")
    for _ in range(2):
        send(admin, receipt=receipt)
    assert len(site.ok("GET", "/experiments")["items"]) == 1
    send(admin, receipt=receipt, confidence="99")
    assert len(site.ok("GET", "/experiments")["items"]) == 2
