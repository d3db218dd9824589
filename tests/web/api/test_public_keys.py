import json
import re
from contextlib import closing
from itertools import pairwise

import pytest
from pydantic import ValidationError

from backend.settings import Settings
from tests.support.api import LocalApi

SHOP = "https://shop.example"
CLICK = {"type": "binary"}
GOOGLEBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
OPEN_ROUTES = {
    "/api/v1/experiments/<experiment>/suggestions",
    "/api/v1/experiments/<experiment>/slates",
    "/api/v1/rewards",
    "/ofrep/v1/evaluate/flags/<experiment>",
    "/ofrep/v1/evaluate/flags",
}


def public_key(api, origins=(SHOP,)):
    return api.ok("POST", "/keys", {"name": "Shop", "role": "public", "origins": list(origins)})


def browser(api, origin=SHOP, key=None):
    client = api.with_key(key or public_key(api)["key"])
    client.headers["Origin"] = origin
    return client


def test_a_public_key_is_refused_on_every_other_route(shared_api):
    api, visitor = shared_api, browser(shared_api)
    slug, seen = api.create(public="rewards"), set()
    keyless = ("/healthz", "/readyz", "/openapi.json", "/docs", "/linbai.js", "/static", "/sign-")
    for rule in api.app.url_map.iter_rules():
        if rule.rule.startswith(keyless) or "/webhooks/" in rule.rule:
            continue
        url = api.url + re.sub(r"<[\w:(), ]+>", "x", rule.rule.replace("<experiment>", slug))
        for method in rule.methods - {"HEAD", "OPTIONS"}:
            answer = visitor.request(method, url)
            if "Access-Control-Allow-Origin" in answer.headers:
                seen.add(rule.rule)
            elif rule.endpoint.startswith("dashboard"):
                assert answer.status_code in (303, 401, 403, 404), (method, rule.rule)
                assert answer.headers.get("Location", "/sign-in").startswith("/sign-in")
            else:
                assert answer.status_code == 403, (method, rule.rule)
    assert seen == OPEN_ROUTES


def test_a_public_key_cannot_sign_in(shared_api):
    client = shared_api.with_key(None)
    page = client.get(f"{client.url}/sign-in").text
    token = re.search(r'name="csrf[a-z_]*" value="([^"]+)"', page)
    form = {"key": public_key(shared_api)["key"], token[0].split('"')[1]: token[1]}
    answer = client.post(f"{client.url}/sign-in", data=form)
    assert answer.status_code == 403
    assert "A public key only serves traffic" in answer.text


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        (" HTTPS://Shop.Example:443/ ", SHOP),
        ("http://localhost:8080", "http://localhost:8080"),
        ("https://bücher.example", "https://xn--bcher-kva.example"),
        ("https://*.shop.example", "https://eu.www.shop.example"),
    ],
)
def test_an_origin_is_matched_as_a_browser_sends_it(shared_api, typed, sent):
    slug, key = shared_api.create(public="suggestions"), public_key(shared_api, [typed])["key"]
    answer = browser(shared_api, sent, key).post(f"/experiments/{slug}/suggestions")
    assert answer.json()["counted"]
    assert answer.headers["Access-Control-Allow-Origin"] == sent


@pytest.mark.parametrize(
    "origin",
    [
        "",
        "null",
        "http://shop.example",
        "https://shop.example:8443",
        "https://shop.example.evil.example",
        "https://evilshop.example",
        "https://www.shop.example.evil.example",
    ],
)
def test_other_origins_are_refused(shared_api, origin):
    slug = shared_api.create(public="rewards")
    key = public_key(shared_api, [SHOP, "https://*.shop.example"])["key"]
    visitor = browser(shared_api, origin, key)
    answer = visitor.post(f"/experiments/{slug}/suggestions")
    assert answer.status_code == 403
    assert "Access-Control-Allow-Origin" not in answer.headers
    assert "Access-Control-Allow-Origin" not in visitor.options("/rewards").headers
    assert shared_api.experiment(slug)["counts"]["issued"] == 0


