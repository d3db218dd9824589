import json
import re
from contextlib import closing
from datetime import UTC, datetime

from standardwebhooks import Webhook

from tests.support.api import LocalApi
from tests.support.programs import free_port


def next_path(page):
    return re.search(r'href="([^"]+)">Done', page.html)[1]


def deliver(api, url, secret, event):
    body, now = json.dumps(event), datetime.fromtimestamp(api.now, UTC)
    headers = {
        "webhook-id": "event-1",
        "webhook-timestamp": str(int(api.now)),
        "webhook-signature": Webhook(secret).sign("event-1", now, body),
    }
    return api.post(url, content=body, headers=headers)


def test_a_key_is_shown_once_and_revoked(site, admin):
    (key,) = admin.submit("/integrations/keys", name="<Shop>", role="read").code
    listing = admin.open("/integrations/keys")
    assert "<Shop>" in listing.text
    assert key not in listing.html
    revoke = re.search(r'href="([^"]+/revoke)"', listing.html)[1]
    assert "Revoke <Shop>?" in admin.open(revoke).text
    assert site.with_key(key).get("/experiments").status_code == 200
    assert "Revoked" in admin.submit(revoke).text
    assert site.with_key(key).get("/experiments").status_code == 401
    assert "Name:" in admin.submit("/integrations/keys", 422, name=" ", role="read").text


def test_a_source_takes_rewards_and_logs_them(api, person_at):
    admin = person_at(api)
    api.create()
    created = admin.submit("/integrations", experiment="test", scheme="standard")
    (secret,), path = created.code, next_path(created)
    assert path in admin.open("/integrations").html
    (url,) = admin.open(path).code
    deliver(api, url, secret, {"suggestion_id": api.suggest("test")["id"], "value": 7})
    deliver(api, url, secret, {"suggestion_id": api.suggest("test")["id"], "value": 70})
    page = admin.open(path)
    assert "event-1 Accepted 7" in page.text
    assert "event-1 Rejected" in page.text
    assert "wrong signature is refused and not listed" in page.text
    assert secret not in page.html
    assert "event-1 Accepted" not in admin.open(f"{path}?status=rejected").text

    assert (
        "Mapping.value" in admin.submit(f"{path}/mapping", 422, suggestion_id="s", value="[").text
    )
    admin.submit(f"{path}/mapping", suggestion_id="s", value="stars")
    (new_secret,) = admin.submit(f"{path}/secret", at_once="on").code
    event = {"s": api.suggest("test")["id"], "stars": 4}
    assert deliver(api, url, secret, event).is_client_error
    assert deliver(api, url, new_secret, event).json()["status"] == "accepted"

    assert "cannot be undone" in admin.open(f"{path}/delete").text
    assert "No sources yet" in admin.submit(f"{path}/delete").text


def test_a_sender_that_chooses_the_secret_is_asked_for_it(site, admin):
    site.create()
    page = admin.submit("/integrations", experiment="test", scheme="stripe")
    path = page.response.url.path
    assert "Enter the secret" in page.text
    assert "whsec_" not in page.html
    assert "from Stripe" in admin.submit(f"{path}/secret", 422, secret=" ").text
    page = admin.submit(f"{path}/secret", secret="whsec_" + "x" * 32)
    assert "Replace the secret" in page.text
    assert "x" * 32 not in page.html


def test_a_subscription_logs_its_messages(sqlite_url, person_at):
    url, root = f"http://127.0.0.1:{free_port()}/hook", "/integrations/subscriptions"
    with closing(LocalApi(sqlite_url, allow_private_webhooks=True)) as site:
        admin = person_at(site)
        refused = admin.submit(root, 422, url=url)
        assert "at least one event" in refused.text
        assert f'value="{url}"' in refused.html
        created = admin.submit(root, url=url, events=["experiment.closed"])
        path = next_path(created)
        site.act(site.create(), "stop")
        assert re.search(r"experiment\.closed \S+ Pending", admin.open(path).text)
        assert "both" in admin.open(f"{path}/secret").text
        assert admin.submit(f"{path}/secret").code != created.code
        assert url in admin.open(f"{path}/delete").text
        assert "No subscriptions yet" in admin.submit(f"{path}/delete").text
