"""The form for a new experiment in Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from tests.support.api import ADMIN_KEY

TREES = "id,name,floor,code\na,Ash,1,x1\nb,Birch,2,x2\nc,Cedar,3,x3\nd,Date,1,x4\n"


@pytest.fixture
def form(page):
    page.goto("/new")
    return page


@pytest.fixture
def trees(tmp_path):
    (tmp_path / "trees.csv").write_text(TREES)
    return tmp_path / "trees.csv"


def choose(form, file, arms=4):
    form.get_by_label("Choose a catalog").set_input_files(file)
    expect(form.get_by_text(f"Read {arms} arms")).to_be_visible()


def settle(form):
    """Wait for the previews that the last change set off."""
    form.evaluate("new Promise(resolve => setTimeout(resolve))")
    expect(form.locator("#new")).not_to_have_attribute("aria-busy", "true")


def press_start(form, name):
    form.get_by_label("Name", exact=True).fill(name)
    form.get_by_role("button", name="Start").click()


def start(form, server, name):
    press_start(form, name)
    expect(form.get_by_role("heading", name="Connect your site")).to_be_visible()
    return server.api.experiment(name)


def names_of_experiments(server):
    return [one["name"] for one in server.api.ok("GET", "/experiments")["items"]]


def test_typed_names_start_a_plain_test_once_and_only_by_start(form, server):
    form.get_by_label("type the names").fill("Red\nGreen\nBlue")
    form.get_by_label("Control").select_option(label="Green")
    form.get_by_label("Name", exact=True).fill("typed")
    for label in ("Name", "Confidence, in percent"):
        form.get_by_label(label, exact=True).press("Enter")
    form.get_by_role("radio", name="Clicks").press("Enter")
    settle(form)
    assert "typed" not in names_of_experiments(server)

    form.get_by_label("type the names").fill("Black\nRed\nGreen")
    form.get_by_role("button", name="Start").dblclick()
    expect(form.get_by_role("heading", name="Connect your site")).to_be_visible()
    assert names_of_experiments(server).count("typed") == 1
    assert list(server.api.arms("typed")) == ["Black", "Red", "Green"]
    assert server.api.experiment("typed")["control_arm_id"] == "Green"


def test_the_example_is_one_click_away(form, server):
    form.get_by_role("link", name="try an example").click()
    expect(form.get_by_text("Read 12 arms")).to_be_visible()
    expect(form.locator(".notice.warning")).to_have_count(0)
    form.set_viewport_size({"width": 360, "height": 740})
    assert form.evaluate("document.documentElement.scrollWidth") <= 360
    assert start(form, server, "example")["arms_total"] == 12


def test_the_traffics_tolerance_follows_the_arms_and_can_be_used(form, server, trees):
    form.get_by_label("type the names").fill("A\nB")
    expect(form.get_by_text("Read 2 arms")).to_be_visible()
    form.get_by_label("Visitors a day").fill("2000")
    form.get_by_label("Usual rate").fill("4")
    expect(form.get_by_text("28,000 visitors can prove one of 2 arms")).to_be_visible()
    choose(form, trees)
    points = float(form.locator("#reach b").inner_text().split()[0])
    expect(form.get_by_text("one of 4 arms")).to_be_visible()
    form.get_by_role("button", name="Use as").click()
    assert start(form, server, "reach")["epsilon"] == pytest.approx(points / 100)


def test_start_creates_what_the_preview_shows(form, server, trees):
    choose(form, trees)
    trees.write_text(TREES + "e,Elm,2,x5\n")
    choose(form, trees, arms=5)
    trees.write_text(TREES + "e,Elm,2,x5\nf,Fir,2,x6\n")
    assert start(form, server, "edited")["arms_total"] == 5


def test_back_leaves_no_hidden_file_or_names(form, server, trees, faults):
    choose(form, trees)
    start(form, server, "before-back")
    form.go_back()
    press_start(form, "after-back")
    expect(form.get_by_text("Choose a catalog that can be read")).to_be_visible()
    assert "422" in faults.pop()

    form.get_by_label("type the names").fill("A\nB")
    start(form, server, "after-back")
    form.go_back()
    expect(form.get_by_label("type the names")).to_have_value("A\nB")
    expect(form.get_by_text("Read 2 arms")).to_be_visible()


def test_choices_outlast_other_changes(form, server, trees):
    choose(form, trees)
    form.get_by_label("Control").select_option(label="Birch")
    form.get_by_label("Read floor as").select_option("id")
    expect(form.get_by_text("repeats the id")).to_be_visible()
    form.get_by_label("Read floor as").select_option("category")
    form.get_by_label("Read code as").select_option("id")
    form.get_by_text("Reading options").click()
    form.get_by_label("Decimal mark").select_option(",")
    trees.write_text(TREES.replace("\na,", "\ne,Elm,2,x5\na,"))
    choose(form, trees, arms=5)
    assert start(form, server, "choices")["control_arm_id"] == "x2"
    assert "floor=2" in server.api.ok("GET", "/experiments/choices/state")["columns"]


def test_a_refused_file_is_mended_in_the_form(form, trees):
    trees.write_text("id;weight\na;1.299\nb;5\n")
    form.get_by_label("Choose a catalog").set_input_files(trees)
    expect(form.get_by_text("choose the decimal mark")).to_be_visible()
    form.get_by_label("Decimal mark").select_option(",")
    expect(form.get_by_text("1.299 → 1299")).to_be_visible()


def test_a_bad_field_is_shown_even_when_folded_and_the_rest_is_kept(form, server, trees, faults):
    choose(form, trees)
    form.get_by_label("Control").select_option(label="Birch")
    fold, budget, day = map(form.get_by_text, ("Limits and", "Most suggestions", "Last day"))
    fold.click()
    budget.fill("many")
    day.press("1")
    fold.click()
    press_start(form, "folded")
    expect(form.get_by_label("Last day")).to_be_focused()

    day.fill("2900-01-31")
    fold.click()
    press_start(form, "folded")
    expect(form.get_by_label("Most suggestions")).to_be_focused()
    assert "422" in faults.pop()
    budget.fill("10.000")
    made = start(form, server, "folded")
    assert (made["max_suggestions"], made["control_arm_id"]) == (10_000, "b")


def test_the_form_survives_signing_in(form, server, trees, faults):
    choose(form, trees)
    form.get_by_label("Control").select_option(label="Birch")
    form.context.clear_cookies()
    press_start(form, "signed-out")
    for key, shown in (("wrong", "unknown or revoked"), (ADMIN_KEY, "Read 4 arms")):
        form.get_by_label("Key", exact=True).fill(key)
        form.keyboard.press("Enter")
        expect(form.get_by_text(shown)).to_be_visible()
    expect(form.get_by_role("dialog")).to_be_hidden()
    settle(form)
    assert "401" in faults.pop()
    assert "signed-out" not in names_of_experiments(server)
    assert start(form, server, "signed-out")["control_arm_id"] == "b"


def test_a_file_that_is_too_large_is_not_sent_and_replaces_the_last(form, trees):
    choose(form, trees)
    trees.write_bytes(b"x" * (32 * 2**20 + 1))
    form.get_by_label("Choose a catalog").set_input_files(trees)
    expect(form.get_by_text("limit of 32 MiB")).to_be_visible()
    expect(form.get_by_text("Read 4 arms")).to_be_hidden()


def test_metrics_appear_one_by_one_and_outlast_a_refusal(form, server, faults):
    form.get_by_label("type the names").fill("A\nB")
    first, second, third = (
        form.get_by_role("group", name=f"Metric {n}", exact=True) for n in "123"
    )
    currency = form.get_by_label("Currency", exact=True)
    for hidden in (currency, second, first.get_by_label("Kind")):
        expect(hidden).to_be_hidden()
    first.get_by_label("Metric").fill("returned")
    first.get_by_label("Guardrail").select_option(label="It must not rise")
    first.get_by_label("By more than").fill("2")
    expect(third).to_be_hidden()
    second.get_by_label("Another metric").fill("sales")
    second.get_by_label("Kind").select_option("revenue")
    currency.fill("usd")
    form.get_by_label("Rates from").fill("JPY 0,0062")
    form.get_by_label("With several").select_option("sum")
    form.get_by_label("Control").select_option("A")
    press_start(form, "metrics")
    expect(second.get_by_label("Largest amount")).to_be_focused()
    assert "422" in faults.pop()

    form.keyboard.type("200\n")
    settle(form)
    assert "metrics" not in names_of_experiments(server)
    made = start(form, server, "metrics")
    assert [made["reward"][key] for key in ("combine", "rates")] == ["sum", {"JPY": 0.0062}]
    assert [one["guardrail"] for one in made["metrics"]] == [
        {"direction": "lower", "margin": 0.02},
        None,
    ]
