"""The less usual events that senders document, and trying one on a mapping."""

import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.support.senders import (
    REVENUE,
    SCHEMES,
    Sender,
    glance,
    order,
    segment_track,
    shopify_order,
    stripe_event,
)

BINARY = {"type": "binary"}
DISCOUNT = {"amount_total": 0, "total_details": {"amount_discount": 3500, "amount_tax": 0}}
TRIAL = {"mode": "subscription", "amount_total": 0, "total_details": {"amount_discount": 0}}


def shop(api, scheme, reward=REVENUE, **options):
    slug = api.create(reward=reward)
    return slug, Sender(api, slug, scheme, **options), api.suggest(slug)["id"]


def counted(sender, event):
    sender.send(event)
    return sender.log()[0]["counted_value"]


@pytest.mark.parametrize("name", ["_suggestion_id", "__suggestion_id", "suggestion_id"])
@pytest.mark.parametrize("on_cart", [[], None, [{"name": "__suggestion_id", "value": "null"}]])
def test_shopifys_buy_it_now_has_the_id_on_a_line_item(shared_api, name, on_cart):
    _, sender, suggestion = shop(shared_api, "shopify")
    properties = [{"name": "Engraving", "value": "Hi"}, {"name": name, "value": suggestion}]
    items = [{"properties": []}, {"properties": None}, {"properties": properties}]
    assert counted(sender, shopify_order(None, note_attributes=on_cart, line_items=items)) == 39.95


def test_many_orders_with_no_id_raise_a_warning_that_goes_when_they_do(api):
    slug, sender, _ = shop(api, "shopify")
    for _ in range(9):
        sender.send(shopify_order(None))
        sender.send(glance("shopify", None))
    assert api.warnings(slug) == {}
    sender.send(shopify_order(None))
    assert "10 of a source's last 10 orders" in api.warnings(slug)["orders_without_id"]
    api.step()
    assert "orders_without_id" in str(api.items(slug, "events"))
    for suggestion in api.suggest_many(slug, 31):
        sender.send(shopify_order(suggestion["id"]))
    api.step()
    assert api.warnings(slug) == {}

    api.act(slug, "pause")
    for _ in range(3):
        sender.send(shopify_order(None))
    assert api.warnings(slug) == {}


def test_buyers_outside_the_share_raise_no_warning_when_it_is_raised(api):
    slug = api.create(reward=REVENUE, traffic_share=0.1)
    sender = Sender(api, slug, "shopify")
    for _ in range(12):
        sender.send(shopify_order(None))
    api.ok("PATCH", f"/experiments/{slug}", {"traffic_share": 1})
    api.step(after=1)
    assert api.warnings(slug) == {}
    for _ in range(10):
        sender.send(shopify_order(None))
    assert "10 of a source's last 10 orders" in api.warnings(slug)["orders_without_id"]


@pytest.mark.parametrize(("reward", "value"), [(REVENUE, 0), (BINARY, 1)])
def test_a_full_discount_is_a_conversion_and_saving_a_card_is_not(shared_api, reward, value):
    _, sender, suggestion = shop(shared_api, "stripe", reward, count_trials=False)
    free = {"payment_status": "no_payment_required"}
    setup = stripe_event(suggestion, mode="setup", amount_total=None, currency=None, **free)
    assert sender.send(setup)["status"] == "skipped"
    assert counted(sender, stripe_event(suggestion, **DISCOUNT, **free)) == value


@pytest.mark.parametrize("status", ["paid", "no_payment_required"])
def test_a_trial_counts_unless_the_source_says_not(api, status):
    slug, sender, suggestion = shop(api, "stripe", BINARY)
    assert counted(sender, stripe_event(suggestion, payment_status=status, **TRIAL)) == 1

    assert not api.ok("PATCH", sender.path, {"count_trials": False})["count_trials"]
    suggestion = api.suggest(slug)["id"]
    answer = sender.send(stripe_event(suggestion, payment_status=status, **TRIAL))
    assert (answer["status"], "free trial" in answer["detail"]) == ("skipped", True)
    assert counted(sender, stripe_event(suggestion, **TRIAL | DISCOUNT)) == 1
    assert counted(sender, stripe_event(api.suggest(slug)["id"], mode="subscription")) == 1
    other = {"scheme": "shopify", "count_trials": False}
    assert api.post(f"/experiments/{slug}/sources", json=other).status_code == 422


