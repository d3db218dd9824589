"""Each sender's signature and default mapping."""

import json

import pytest

from backend.access.signing import new_secret
from backend.sources.senders import standard
from backend.sources.senders.base import SignedRequest
from tests.support.senders import (
    EMAIL,
    REVENUE,
    SCHEMES,
    Sender,
    glance,
    order,
    segment_track,
    shopify_order,
    stripe_event,
)

every_scheme = pytest.mark.parametrize("scheme", SCHEMES)


@pytest.fixture
def api(shared_api):
    return shared_api


def shop(api, scheme, reward=REVENUE, mapping=None, **settings):
    """An experiment, its sender, and the id of one suggestion."""
    slug = api.create(reward=reward, **settings)
    return slug, Sender(api, slug, scheme, mapping=mapping), api.suggest(slug)["id"]


def values(api, slug):
    return [float(row["value"]) for row in api.export(slug) if row["value"]]


@every_scheme
def test_only_the_order_is_the_reward_when_a_page_view_comes_first(api, scheme):
    slug, sender, suggestion = shop(api, scheme)
    first = sender.send(glance(scheme, suggestion))
    assert values(api, slug) == []
    assert sender.send(order(scheme, suggestion))["status"] == "accepted"
    assert sender.send(order(scheme, suggestion))["status"] == "duplicate"

    assert values(api, slug) == [39.95]
    repeat, counted, viewed = sender.log()
    assert "first one stands" in repeat["detail"]
    assert (counted["status"], counted["detail"], counted["value"]) == ("accepted", None, 39.95)
    assert (counted["event_id"], counted["suggestion_id"]) == ("event-1", suggestion)
    assert counted["event_type"] in (
        "order.paid",
        "checkout.session.completed",
        "orders/paid",
        "Order Completed",
    )
    assert viewed["status"] == "skipped"
    assert viewed["detail"] == first["detail"] is not None


@every_scheme
def test_a_request_that_is_not_rightly_signed_is_401_and_stores_nothing(api, scheme):
    slug, sender, suggestion = shop(api, scheme)
    body = json.dumps(order(scheme, suggestion))
    right = sender.headers(body)
    refused = [
        sender.post(body, secret=new_secret()),
        sender.post(body.replace("39", "99"), headers=right),
        sender.post(body + " ", headers=right),
        sender.post(body, headers={}),
        *(
            sender.post(body, headers=dict.fromkeys(right, junk))
            for junk in ("", "v1,", "t=,v1=", "t=nan", "t=" + "9" * 5000)
        ),
    ]
    if scheme in ("standard", "stripe"):
        refused += [sender.post(body, age=302), sender.post(body, age=-302)]
        assert "timestamp" in refused[-1].json()["detail"]

    assert {response.status_code for response in refused} == {401}
    assert sender.log() == []
    counts = api.experiment(slug)["counts"]
    assert (counts["rewarded"], counts["unmatched"]) == (0, 0)
    assert sender.send(body, age=298)["status"] == "accepted"


@pytest.mark.parametrize(
    ("scheme", "name", "separator"),
    [("standard", "webhook-signature", " "), ("stripe", "Stripe-Signature", ",")],
)
def test_any_of_several_signatures_will_do(api, scheme, name, separator):
    _, sender, suggestion = shop(api, scheme)
    body = json.dumps(order(scheme, suggestion))
    headers, wrong = sender.headers(body), sender.headers(body, secret=new_secret())[name]
    other_version = {name: headers[name].replace("v1", "v0", 1)}
    assert sender.post(body, headers=headers | other_version).status_code == 401
    headers[name] = separator.join([wrong, headers[name], wrong])
    assert sender.send(body, headers=headers)["status"] == "accepted"


def test_a_fresh_timestamp_does_not_revive_an_old_signature(api):
    _, sender, suggestion = shop(api, "stripe")
    body = json.dumps(stripe_event(suggestion))
    old = sender.headers(body, age=1000)["Stripe-Signature"]
    for header in (f"t={int(api.now)},{old}", f"{old},t={int(api.now)}"):
        assert sender.post(body, headers={"Stripe-Signature": header}).status_code == 401


def test_the_published_standard_webhooks_example_verifies():
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    request = SignedRequest(headers, b'{"test": 2432232314}', 1614265330)
    assert standard.SCHEME.check(request, ["whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"]) is None


@every_scheme
def test_an_unknown_suggestion_is_logged_and_counted_as_unmatched(api, scheme):
    slug, sender, suggestion = shop(api, scheme)
    other = api.create(reward=REVENUE)
    unknown = [suggestion[:-32] + "0" * 32, "cart-17", api.suggest(other)["id"]]
    for suggestion_id in unknown:
        event = order(scheme, suggestion_id)
        if scheme == "stripe":  # its client reference may be the shop's own
            event["data"]["object"]["metadata"] = {"suggestion_id": suggestion_id}
        assert sender.send(event)["status"] == "unmatched"
    assert all("no such suggestion" in row["detail"] for row in sender.log())
    assert api.experiment(slug)["counts"]["unmatched"] == len(sender.log()) == 3
    assert values(api, slug) == values(api, other) == []


