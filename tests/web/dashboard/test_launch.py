"""Drafts, previews, and who takes part."""

import html
import math
import re

import pytest
from playwright.sync_api import expect

from backend.experiments.drafts import read_draft
from backend.experiments.retention import forget_due
from backend.web.dashboard.draft_form import fields_of
from backend.web.dashboard.experiment_form import DEFAULTS
from backend.web.dashboard.preview_links import preview_link

UNUSUAL = {
    "reward": {"type": "bounded", "min": -1, "max": 1.125, "missing": "zero", "window_seconds": 90},
    "metrics": [{"key": "time", "type": "bounded", "min": 0, "max": 9, "clip": True}],
    "delta": 0.6,
    "algorithm": "even",
    "ends_at": "2100-01-01T03:00:00Z",
    "segments": {"key": "place", "values": ["Paris, Texas", "Rome"]},
}


def test_the_form_changes_only_what_was_edited(site, admin):
    slug = site.create([{"id": "a", "payload": 1}, "b"], draft=True, **UNUSUAL)
    path, before = f"/experiments/{slug}/draft", site.experiment(slug)
    shown = fields_of(read_draft(site.service, slug))
    assert 'value="Paris, Texas | Rome"' in admin.open(f"/experiments/{slug}/edit").html
    admin.submit(path, **shown)
    assert site.experiment(slug) == before
    edits = {"lowest": "-2", "metric-1-highest": "8", "names": "a\r\nc", "traffic_share": "12,5"}
    assert "Edited the draft" in admin.submit(path, **shown | edits | {"default_arm_id": "c"}).text
    assert site.experiment(slug) == before | {
        "reward": before["reward"] | {"min": -2},
        "metrics": [before["metrics"][0] | {"max": 8}],
        "traffic_share": 0.125,
        "default_arm_id": "c",
        "by_segment": [
            part | {"default_arm_id": "c", "default_arm_name": "c"} for part in before["by_segment"]
        ],
    }
    assert {id: arm["payload"] for id, arm in site.arms(slug).items()} == {"a": 1, "c": None}
    for tab in (
        "",
        "?segment=Rome",
        "/report",
        "/model",
        "/connect",
        "/stop",
        "/reopen",
        "/delete",
    ):
        assert "raft" in admin.open(f"/experiments/{slug}{tab}").text
    assert "Not started" in admin.open("/?status=draft").text


def test_a_stale_page_neither_starts_nor_edits(site, admin):
    slug = site.create(draft=True)
    path = f"/experiments/{slug}"
    seen, shown = (
        admin.open(f"{path}/start").value("seen"),
        fields_of(read_draft(site.service, slug)),
    )
    site.ok("PATCH", path, {"delta": 0.2})
    assert "Reload" in admin.submit(f"{path}/draft", 409, seen=seen, **shown | {"top": "2"}).text
    admin.submit(f"{path}/remove?arm=c", 409, seen=seen)
    again = admin.submit(f"{path}/start", 409, seen=seen)
    assert site.experiment(slug)["status"] == "draft"
    for _ in range(2):
        assert "Started with 3 arms" in admin.submit(f"{path}/start", seen=again.value("seen")).text
    for form in ("draft", "remove?arm=c"):
        assert "has been started" in admin.submit(f"{path}/{form}", 409, **shown).text
    assert site.experiment(slug)["arms_active"] == 3


def test_a_file_replaces_the_arms_of_a_draft(site, admin):
    path = f"/experiments/{(slug := site.create(draft=True))}/catalog"
    preview = admin.submit(path, files={"catalog": b"id,genre\na,Drama\nd,Crime\ne,Drama\n"})
    assert "Removed (2): b, c" in preview.part("changes")
    admin.submit(path, arms=preview.value("arms"), digest=preview.value("digest"))
    assert list(site.arms(slug)) == ["a", "d", "e"]
    assert "genre" in " ".join(site.ok("GET", f"/experiments/{slug}/state")["columns"])


@pytest.mark.parametrize(
    ("page", "link"),
    [
        ("https://shop.example", "https://shop.example?linbai=s:a%26%20%C3%A9"),
        (
            "http://x/?q=a+b&linbai=s%3Aold&linbai=t:1#top",
            "http://x/?q=a+b&linbai=t:1&linbai=s:a%26%20%C3%A9#top",
        ),
    ],
)
def test_a_link_keeps_the_rest_of_the_address(page, link):
    assert preview_link(page, "s", "a& é") == link


def test_preview_links_are_searched_and_only_for_the_web(site, admin):
    path = f"/experiments/{site.create([f'arm{n}' for n in range(30)], slug='many')}/preview"
    found = admin.open(path, params={"site": "https://shop.example/", "search": "arm29"})
    links = re.findall(r'href="([^"]*)" target', found.html)
    assert list(map(html.unescape, links)) == ["https://shop.example/?linbai=many:arm29"]
    assert "page=2&amp;site=http" in admin.open(path, params={"site": "http://a.example"}).html
    for address in ("javascript://a.example/%0Aalert(1)", "shop.example", "http://[", "http://a:b"):
        assert "whole address" in admin.open(path, 422, params={"site": address}).text


