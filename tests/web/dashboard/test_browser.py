"""The dashboard in Chromium, against a real server."""

import csv
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from backend.cli.demo.world import from_files, made_up_films
from tests.support.data import REPOSITORY

CUT_LABELS = """() => {
  const all = (selector) =>
    [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
  const box = (one) => one.getBoundingClientRect();
  const clipped = all("main :is(bdi, th, td, .label, .number)").filter((one) =>
    getComputedStyle(one).overflow !== "visible" &&
    (one.scrollWidth > one.clientWidth + 1 || one.scrollHeight > one.clientHeight + 1));
  const outside = all(".tick, .axis-title, .worth .number").filter((one) =>
    box(one).left < box(one.closest(".card")).left ||
    box(one).right > box(one.closest(".card")).right);
  const crowded = all(".tick").filter((one, index, ticks) => {
    const next = ticks[index + 1];
    return next && box(next).top === box(one).top && box(next).left < box(one).right;
  });
  return [...clipped, ...outside, ...crowded].map((one) => one.textContent);
}"""


@pytest.fixture
def films(tmp_path):
    """A catalog file, and the world that rates it: real films where present, else made up."""
    movies = REPOSITORY.parent / "shared" / "data" / "movies"
    if movies.exists():
        return movies / "arms.csv", from_files(movies / "arms.csv", movies / "outcomes.csv")
    world = made_up_films()
    with (tmp_path / "arms.csv").open("w", newline="") as file:
        rows = [{"id": arm["id"], "name": arm["name"]} | arm["features"] for arm in world.arms]
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return tmp_path / "arms.csv", world


def rater(world):
    rng, positions = np.random.default_rng(0), {arm["id"]: i for i, arm in enumerate(world.arms)}
    return lambda arm: world.draw(positions[arm], rng)


def running_films(server, name, **settings):
    world = made_up_films()
    slug = server.api.create(world.arms, world.reward, name=name, **settings)
    server.api.play(slug, rater(world), most=150)
    return slug, rater(world)


def test_an_experiment_from_upload_to_export(page, server, films):
    catalog, world = films
    page.get_by_role("link", name="New experiment").click()
    page.get_by_label("Choose a catalog").set_input_files(catalog)
    expect(page.get_by_text(f"Read {len(world.arms)} arms")).to_be_visible()
    page.get_by_label("Read year as").select_option("category")
    expect(page.get_by_text("Chosen", exact=True)).to_be_visible()
    page.get_by_role("radio", name="Ratings").check()
    page.get_by_label("Lowest rating").fill("0")
    page.get_by_label("Highest rating").fill("10")
    page.get_by_label("Name", exact=True).fill("Front page film")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("heading", name="Connect your site")).to_be_visible()
    slug = "front-page-film"
    columns = server.api.ok("GET", f"/experiments/{slug}/state")["columns"]
    assert any(column.startswith("year=") for column in columns)

    page.get_by_role("link", name="Results", exact=True).click()
    verdict = page.get_by_role("region", name="Result")
    expect(verdict).to_contain_text("Ready for the first visitor")
    page.evaluate("window.neverReloaded = true")
    rate = rater(world)
    server.api.play(slug, rate, batch=100, most=200)
    expect(verdict).to_contain_text("is recommended but not proven")
    closed = server.api.play(slug, rate, batch=200)
    expect(verdict).to_contain_text(f"{closed['leader_name']} is the best, with 95% confidence")
    assert page.evaluate("window.neverReloaded")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert download.value.suggested_filename == f"{slug}.csv"
    with download.value.path().open(newline="") as file:
        assert len(list(csv.DictReader(file))) == closed["counts"]["issued"]


def test_updates_keep_scroll_focus_and_typing(page, server):
    slug, rate = running_films(server, "Live", delta=1e-9)
    page.goto(f"/experiments/{slug}")
    search, rewarded = page.get_by_label("Find an arm"), page.locator("#rewards dd").first
    search.fill("Harb")
    search.evaluate("box => box.scrollIntoView({block: 'start'})")
    top = search.bounding_box()["y"]
    server.api.play_batch(slug, rate, 100)
    expect(rewarded).to_have_text("250")
    expect(search).to_be_focused()
    expect(search).to_have_value("Harb")
    assert search.bounding_box()["y"] == pytest.approx(top, abs=2)

    # The first row leaves, so every row below it moves.
    page.get_by_role("link", name="Withdraw").nth(1).focus()
    focused = page.evaluate("document.activeElement.id")
    first = page.locator("#leaderboard .tags bdi").first.inner_text()
    server.api.act(slug, "withdrawals", arm_id=first)
    expect(page.locator("#timeline")).to_contain_text("Withdrew")
    assert page.evaluate("document.activeElement.id") == focused


def test_charts_show_values_by_pointer_and_by_keyboard(page, server):
    slug, _ = running_films(server, "Charts")
    page.goto(f"/experiments/{slug}")
    tip = page.locator("#tip")
    page.locator("#arms-left-chart .band").first.hover()
    expect(tip).to_contain_text("40 arms left")
    page.mouse.move(0, 0)
    for chart, says in (("traffic", "Suggestions 1 to"), ("fit", "Predicted"), ("worth", "Likely")):
        page.locator(f"#{chart}-chart").focus()
        page.keyboard.press("ArrowRight")
        expect(tip).to_contain_text(says)
    page.keyboard.press("Escape")
    expect(tip).to_be_hidden()


