import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from sqlalchemy import func, select

from backend.experiments import deletion
from backend.storage.tables import metadata
from tests.support.api import RATING

ARMS = [{"id": "m1", "name": "Alien", "features": [1, 0]}, {"id": "m2", "features": [0, 1]}]
NEW = {"name": "Front page film", "arms": ARMS, "reward": RATING}


def moment(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def test_a_new_experiment_runs_with_the_defaults(api):
    response = api.post("/experiments", json=NEW | {"reward": {"type": "binary"}})
    created = response.json()
    assert response.status_code == 201
    expected = {
        "slug": "front-page-film",
        "status": "running",
        "delta": 0.05,
        "epsilon": 0,
        "algorithm": "xy-adaptive",
        "model": "auto",
        "sticky": True,
        "leader": None,
        "winner": None,
        "certified": False,
        "arms_total": 2,
        "arms_active": 2,
        "dimension": 2,
        "forecast": None,
    }
    assert created.items() >= expected.items()
    assert (created["reward"]["missing"], created["reward"]["window_seconds"]) == ("zero", 3600)
    assert api.experiment(created["id"]) == api.experiment("front-page-film") == created


def arm(**fields):
    return {"arms": [ARMS[0], {"id": "x", "features": [0, 1]} | fields]}


REFUSED = [
    ("colour", {"colour": "red"}),
    ("name", {"name": "a\x00b"}),
    ("slug", {"slug": "a/b"}),
    ("slug", {"slug": "exp_1"}),
    ("arms", {"arms": ARMS[:1]}),
    ("arms.1.id", arm(id="m1")),
    ("arms.1.id", arm(id=1.5)),
    ("arms.1.features", arm(features=[1, float("nan")])),
    ("arms.1.features", arm(features=[1, True])),
    ("arms.1.features", arm(features=[1])),
    ("arms.1.features", arm(features={"a": {"b": 1}})),
    ("arms.1.payload", arm(payload={"x": float("inf")})),
    ("arms.1.payload", arm(payload="x" * 20_000)),
    ("reward.missing", {"reward": {"type": "bounded", "min": 0, "max": 10}}),
    ("reward.missing", {"reward": RATING | {"min": 1, "missing": "zero"}}),
    ("reward.max", {"reward": RATING | {"max": 0}}),
    ("reward.sigma", {"reward": {"type": "gaussian"}}),
    ("reward.min", {"reward": {"type": "binary", "min": 0}}),
    ("reward.window_seconds", {"reward": RATING | {"window_seconds": 0}}),
    ("reward.sigma", {"reward": {"type": "gaussian", "sigma": 1e-200}}),
    ("delta", {"delta": 1}),
    ("delta", {"delta": 1e-300}),
    ("algorithm", {"algorithm": "xy-oracle"}),
    ("alpha", {"alpha": 0.2}),
    ("model", {"arms": [{"id": "a"}, {"id": "b"}], "model": "linear"}),
    ("control_arm_id", {"control_arm_id": "nobody"}),
    ("ends_at", {"ends_at": "2001-01-01T00:00:00Z"}),
    ("ends_at", {"ends_at": "2999-01-01T00:00:00"}),
    ("max_suggestions", {"max_suggestions": 0}),
]


def test_bad_settings_are_refused_by_field_and_store_nothing(api):
    for field, change in REFUSED:
        response = api.post("/experiments", content=json.dumps(NEW | change))
        assert response.status_code == 422, change
        assert response.json()["errors"][0]["field"] == field, response.text
    assert api.ok("GET", "/experiments")["items"] == []


def test_the_error_for_bounded_rewards_explains_the_choice(api):
    reward = {"type": "bounded", "min": 0, "max": 500}
    assert "order size" in api.post("/experiments", json=NEW | {"reward": reward}).json()["detail"]


def test_features_without_an_intercept_are_warned_of(api):
    arms = [{"id": str(x), "features": [x]} for x in (1, 2, 3)]
    assert "no_intercept" in api.warnings(api.create(arms))


def test_a_taken_slug_is_a_conflict_but_a_taken_name_is_not(api):
    assert api.create(name="Größe?") == "grosse" != api.create(name="Größe?")
    assert api.post("/experiments", json=NEW | {"slug": "grosse"}).status_code == 409


def test_concurrent_retries_create_one_experiment(api):
    def create(body):
        return api.post("/experiments", json=body, headers={"Idempotency-Key": "once"})

    with ThreadPoolExecutor(6) as pool:
        assert len({response.json()["id"] for response in pool.map(create, [NEW] * 6)}) == 1
    assert create(NEW | {"delta": 0.1}).status_code == 422
    assert len(api.ok("GET", "/experiments")["items"]) == 1


def test_lists_are_paged_and_filtered(api):
    slugs = [api.create(name=name) for name in ("One", "Two", "100% three")]
    api.act(slugs[0], "pause")

    def listed(**query):
        page = api.ok("GET", "/experiments", params=query)
        return [item["slug"] for item in page["items"]], page["next_cursor"]

    newest, cursor = listed(limit=2)
    assert (newest, listed(limit=2, cursor=cursor)) == (slugs[:0:-1], (slugs[:1], None))
    assert (listed(status="paused")[0], listed(search="%")[0]) == (slugs[:1], slugs[2:])
    arms = api.ok("GET", f"/experiments/{slugs[0]}/arms?limit=1")
    rest = api.ok("GET", f"/experiments/{slugs[0]}/arms?cursor={arms['next_cursor']}")
    assert [item["id"] for item in arms["items"] + rest["items"]] == ["a", "b", "c"]
    for query in ("limit=1001", "cursor=x", "colour=red"):
        assert api.get(f"/experiments?{query}").status_code == 422


def test_labels_and_payloads_change_but_statistics_do_not(api):
    slug = api.create(ARMS, control_arm_id="m1")
    change = {"name": "New", "arms": [{"id": "m1", "payload": {"url": "/new"}}]}
    assert api.ok("PATCH", f"/experiments/{slug}", change)["name"] == "New"
    api.act(slug, "pause")
    assert api.suggest(slug)["arm"] == {"id": "m1", "name": "Alien", "payload": {"url": "/new"}}
    for fixed in (
        {"delta": 0.5},
        {"arms": [{"id": "m1", "features": [2]}]},
        {"arms": [{"id": "z"}]},
    ):
        assert api.patch(f"/experiments/{slug}", json=fixed | {"name": "No"}).status_code == 409
    assert api.experiment(slug)["name"] == "New"


def test_stop_closes_with_no_winner_and_serves_the_chosen_arm(api):
    slug = api.create()
    stopped = api.act(slug, "stop", serve_arm_id="c")
    assert (stopped["closed_reason"], stopped["certified"]) == ("stopped", False)
    assert api.suggest(slug)["arm"]["id"] == "c"
    assert api.post(f"/experiments/{slug}/resume").status_code == 409
    assert api.post(f"/experiments/{slug}/pause", json={"x": 1}).status_code == 422
    assert [event["type"] for event in api.items(slug, "events")] == ["created", "closed"]


@pytest.mark.parametrize("reason", ["budget", "deadline"])
def test_a_limit_stops_issuing_then_closes_once_the_phases_settle(api, reason):
    limit = {"max_suggestions": 25} if reason == "budget" else {"ends_at": moment(api.now + 100)}
    slug = api.create(**limit)
    shown = api.suggest_many(slug, 25)
    api.step(after=101)
    assert not api.suggest(slug)["counted"]
    waiting = api.experiment(slug)
    assert (waiting["status"], waiting["waiting_on"]["phase"]) == ("running", 1)
    api.reward_many(shown[:-1], lambda _: 5)
    api.step()
    assert api.experiment(slug)["status"] == "running"
    api.step(after=3600)
    closed = api.experiment(slug)
    assert (closed["closed_reason"], closed["winner"], closed["certified"]) == (reason, None, False)
    assert {phase["status"] for phase in api.items(slug, "phases")} == {"settled"}


def test_the_forecast_stops_at_the_deadline(api):
    slug = api.create(ends_at=moment(api.now + 101))
    api.play(slug, lambda _: 5, most=500)
    api.now += 100
    assert api.experiment(slug)["forecast"]["suggestions_remaining"]["high"] <= 5


def test_a_deadline_closes_an_experiment_that_had_no_traffic(api):
    slug = api.create(ends_at=moment(api.now + 100))
    api.step()
    api.step(after=101)
    assert api.experiment(slug)["closed_reason"] == "deadline"


def test_raising_the_budget_lets_it_go_on(api):
    slug = api.create(max_suggestions=5)
    assert sum(suggestion["counted"] for suggestion in api.suggest_many(slug, 9)) == 5
    api.step()
    api.ok("PATCH", f"/experiments/{slug}", {"max_suggestions": None})
    assert api.suggest(slug)["counted"]


def rows_left(api):
    with api.service.database.read() as connection:
        counts = (select(func.count()).select_from(table) for table in metadata.sorted_tables)
        return sum(map(connection.scalar, counts))


def test_delete_removes_every_row(api):
    slug = api.create()
    shown = api.ok("POST", f"/experiments/{slug}/suggestions", headers={"Idempotency-Key": "k"})
    api.play(slug, lambda _: 5, most=100)
    assert api.delete(f"/experiments/{slug}").status_code == 204
    assert rows_left(api) == 0
    api.suggest(api.create(slug=slug))
    assert api.post("/rewards", json={"suggestion_id": shown["id"], "value": 1}).status_code == 404


def test_the_worker_finishes_a_delete_that_was_interrupted(api, monkeypatch):
    slug = api.create()
    api.suggest_many(slug, 10)
    monkeypatch.setattr(deletion, "purge", lambda *_: None)
    api.delete(f"/experiments/{slug}")
    assert api.get(f"/experiments/{slug}").status_code == 404
    assert rows_left(api) > 0
    api.step(after=61)
    assert rows_left(api) == 0


def test_unknown_things_are_problems(api):
    for path in ("/experiments/nothing", "/experiments/a%00b/arms", "/nothing"):
        response = api.get(path)
        assert (response.status_code, response.json()["status"]) == (404, 404)
    assert "POST" in api.get("/rewards").headers["Allow"]
    assert "line 1" in api.post("/experiments", content="{oops").json()["detail"]
