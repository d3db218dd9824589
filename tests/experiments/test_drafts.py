from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest

from backend.learning.verification import verify
from tests.support.api import RATING, LocalApi

GUARDRAIL = {"key": "returned", "type": "binary", "guardrail": {"direction": "lower"}}
DEVICES = {"key": "device", "values": ["phone", "desktop"]}
LINE = [{"id": id, "features": {"x": x}} for x, id in enumerate("abc")]
OWN = {"id", "slug", "created_at", "started_at"}


def patch(api, slug, /, **change):
    return api.ok("PATCH", f"/experiments/{slug}", change)


def refusal(api, method, path, body=None):
    response = api.request(method, f"/experiments{path}", json=body)
    return response.status_code, response.json().get("detail")


def in_seconds(api, seconds):
    return datetime.fromtimestamp(api.now + seconds, UTC).isoformat()


def kinds(api, slug):
    return [event["type"] for event in api.items(slug, "events")]


def test_an_edited_draft_runs_exactly_as_if_it_had_been_created_so(api):
    settings = {
        "reward": RATING,
        "delta": 0.1,
        "epsilon": 0.5,
        "model": "direct",
        "control_arm_id": "b",
        "sticky": False,
        "priors": {"a": {"mean": 4, "weight": 3}},
        "seed": 7,
    }
    slug = api.create("xyz", {"type": "binary"}, draft=True)
    draft = api.experiment(slug)
    assert (draft["status"], draft["started_at"]) == ("draft", None)
    with closing(LocalApi(str(api.service.settings.database_url))) as other_process:
        other_process.step()  # it has now seen the first method
        shown = other_process.suggest(slug, user_id="undefined", exclude_arm_ids=["x"])
        assert (shown["id"], shown["arm"]["id"], shown["experiment_status"]) == (None, "y", "draft")
        api.ok("POST", "/rewards", {"experiment": slug, "user_id": "nobody", "value": 1})
        api.ok("PUT", f"/experiments/{slug}/arms", {"arms": LINE})
        patch(api, slug, arms=[{"id": "c", "payload": 1, "features": {"x": 5}}], **settings)
        assert api.act(slug, "start")["id"] == draft["id"]
        twin = api.create([*LINE[:2], {"id": "c", "payload": 1, "features": {"x": 5}}], **settings)
        other_process.now = api.now
        ours, theirs = (
            other_process.play(one, {"a": 2, "b": 3, "c": 8}.get) for one in (slug, twin)
        )
    assert ours["winner"] == "c"
    assert {name for name in ours if ours[name] != theirs[name]} <= OWN
    assert api.arms(slug) == api.arms(twin)
    assert verify(api.service, slug).agrees


def test_start_is_safe_to_repeat_and_fixes_the_settings(api):
    slug = api.create(draft=True)
    assert [one["slug"] for one in api.ok("GET", "/experiments?status=draft")["items"]] == [slug]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: api.act(slug, "start"), range(4)))
    assert {answer["status"] for answer in answers} == {"running"}
    assert api.suggest(slug)["counted"]
    api.act(slug, "pause")
    assert api.act(slug, "start")["status"] == "paused"
    assert api.experiment(slug)["counts"]["issued"] == 1
    assert kinds(api, slug) == ["created", "started", "paused"]
    for change in ({"delta": 0.1}, {"arms": [{"id": "a", "prior": {"mean": 1, "weight": 1}}]}):
        assert refusal(api, "PATCH", f"/{slug}", change)[0] == 409


def test_edits_at_once_all_stand(api):
    slug = api.create(draft=True)
    changes = [{"delta": 0.2}, {"epsilon": 1}, {"name": "Other"}, {"segments": DEVICES}]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda change: patch(api, slug, **change), changes))
    draft = api.experiment(slug)
    assert all(draft | change == draft for change in changes)


def test_defaults_follow_an_edit_and_choices_stay(shared_api):
    api, slug = (
        shared_api,
        shared_api.create(LINE, reward={"type": "binary"}, draft=True, seed=None),
    )
    seed = api.experiment(slug)["seed"]
    gaussian = {"type": "gaussian", "sigma": 1}
    draft = patch(api, slug, goal="earn", metrics=[GUARDRAIL], control_arm_id="a", reward=gaussian)
    assert (draft["serve_after"], draft["control_share"]) == ("recommendation", 0.2)
    assert (draft["reward"]["missing"], draft["seed"]) == ("drop", seed)
    draft = patch(api, slug, goal=None, metrics=[], algorithm="xy-adaptive-2014")
    assert (draft["serve_after"], draft["control_share"], draft["alpha"]) == ("control", None, 0.1)
    patch(api, slug, serve_after="control", algorithm="xy-adaptive", default_arm_id="c")
    draft = patch(api, slug, goal="earn")
    assert (draft["serve_after"], draft["alpha"], draft["model"]) == ("control", None, "auto")
    assert api.act(slug, "start")["default_arm_id"] == "c"


@pytest.mark.parametrize(
    "bad",
    [
        {"delta": 2},
        {"delta": "0.1"},
        {"top": 3},
        {"alpha": 0.1},
        {"control_arm_id": "z"},
        {"reward": {"type": "bounded", "min": 0, "max": 1}},
        {"reward": []},
        {"metrics": [GUARDRAIL]},
        {"segments": {"key": "k", "values": ["a", "a"]}},
        {"priors": {"z": {"mean": 1, "weight": 1}}},
        {"ends_at": "2001-01-01T00:00:00Z"},
        {"slug": "exp_1"},
    ],
)
def test_an_edit_is_refused_as_a_creation_is(shared_api, bad):
    api, slug = shared_api, shared_api.create(draft=True)
    before, body = api.experiment(slug), {"name": "N", "arms": LINE, "reward": RATING}
    refused = refusal(api, "PATCH", f"/{slug}", bad)
    assert refused[0] == 422
    assert refused == refusal(api, "POST", "", body | bad)
    assert api.experiment(slug) == before


