"""The report in Chromium, and on paper."""

import re

from playwright.sync_api import expect

LONG = "Free delivery banner above the fold, with a countdown and the returns promise"
METRICS = [
    {
        "key": f"returned_within_{n}_days",
        "type": "binary",
        "guardrail": {"direction": "lower", "margin": 0.01},
    }
    for n in range(10)
]


def test_the_fullest_report_prints_on_one_page(page, server):
    reward = {"type": "bounded", "min": 0, "max": 50, "missing": "zero", "clip": True}
    settings = {"name": LONG, "metrics": METRICS, "control_arm_id": "a"}
    slug = server.api.create(["a", LONG], reward | {"currency": "EUR"}, **settings)
    server.api.play(slug, {"a": 10, LONG: 40}.get)
    page.goto(f"/experiments/{slug}")
    page.get_by_role("link", name="Report").click()
    expect(page.locator("#finding h2")).to_have_text(
        server.api.experiment(slug)["result"]["summary"]
    )
    for words in ("+300%", "+30,000 EUR", "flatter"):
        expect(page.locator("#report")).to_contain_text(words)
    expect(page.locator("#guardrails li")).to_have_count(10)

    page.evaluate("window.print = () => (document.title = 'printed'); 0")
    page.get_by_role("button", name="Print").click()
    expect(page).to_have_title("printed")
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 1
    page.set_viewport_size({"width": 360, "height": 740})
    for path in ("", "/report"):
        page.goto(f"/experiments/{slug}{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.emulate_media(media="print")
    expect(page.get_by_role("button")).to_have_count(0)