@pytest.mark.parametrize(
    "new",
    [{"role": "public"}, {"role": "site", "origins": [SHOP]}]
    + [
        {"role": "public", "origins": [origin]}
        for origin in ("*", "shop.example", f"{SHOP}/cart", "https://*.com", "https://a*.b.example")
    ],
)
def test_unusable_origins_are_named(shared_api, new):
    answer = shared_api.post("/keys", json={"name": "Shop"} | new)
    assert answer.status_code == 422
    assert answer.json()["errors"][0]["field"].startswith("origins")


def test_a_preflight_passes_until_the_key_is_revoked(api):
    created = public_key(api)
    assert api.ok("GET", "/keys")["items"][0]["origins"] == [SHOP]
    asking = {"Origin": SHOP, "Access-Control-Request-Headers": "authorization,content-type"}
    headers = api.with_key(None).options("/rewards", headers=asking).headers
    assert headers["Access-Control-Allow-Origin"] == SHOP
    assert "authorization" in headers["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Origin" not in api.options("/experiments", headers=asking).headers
    api.ok("DELETE", f"/keys/{created['id']}")
    assert "Access-Control-Allow-Origin" not in api.options("/rewards", headers=asking).headers
    assert browser(api, key=created["key"]).post("/rewards").status_code == 401


def test_an_experiment_opts_in_to_suggestions_and_then_to_rewards(api):
    slug, visitor = api.create(reward=CLICK), browser(api)
    for route, body in (
        ("suggestions", {}),
        ("suggestions", {"peek": True}),
        ("suggestions", {"force_arm_id": "a"}),
        ("slates", {"count": 2}),
    ):
        assert visitor.post(f"/experiments/{slug}/{route}", json=body).status_code == 403
    api.ok("PATCH", f"/experiments/{slug}", {"public": "suggestions"})
    shown = visitor.suggest(slug, user_id="u")
    refused = visitor.post("/rewards", json={"suggestion_id": shown["id"], "value": 1})
    assert refused.status_code == 403
    assert refused.headers["Access-Control-Allow-Origin"] == SHOP
    api.ok("PATCH", f"/experiments/{slug}", {"public": "rewards"})
    answer = visitor.reward(shown, 1)
    assert answer == dict.fromkeys(answer) | {"status": "accepted"}


def test_a_public_key_rewards_only_a_suggestion_whose_id_it_holds(shared_api):
    api, visitor = shared_api, browser(shared_api)
    money = {"type": "bounded", "min": 0, "max": 100, "combine": "sum", "missing": "zero"}
    slug = api.create(reward=money, public="rewards")
    shown = visitor.suggest(slug, user_id="u")
    api.reward(shown, 50, event_id="paid", order_id="1001")
    own = {"suggestion_id": shown["id"], "value": 0, "event_id": "e"}
    for path, body in (
        ("/rewards", {"experiment": slug, "user_id": "u", "value": 1, "event_id": "e"}),
        ("/rewards", {"experiment": slug, "order_id": "1001", "value": -50, "event_id": "e"}),
        ("/rewards", own | {"order_id": "1001", "refund": "full"}),
        ("/rewards", own | {"suggest_next": True}),
        ("/rewards?wait=true", own),
        ("/rewards/batch", {"rewards": [own]}),
    ):
        assert visitor.post(path, json=body).status_code == 403, body
    forged = own | {"suggestion_id": shown["id"][:-8] + "00000000"}
    assert visitor.post("/rewards", json=forged).status_code == 404
    assert api.reward(shown, 0, event_id="e")["status"] == "accepted"  # none of them was stored


def test_a_beacon_carries_a_public_key_in_its_address_and_no_other_key(shared_api):
    api, slug = shared_api, shared_api.create(reward=CLICK, public="rewards")
    body = json.dumps({"suggestion_id": api.suggest(slug)["id"], "value": 1})
    headers = {"Origin": SHOP, "Content-Type": "text/plain;charset=UTF-8"}

    def send(key):
        return api.with_key(None).post(f"/rewards?key={key}", content=body, headers=headers)

    site = api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]
    assert send(site).status_code == 401
    assert send(public_key(api)["key"]).json()["status"] == "accepted"


