"""Integrations in Chromium, behind a proxy that ends TLS, on PostgreSQL with a Celery worker."""

import json
import time
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook

from tests.support.api import ADMIN_KEY
from tests.support.certificates import certify
from tests.support.proxy import Proxy
from tests.support.senders import REVENUE, sign, stripe_event
from tests.support.stack import Stack, migrated
from tests.web.dashboard.conftest import PATIENCE_MS

STRIPES = "whsec_madeUpMadeUpMadeUpMadeUpMadeUp12"


@pytest.fixture(scope="module")
def receivers_tls(tmp_path_factory):
    return certify(tmp_path_factory.mktemp("receiver"))


@pytest.fixture(scope="module")
def shop(postgres, receivers_tls, tmp_path_factory):
    """The API, and the proxy in front of it."""
    with pytest.MonkeyPatch.context() as patch, Stack(migrated(postgres.new_database())) as stack:
        patch.setenv("SSL_CERT_FILE", str(receivers_tls[1]))
        web = stack.web(allow_private_webhooks=True)
        stack.worker(allow_private_webhooks=True)
        with closing(Proxy(web.port, tmp_path_factory.mktemp("proxy"))) as proxy:
            yield web.api, proxy


@pytest.fixture
def phone(browser, shop):
    size = {"width": 360, "height": 740}
    context = browser.new_context(base_url=shop[1].url, viewport=size, ignore_https_errors=True)
    context.set_default_timeout(PATIENCE_MS)
    page, faults = context.new_page(), []
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    sign_in(page)
    yield page
    context.close()
    assert faults == []


def sign_in(page):
    page.goto("/")
    page.get_by_label("Key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Experiments")).to_be_visible()


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_stripe_is_set_up_with_a_wrong_paste_on_the_way(shop, phone):
    api, proxy = shop
    slug = api.create(reward=REVENUE | {"max": 20, "clip": True})
    phone.goto("/integrations")
    phone.get_by_label("Sender").select_option("stripe")
    phone.get_by_role("button", name="Add the source").dblclick()
    see(phone, "payload style Snapshot")
    url = phone.locator("figure code").first.inner_text()
    assert [url] == [
        f"{proxy.url}/api/v1/webhooks/{one['id']}" for one in api.items(slug, "sources")
    ]
    body = json.dumps(stripe_event(api.suggest(slug)["id"]))

    def post():
        with httpx.Client(transport=proxy.way_from("127.0.0.2")) as stripe:
            return stripe.post(
                url, content=body, headers=sign("stripe", STRIPES, body, time.time())
            )

    def paste(verb, secret):
        press(phone, f"{verb} the secret", "link")
        phone.get_by_label("The signing secret").fill(secret)
        phone.keyboard.press("Enter")
        see(phone, "The URL to post to")

    paste("Enter", STRIPES[:-1])
    assert post().status_code == 401
    see(phone, "Signatures fail.")
    paste("Replace", STRIPES)
    press(phone, "Try an event", "link")
    expect(phone.get_by_label("Is this event a reward?")).to_be_hidden()
    phone.get_by_label("An event from Stripe").fill(body)
    press(phone, "Try it")
    see(phone, "Value: 39.95 USD, counted as 20")
    press(phone, "Cancel", "link")

    paste("Replace", "whsec_from another endpoint")
    assert post().json()["status"] == "accepted"
    see(phone, "Counted as 20")
    with phone.expect_navigation():
        press(phone, "Undo the replacement")
    assert post().json()["status"] == "duplicate"
    see(phone, "secret works until")


def test_an_https_receiver_is_tested_and_hears_of_the_workers_close(
    shop, phone, receivers_tls, start_receiver
):
    api, receiver = shop[0], start_receiver(500, 410, tls=receivers_tls[0])
    phone.goto("/integrations/subscriptions")
    phone.get_by_label("URL", exact=True).fill(receiver.url)
    phone.get_by_label("A warning appears").uncheck()
    phone.get_by_role("button", name="Add the subscription").dblclick()
    secret = phone.locator("figure code").inner_text()
    phone.reload()
    see(phone, secret)
    assert len(api.ok("GET", "/subscriptions")["items"]) == 1
    press(phone, "Done", "link")
    press(phone, "Send a test event")
    see(phone, "answered 500")
    press(phone, "Send again")
    see(phone, "Disabled.")
    press(phone, "Enable")
    press(phone, "Send again")
    see(phone, "Delivered")
    see(phone, "answered 500")

    slug = api.create(name="Front page")
    api.play(slug, {"a": 9, "b": 1, "c": 1}.get)
    expect(phone.get_by_text("Delivered")).to_have_count(2)
    api.ok("DELETE", f"/experiments/{slug}")
    see(phone, "Front page (deleted)")
    last = receiver.requests[-1]
    assert Webhook(secret).verify(last.body, last.headers)["data"]["winner"] == "a"


def test_a_page_from_an_earlier_session_signs_out(phone):
    phone.goto("/integrations/keys")
    other = phone.context.new_page()
    other.goto("/")
    with other.expect_navigation():
        press(other, "Sign out")
    sign_in(other)
    other.close()
    press(phone, "Sign out")
    expect(phone.get_by_role("button", name="Sign in")).to_be_visible()
    assert not [one for one in phone.context.cookies() if "session" in one["name"]]
