"""Connect's snippets, pasted at a prompt, against a real server."""

import json
import os
import re
import subprocess
import sys
from contextlib import closing
from urllib.parse import parse_qsl

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.node import SLOW_TIMERS, packages, run_module
from tests.support.programs import eventually, find_program
from tests.support.senders import shopify_order, sign
from tests.support.shop import Shop, slow_down

ODD_ARMS = ["""Mum's "best" \\n $HOME `x` !! é😀""", "b"]
REVENUE = {"type": "bounded", "min": 0, "max": 250, "clip": True, "missing": "zero"}
PROMPTS = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i", "+Z"]}
ODDER_ARMS = [ODD_ARMS[0] + " </script> {{ x }} {% if &amp;", "b"]
EVERYTHING = {
    "reward": REVENUE | {"combine": "sum", "currency": "EUR"},
    "metrics": [{"key": "stars", "type": "bounded", "min": 2.5, "max": 5}],
    "segments": {"key": "it's {{", "values": ['"big" </script> {%', "small"]},
}
DRAFT = {"reward": {"type": "binary"}, "sticky": False, "top": 2, "draft": True}
SETTINGS = pytest.mark.parametrize(
    ("settings", "rewards"), [(EVERYTHING, 3), (DRAFT, 1)], ids=["everything", "draft"]
)
SHOPIFY = """<script>
  let allowed = false;
  Shopify = {loadFeatures(features, done) {
    Shopify.customerPrivacy = {analyticsProcessingAllowed: () => allowed};
    done();
  }};
  function agree() {
    allowed = true;
    document.dispatchEvent(new Event("visitorConsentCollected"));
  }
</script>"""


@pytest.fixture
def run(server, tmp_path):
    key = server.api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]
    env = os.environ | {"LINBAI_KEY": key, "no_proxy": "127.0.0.1", "HOME": str(tmp_path)}
    find_program("curl")

    def paste(program, code):
        if program == "node":
            return run_module(SLOW_TIMERS + code, tmp_path, LINBAI_KEY=key)
        command = [find_program(program), *PROMPTS[program]] if program in PROMPTS else [program]
        options = {"capture_output": True, "text": True, "start_new_session": True}
        options["cwd"] = tmp_path
        done = subprocess.run(command, input=code + "\n", env=env, check=True, **options)
        assert not re.search("not found|Error", done.stderr)
        return done.stdout

    return paste


def snippets(page, slug):
    page.goto(f"/experiments/{slug}/connect")
    shell, python = page.locator("pre").all_inner_texts()
    assert "pip install" in python
    return {"bash": shell, "zsh": shell, sys.executable: python}


@pytest.mark.parametrize(
    "settings",
    [
        {"reward": REVENUE},
        {"reward": {"type": "binary"}, "sticky": False},
        {"reward": {"type": "bounded", "min": -2, "max": -0.5, "missing": "drop"}},
    ],
    ids=["revenue", "not sticky", "below zero"],
)
def test_a_trial_changes_nothing_and_counts_once_it_goes_live(page, server, run, settings):
    slug = server.api.create(ODD_ARMS, **settings)
    pasted = snippets(page, slug)
    for program, code in pasted.items():
        output = run(program, code)
        assert "best" in output
        assert "ignored" in output
    assert set(server.api.experiment(slug)["counts"].values()) == {0}

    for number, (program, code) in enumerate(pasted.items()):
        live = re.sub(r""", "force_arm_id": .*(?=}')|force_arm_id=.*""", "", code)
        assert "accepted" in run(program, live.replace("visitor-1", f"user-{number}"))


def test_a_trial_runs_on_an_experiment_that_is_paused_or_closed(page, server, run):
    slug = server.api.create(reward={"type": "gaussian", "sigma": 1})
    for action in ("pause", "stop"):
        server.api.act(slug, action)
        assert "ignored" in run("zsh", snippets(page, slug)["zsh"])


def test_an_order_its_refund_and_a_metric_count_once_they_go_live(page, server, run):
    reward = REVENUE | {"combine": "sum", "currency": "EUR"}
    stars = {"key": "stars", "type": "bounded", "min": 2.5, "max": 5}
    slug = server.api.create(reward=reward, metrics=[stars])
    for number, (program, code) in enumerate(snippets(page, slug).items()):
        assert run(program, code).count("ignored") == 3
        live = re.sub(r""", "force_arm_id": .*(?=}')|force_arm_id=.*""", "", code)
        assert run(program, live.replace("visitor-1", f"user-{number}")).count("accepted") == 3
    for row in server.api.export(slug):
        assert [event["value"] for event in json.loads(row["events"])] == [1, -1, 2.5]


def tab(page, slug, label):
    page.goto(f"/experiments/{slug}/connect")
    page.get_by_role("link", name=label, exact=True).click()
    expect(page.locator("#ways [aria-current]")).to_have_text(label)
    return page.locator("pre").all_inner_texts()


def go_live(server, slug):
    """The trials must have counted nothing."""
    experiment = server.api.experiment(slug)
    assert set(experiment["counts"].values()) == {0}
    if experiment["status"] == "draft":
        server.api.act(slug, "start")


@pytest.fixture
def shop(server):
    with closing(Shop(server)) as started:
        yield started


@pytest.fixture
def shopper(browser):
    with browser.new_page() as page:
        slow_down(page)
        yield page