@pytest.mark.parametrize("scheme", ["standard", "stripe", "shopify"])
@pytest.mark.parametrize("absent", [None, "", "null", "None", "undefined"])
def test_an_order_from_outside_the_experiment_is_ignored_whatever_its_size(api, scheme, absent):
    slug, sender, _ = shop(api, scheme, REVENUE | {"max": 10})
    assert sender.send(order(scheme, absent))["status"] == "ignored"
    assert "no suggestion id" in sender.log()[0]["detail"]
    assert api.experiment(slug)["counts"]["unmatched"] == 0


@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_a_purchase_is_one_conversion_in_a_binary_experiment(api, scheme):
    slug, sender, suggestion = shop(api, scheme, {"type": "binary"})
    sender.send(order(scheme, suggestion))
    assert values(api, slug) == [1]


@pytest.mark.parametrize(
    ("text", "value"), [('"39.95"', 39.95), ('" 7 "', 7), ('"1e2"', 100), ("0", 0), ('"0.00"', 0)]
)
def test_an_amount_in_text_is_read_as_a_number(api, text, value):
    slug, sender, suggestion = shop(api, "standard")
    sender.send(f'{{"suggestion_id": "{suggestion}", "value": {text}}}')
    assert values(api, slug) == [value]


def test_an_unusable_value_is_2xx_and_logged_with_the_reason(api):
    slug, sender, suggestion = shop(api, "standard")
    reasons = {
        "NaN": "strict JSON",
        "-Infinity": "strict JSON",
        "1e999": "finite",
        "9" * 400: "finite",
        "true": "true or false",
        "[1]": "a list",
        '"NaN"': "other text",
        '"1,299"': "other text",
        '"1_0"': "other text",
        '"$5"': "other text",
        "1001": "between 0 and 1000",
    }
    for text, reason in reasons.items():
        answer = sender.send(f'{{"suggestion_id": "{suggestion}", "value": {text}}}')
        assert answer["status"] == "rejected", text
        assert reason in answer["detail"], text
        assert sender.log()[0]["detail"] == answer["detail"]
    assert values(api, slug) == []


@every_scheme
def test_a_signed_body_of_any_shape_is_answered(api, scheme):
    slug, sender, _ = shop(api, scheme)
    bodies = [
        "",
        "<order/>",
        "7",
        "{}",
        '{"a":' * 5000,
        '{"id": "\\ud800", "type": "\\u0000", "event": ["x"], "messageId": {}, "data": 1}',
        *(
            json.dumps(order(scheme, odd))
            for odd in ("\x00", "x" * 300, ["a"], {"a": 1}, 1.5, True)
        ),
    ]
    for body in bodies:
        assert sender.send(body)["status"] in ("rejected", "skipped", "ignored"), body
    assert len(sender.log()) == len(bodies)
    assert values(api, slug) == []


@pytest.mark.parametrize(
    ("currency", "value"),
    [("eur", 5), ("jpy", 500), ("KRW", 500), ("kwd", 0.5), ("isk", 5), ("ugx", 5), ("huf", 5)],
)
def test_stripe_amounts_are_in_minor_units(api, currency, value):
    slug, sender, suggestion = shop(api, "stripe")
    sender.send(stripe_event(suggestion, amount_total=500, currency=currency))
    assert values(api, slug) == [value]


def test_a_price_that_stripe_converted_counts_in_the_shops_currency(api):
    slug, sender, suggestion = shop(api, "stripe")
    conversion = {"amount_total": 500, "fx_rate": "1.5", "source_currency": "usd"}
    sender.send(
        stripe_event(suggestion, amount_total=750, currency="jpy", currency_conversion=conversion)
    )
    assert values(api, slug) == [5]


def test_a_delayed_stripe_payment_counts_when_it_is_paid(api):
    slug, sender, suggestion = shop(api, "stripe")
    for kind in ("completed", "async_payment_failed"):
        unpaid = stripe_event(suggestion, f"checkout.session.{kind}", payment_status="unpaid")
        assert sender.send(unpaid)["status"] == "skipped"
    sender.send(stripe_event(suggestion, "checkout.session.async_payment_succeeded"))
    assert values(api, slug) == [39.95]


def test_stripe_metadata_leaves_the_client_reference_to_the_shop(api):
    _, sender, suggestion = shop(api, "stripe")
    event = stripe_event("cart-17", metadata={"suggestion_id": suggestion})
    assert sender.send(event)["status"] == "accepted"


@pytest.mark.parametrize(
    "changes",
    [
        {"test": True},
        {"financial_status": "pending"},
        {"financial_status": "refunded"},
        {"cancelled_at": "2030-01-31T12:00:00Z"},
    ],
)
def test_shopify_skips_test_orders_and_unpaid_ones(api, changes):
    _, sender, suggestion = shop(api, "shopify")
    assert sender.send(shopify_order(suggestion, **changes))["status"] == "skipped"
    assert sender.send(shopify_order(suggestion))["status"] == "accepted"