def test_what_cannot_be_undone_asks_first(page, server):
    slug = server.api.create(name="Steered")
    page.goto(f"/experiments/{slug}")
    page.get_by_role("button", name="Pause").press("Enter")
    page.get_by_role("button", name="Resume").press("Enter")
    page.get_by_role("link", name="Stop").click()
    page.get_by_label("From then on").select_option("c")
    assert server.api.experiment(slug)["status"] == "running"
    page.get_by_role("button", name="Stop the experiment").click()
    expect(page.locator("#verdict")).to_contain_text("Visitors see c.")
    page.get_by_role("link", name="Delete").click()
    page.get_by_role("button", name="Delete the experiment").click()
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()
    assert server.api.get(f"/experiments/{slug}").status_code == 404


def test_any_arm_can_be_served_after_a_stop(page, server):
    arms = [{"id": f"arm{n}", "name": "Zoë" if n == 250 else f"Arm {n}"} for n in range(300)]
    slug = server.api.create(arms, name="Many")
    page.goto(f"/experiments/{slug}/stop")
    page.get_by_label("Search the arms").press_sequentially("ZOE\n")
    expect(page.get_by_text("1 arm matches.")).to_be_visible()
    assert server.api.experiment(slug)["status"] == "running"
    page.get_by_role("button", name="Stop the experiment").dblclick()
    expect(page.locator("#verdict")).to_contain_text("Visitors see Zoë.")
    page.get_by_role("link", name="Reopen").click()
    page.get_by_role("button", name="Reopen the experiment").dblclick()
    expect(page.locator("#timeline")).to_contain_text("Reopened")


def test_times_are_in_the_reader_s_zone_and_back_undoes_nothing(page, server):
    zone = {"timezoneId": "America/New_York"}
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", zone)
    slug = server.api.create(name="Zoned", ends_at="2100-01-01T23:59:59Z")
    page.goto(f"/experiments/{slug}/edit")
    deadline = page.get_by_label("Deadline (America/New_York)")
    expect(deadline).to_have_value("2100-01-01T18:59")
    page.get_by_label("Name", exact=True).fill("Mine")
    page.get_by_role("button", name="Save").dblclick()
    expect(page.get_by_role("heading", name="Mine")).to_be_visible()
    assert server.api.experiment(slug)["ends_at"] == "2100-01-01T23:59:59Z"

    server.api.ok("PATCH", f"/experiments/{slug}", {"name": "Theirs"})
    server.api.suggest(slug)
    page.go_back()
    deadline.fill("2100-07-01T12:00")
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#timeline")).to_contain_text(re.compile(r"to Jul 1, 2100, 12:00.PM EDT"))
    saved = server.api.experiment(slug)
    assert (saved["name"], saved["ends_at"]) == ("Theirs", "2100-07-01T16:00:00Z")
    page.locator("#arms-left-chart .band").first.hover()
    expect(page.locator("#tip")).to_contain_text(re.compile("E[SD]T"))
    assert "UTC" not in page.locator("body").inner_text()
    page.get_by_label("Rows changed since").fill("2030-07-01")
    with page.expect_download() as export:
        page.get_by_role("button", name="Download").click()
    assert export.value.url.endswith("since=2030-07-01&utc_offset=-240")


def test_no_label_is_cut_on_a_phone(page, server):
    label = "A long label that says what sets this one apart only at its very end, number"
    arms = [
        {"id": n, "name": f"{label} {n}", "features": {"style": f"{label} {n % 3}", "n": n}}
        for n in range(12)
    ]
    reward = {"type": "gaussian", "sigma": 1e5}
    slug = server.api.create(arms, reward, name="Labels", control_arm_id="0", delta=1e-9)
    server.api.play_batch(slug, lambda arm: 1e7 + 1e4 * int(arm), 60)
    page.set_viewport_size({"width": 360, "height": 740})
    for end in ("", "/model"):
        page.goto(f"/experiments/{slug}{end}")
        assert page.evaluate(CUT_LABELS) == []


def test_pages_fit_a_phone_and_follow_its_theme(page, server):
    slug, _ = running_films(server, "W" * 200, control_arm_id="film-1")
    long_names = [{"id": f"film-{number}", "name": "M" * 300} for number in range(1, 41)]
    server.api.ok("PATCH", f"/experiments/{slug}", {"arms": long_names})
    source = server.api.ok("POST", f"/experiments/{slug}/sources", {"scheme": "standard"})
    paths = ["/", "/new", "/integrations", f"/integrations/sources/{slug}/{source['id']}"]
    paths += [f"/experiments/{slug}{end}" for end in ("", "/connect", "/model", "/stop", "/edit")]
    page.set_viewport_size({"width": 360, "height": 740})
    for path in paths:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path

    def lightness(scheme):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert lightness("dark") < 64 < 192 < lightness("light")


def test_the_api_docs_render_with_no_outside_request(page):
    page.get_by_role("link", name="API", exact=True).click()
    expect(page.get_by_text("Ask which arm to show").first).to_be_visible()