def test_the_share_and_the_retention_period_are_edited(site, admin):
    path = f"/experiments/{(slug := site.create(traffic_share=0.07))}/edit"
    assert admin.open(path).value("was_traffic_share") == "7"
    refused = admin.submit(path, 422, was_traffic_share="7", traffic_share="101")
    assert "from 0 to 100" in refused.text
    edits = {
        "was_traffic_share": "7",
        "traffic_share": "50%",
        "was_public": "",
        "public": "rewards",
    }
    page = admin.submit(path, **edits)
    assert "who enter from 7% to 50%" in page.part("timeline")
    assert "50% of visitors enter" in page.part("verdict")
    assert "May also send rewards" in page.part("settings")
    site.act(slug, "stop")
    edits = {"was_retention_days": "", "retention_days": "0"}
    assert "already over" in admin.submit(path, **edits).text
    assert site.experiment(slug)["retention_days"] is None
    assert "Removed at the close" in admin.submit(path, confirmed="yes", **edits).part("settings")


def test_from_a_draft_to_its_start_in_a_browser(page, server, tmp_path):
    zone = {"timezoneId": "America/New_York"}
    page.context.new_cdp_session(page).send("Emulation.setTimezoneOverride", zone)
    page.goto("/new")
    page.get_by_label("type the names").fill("Red\nGreen")
    page.get_by_label("Control", exact=True).select_option("Red")
    page.get_by_text("Limits and").click()
    page.get_by_label("Last day").fill("2100-07-01")
    page.get_by_label("Visitors who enter").fill("10")
    page.get_by_label("Name", exact=True).fill("colours")
    page.get_by_role("button", name="Save as a draft").dblclick()
    page.get_by_role("link", name="Edit", exact=True).click()
    expect(page.get_by_label("Last day")).to_have_value("2100-07-01")
    (tmp_path / "arms.csv").write_text("id,hue\nblue,240\ncyan,180\npink,330\n")
    page.get_by_label("Choose a catalog").set_input_files(tmp_path / "arms.csv")
    page.get_by_label("Control", exact=True).select_option("cyan")
    page.get_by_role("button", name="Save the draft").dblclick()
    page.get_by_role("link", name="Remove pink").click()
    page.get_by_role("button", name="Remove the arm").dblclick()
    page.get_by_role("link", name="Start", exact=True).click()
    page.get_by_role("button", name="Start the experiment").dblclick()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    (started,) = server.api.ok("GET", "/experiments")["items"]
    assert list(server.api.arms("colours")) == ["blue", "cyan"]
    assert (started["control_arm_id"], started["traffic_share"]) == ("cyan", 0.1)
    assert started["ends_at"] == "2100-07-02T03:59:59Z"


def test_a_public_key_is_made_with_its_origins(site, admin):
    path, typed = "/integrations/keys", "https://shop.example\r\nhttps://*.shop.example, "
    assert "at least one" in admin.submit(path, 422, name="Web", role="public", origins=" ").text
    refused = admin.submit(path, 422, name="Web", role="public", origins="shop.example")
    assert "“shop.example” must be a scheme" in refused.text
    assert admin.submit(path, name="Web", role="public", origins=typed).code[0].startswith("lb_pub")
    admin.submit(path, name="Server", role="site", origins=typed)
    origins = [key["origins"] for key in site.ok("GET", "/keys")["items"]]
    assert origins == [["https://shop.example", "https://*.shop.example"], None]
    assert "https://*.shop.example" in admin.open(path).text


def test_a_user_is_erased(site, admin):
    slug = site.create()
    for user_id in ("a/<b>", "kept"):
        site.suggest(slug, user_id=user_id)
    admin.submit("/integrations/users", 422, user_id="kept ")
    assert "Erased a/<b>" in admin.submit("/integrations/users", user_id="a/<b>").text
    assert [row["user_id"] for row in site.export(slug)] == ["", "kept"]


@pytest.mark.parametrize("segments", [None, {"key": "device", "values": ["phone"]}])
def test_after_retention_the_pages_say_so_and_nothing_reopens(site, admin, segments):
    slug = site.create(retention_days=1, segments=segments)
    path = f"/experiments/{slug}"
    site.reward(site.suggest(slug, user_id="u", context={"device": "phone"}), 5)
    site.act(slug, "stop")
    site.step(2 * 86_400)
    assert forget_due(site.service, math.inf)
    for tab in ("", "?segment=phone" if segments else "/model"):
        page = admin.open(path + tab)
        assert "cannot be exported or reopened" in page.text
        assert "/reopen" not in page.html
        assert "export.csv" not in page.html
    for tab in ("report", "connect", "preview", "edit", "delete", "catalog"):
        admin.open(f"{path}/{tab}")
    assert "cannot be reopened" in admin.submit(f"{path}/reopen", 409).text
    refused = site.post(f"{path}/reopen")
    assert (refused.status_code, "retention_days" in refused.text) == (409, True)


def test_after_retention_new_arms_do_not_reopen_a_result(site):
    slug = site.create("ab", retention_days=0)
    assert site.play(slug, {"a": 1, "b": 9}.get)["winner"] == "b"
    site.step(86_400)
    assert forget_due(site.service, math.inf)
    changes = site.act(slug, "arms", arms=[{"id": "c"}], reopen=True)
    assert (changes["added"], changes["reopened"]) == (["c"], False)
    assert changes["experiment"]["winner"] == "b"
    assert site.post(f"/experiments/{slug}/reopen").status_code == 409


def test_the_reach_counts_only_those_who_enter(admin):
    form = DEFAULTS | {"names": "a\nb", "daily_visitors": "1000", "base_rate": "5", "preview": "1"}
    assert "14,000" in admin.submit("/new", **form).text
    assert "1,400 " in admin.submit("/new", **form | {"traffic_share": "10"}).text
