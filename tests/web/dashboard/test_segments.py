"""Segments side by side, and the form's factors, segments, priors and components."""

from playwright.sync_api import expect

from backend.web.dashboard.experiment_form import DEFAULTS
from tests.experiments.test_segments import DEVICES, close, each, visit


def test_segments_stand_side_by_side_and_each_has_its_page(site, admin):
    slug = site.create(segments=DEVICES)
    path = f"/experiments/{slug}"
    assert "Ready for the first visitor" in admin.open(path).part("segment-1")
    close(site, slug, "phone")
    visit(site, slug, "desktop", 6)
    page = admin.open(path)
    assert "A winner is named in 1 of 2 segments" in page.part("verdict")
    assert "a is the best" in page.part("segment-1")
    assert "Visitors see a " in page.part("segment-1")
    assert "is the best" not in page.part("segment-2")
    assert "1 of 2 segments" in admin.open("/").text
    assert "in this segment now sees the winner" in admin.open(f"{path}?segment=phone").text
    admin.open(f"{path}?segment=tv", 404)
    for tab in ("model", "edit", "edit/arm?arm=a", "stop", "delete"):
        admin.open(f"{path}/{tab}")
    assert "phone: Winner a is the best" in admin.open(f"{path}/report").part("finding-1")
    assert all("device" in code for code in admin.open(f"{path}/connect").code)
    assert "the winner in phone" in admin.open(f"{path}/withdraw?arm=a").text

    stale = admin.open(f"{path}/serve?segment=phone").value("seen")
    for _ in range(2):  # a double click
        admin.submit(f"{path}/serve?segment=phone", default_arm_id="b", seen=stale)
    admin.submit(f"{path}/serve?segment=phone", 409, default_arm_id="c", seen=stale)
    assert "Some winners" in admin.submit(f"{path}/stop").text
    assert each(site.experiment(slug), "default_arm_id") == ["b", "c"]
    admin.open(f"{path}/reopen")
    admin.submit(f"{path}/reopen")
    assert each(site.experiment(slug), "status") == ["closed", "running"]


def test_the_form_says_what_is_wrong_beside_the_field(admin):
    for fields, words in (
        ({"factors": "colour: red"}, "needs at least two levels"),
        ({"factors": "colour: red, blue", "names": "a\nb"}, "both names and factors"),
        ({"names": "a\nb", "segment_key": "device"}, "List the segments"),
        ({"names": "a\nb", "segment_key": "k", "segment_values": "x, x"}, "is there twice"),
    ):
        assert words in admin.submit("/new", 422, **DEFAULTS | {"name": "T"} | fields).text


def test_the_form_reduces_an_embedding(admin):
    files = {"catalog": ("e.csv", b"id,embedding\na,1 0 .5\nb,2 1 .5\nc,3 0 .1\nd,9 1 .5\n")}
    page = admin.submit("/new", 200, files, **DEFAULTS | {"components": "1", "preview": "1"})
    assert "reduced from 3 numbers to 1, which keep" in page.text


def test_factors_segments_and_priors_in_a_browser(page, server, tmp_path):
    (tmp_path / "old.csv").write_text("id,clicks,impressions\nB|x,30,100\n")
    page.goto("/new")
    page.get_by_text("Or combine factors").click()
    page.get_by_label("Factors, one a line").fill("headline: A, B\nimage: x, y, z")
    expect(page.get_by_text("Read 6 arms")).to_be_visible()
    page.get_by_label("Control", exact=True).select_option("A|x")
    page.get_by_label("Split visitors by").fill("device")
    page.get_by_label("Into the segments").fill("phone, desktop")
    page.get_by_label("An earlier experiment's export").set_input_files(tmp_path / "old.csv")
    page.get_by_label("Name", exact=True).fill("page")
    page.get_by_role("button", name="Start").dblclick()
    expect(page.get_by_role("heading", name="Connect your site")).to_be_visible()
    (made,) = server.api.ok("GET", "/experiments")["items"]
    assert (made["segments"], made["control_arm_id"]) == (DEVICES, "A|x")
    assert made["factors"] == {"headline": ["A", "B"], "image": ["x", "y", "z"]}
    assert server.api.arms("page")["B|x"]["prior"] == {"mean": 0.3, "weight": 100}

    page.get_by_role("link", name="Results", exact=True).click()
    batch = server.api.act("page", "suggestions/batch", count=300, context={"device": "phone"})
    server.api.reward_many(batch["suggestions"], lambda arm: int(arm == "B|y"), wait=True)
    expect(page.get_by_role("region", name="phone")).to_contain_text("1. headline: B, image: y")
    page.get_by_label("Segments").get_by_role("link", name="phone").click()
    expect(page.get_by_role("heading", name="What each feature is worth")).to_be_visible()