def test_a_shops_own_client_reference_is_not_held_against_the_experiment(shared_api):
    slug, sender, _ = shop(shared_api, "stripe")
    assert sender.send(stripe_event("cart-17"))["status"] == "ignored"
    assert shared_api.experiment(slug)["counts"]["unmatched"] == 0


def test_a_thin_event_is_logged_with_the_cure(shared_api):
    _, sender, _ = shop(shared_api, "stripe")
    related = {"id": "cs_1", "type": "checkout.session", "url": "/v1/checkout/sessions/cs_1"}
    kind = "v1.checkout.session.completed"
    sender.send({"id": "evt_1", "object": "v2.core.event", "type": kind, "related_object": related})
    (logged,) = sender.log(status="skipped")
    assert "Snapshot events are needed" in logged["detail"]


@pytest.mark.parametrize(
    ("event", "id_name", "amount_name"),
    [
        ("Completed Order", "suggestion_id", "revenue"),
        ("order_completed", "suggestionId", "Revenue"),
        ("completedOrder", "Suggestion ID", "TOTAL"),
        (" order completed", "suggestion-id", "value"),
    ],
)
def test_segments_spellings_are_one_event(shared_api, event, id_name, amount_name):
    _, sender, suggestion = shop(shared_api, "segment")
    properties = {id_name: suggestion, amount_name: 12.5}
    other = segment_track(None, f"{event} Survey", properties=properties)
    assert sender.send(other)["status"] == "skipped"
    assert counted(sender, segment_track(None, event, properties=properties)) == 12.5


def test_an_asymmetric_signature_is_verified_with_the_senders_public_key(shared_api):
    api, key = shared_api, Ed25519PrivateKey.generate()
    _, sender, suggestion = shop(api, "standard")
    body = json.dumps(order("standard", suggestion))
    signature = base64.b64encode(key.sign(f"event-1.{int(api.now)}.{body}".encode())).decode()
    headers = sender.headers(body) | {"webhook-signature": f"v1a,{signature}"}
    assert "whpk_" in sender.post(body, headers).json()["detail"]

    public = "whpk_" + base64.b64encode(key.public_key().public_bytes_raw()).decode()
    assert api.post(f"{sender.path}/rotate", json={"secret": public[:-8]}).status_code == 422
    api.ok("POST", f"{sender.path}/rotate", {"secret": public, "overlap_seconds": 0})
    refused = [
        sender.post(body.replace("39", "99"), headers),
        sender.post(body, headers | {"webhook-id": "event-2"}),
        sender.post(body, headers | {"webhook-signature": "v1a,? v1a, v1,"}),
        sender.post(body, secret=public.removeprefix("whpk_")),  # it is no shared secret
    ]
    assert {response.status_code for response in refused} == {401}
    assert sender.send(body, headers=headers)["status"] == "accepted"


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_trial_reads_an_event_as_a_delivery_would_and_stores_nothing(api, scheme):
    slug, sender, suggestion = shop(api, scheme, REVENUE | {"max": 20, "clip": True})

    def tried(event, **more):
        return api.ok("POST", f"{sender.path}/try", {"event": event} | more)

    event = order(scheme, suggestion)
    read = {"suggestion_id": suggestion, "value": 39.95, "counted_value": 20}
    assert tried(event).items() >= (read | {"status": "readable"}).items()
    assert tried(event, mapping={"value": "`3`"})["value"] == 3
    assert tried(event, mapping={"value": "'x'"})["status"] == "rejected"
    assert tried(glance(scheme, suggestion))["status"] == "skipped"
    assert tried(order(scheme, api.suggest(api.create())["id"]))["status"] == "unmatched"
    assert (sender.log(), api.experiment(slug)["counts"]["rewarded"]) == ([], 0)

    for _ in range(2):
        sender.send(event)
    duplicate, accepted = sender.log()
    assert accepted.items() >= read.items()
    assert duplicate["counted_value"] is None


def test_a_mapping_goes_back_to_the_defaults(shared_api):
    slug, sender, _ = shop(shared_api, "stripe", mapping={"when": "livemode"})
    reset = shared_api.ok("PATCH", sender.path, {"reset_mapping": True})
    assert reset["mapping"] == Sender(shared_api, slug, "stripe").source["mapping"]
