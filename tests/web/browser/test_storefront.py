"""The storefront of examples/, run as its README says."""

import os
import re
import sys
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support.api import Api
from tests.support.data import REPOSITORY
from tests.support.processes import Process
from tests.support.programs import eventually, is_listening
from tests.support.shop import slow_down


def test_a_shopper_rewards_a_product_and_a_headline(page, request):
    command = [sys.executable, REPOSITORY / "examples" / "storefront" / "run.py", "--port", "0"]
    run = Process(command, os.environ | {"no_proxy": "127.0.0.1"})
    request.addfinalizer(run.kill)
    eventually(lambda: "Ctrl-C" in run.output or run.process.poll() is not None)
    assert run.process.poll() is None, run.output
    printed = dict(re.findall(r"^([A-Za-z ]+): +(\S+)", run.output, re.M))
    port = urlsplit(printed["Dashboard"]).port
    api = Api(f"http://127.0.0.1:{port}", printed["Admin key"])

    slow_down(page)
    page.goto(printed["A preview"])
    expect(page.locator("h1")).to_contain_text("seconds")
    page.goto(printed["The shop"])
    page.get_by_text("See what's new").click()
    expect(page.locator(".row")).to_have_attribute("data-linbai-state", "shown")
    product = api.export("featured")[0]["arm_id"]
    page.click(f"[data-linbai-arm={product}] button")
    page.get_by_text("Bag (1)").click()
    expect(page.locator("#bag")).to_contain_text(api.arms("featured")[product]["name"])
    page.get_by_text("Place the order").click()
    for slug in ("featured", "headline"):
        eventually(lambda slug=slug: api.experiment(slug)["counts"]["rewarded"] == 1)
    assert api.experiment("headline")["counts"]["issued"] == 1

    run.process.terminate()
    assert run.process.wait() == 0
    assert not is_listening(port)
