"""Each sender's refunds find their order, with no mapping from the user. All events are made up."""

from itertools import permutations

import pytest

from backend.learning.verification import verify
from tests.support.senders import REVENUE, Sender, segment_track, shopify_order, stripe_event

SUMMED = REVENUE | {"combine": "sum", "window_seconds": 60}


def stripe_refund(order, id, amount, kind="refund.created", **more):
    body = {"id": id, "object": kind.split(".")[0], "payment_intent": order, "amount": amount}
    body |= {"currency": "usd", "status": "succeeded"} | more
    return {"id": f"evt_{kind}_{id}", "object": "event", "type": kind, "data": {"object": body}}


def stripe(suggestion_id, n):
    order = f"pi_{n}"
    return [
        stripe_event(suggestion_id, id=f"cs_{n}", payment_intent=order),
        stripe_refund(order, f"re_{n}", 1000),
        stripe_refund(order, f"ch_{n}", 3995, "charge.refunded", amount_refunded=1000),
    ]


def shopify(suggestion_id, n):
    def refund(id, amount):
        paid = {"kind": "refund", "status": "success", "amount": amount, "currency": "EUR"}
        return {"id": id, "order_id": n, "transactions": [paid, paid | {"status": "failure"}]}

    return [shopify_order(suggestion_id, id=n), refund(n, "4.00"), refund(n + 1000, "6.00")]


def segment(suggestion_id, n):
    order = {"suggestion_id": suggestion_id, "order_id": f"o{n}", "revenue": 39.95}
    refund = {"orderId": f"o{n}", "total": 10}
    return [
        segment_track(None, properties=order, messageId="first"),
        segment_track(None, properties=order, messageId="reload"),
        segment_track(None, "Order Refunded", properties=refund, messageId=f"refund{n}"),
    ]


@pytest.mark.parametrize("events_of", [stripe, shopify, segment])
def test_a_refund_counts_once_in_any_order(api, events_of):
    slug = api.create(reward=SUMMED)
    sender = Sender(api, slug, events_of.__name__)
    for n, order in enumerate(permutations(range(3)), 1):
        events = events_of(api.suggest(slug)["id"], n)
        statuses = {sender.send(events[index])["status"] for index in order * 2}
        assert statuses <= {"accepted", "duplicate", "skipped"}
    api.step(after=61)
    assert [float(row["value"]) for row in api.export(slug)] == pytest.approx([29.95] * 6)
    assert (api.warnings(slug), verify(api.service, slug).differences) == ({}, [])


def test_a_refund_takes_back_its_own_order_and_no_other(api):
    slug = api.create(reward=SUMMED)
    sender = Sender(api, slug, "segment")
    api.suggest(slug, user_id="u")
    for n, (name, properties) in enumerate(
        [
            ("Order Completed", {"order_id": 1, "revenue": 30}),
            ("Order Completed", {"order_id": 2, "revenue": 50}),
            ("Order Refunded", {"order_id": 1}),
            ("Order Refunded", {"order_id": "from last year", "total": 25}),
        ]
    ):
        sender.send(segment_track(None, name, properties=properties, userId="u", messageId=f"m{n}"))
    api.step(after=61)
    assert float(api.export(slug)[0]["value"]) == 50


def test_where_rewards_are_not_summed_the_log_says_so(api):
    slug = api.create(reward=REVENUE)
    answer = Sender(api, slug, "stripe").send(stripe_refund("pi_1", "re_1", 1000))
    assert (answer["status"], "sum" in answer["detail"]) == ("skipped", True)


def test_a_sender_passes_its_currency_on(api):
    slug = api.create(reward=SUMMED | {"currency": "USD", "rates": {"JPY": 0.0062}})
    sender, shown = Sender(api, slug, "stripe"), api.suggest(slug)["id"]
    sender.send(stripe_event(shown, amount_total=3000, currency="jpy"))
    assert sender.log()[0]["counted_value"] == pytest.approx(18.6)
    assert sender.send(stripe_event(shown, id="cs_2", currency="eur"))["status"] == "rejected"
    assert "EUR" in api.warnings(slug)["rewards_rejected"]


def test_a_mapping_feeds_a_metric_by_its_order(api):
    slug = api.create(reward=REVENUE, metrics=[{"key": "refunded", "type": "binary"}])
    shown = api.suggest(slug)
    order, refund, _ = stripe(shown["id"], 1)
    mapping = {"when": "type == 'refund.created'", "metric": "'refunded'", "value": "`1`"}
    Sender(api, slug, "stripe").send(order)
    assert Sender(api, slug, "stripe", mapping=mapping).send(refund)["status"] == "accepted"
    api.step()
    assert api.arms(slug)[shown["arm"]["id"]]["metrics"]["refunded"]["mean"] == 1
    assert api.export(slug)[0]["metric.refunded"] == "1.0"