@SETTINGS
def test_node_and_openfeature(page, server, run, tmp_path, settings, rewards):
    slug = server.api.create([*ODDER_ARMS, "c"], **settings)
    (tmp_path / "node_modules").symlink_to(packages())
    download, program = tab(page, slug, "Node")
    run("bash", download)
    pasted = [
        ("node", program),
        *zip(("node", sys.executable), tab(page, slug, "OpenFeature"), strict=True),
    ]
    for program, code in pasted:
        output = run(program, code)
        assert "</script> {{ x }}" in output
        assert output.count("ignored") == rewards
    go_live(server, slug)
    for number, (program, code) in enumerate(pasted):
        live = re.sub(".*a trial: remove this line.*", "", code)
        assert (
            run(program, live.replace("visitor-1", f"user-{number}")).count("accepted") == rewards
        )


@SETTINGS
def test_the_script_tag(page, server, shop, shopper, settings, rewards):
    slug = server.api.create([*ODDER_ARMS, "c"], public="rewards", **settings)
    head, body = tab(page, slug, "Script tag")
    head = head.replace("lb_public_YOUR_KEY", shop.key)
    shopper.goto(shop.publish(head, body))
    expect(shopper.locator("h1")).to_have_text(ODDER_ARMS[0])
    shopper.get_by_text("Send a reward").click()
    go_live(server, slug)

    shopper.goto(shop.publish(head, re.sub("data-linbai-force=[^>]*", "", body)))
    expect(shopper.locator("h1")).to_have_attribute("data-linbai-state", "shown")
    for button in shopper.locator("button").all():
        with shopper.expect_response("**/rewards?*") as answer:
            button.click()
        assert answer.value.status == 202
    assert server.api.experiment(slug)["answered"] == 1


def liquid(template, design_mode=False):
    shop = {
        "request": {"design_mode": design_mode},
        "routes": {"cart_update_url": "/fr/cart/update"},
    }
    code = f"""import {{ Liquid }} from "liquidjs";
        const engine = new Liquid({{ strictVariables: true, strictFilters: true }});
        console.log(await engine.parseAndRender({json.dumps(template)}, {json.dumps(shop)}))"""
    return run_module(code, packages().parent)


@SETTINGS
def test_a_shopify_theme_carries_the_id_to_the_order(
    page, server, shop, shopper, settings, rewards
):
    slug = server.api.create([*ODDER_ARMS, "c"], public="suggestions", **settings)
    theme = "<!-- cut -->".join(tab(page, slug, "Shopify theme"))
    assert "<script" not in liquid(theme, design_mode=True).partition("<!-- cut -->")[0]
    head, body = liquid(theme.replace("lb_public_YOUR_KEY", shop.key)).split("<!-- cut -->")
    form = '<form method="post" action="/fr/cart/add"><button>Buy it now</button></form>'
    shopper.goto(shop.publish(SHOPIFY + head, body + form))
    expect(shopper.locator("h1")).to_have_text(ODDER_ARMS[0])
    shopper.evaluate("agree()")
    expect(shopper.locator("h1")).to_have_attribute("data-linbai-state", "shown")
    go_live(server, slug)

    shopper.goto(shop.publish(SHOPIFY + head, re.sub("data-linbai-force=[^>]*", "", body)))
    expect(shopper.locator("h1")).to_have_attribute("data-linbai-state", "shown")
    assert (shop.posted, server.api.export(slug)) == ([], [])
    shopper.evaluate("agree()")
    path, sent = eventually(lambda: shop.posted)[0]
    (issued,) = (row["suggestion_id"] for row in server.api.export(slug))
    assert (path, json.loads(sent)) == (
        "/fr/cart/update.js",
        {"attributes": {"__suggestion_id": issued}},
    )

    shopper.goto(shop.publish(SHOPIFY + "<script>allowed = true</script>" + head, "", "/product"))
    shopper.evaluate("(form) => document.body.insertAdjacentHTML('beforeend', form)", form)
    shopper.get_by_text("Buy it now").click()
    ((name, value),) = parse_qsl(eventually(lambda: dict(shop.posted).get("/fr/cart/add")))
    item = {"properties": [{"name": re.fullmatch(r"properties\[(.*)]", name)[1], "value": value}]}
    order = json.dumps(shopify_order(None, note_attributes=[], line_items=[item]))
    source = server.api.act(slug, "sources", scheme="shopify", secret="made-up-secret-of-a-shop")
    headers = sign("shopify", "made-up-secret-of-a-shop", order, 0)
    answer = httpx.post(source["url"], content=order, headers=headers, trust_env=False, timeout=60)
    assert answer.json()["status"] == "accepted"


def test_a_browser_tab_says_what_is_missing(site, admin):
    slug = site.create()
    path = f"/experiments/{slug}/connect?way=script"
    assert re.search("They are refused now.*There is none yet", admin.open(path).text)
    site.ok("PATCH", f"/experiments/{slug}", {"public": "suggestions"})
    new = {"name": "Shop", "role": "public", "origins": ["https://shop.example"]}
    site.ok("POST", "/keys", new)
    shown = admin.open(path)
    assert re.search("but not send rewards.*Yours work from https://shop.example", shown.text)
    assert "data-linbai-reward" not in "".join(shown.code)


def test_every_tab_fits_a_phone(page, server):
    slug = server.api.create(ODDER_ARMS, **EVERYTHING)
    page.set_viewport_size({"width": 360, "height": 740})
    for label in ("Script tag", "Node", "OpenFeature", "Shopify theme"):
        tab(page, slug, label)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