@pytest.mark.parametrize("from_browser", [True, False])
def test_the_result_says_when_rewards_came_from_browsers(api, from_browser):
    slug = api.create("ab", CLICK, public="rewards")
    (browser(api) if from_browser else api).reward(api.suggest(slug), 0)
    closed = api.play(slug, lambda arm: int(arm == "a"), most=1000)
    assert closed["winner"] == "a"
    codes = [assumption["code"] for assumption in closed["result"]["assumptions"]]
    assert ("browser_rewards" in codes) == from_browser
    assert ("came from browsers" in closed["result"]["summary"]) == from_browser


def test_a_public_key_cannot_preview_a_withdrawn_arm(shared_api):
    slug = shared_api.create(public="suggestions")
    shared_api.act(slug, "withdrawals", arm_id="c")
    forced = browser(shared_api).post(
        f"/experiments/{slug}/suggestions", json={"force_arm_id": "c"}
    )
    assert forced.status_code == 403
    assert shared_api.suggest(slug, force_arm_id="c")["arm"]["id"] == "c"


def test_a_crawler_that_runs_the_page_is_not_counted(shared_api):
    slug, visitor = shared_api.create(public="suggestions"), browser(shared_api)
    assert visitor.suggest(slug)["counted"]
    visitor.headers["User-Agent"] = GOOGLEBOT
    assert not visitor.suggest(slug)["counted"]


def test_each_address_has_its_rate_and_only_a_trusted_proxy_can_name_it(sqlite_url):
    settings = {"public_rate_limit": "3/minute", "trusted_proxies": "10.0.0.0/8, ::1"}
    with closing(LocalApi(sqlite_url, **settings)) as api:
        slug, key, client = api.create(public="rewards"), public_key(api), api.app.test_client()

        def ask(peer, forwarded=""):
            return client.post(
                f"/api/v1/experiments/{slug}/suggestions?key={key['key']}",
                headers={"Origin": SHOP, "X-Forwarded-For": forwarded},
                environ_base={"REMOTE_ADDR": peer},
            )

        def statuses(asks):
            return [ask(*one).status_code for one in asks]

        limited = [200, 200, 200, 429]
        assert statuses(("192.0.2.1", f"198.51.100.{n}") for n in range(4)) == limited
        assert statuses(("10.0.0.1", f"198.51.100.{n}") for n in range(4)) == [200] * 4
        assert (
            statuses(("10.0.0.1", f"1.1.1.{n}, 192.0.2.2, 10.0.0.2") for n in range(4)) == limited
        )
        assert statuses((f"2001:db8::{n + 1}",) for n in range(4)) == limited
        refused = ask("::ffff:192.0.2.1")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "60")
        assert refused.headers["Access-Control-Allow-Origin"] == SHOP
        assert api.suggest(slug)["counted"]
        api.now += 60
        assert ask("192.0.2.1").status_code == 200


def test_a_bad_rate_is_named():
    with pytest.raises(ValidationError, match="like 600/minute"):
        Settings(public_rate_limit="600")


def test_suggestion_ids_do_not_count_the_traffic(api):
    slug = api.create(segments={"key": "device", "values": ["phone", "desktop"]})
    shown = api.act(slug, "suggestions/batch", count=60, context={"device": "desktop"})
    ids = [one["id"] for one in shown["suggestions"]]
    numbers = [int(id.split("_")[2], 16) for id in ids]
    assert min(abs(later - earlier) for earlier, later in pairwise(numbers)) > 10**6
    assert [row["suggestion_id"] for row in api.export(slug)] == ids
    assert {one["status"] for one in api.reward_many(shown["suggestions"], len)} == {"accepted"}
