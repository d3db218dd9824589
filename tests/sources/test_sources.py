"""Sources, their log, and what a delivery leaves in the database."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from sqlalchemy import select

from backend.access.signing import new_secret
from backend.errors import Unavailable
from backend.sources import deliveries, delivery_log
from backend.storage import webhook_tables
from backend.traffic.transaction import Transaction
from tests.support.api import RATING, LocalApi
from tests.support.programs import eventually
from tests.support.senders import (
    EMAIL,
    NAME,
    REVENUE,
    SCHEMES,
    STREET,
    Sender,
    glance,
    order,
    segment_track,
    sign,
    stripe_event,
)


def rows(api, table):
    with api.service.database.read() as connection:
        return connection.execute(select(table)).all()


def test_a_source_is_listed_changed_and_deleted(api):
    slug, other = api.create(reward=REVENUE), api.create()
    sender, second = Sender(api, slug, "standard"), Sender(api, slug, "segment")
    shown = {name: value for name, value in sender.source.items() if name != "secret"}
    assert api.ok("GET", sender.path) == shown
    page = api.ok("GET", f"/experiments/{slug}/sources?limit=1")
    assert page["items"] == [shown]
    rest = api.ok("GET", f"/experiments/{slug}/sources?cursor={page['next_cursor']}")["items"]
    assert [source["id"] for source in rest] == [second.source["id"]]
    assert api.delete(sender.path.replace(slug, other, 1)).status_code == 404

    changed = api.ok("PATCH", sender.path, {"mapping": {"value": "`2`"}})
    assert changed == shown | {"mapping": shown["mapping"] | {"value": "`2`"}}
    sender.send({"suggestion_id": api.suggest(slug)["id"]})
    assert sender.log()[0]["value"] == 2

    api.ok("DELETE", sender.path)
    assert sender.post({}).status_code == api.get(sender.path).status_code == 404
    assert api.experiment(slug)["counts"]["rewarded"] == 1
    second.send({})
    api.ok("DELETE", f"/experiments/{slug}")
    assert second.post({}).status_code == 404
    assert rows(api, webhook_tables.sources) == rows(api, webhook_tables.deliveries) == []


@pytest.mark.parametrize(
    ("body", "field", "words"),
    [
        ({"scheme": "paypal"}, "scheme", "stripe"),
        ({"secret": "short"}, "secret", "16"),
        ({"secret": "whsec_not base64 at all, but long"}, "secret", "base64"),
        ({"scheme": "stripe", "secret": "whsec_0123456789\x00abc"}, "secret", "printable"),
        ({"mapping": {"valeu": "a"}}, "mapping.valeu", "unknown field"),
        ({"mapping": {"value": "1"}}, "mapping.value", "backticks"),
        ({"mapping": {"value": None}}, "mapping.value", "required"),
        ({"mapping": {"value": "divide(a, b)"}}, "mapping.value", "no function divide"),
        ({"mapping": {"value": "a[0:1].to_number(a, b)"}}, "mapping.value", "2 arguments"),
        ({"mapping": {"when": "a = 'b'"}}, "mapping.when", "not JMESPath"),
        ({"mapping": {"when": "(" * 900}}, "mapping.when", "not JMESPath"),
        ({"mapping": {"suggestion_id": None, "user_id": None}}, "mapping", "suggestion_id"),
        ({"mapping": {"user_id": "customer"}}, "mapping.user_id", "sticky"),
    ],
)
def test_a_source_that_could_not_work_is_refused(shared_api, body, field, words):
    slug = shared_api.create(sticky=False)
    response = shared_api.post(f"/experiments/{slug}/sources", json={"scheme": "standard"} | body)
    assert response.status_code == 422
    (error,) = response.json()["errors"]
    assert error["field"] == field
    assert words in error["detail"]
    assert shared_api.items(slug, "sources") == []


def test_the_public_url_is_the_root_of_a_sources_url(sqlite_url):
    with closing(LocalApi(sqlite_url, public_url="https://shop.example/linbai/")) as api:
        source = api.act(api.create(), "sources", scheme="stripe")
    assert source["url"] == f"https://shop.example/linbai/api/v1/webhooks/{source['id']}"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_old_secret_works_until_its_overlap_ends(shared_api, scheme):
    api, first, second, third = shared_api, new_secret(), new_secret(), new_secret()
    sender = Sender(api, api.create(), scheme, secret=first)

    def working():
        return [key for key in (first, second, third) if sender.post({}, secret=key).is_success]

    for _ in range(2):
        rotated = api.ok("POST", f"{sender.path}/rotate", {"secret": f" {second}\n"})
    assert (rotated["secret"], rotated["url"]) == (second, sender.source["url"])
    assert rotated["old_secret_expires_at"]
    api.now += 86_399
    assert working() == [first, second]
    api.now += 2
    assert working() == [second]
    assert api.ok("GET", sender.path)["old_secret_expires_at"] is None
    api.ok("POST", f"{sender.path}/rotate", {"secret": third, "overlap_seconds": 0})
    assert working() == [third]


def test_stripe_is_given_the_url_before_it_gives_the_secret(api):
    sender = Sender(api, api.create(), "stripe")
    assert sender.source["needs_secret"]
    stripes = "whsec_madeUpMadeUpMadeUpMadeUpMadeUp12"
    assert not api.ok("POST", f"{sender.path}/rotate", {"secret": stripes})["needs_secret"]
    assert sender.post({}, secret=stripes).status_code == 202
    assert sender.post({}).status_code == 401


def test_the_log_is_bounded_and_noise_pushes_out_nothing_else(api):
    slug = api.create(reward=REVENUE)
    sender, neighbour = Sender(api, slug, "segment"), Sender(api, slug, "segment")
    neighbour.send(glance("segment", None))
    sender.send(order("segment", "unknown"))
    for number in range(delivery_log.KEPT + 3):
        sender.send(segment_track(None, "Product Viewed", messageId=str(number)))
    for _ in range(3):
        assert sender.post(order("segment", "unknown"), secret=new_secret()).status_code == 401

    newest = [str(number) for number in range(delivery_log.KEPT + 2, 2, -1)]
    assert [row["event_id"] for row in sender.log()] == [*newest, "event-1"]
    assert len(sender.log(status="unmatched")) == len(neighbour.log()) == 1
    cursor = api.ok("GET", f"{sender.path}/deliveries?limit=2")["next_cursor"]
    assert sender.log(cursor=cursor) == sender.log()[2:]


def test_the_log_keeps_no_customer_details(api):
    slug = api.create(reward=REVENUE)
    for scheme in SCHEMES:
        sender = Sender(api, slug, scheme)
        for suggestion_id in (api.suggest(slug)["id"], EMAIL, NAME, None, {"street": STREET}):
            sender.send(order(scheme, suggestion_id))
        sender.send(f'{{"unfinished": {EMAIL}')
    Sender(api, slug, "stripe").send(stripe_event("x", amount_total=EMAIL))
    Sender(api, slug, "shopify", mapping={"value": "email"}).send(order("shopify", "x"))
    Sender(api, slug, "segment").send(segment_track("x", f"Mailed {EMAIL}", messageId=EMAIL))

    log = rows(api, webhook_tables.deliveries)
    assert len(log) == 27
    stored = json.dumps([list(row) for row in log])
    assert not [detail for detail in (EMAIL, NAME, STREET) if detail in stored]


def test_a_late_order_is_logged_as_late(api):
    slug = api.create(reward=REVENUE)
    sender, suggestion = Sender(api, slug, "stripe"), api.suggest(slug)
    api.step(after=3601)
    assert sender.send(stripe_event(suggestion["id"]))["status"] == "late"
    assert "window" in sender.log()[0]["detail"]
    assert api.experiment(slug)["counts"]["late"] == 1


def test_concurrent_deliveries_count_each_order_once(api):
    slug = api.create(reward=REVENUE)
    sender = Sender(api, slug, "shopify")
    events = [order("shopify", one["id"]) for one in api.suggest_many(slug, 8)]
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(sender.send, [*events, order("shopify", "unknown"), {}] * 4))
    statuses = [row["status"] for row in sender.log()]
    counted = [statuses.count(name) for name in ("accepted", "duplicate", "unmatched", "skipped")]
    assert counted == [8, 24, 4, 4]
    counts = api.experiment(slug)["counts"]
    assert (counts["rewarded"], counts["unmatched"]) == (8, 4)


def test_a_reward_and_its_log_entry_are_stored_together_or_not_at_all(api, monkeypatch):
    slug = api.create(reward=REVENUE)
    sender, event = Sender(api, slug, "stripe"), stripe_event(api.suggest(slug)["id"])
    flush = Transaction.flush

    def fail_at_the_end(ledger):
        flush(ledger)
        raise Unavailable("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "flush", fail_at_the_end)
        assert sender.post(event).status_code == 503
    assert sender.log() == []
    assert sender.send(event)["status"] == "accepted"


def test_a_source_deleted_during_a_delivery_causes_no_error(api, monkeypatch):
    slug = api.create(reward=REVENUE)
    sender, find = Sender(api, slug, "stripe"), deliveries._find

    def find_then_delete(*arguments):
        source = find(*arguments)
        api.ok("DELETE", sender.path)
        return source

    monkeypatch.setattr(deliveries, "_find", find_then_delete)
    assert sender.send(stripe_event(api.suggest(slug)["id"]))["status"] == "accepted"
    assert rows(api, webhook_tables.deliveries) == []


def test_an_outage_is_503_so_that_the_sender_retries(postgres, outage):
    with closing(LocalApi(postgres.new_database())) as api:
        slug = api.create(reward=REVENUE)
        sender = Sender(api, slug, "shopify")
        before, during = (order("shopify", one["id"]) for one in api.suggest_many(slug, 2))
        sender.send(before)
        with outage(api):
            response = sender.post(during)
        assert response.status_code == 503
        assert response.headers["Retry-After"]
        eventually(lambda: sender.post(during).status_code == 202)
        eventually(lambda: api.get(f"/experiments/{slug}").is_success)
        assert api.experiment(slug)["counts"]["rewarded"] == 2


def test_an_acknowledged_delivery_survives_the_servers_death(start_server, sqlite_url):
    server = start_server(sqlite_url)
    slug = server.api.create(reward=REVENUE)
    source = server.api.act(slug, "sources", scheme="standard")

    def post(suggestion, query="", **changes):
        body = json.dumps(order("standard", suggestion["id"]))
        headers = sign("standard", source["secret"], body, time.time()) | changes
        return httpx.post(source["url"] + query, content=body, headers=headers, trust_env=False)

    first, second = server.api.suggest_many(slug, 2)
    assert post(first, **{"webhook-signature": b"v1,\xe9"}).status_code == 401
    assert post(first, "?wait=true").json()["status"] == "accepted"
    assert post(second).json()["status"] == "accepted"
    server.kill()
    server.start()
    assert server.api.experiment(slug)["counts"]["rewarded"] == 2
    log = server.api.items(slug, f"sources/{source['id']}/deliveries")
    assert [row["suggestion_id"] for row in log] == [second["id"], first["id"]]


def test_a_payment_source_on_a_drop_experiment_is_warned_of(api):
    slug = api.create(reward=RATING)
    Sender(api, slug, "standard")
    Sender(api, slug, "segment", mapping={"when": "event == 'Film Rated'"})
    assert api.warnings(slug) == {}
    for scheme in SCHEMES[1:]:
        sender = Sender(api, slug, scheme)
        assert "order size" in api.warnings(slug)["payments_dropped"]
        api.play_batch(slug, lambda arm: 5, 3)
        assert [one["code"] for one in api.experiment(slug)["warnings"]] == ["payments_dropped"]
        api.ok("DELETE", sender.path)
        assert api.warnings(slug) == {}
    announced = [event for event in api.items(slug, "events") if event["type"] == "warning"]
    assert [event["data"]["code"] for event in announced] == ["payments_dropped"]

    zero = api.create(reward=REVENUE)
    Sender(api, zero, "stripe")
    api.play_batch(zero, lambda arm: 5, 3)
    assert api.warnings(zero) == {}


@pytest.mark.parametrize("clip", [False, True])
def test_a_large_order_is_capped_or_warned_of(api, clip):
    slug = api.create(reward=REVENUE | {"max": 20, "clip": clip})
    sender = Sender(api, slug, "stripe")
    answer = sender.send(stripe_event(api.suggest(slug)["id"]))
    api.step(after=3601)
    if clip:
        assert (answer["status"], api.warnings(slug)) == ("accepted", {})
        assert float(api.export(slug)[0]["value"]) == 20
    else:
        assert answer["status"] == "rejected"
        assert "between 0 and 20" in api.warnings(slug)["rewards_rejected"]


def test_a_large_second_order_is_a_duplicate_and_casts_no_doubt(api):
    slug = api.create(reward=REVENUE | {"max": 20})
    suggestion = api.suggest(slug)
    api.reward(suggestion, 15)
    answer = Sender(api, slug, "stripe").send(stripe_event(suggestion["id"]))
    api.step()
    assert (answer["status"], api.warnings(slug)) == ("duplicate", {})