def test_shopify_reads_a_plain_attribute_too(api):
    _, sender, suggestion = shop(api, "shopify")
    assert sender.send(shopify_order(None, note_attributes=[]))["status"] == "ignored"
    attributes = [{"name": "suggestion_id", "value": suggestion}]
    assert sender.send(shopify_order(None, note_attributes=attributes))["status"] == "accepted"


def test_a_segment_batch_is_refused_with_the_cure(api):
    slug, sender, suggestion = shop(api, "segment")
    event = segment_track(suggestion)
    response = sender.post([event, event], headers=sender.headers(json.dumps(event)))
    assert response.status_code == 401
    assert "Turn off batching" in response.json()["detail"]
    assert values(api, slug) == []


def test_segment_finds_a_sticky_user_without_a_suggestion_id(api):
    slug, sender, _ = shop(api, "segment")
    assert sender.send(segment_track(None))["status"] == "unmatched"
    for user in (EMAIL, "7", "anonymous"):
        api.suggest(slug, user_id=user)
    sender.send(segment_track(None))
    sender.send(segment_track(None, userId=7))
    sender.send(segment_track(None, userId=None, anonymousId="anonymous"))
    assert values(api, slug) == [39.95] * 3

    _, sender, _ = shop(api, "segment", sticky=False)
    assert sender.send(segment_track(None))["status"] == "ignored"


def test_segment_finds_a_visitor_who_signed_in_only_to_pay(api):
    slug, sender, _ = shop(api, "segment")
    for user in ("before-sign-in", "member", "other-device"):
        api.suggest(slug, user_id=user)
    sender.send(segment_track(None, anonymousId="before-sign-in"))
    sender.send(segment_track(None, userId="member", anonymousId="other-device"))
    rewarded = {row["user_id"] for row in api.export(slug) if row["value"]}
    assert rewarded == {"before-sign-in", "member"}
    assert sender.send(segment_track(None, userId="", anonymousId=None))["status"] == "ignored"
    assert sender.send(segment_track(None, userId="\x00"))["status"] == "rejected"


@every_scheme
@pytest.mark.parametrize("note", ["cut \ud83d", "\ude00\ud83d\U0001f600", "\\ud83d"])
def test_half_an_emoji_elsewhere_in_an_order_does_not_lose_it(api, scheme, note):
    _, sender, suggestion = shop(api, scheme)
    body = json.dumps(order(scheme, suggestion) | {"note": note})
    assert sender.send(body)["status"] == "accepted"


@pytest.mark.parametrize("properties", [{"revenue": "$39.95"}, {"amount": 39.95}])
def test_an_order_whose_amount_cannot_be_read_raises_a_warning(api, properties):
    slug, sender, suggestion = shop(api, "segment")
    event = segment_track(None, properties=properties | {"suggestion_id": suggestion})
    assert sender.send(event)["status"] == "rejected"
    sender.send(segment_track(api.suggest(slug)["id"]))
    api.step()
    assert "value" in api.warnings(slug)["rewards_rejected"]


def test_standard_reads_and_answers_as_the_rewards_route_does(api):
    slug, sender, suggestion = shop(api, "standard")
    reward = {"suggestion_id": suggestion, "value": 3, "suggest_next": True}
    assert sender.send(reward | {"arm_id": "z", "suggest_next": False})["status"] == "mismatch"
    first, again = sender.send(reward), sender.send({"data": reward})
    assert first["status"] == "accepted"
    assert first["next_suggestion"]["counted"]
    assert again.pop("detail")
    assert again == api.ok("POST", "/rewards", reward)
    assert again["next_suggestion"] == first["next_suggestion"]
    uncounted = sender.send(reward | {"suggestion_id": None})
    assert (uncounted["status"], uncounted["next_suggestion"]["counted"]) == ("ignored", True)

    api.suggest(slug, user_id="u")
    assert sender.send({"experiment": "other", "user_id": "u", "value": 9})["status"] == "skipped"
    sender.send({"experiment": slug, "user_id": "u", "value": 4}, query="?from=shop")
    assert values(api, slug) == [3, 4]


def test_a_mapping_overrides_only_the_fields_that_it_names(api):
    mapping = {
        "when": "event == 'Film Rated'",
        "value": "multiply(to_number(properties.stars), `2`)",
        "user_id": None,
    }
    slug, sender, suggestion = shop(api, "segment", mapping=mapping)
    assert sender.send(segment_track(suggestion))["status"] == "skipped"
    assert sender.send(segment_track(None, "Film Rated"))["status"] == "ignored"
    assert sender.send(segment_track(suggestion, "Film Rated"))["status"] == "rejected"
    properties = {"suggestion_id": suggestion, "stars": "4"}
    sender.send(segment_track(None, "Film Rated", properties=properties))
    assert values(api, slug) == [8]
