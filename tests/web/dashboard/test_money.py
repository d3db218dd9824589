"""Refunds, currencies, metrics and the report, on the dashboard's routes. All data are made up."""

import json
from datetime import UTC, datetime

import pytest
from sqlalchemy import update

from backend.storage.webhook_tables import sources
from backend.web.dashboard.experiment_form import DEFAULTS
from tests.support.senders import REVENUE, Sender, segment_track, stripe_event

SHOP = REVENUE | {"combine": "sum", "window_seconds": 60, "currency": "EUR", "rates": {"JPY": 0.01}}
RETURNED = {"key": "returned", "type": "binary", "guardrail": {"direction": "lower", "margin": 0.1}}
MONEY = {"kind": "revenue", "cap": "200", "currency": " eur"}
GUARDED = {"metric-1-key": "returned", "metric-1-guardrail": "lower", "control_arm_id": "a"}


def start(admin, status=200, **fields):
    return admin.submit("/new", status, **DEFAULTS | {"name": "Test", "names": "a\nb"} | fields)


@pytest.mark.parametrize(
    "rates",
    [
        "JPY 0.0062\nGBP 1.17",
        "\r\njpy=0,0062\r\n\r\ngbp: 1,17\r\n",
        "1 JPY = 0.0062 EUR\n1 GBP = 1.17 EUR",
        '"JPY": 0.0062,\n"GBP": 1.17',
        "JPY\t0.0062\nGBP;1,17",
    ],
)
def test_rates_are_read_as_people_type_them(site, admin, rates):
    start(admin, combine="sum", rates=rates, **MONEY)
    wanted = {"combine": "sum", "currency": "EUR", "rates": {"JPY": 0.0062, "GBP": 1.17}}
    assert site.experiment("test")["reward"].items() >= wanted.items()


def test_metrics_become_settings_and_hidden_fields_do_not(site, admin):
    hidden = {"metric-2-kind": "revenue", "metric-2-guardrail": "higher", "rates": "nonsense"}
    stars = {"metric-4-key": "stars", "metric-4-kind": "ratings", "metric-4-margin": "x"}
    start(admin, **GUARDED, **hidden, **stars, **{"metric-1-margin": "1,5"})
    returned, stars = site.experiment("test")["metrics"]
    assert returned["guardrail"] == {"direction": "lower", "margin": 0.015}
    assert (stars["key"], stars["max"], stars["guardrail"]) == ("stars", 5, None)


def test_a_large_amount_is_capped_for_a_metric_of_a_click_experiment(site, admin):
    amount = {"metric-1-key": "sales", "metric-1-kind": "revenue", "metric-1-cap": "200"}
    start(admin, currency="EUR", **amount)
    assert site.reward(site.suggest("test"), 900, metric="sales")["status"] == "accepted"
    site.step()
    assert "200 EUR" in admin.open("/experiments/test").part("metric-sales")


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        (MONEY | {"currency": "€"}, "currency", "three letters"),
        (MONEY | {"currency": "", "rates": "JPY 1"}, "currency", "three letters"),
        (MONEY | {"rates": "USD 1.085"}, "rates", "USD: Is that 1085 or 1.085?"),
        (MONEY | {"rates": "1 EUR = 160 JPY"}, "rates", "is worth in EUR"),
        (MONEY | {"rates": "JPY 0"}, "rates", "above 0"),
        (MONEY | {"rates": "JPY 1\nJPY 2"}, "rates", "two rates"),
        (MONEY | {"rates": "EUR 2"}, "rates", "can only be 1"),
        ({"metric-1-key": "page views"}, "metric-1-key", "no spaces"),
        (GUARDED | {"metric-3-key": "returned"}, "metric-3-key", "earlier metric"),
        (GUARDED | {"metric-1-margin": "150"}, "metric-1-margin", "below 100"),
        (GUARDED | {"metric-1-kind": "revenue"}, "metric-1-cap", "above 0"),
        (GUARDED | {"control_arm_id": ""}, "control_arm_id", "guardrail compares"),
    ],
)
def test_a_refusal_stands_at_its_field(admin, fields, field, words):
    page = start(admin, 422, **fields)
    assert f'aria-describedby="about-{field}" aria-invalid' in page.html
    assert words in page.text


def test_totals_so_far_are_shown_in_their_currency(api, person_at):
    arms = [{"id": f"a{size}", "features": {"size": size}} for size in range(4)]
    api.ok("POST", "/experiments", {"name": "test", "arms": arms, "reward": SHOP, "epsilon": 2})
    shown = api.suggest_many("test", 40)
    for event_id, value in (("order", 3000), ("refund", -1000)):
        event = {"event_id": event_id, "value": value, "currency": "JPY"}
        api.ok(
            "POST",
            "/rewards/batch",
            {"rewards": [event | {"suggestion_id": one["id"]} for one in shown]},
        )
    api.step()
    admin = person_at(api)
    page = admin.open("/experiments/test")
    assert page.part("leaderboard").count("mean 20.00 EUR so far") == len(
        {one["arm"]["id"] for one in shown}
    )
    assert "Observed 20.00 EUR" in page.html
    assert "Rewards 40" in page.part("verdict")
    assert "within 2 EUR of the best" in page.part("verdict")
    assert "within their window 40 Pending" in page.part("rewards")
    assert "Added up, less refunds Currency EUR 1 JPY = 0.01" in page.part("settings")
    assert "40 received" in admin.open("/experiments/test/connect").text

    api.step(after=61)
    assert api.reward(shown[0], -5, event_id="too late")["status"] == "late"
    assert "not counted 1 Unmatched" in admin.open("/experiments/test").part("rewards")


