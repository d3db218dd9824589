"""Back, and pages whose experiment has gone, in Chromium."""

import pytest
from playwright.sync_api import expect


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).click()


def test_back_and_a_second_submit_make_one_key(page, server):
    def make():
        page.get_by_label("Name").fill("Twice")
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page.locator("figure code").inner_text()

    page.goto("/integrations/keys")
    key = make()
    page.go_back()
    assert make() == key
    page.goto("/integrations/keys")
    assert make() != key


def test_back_keeps_the_control_and_the_last_day_is_local(page, server):
    zone = {"timezoneId": "America/New_York"}
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", zone)
    page.goto("/new")
    page.get_by_label("type the names").fill("Red\nGreen")
    page.get_by_label("Control", exact=True).select_option(label="Green")
    page.get_by_text("Limits and").click()
    page.get_by_label("Last day").fill("2100-07-01")
    page.get_by_label("Name", exact=True).fill("kept")
    press(page, "Start")
    assert server.api.experiment("kept")["ends_at"] == "2100-07-02T03:59:59Z"
    page.go_back()
    expect(page.get_by_text("Read 2 arms")).to_be_visible()
    assert page.get_by_label("Control", exact=True).input_value() == "Green"
    press(page, "Start")
    assert page.url.endswith("/kept/connect")


@pytest.mark.parametrize("path", ["", "/connect"])
def test_a_live_page_does_not_follow_its_slug_to_another_experiment(page, server, faults, path):
    slug = server.api.create(slug=f"passed{len(path)}")
    first = server.api.experiment(slug)["id"]
    page.goto(f"/experiments/{slug}{path}")
    page.context.set_offline(True)
    server.api.ok("DELETE", f"/experiments/{slug}")
    server.api.create(slug=slug)
    page.context.set_offline(False)
    page.wait_for_url(f"**/experiments/{first}{path}")
    assert all("404" in fault or "DISCONNECTED" in fault for fault in faults)
    faults.clear()


def test_a_source_is_not_added_to_the_next_holder_of_a_slug(page, server, faults):
    slug = server.api.create(slug="reused")
    page.goto(f"/integrations?experiment={slug}")
    server.api.ok("DELETE", f"/experiments/{slug}")
    server.api.create(slug=slug)
    press(page, "Add the source")
    assert server.api.items(slug, "sources") == []
    assert "404" in faults.pop()