def test_arms_are_really_replaced(shared_api):
    api, slug = shared_api, shared_api.create(LINE, draft=True)
    patch(api, slug, default_arm_id="c", control_arm_id="a")
    arms = [{"id": "d", "features": {"y": 1}}, {"id": "a", "features": {"y": 2}, "name": "A"}]
    preview = api.ok("PUT", f"/experiments/{slug}/arms?dry_run=true", {"arms": arms})
    assert list(api.arms(slug)) == ["a", "b", "c"]
    done = api.ok("PUT", f"/experiments/{slug}/arms", {"arms": arms})
    for changes in (preview, done):
        assert (changes["added"], changes["removed"]) == (["d"], ["b", "c"])
        assert changes["renamed"] == changes["features_changed"] == ["a"]
    assert done["experiment"]["default_arm_id"] == done["experiment"]["control_arm_id"] == "a"
    api.act(slug, "arms", arms=[{"id": "e", "features": {"y": 3}}, arms[0] | {"payload": 1}])
    api.act(slug, "withdrawals", arm_id="e")
    assert {id: arm["payload"] for id, arm in api.arms(slug).items()} == {"d": 1, "a": None}
    assert refusal(api, "POST", f"/{slug}/withdrawals", {"arm_id": "d"})[0] == 409
    assert "control" in refusal(api, "PUT", f"/{slug}/arms", {"arms": LINE[1:]})[1]
    mixed = {"arms": [{"id": "f", "features": [1]}]}
    assert refusal(api, "POST", f"/{slug}/arms", mixed)[1].startswith("arms.0.features")


def test_factors_last_while_the_arms_are_theirs(shared_api):
    api, slug = shared_api, shared_api.create(draft=True, priors={"a": {"mean": 1, "weight": 1}})
    factors = {"size": [1, 2], "colour": ["red", "blue"]}
    assert patch(api, slug, factors=factors)["arms_total"] == 4
    assert patch(api, slug, arms=[{"id": "1|red", "name": "Small"}])["factors"] == factors
    assert patch(api, slug, delta=0.1)["factors"] == factors
    assert api.arms(slug)["1|red"]["name"] == "Small"
    assert api.act(slug, "withdrawals", arm_id="2|blue")["factors"] is None


def test_a_draft_is_never_closed_and_its_clocks_run_from_the_start(api):
    slug = api.create(draft=True, ends_at=in_seconds(api, 100), min_duration_seconds=50)
    twins = api.create([{"id": id, "features": [1]} for id in "ab"], draft=True)
    api.step(60)
    assert "minimum duration" in refusal(api, "POST", f"/{slug}/start")[1]
    api.step(86_400)
    for draft in map(api.experiment, (slug, twins)):
        assert (draft["status"], draft["ending"], draft["result"]) == ("draft", None, None)
    assert "deadline has passed" in refusal(api, "POST", f"/{slug}/start")[1]
    for action in ("pause", "resume", "stop", "reopen"):
        status, detail = refusal(api, "POST", f"/{slug}/{action}", {})
        assert (status, "is a draft" in detail) == (409, True)
    patch(api, slug, ends_at=in_seconds(api, 1000))
    api.act(slug, "start")
    api.suggest_many(slug, 100)
    api.step(10)
    assert api.warnings(slug) == {}
    api.step(300)
    assert list(api.warnings(slug)) == ["no_rewards"]
    api.step(4000)
    assert api.experiment(slug)["closed_reason"] == "deadline"
    created = api.create([{"id": id, "features": [1]} for id in "ab"])
    assert api.act(twins, "start")["closed_reason"] == api.experiment(created)["closed_reason"]


def test_segments_come_and_go_and_sources_stay(api):
    slug = api.create([*LINE, {"id": "d", "features": {"x": 9}, "available": False}], draft=True)
    source = api.act(slug, "sources", scheme="standard")
    patch(api, slug, segments={"key": "device", "values": ["watch"]})

    def slate(device):
        answer = api.act(slug, "slates", count=4, context={"device": device})
        return [one["arm"]["id"] for one in answer["suggestions"]]

    assert slate("watch") == ["a", "b", "c"]
    patch(api, slug, segments=DEVICES, arms=[{"id": "b", "available": False}], slug="moved")
    slug = "moved"
    assert slate("phone") == ["a", "c"]
    assert refusal(api, "PATCH", "/moved?segment=phone", {"max_suggestions": 5})[0] == 409
    api.step()
    assert {part["status"] for part in api.experiment(slug)["by_segment"]} == {"draft"}
    assert {part["status"] for part in api.act(slug, "start")["by_segment"]} == {"running"}
    assert api.suggest(slug, context={"device": "desktop"})["counted"]
    assert [one["id"] for one in api.items(slug, "sources")] == [source["id"]]
    assert verify(api.service, slug).agrees


@pytest.mark.parametrize("segments", [None, DEVICES])
def test_a_drafts_visitor_may_buy_after_the_start(api, segments):
    slug = api.create(draft=True, segments=segments, traffic_share=0.5)
    assert patch(api, slug, traffic_share=None)["traffic_share"] == 1
    api.suggest(slug, user_id="early", context={"device": "phone"})
    api.act(slug, "start")
    by_user = {"experiment": slug, "user_id": "early", "value": 1}
    assert api.ok("POST", "/rewards", by_user)["status"] == "ignored"
    assert refusal(api, "PATCH", f"/{slug}", {"traffic_share": None})[0] == 422
