import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from tests.support.api import LocalApi
from tests.support.programs import free_port
from tests.support.senders import SCHEMES, Sender, order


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
    url = admin.open(path).code[0]
    deliver(api, url, secret, {"suggestion_id": api.suggest("test")["id"], "value": 7})
    deliver(api, url, secret, {"suggestion_id": api.suggest("test")["id"], "value": 70})
    page = admin.open(path)
    assert "event-1 Accepted 7" in page.text
    assert "event-1 Rejected" in page.text
    assert secret not in page.html
    assert "event-1 Accepted" not in admin.open(f"{path}?status=rejected").text

    assert (
        "Mapping.value" in admin.submit(f"{path}/mapping", 422, suggestion_id="s", value="[").text
    )
    admin.submit(f"{path}/mapping", suggestion_id="s", value="stars")
    (new_secret,) = admin.submit(f"{path}/secret", at_once="on").code
    event = {"s": api.suggest("test")["id"], "stars": 4}
    assert deliver(api, url, secret, event).is_client_error
    assert "Signatures fail 1 refused, the last just now" in admin.open("/integrations").text
    assert "Signatures fail. 1 request refused on" in admin.open(path).text
    assert deliver(api, url, new_secret, event).json()["status"] == "accepted"
    assert "Listening" in admin.open("/integrations").text

    assert "cannot be undone" in admin.open(f"{path}/delete").text
    assert "No sources yet" in admin.submit(f"{path}/delete").text


def test_a_sender_that_chooses_the_secret_is_asked_for_it(site, admin):
    site.create()
    page = admin.submit("/integrations", experiment="test", scheme="stripe")
    path = page.response.url.path
    assert "Enter the secret" in page.text
    assert not re.search(r"whsec_[\w+/]", page.html)
    assert "from Stripe" in admin.submit(f"{path}/secret", 422, secret=" ").text
    for key in ("sk_live_madeUpMadeUpMadeUp", "rk_test_madeUpMadeUpMadeUp"):
        assert "is an API key" in admin.submit(f"{path}/secret", 422, secret=key).text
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
        assert re.search(r"An experiment closes Test \S+ Pending", admin.open(path).text)
        assert "Gets a message when an experiment closes" in admin.open(path).text
        assert "both" in admin.open(f"{path}/secret").text
        assert admin.submit(f"{path}/secret").code != created.code
        assert url in admin.open(f"{path}/delete").text
        assert "No subscriptions yet" in admin.submit(f"{path}/delete").text


def sent_thrice(admin, path, status=200, **fields):
    """The pages for one form that is sent several times at once."""
    form = admin.open("/integrations")
    fields |= {name: form.value(name) for name in ("csrf_token", "form_id")}
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(lambda _: admin.submit(path, status, **fields), range(3))), fields


@pytest.mark.parametrize(
    ("path", "fields", "listing"),
    [
        ("/integrations/keys", {"name": "Shop", "role": "site"}, "/keys"),
        ("/integrations", {"experiment": "test", "scheme": "segment"}, "/experiments/test/sources"),
        (
            "/integrations/subscriptions",
            {"url": "https://example.invalid/", "events": "experiment.closed"},
            "/subscriptions",
        ),
    ],
)
def test_a_form_that_is_sent_again_makes_one_and_shows_its_secret(
    api, person_at, path, fields, listing
):
    admin = person_at(api)
    api.create()
    pages, sent = sent_thrice(admin, path, **fields)
    (secret,) = {page.code[0] for page in pages}
    (made,) = api.ok("GET", listing)["items"]
    api.ok("DELETE", f"{listing}/{made['id']}")
    assert "sent before" in admin.submit(path, 409, **sent).text

    assert sent_thrice(admin, path, **fields)[0][0].code != [secret]
    anothers = {name: text for name, text in sent.items() if name != "csrf_token"}
    assert person_at(api).submit(path, **anothers).code != [secret]


@pytest.mark.parametrize("kind", ["source", "subscription"])
def test_a_replacement_an_undo_and_a_deletion_that_are_sent_again_act_once(api, person_at, kind):
    admin = person_at(api)
    if kind == "source":
        made = api.act(api.create(), "sources", scheme="standard")
        path = f"/integrations/sources/test/{made['id']}"
    else:
        made = api.ok("POST", "/subscriptions", {"url": "https://example.invalid/"})
        path = f"/integrations/subscriptions/{made['id']}"
    admin.submit(f"{path}/secret")
    pages, sent = sent_thrice(admin, f"{path}/secret")
    assert len({page.code[0] for page in pages}) == 1
    sent_thrice(admin, f"{path}/secret/undo")
    assert "sent before" in admin.submit(f"{path}/secret", 409, **sent).text
    assert "Undo the replacement" in admin.open(path).text
    assert "Undo the replacement" not in admin.submit(f"{path}/secret/undo").text
    sent_thrice(admin, f"{path}/delete")


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_source_shows_its_senders_steps_and_tries_a_pasted_event(site, admin, scheme):
    source = Sender(site, site.create(reward={"type": "binary"}), scheme).source
    path = f"/integrations/sources/test/{source['id']}"
    page = admin.open(path)
    assert "suggestion_id" in page.code[1]
    assert source["mapping"]["suggestion_id"] not in page.text

    form = {name: text or "" for name, text in source["mapping"].items()} | {"value": "`0`"}
    event, path = json.dumps(order(scheme, site.suggest("test")["id"])), f"{path}/mapping"
    tried = admin.submit(path, **form, event=event, **{"try": "1"})
    assert "This is a reward" in tried.text
    assert "Value: 0" in tried.text
    assert "not strict JSON" in admin.submit(path, 422, **form, event="{", **{"try": "1"}).text
    assert site.items("test", "sources")[0]["mapping"] == source["mapping"]
    admin.submit(path, **form)
    assert site.items("test", "sources")[0]["mapping"]["value"] == "`0`"
    admin.submit(path, **form, reset="1")
    assert site.items("test", "sources")[0]["mapping"] == source["mapping"]


def test_the_last_admin_key_is_not_revoked(database_url, person_at):
    with closing(LocalApi(database_url, admin_key=None)) as local:
        key = local.service.keys.create_first_admin()
        api, admin = local.with_key(key), person_at(local, key)
        (first,) = api.ok("GET", "/keys")["items"]
        api.ok("POST", "/keys", {"name": "Reader", "role": "read"})
        path = f"/integrations/keys/{first['id']}/revoke"
        assert api.delete(f"/keys/{first['id']}").status_code == 409
        assert "last admin key" in admin.open(path, 409).text
        assert "Create another" in admin.submit(path, 409).text

        second = api.ok("POST", "/keys", {"name": "Second", "role": "admin"})
        with ThreadPoolExecutor(2) as pool:
            revoking = [
                pool.submit(local.service.keys.revoke, one["id"]) for one in (first, second)
            ]
        assert sorted(one.exception() is None for one in revoking) == [False, True]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_the_default_mapping_can_be_saved_where_users_are_not_sticky(site, admin, scheme):
    source = Sender(site, site.create(sticky=False), scheme).source
    form = {name: text or "" for name, text in source["mapping"].items()}
    admin.submit(f"/integrations/sources/test/{source['id']}/mapping", **form)
    assert site.items("test", "sources")[0]["mapping"] == source["mapping"]
