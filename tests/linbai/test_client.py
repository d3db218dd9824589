import csv
import json
import pickle
import re
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pytest
from standardwebhooks import Webhook

from linbai.client import ApiError, Client, Unreachable, types
from tests.support.api import ADMIN_KEY, RATING
from tests.support.data import REPOSITORY
from tests.support.programs import eventually
from tests.support.relay import Relay

ARMS = [{"id": "a"}, {"id": "b"}, {"id": "c"}]


@pytest.fixture
def relay(server):
    with closing(Relay(server.url)) as started:
        yield started


@pytest.fixture
def client(server):
    with Client(server.url, ADMIN_KEY) as connected:
        yield connected


@pytest.fixture
def relayed(relay):
    with Client(relay.url, ADMIN_KEY, fallback_timeout=10) as connected:
        yield connected


@pytest.fixture
def slug(server):
    return server.api.create()


@pytest.fixture
def dead_url():
    """A port that this test holds, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def test_importing_it_loads_no_heavy_library():
    code = "import sys, linbai.client; print({'numpy', 'scipy', 'flask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_main_loop_finds_the_best_arm(client):
    arms = [{"id": id, "features": row} for id, row in zip("ab", np.eye(2), strict=True)]
    slug = client.create_experiment("Loop", arms, {"type": "binary"}, seed=np.int64(0))["slug"]
    suggestion = client.suggest(slug)
    for _ in range(2000):
        clicked = suggestion["arm"]["id"] == "b"
        result = client.reward(suggestion["id"], clicked, suggest_next=True, wait=True)
        suggestion = result["next_suggestion"]
        if not suggestion["counted"]:
            break
    assert (client.experiment(slug)["winner"], suggestion["arm"]["id"]) == ("b", "b")
    assert client.reward(suggestion["id"], 1)["status"] == "ignored"
    assert client.state(slug)["active_arms"] == ["b"]
    assert client.state(slug, phase=1)["observations"] == client.phases(slug)[0]["issued"]
    assert client.events(slug)[-1]["type"] == "closed"


def test_answers_hold_every_field_that_their_types_promise(client, slug):
    suggestion = client.suggest(slug)
    answers = [
        (types.Suggestion, suggestion),
        (types.RewardResult, client.reward(suggestion["id"], 5, wait=True)),
        (types.RewardResult, client.reward(None, 5)),
        (types.Experiment, client.experiment(slug)),
        (types.Arm, client.arms(slug)[0]),
        (types.State, client.state(slug)),
        (types.Key, client.create_key("Typed", "read")),
        (types.Catalog, client.parse_catalog(b"id\na\nb\n")),
    ]
    for shape, answer in answers:
        assert shape.__required_keys__ <= answer.keys(), shape


def test_an_experiments_life(client):
    end = datetime(2100, 1, 1, tzinfo=UTC)
    slug = client.create_experiment("A life", ARMS, RATING, ends_at=end)["slug"]
    assert client.update_experiment(slug, name="Renamed", ends_at=None)["ends_at"] is None
    assert client.pause(slug)["status"] == "paused"
    assert [found["slug"] for found in client.experiments(search="Renamed")] == [slug]
    assert client.resume(slug)["status"] == "running"
    client.suggest(slug, 42)
    assert client.reward_user(slug, 42, Decimal("7.5"))["status"] == "accepted"
    assert client.withdraw(slug, "a")["arms_active"] == 2
    assert client.stop(slug, serve_arm_id="c")["default_arm_id"] == "c"
    rows = csv.DictReader(b"".join(client.export(slug)).decode().splitlines())
    assert [(row["user_id"], row["value"]) for row in rows] == [("42", "7.5")]
    client.delete_experiment(slug)
    with pytest.raises(ApiError) as raised:
        list(client.export(slug))
    assert raised.value.status == 404


def test_batches_and_lists_of_any_length(client):
    arms = [{"id": number} for number in range(1001)]
    slug = client.create_experiment("Many", arms, RATING)["slug"]
    assert [arm["id"] for arm in client.arms(slug)] == [str(number) for number in range(1001)]

    suggestions = client.suggest_batch(slug, 1200)
    rewards = [{"suggestion_id": suggestion["id"], "value": 5} for suggestion in suggestions]
    rewards[3]["value"], rewards[1100]["value"] = 11, float("nan")
    statuses = [result["status"] for result in client.reward_batch(rewards)]
    assert statuses == ["rejected" if n in (3, 1100) else "accepted" for n in range(1200)]

    first, again, other = client.suggest_batch(slug, user_ids=["u", "u", "v"])
    assert first["id"] == again["id"] != other["id"]
    assert client.suggest_batch(slug, 0) == client.reward_batch([]) == []


def test_catalog_options_reach_the_server(client):
    data = b'id;"a,b";size\nx;1.200;38\ny;5;40\n'
    catalog = client.parse_catalog(data, roles={"size": "category"}, decimal=",")
    assert catalog["arms"][0]["features"] == {"a,b": 1200, "size": "38"}
    catalog = client.parse_catalog(data, features=["a,b"], decimal=".")
    assert catalog["arms"][0]["features"] == {"a,b": 1.2}
    assert "features" not in client.parse_catalog(data, features=[])["arms"][0]


def test_keys(client, server, slug):
    key = client.create_key("Site", "site")
    assert key["id"] in [listed["id"] for listed in client.api_keys()]
    with Client(f"{server.url}/api/v1/", key["key"] + "\n") as site:
        assert site.suggest(slug)["counted"]
        with pytest.raises(ApiError, match="role is admin"):
            site.pause(slug)
    client.revoke_key(key["id"])
    assert next(k for k in client.api_keys() if k["id"] == key["id"])["revoked_at"]


def test_sources(client, server, slug):
    source = client.create_source(slug, "standard", mapping={"value": "stars"})
    assert client.update_source(slug, source["id"], {"arm_id": None})["mapping"]["arm_id"] is None
    assert client.source(slug, source["id"])["mapping"]["value"] == "stars"
    secret = client.rotate_source_secret(slug, source["id"], overlap_seconds=0)["secret"]

    body, now = (
        json.dumps({"suggestion_id": client.suggest(slug)["id"], "stars": 7}),
        datetime.now(UTC),
    )
    headers = {
        "webhook-id": "one",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign("one", now, body),
    }
    server.api.post(source["url"], content=body, headers=headers)
    assert [
        d["value"] for d in client.source_deliveries(slug, source["id"], status="accepted")
    ] == [7]
    assert [listed["id"] for listed in client.sources(slug)] == [source["id"]]
    event = {"suggestion_id": client.suggest(slug)["id"], "value": 2}
    assert client.try_source(slug, source["id"], event, mapping={"value": "value"})["value"] == 2
    assert (
        "stars"
        not in client.update_source(slug, source["id"], reset_mapping=True)["mapping"]["value"]
    )
    client.rotate_source_secret(slug, source["id"])
    assert not client.undo_source_rotation(slug, source["id"])["can_undo_rotation"]
    client.delete_source(slug, source["id"])
    assert client.sources(slug) == []


def test_subscriptions(start_server, sqlite_url, dead_url):
    with Client(start_server(sqlite_url, allow_private_webhooks=True).url, ADMIN_KEY) as client:
        made = client.create_subscription(dead_url, ["experiment.closed"])
        assert client.subscriptions() == [client.subscription(made["id"])]
        assert client.rotate_subscription_secret(made["id"])["secret"] != made["secret"]
        client.stop(client.create_experiment("Told", ARMS, RATING)["slug"])
        (message,) = eventually(lambda: client.subscription_deliveries(made["id"]))
        assert message["type"] == "experiment.closed"
        assert not client.undo_subscription_rotation(made["id"])["can_undo_rotation"]
        assert client.enable_subscription(made["id"])["disabled_at"] is None
        test = client.test_subscription(made["id"])
        assert client.retry_delivery(made["id"], test["id"])["type"] == "subscription.test"
        client.delete_subscription(made["id"])
        assert client.subscriptions() == []


def test_errors_carry_the_servers_explanation(client):
    with pytest.raises(ApiError, match="revenue per visitor") as raised:
        client.create_experiment("Bad", ARMS, {"type": "bounded", "min": 0, "max": 5})
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.status, error.fields) == (422, ["reward.missing"])


def test_a_name_cannot_change_the_route(client, slug):
    with pytest.raises(ApiError) as raised:
        client.experiment(f"{slug}?x=")
    assert raised.value.status == 404  # an unescaped name is refused too, for its query, with 422
    with pytest.raises(ValueError, match="cannot be empty"):
        client.delete_experiment("..")


@pytest.mark.parametrize(
    ("url", "key"), [("localhost:8000", "k"), ("http://", "k"), ("http://x", ""), ("http://x", "é")]
)
def test_a_bad_url_or_key_is_refused_at_once(url, key):
    with pytest.raises(ValueError, match=r"URL|key"):
        Client(url, key)


def test_a_lost_answer_is_retried_and_nothing_happens_twice(relay, relayed, client):
    relay.faults = ["lose", None] * 5
    slug = relayed.create_experiment("Only once", ARMS, RATING)["slug"]
    suggestion = relayed.suggest(slug)
    assert len(relayed.suggest_batch(slug, 3)) == 3
    result = relayed.reward(suggestion["id"], 5, suggest_next=True)
    assert (result["status"], result["next_suggestion"]["counted"]) == ("duplicate", True)

    (experiment,) = client.experiments(search="Only once")
    assert (experiment["counts"]["issued"], experiment["counts"]["rewarded"]) == (5, 1)
    relayed.delete_experiment(slug)
    assert len(relay.requests) == 10


def test_what_cannot_be_repeated_is_retried_only_when_nothing_was_done(relay, relayed, client):
    relay.faults = [503, "lose"]
    with pytest.raises(Unreachable):
        relayed.create_key("Once", "read")
    assert [key["name"] for key in client.api_keys()].count("Once") == 1


def test_a_next_suggestion_for_an_uncounted_visitor_is_not_issued_twice(relay, relayed, slug):
    relay.faults = ["lose", "lose"]
    with pytest.raises(Unreachable):
        relayed.reward(None, 1, suggest_next=True, experiment=slug)
    item = {"suggestion_id": None, "value": 1, "suggest_next": True, "experiment": slug}
    with pytest.raises(Unreachable):
        relayed.reward_batch([item])
    assert relayed.experiment(slug)["counts"]["issued"] == 2


def test_true_and_false_are_rewards_alone_and_in_a_batch(client):
    slug = client.create_experiment("Clicks", ARMS, {"type": "binary"})["slug"]
    first, *rest = (suggestion["id"] for suggestion in client.suggest_batch(slug, 3))
    clicks = zip(rest, [True, np.False_], strict=True)
    results = client.reward_batch({"suggestion_id": id, "value": click} for id, click in clicks)
    results.append(client.reward(first, np.True_))
    assert [result["status"] for result in results] == ["accepted"] * 3
    rows = csv.DictReader(b"".join(client.export(slug)).decode().splitlines())
    assert [float(row["value"]) for row in rows] == [1, 1, 0]


def test_retries_end_and_refusals_are_not_retried(relay, relayed, slug):
    relay.faults = [502, 429, 503, 400]
    for status in (503, 400):
        with pytest.raises(ApiError) as raised:
            relayed.experiment(slug)
        assert raised.value.status == status
    assert len(relay.requests) == 4


def test_a_cut_export_is_an_error(relay, relayed, slug):
    relay.faults = ["cut"]
    with pytest.raises(Unreachable, match="cut short"):
        list(relayed.export(slug))


def test_new_fields_are_passed_through_on_one_connection(relay, relayed, slug):
    relay.faults = ["extend"] * 5
    assert [relayed.suggest(slug)["added_later"] for _ in range(5)] == [1] * 5
    assert len(relay.connections) == 1


def test_threads_share_a_client(client, slug):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: client.suggest(slug)["id"], range(40)))) == 40


def test_with_no_server_a_site_goes_on_with_the_fallback(dead_url):
    with Client(dead_url, "key") as client:
        suggestion = client.suggest("any", fallback={"id": "a", "payload": {"url": "/a"}})
        assert suggestion["arm"] == {"id": "a", "name": "a", "payload": {"url": "/a"}}
        assert (suggestion["id"], suggestion["counted"]) == (None, False)
        assert client.reward(suggestion["id"], 1)["status"] == "ignored"
        with pytest.raises(Unreachable, match=dead_url):
            client.suggest("any")


@pytest.mark.parametrize("fault", ["hang", "html", 500, 503])
def test_an_outage_is_not_asked_again_by_every_page(relay, slug, fault, monkeypatch):
    monkeypatch.setattr("linbai.client.client._OUTAGE_SECONDS", 600)
    relay.faults = [fault]
    with Client(relay.url, ADMIN_KEY, retries=0, fallback_timeout=0.2) as client:
        assert [client.suggest(slug, fallback="x")["arm"]["id"] for _ in range(3)] == ["x"] * 3
    assert eventually(lambda: relay.requests) == [
        ("POST", f"/api/v1/experiments/{slug}/suggestions")
    ]


def test_suggestions_count_again_after_the_outage(relay, relayed, slug, monkeypatch):
    monkeypatch.setattr("linbai.client.client._OUTAGE_SECONDS", 0.05)
    relay.faults = [500]
    assert not relayed.suggest(slug, fallback="a")["counted"]
    eventually(lambda: relayed.suggest(slug, fallback="a")["counted"])


def test_a_fallback_does_not_hide_a_wrong_slug(client):
    with pytest.raises(ApiError, match="404"):
        client.suggest("no-such-slug", fallback="a")


def test_the_example_in_the_docs_runs(server, capsys):
    example = re.search(r"```python\n(.*?)```", (REPOSITORY / "docs/client.md").read_text(), re.S)
    exec(example[1].replace("http://127.0.0.1:8000", server.url), {"key": ADMIN_KEY})
    assert capsys.readouterr().out.strip() in ("Night Ferry", "Paper Moons")
    assert server.api.experiment("front-page-film")["counts"]["rewarded"] == 1


def test_a_draft_is_previewed_started_and_peeked_at(client):
    slug = client.create_experiment("Draft", ARMS, RATING, draft=True)["slug"]
    assert client.update_experiment(slug, reward={"type": "binary"}, top=2)["top"] == 2
    assert client.slate(slug, 2, force_arm_id="c")[0]["arm"]["id"] == "c"
    assert client.start(slug)["status"] == "running"
    assert not client.suggest(slug, "u", peek=True)["counted"]
    assert not any(one["counted"] for one in client.slate(slug, 2, "u", peek=True))
    own = client.suggest(slug, "u")
    assert sorted(client.alias(7, "u")) == ["7", "u"]
    assert client.suggest(slug, 7, peek=True) == own
    assert client.phases(slug, by_arm=False)[0]["allocation"] is None


def test_any_id_is_erased_and_no_other(client, server, slug):
    odd = [".", "..", "/a//b/", "a/../kept", "50% ?#é\n", "a%2Fb", 12]
    client.suggest_batch(slug, user_ids=[*odd, "kept", "a/b"])
    for user_id in odd:
        client.erase_user(user_id)
    assert {row["user_id"] for row in server.api.export(slug)} == {"", "kept", "a/b"}


def test_a_public_key_has_origins(client):
    key = client.create_key("Web", "public", origins=["https://shop.example"])
    assert key["origins"] == ["https://shop.example"]