def test_a_breach_is_on_the_results_page_and_in_the_report(site, admin):
    clicks = {"type": "binary", "window_seconds": 60}
    slug = site.create(["a", "<b>"], clicks, control_arm_id="a", metrics=[RETURNED])
    assert "Not shown either way" in admin.open(f"/experiments/{slug}").part("metric-returned")
    assert "No reward has come yet" in admin.open(f"/experiments/{slug}/report").part("finding")
    for _ in range(4):
        bad = [one["id"] for one in site.suggest_many(slug, 100) if one["arm"]["id"] != "a"]
        rewards = [
            {"suggestion_id": one, "value": 1, "metric": key}
            for one in bad
            for key in (None, "returned")
        ]
        site.ok("POST", "/rewards/batch", {"rewards": rewards})
        site.step()
    board = admin.open(f"/experiments/{slug}").part("leaderboard")
    assert "Guardrail at risk" in board
    assert board.count("Withdraw") == 2  # the column, and the arm that is not the control

    site.step(after=61)
    page = admin.open(f"/experiments/{slug}")
    assert "at most 10 percentage points above the control's" in page.part("metric-returned")
    assert "+100.0 pts" in page.part("metric-returned")
    assert "Broken" in page.part("metric-returned")
    assert page.part("timeline").count("guardrail on returned") == 1
    assert "Withdrew <B>: it broke".lower() in page.part("timeline").lower()
    finding = admin.open(f"/experiments/{slug}/report").part("finding")
    assert "<b> was withdrawn for breaking the guardrail on returned" in finding.lower()


def test_the_export_takes_a_day(site, admin):
    slug = site.create()
    site.reward(site.suggest(slug), 3)
    site.step(after=2 * 86_400)
    recent, today = site.suggest(slug), datetime.fromtimestamp(site.now, UTC).date()
    _, row = admin.get(f"/experiments/{slug}/export.csv?since={today}").text.splitlines()
    assert row.startswith(recent["id"])
    admin.open(f"/experiments/{slug}/export.csv?since=soon", 422)


@pytest.mark.parametrize(
    ("scheme", "event"),
    [("stripe", "charge.refunded"), ("shopify", "refunds/create"), ("segment", "Order Refunded")],
)
def test_a_senders_steps_name_its_refunds(site, admin, scheme, event):
    for reward, words in ((SHOP, "finds its order"), (REVENUE, "skips refunds")):
        slug = site.create(reward=reward)
        page = admin.open(f"/integrations/sources/{slug}/{Sender(site, slug, scheme).source['id']}")
        assert event in page.text
        assert words in page.text


def test_a_trial_shows_the_currency_the_order_and_the_metric(site, admin):
    source = Sender(
        site, site.create(reward=SHOP, metrics=[{"key": "returned", "type": "binary"}]), "segment"
    ).source
    path = f"/integrations/sources/test/{source['id']}/mapping"
    form = {name: text or "" for name, text in source["mapping"].items()} | {"try": "1"}

    def tried(name, properties, **mapping):
        event = json.dumps(
            segment_track(None, name, properties=properties, userId=None, anonymousId=None)
        )
        return admin.submit(path, **form | mapping, event=event).text

    refund = tried("Order Refunded", {"order_id": 17, "total": 1000, "currency": "jpy"})
    assert "This is a refund" in refund
    assert "Order id: 17 Value: −1,000 JPY, counted as −10 EUR" in refund
    assert "the whole order goes back" in tried("Order Refunded", {"order_id": 17})
    metric = {"when": "event == 'Returned'", "metric": "'returned'", "value": "`1`"}
    assert "Metric: returned Event id: 17" in tried("Returned", {"order_id": 17}, **metric)


def test_saving_a_mapping_from_before_currencies_keeps_reading_them(site, admin):
    sender = Sender(site, site.create(reward=REVENUE), "stripe")
    old = {name: sender.source["mapping"][name] for name in list(sender.source["mapping"])[:7]}
    with site.service.database.write() as connection:
        connection.execute(update(sources).values(mapping=old))
    shown = {name: text or "" for name, text in site.items("test", "sources")[0]["mapping"].items()}
    admin.submit(f"/integrations/sources/test/{sender.source['id']}/mapping", **shown)
    for currency in ("usd", "jpy"):
        sender.send(stripe_event(site.suggest("test")["id"], currency=currency, amount_total=900))
    assert "mixed_currencies" in site.warnings("test")
