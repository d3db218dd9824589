"""Rewards that come in parts, and in several currencies."""

import json
from itertools import permutations

import pytest

from backend.learning.verification import verify
from backend.schemas.base import as_time

MONEY = {"type": "bounded", "min": 0, "max": 200, "missing": "zero", "window_seconds": 60}
SUMMED = MONEY | {"combine": "sum"}


def values(api, slug):
    return [float(row["value"]) for row in api.export(slug)]


def refusal(api, suggestion, value, **more):
    response = api.post("/rewards", json={"suggestion_id": suggestion["id"], "value": value} | more)
    assert response.status_code == 422
    return response.json()["detail"]


def test_a_sum_takes_repeats_in_any_order_and_is_clipped_only_at_the_end(api):
    slug, events = api.create(reward=SUMMED), [("a", 150), ("b", 120.1), ("c", -100)]
    for order in permutations(events):
        shown = api.suggest(slug)
        statuses = [api.reward(shown, value, event_id=id)["status"] for id, value in order * 2]
        assert statuses == ["accepted"] * 3 + ["duplicate"] * 3
    for value in (-40, 900):
        api.reward(api.suggest(slug), value, event_id="only")
    api.suggest(slug)
    api.step()
    assert api.experiment(slug)["recommendation"]["provisional"]
    so_far = sum(arm["served"] * (arm["observed_mean"] or 0) for arm in api.arms(slug).values())
    assert so_far == pytest.approx(6 * 170.1 + 200)
    assert verify(api.service, slug).differences == []

    api.step(after=61)
    assert api.reward(shown, -70, event_id="after")["status"] == "late"
    assert values(api, slug) == pytest.approx([170.1] * 6 + [0, 200, 0])
    assert api.ok("GET", f"/experiments/{slug}/state")["observations"] == 9
    assert verify(api.service, slug).differences == []


def test_refunds_decide_the_winner(api):
    slug = api.create("ab", SUMMED)
    for _ in range(3):
        shown = [one for one in api.suggest_many(slug, 100) if one["counted"]]
        parts = {"a": [100, -90], "b": [60]}
        rewards = [
            {"suggestion_id": one["id"], "value": value, "event_id": value}
            for one in shown
            for value in parts[one["arm"]["id"]]
        ]
        api.ok("POST", "/rewards/batch", {"rewards": rewards})
        api.step(after=61)
    assert api.experiment(slug)["winner"] == "b"
    assert verify(api.service, slug).differences == []


def test_the_last_is_the_one_that_happened_last(api):
    slug = api.create(reward=MONEY | {"combine": "last"})
    by_arrival, by_time = api.suggest_many(slug, 2)
    for value, id in [(5, "x"), (7, "y"), (5, "x")]:
        api.reward(by_arrival, value, event_id=id)
    for value, second in [(9, 2), (3, 1)]:
        api.reward(by_time, value, occurred_at=f"2030-01-01T00:00:0{second}Z")
    api.step(after=61)
    assert values(api, slug) == [7, 9]


def test_what_cannot_count_is_refused_and_blocks_nothing(api):
    assert "event_id" in refusal(api, api.suggest(api.create(reward=SUMMED)), 5)
    shown = api.suggest(api.create(reward=MONEY | {"clip": True}))
    assert 'combine: "sum"' in refusal(api, shown, -40)
    assert "has no metric" in refusal(api, shown, 1, metric="returns")
    assert api.reward(shown, 40)["status"] == "accepted"


def test_currencies_are_converted_and_one_with_no_rate_warns_until_it_is_resent(api):
    slug = api.create(reward=MONEY | {"currency": "usd", "rates": {"jpy": 0.0062}})
    yen, dollars, euros = api.suggest_many(slug, 3)
    api.reward(yen, 3000, currency="JPY")
    api.reward(dollars, 30, currency="USD")
    assert "no rate from EUR to USD" in refusal(api, euros, 20, currency="eur")
    assert "EUR" in api.warnings(slug)["rewards_rejected"]
    api.reward(euros, 22)
    assert (values(api, slug), api.warnings(slug)) == (pytest.approx([18.6, 30, 22]), {})
    assert json.loads(api.export(slug)[0]["events"])[0]["amount"] == 3000


def test_currencies_with_no_rates_are_never_added_silently(api):
    slug = api.create(reward=MONEY)
    for currency in ("USD", "USD", "EUR"):
        assert api.warnings(slug) == {}
        api.reward(api.suggest(slug), 30, currency=currency)
    assert "EUR, USD" in api.warnings(slug)["mixed_currencies"]
    assert "in doubt" in api.play(slug, {"a": 0, "b": 200, "c": 0}.get)["result"]["summary"]


def test_since_gives_the_rows_that_changed(api):
    slug = api.create(reward=SUMMED)
    _, refunded = api.suggest_many(slug, 2)
    api.reward(refunded, 50, event_id="=order")
    api.now += 10
    api.reward(refunded, -20, event_id="refund")
    new = api.suggest(slug)
    since = {"since": as_time(api.now - 1).isoformat()}
    lines = api.get(f"/experiments/{slug}/export.csv", params=since).text.splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == [refunded["id"], new["id"]]
    events = json.loads(api.export(slug)[1]["events"])
    assert [(event["event_id"], event["value"]) for event in events] == [
        ("=order", 50),
        ("refund", -20),
    ]


@pytest.mark.parametrize("user_id", ["undefined", "NULL", " None", "[object Object]"])
def test_a_placeholder_is_no_user(shared_api, user_id):
    slug = shared_api.create()
    assert len({shared_api.suggest(slug, user_id=user_id)["id"] for _ in range(3)}) == 3
    assert "3 requests" in shared_api.warnings(slug)["placeholder_user_ids"]
    reward = {"experiment": slug, "user_id": user_id, "value": 1}
    assert shared_api.ok("POST", "/rewards", reward)["status"] == "ignored"


def test_what_needs_no_rate_raises_no_warning(api):
    reward = {"type": "bounded", "min": 0, "max": 100, "missing": "zero", "combine": "sum"}
    slug = api.create(reward=reward | {"currency": "EUR"})
    shown = api.suggest(slug)
    order = {"suggestion_id": shown["id"], "value": 50, "currency": "USD", "event_id": "order"}
    assert api.post("/rewards", json=order).status_code == 422
    assert api.reward(shown, 45, event_id="order")["status"] == "accepted"
    api.post("/rewards", json=order)  # the sender's retry, after the order was made good
    assert api.reward(shown, 0, currency="USD", event_id="free")["status"] == "accepted"
    assert api.warnings(slug) == {}


def test_a_refund_is_in_its_orders_currency_and_needs_an_id_of_its_own(api):
    slug = api.create(reward=SUMMED | {"currency": "USD", "rates": {"JPY": 0.01}})
    shown = api.suggest(slug)
    api.reward(shown, 5000, currency="JPY", event_id="17", order_id="17")
    assert "another id" in refusal(api, shown, -1000, event_id="17", order_id="17")
    api.reward(shown, -1000, event_id="17-back", order_id="17")
    api.step(after=61)
    assert values(api, slug) == [40]
