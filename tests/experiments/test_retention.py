import math

import pytest
from click.testing import CliRunner
from sqlalchemy import text

from backend.cli.verify import verify as verify_command
from backend.learning.verification import verify
from backend.results.export import export_csv
from backend.worker.housekeeping import keep_house
from tests.support.api import RATING
from tests.support.remains import file_bytes, tables_holding
from tests.support.senders import REVENUE, Sender

DAY = 86_400
MEANS = {"a": 2, "b": 5, "c": 8}
SEGMENTS = {"key": "device", "values": ["phone", "desk"]}


def after(api, seconds):
    api.step(seconds)
    assert keep_house(api.service, math.inf)


def is_forgotten(api, slug):
    return api.experiment(slug)["forgotten_at"] is not None


def visit(api, slug, count, **more):
    users = [f"visitor-{number}" for number in range(count)]
    return api.act(slug, "suggestions/batch", user_ids=users, **more)["suggestions"]


def stopped(api, count=120, **settings):
    slug = api.create(**{"retention_days": 30} | settings)
    shown = visit(api, slug, count)
    api.reward_many(shown[5:], lambda _: 5)
    api.step()
    api.act(slug, "stop")
    return slug, shown


def readings(api, slug, query=""):
    parts = ("report", "arms", "phases", "state", "events")
    answers = [api.ok("GET", f"/experiments/{slug}/{part}{query}") for part in parts]
    return [
        answers[0] | {"generated_at": None},
        *answers[1:],
        api.experiment(slug) | {"forgotten_at": None},
    ]


def test_visitors_go_and_what_was_learned_stays(api):
    metrics = [{"key": "returned", "type": "binary", "missing": "zero"}]
    reward = REVENUE | {"combine": "sum"}
    slug = api.create(retention_days=30, segments=SEGMENTS, reward=reward, metrics=metrics)
    other = api.create()
    api.suggest(other, user_id="regular")
    for user, alias in (("visitor-1", "account-1"), ("visitor-2", "regular")):
        api.ok("POST", "/aliases", {"user_id": user, "alias": alias})
    shown = visit(api, slug, 150, context={"device": "desk"})
    body = {"count": 2, "user_id": "visitor-s", "context": {"device": "phone"}}
    api.ok("POST", f"/experiments/{slug}/slates", body, headers={"Idempotency-Key": "visitor-k"})
    for one in shown[:9]:
        api.reward(one, 12.5, event_id="visitor-e", order_id=f"visitor-{one['id']}")
        api.reward(one, 1, event_id="m", metric="returned")
    early = {"experiment": slug, "value": -1, "event_id": "r", "order_id": "visitor-o"}
    api.ok("POST", "/rewards", early)
    sender = Sender(api, slug, "standard")
    sender.send({"type": "order.paid", "data": {"suggestion_id": shown[9]["id"], "value": 3}})
    api.act(slug, "stop")
    after(api, 30 * DAY - 1)
    assert not is_forgotten(api, slug)
    before, whole = readings(api, slug, "?segment=desk"), verify(api.service, slug)

    after(api, 2)

    assert is_forgotten(api, slug)
    assert not sender.log()
    assert tables_holding(api, "visitor-") == tables_holding(api, "visitor-2") == {"aliases"}
    assert not tables_holding(api, "account-1")
    assert b"visitor-1" not in file_bytes(api)
    assert readings(api, slug, "?segment=desk") == before
    report = verify(api.service, slug)
    assert report.agrees
    assert report.not_checked
    assert not whole.not_checked
    assert (report.suggestions, report.observations) == (0, whole.observations)
    assert len(api.export(other)) == 1
    for query in ("", "?segment=desk"):
        refused = api.get(f"/experiments/{slug}/export.csv{query}")
        assert refused.status_code == 410
        assert "retention_days" in refused.json()["detail"]


def test_it_waits_for_the_windows_and_follows_a_reopening_and_a_change(api):
    slug, shown = stopped(api, retention_days=1, reward=RATING | {"window_seconds": 3 * DAY})
    after(api, 2 * DAY)
    assert api.reward(shown[0], 1)["status"] == "accepted"
    api.act(slug, "reopen")
    after(api, 5 * DAY)
    api.act(slug, "stop")
    for days in (None, 10):
        api.ok("PATCH", f"/experiments/{slug}", {"retention_days": days})
        after(api, 4 * DAY)
        assert not is_forgotten(api, slug)
    after(api, 2 * DAY + 1)
    assert is_forgotten(api, slug)


def test_traffic_is_calm_while_rows_go_and_afterwards(api):
    slug, shown = stopped(api, 800)
    sender = Sender(api, slug, "standard")
    api.step(31 * DAY)
    before, (_, export) = readings(api, slug), export_csv(api.service, slug)
    rounds = 0
    while not keep_house(api.service, 0):
        rounds += 1
        for one in (shown[0], shown[-1]):
            assert api.reward(one, 1)["status"] == "late"
        by_user = {"experiment": slug, "user_id": "visitor-799", "value": 1}
        assert api.ok("POST", "/rewards", by_user)["status"] == "ignored"
        for user in ("visitor-799", "visitor-799", "visitor-0"):
            path, key = f"/experiments/{slug}/suggestions", {"Idempotency-Key": user}
            assert not api.ok("POST", path, {"user_id": user}, headers=key)["counted"]
    assert rounds > 2
    late = {"type": "order.paid", "data": {"suggestion_id": shown[0]["id"], "value": 3}}
    assert sender.send(late)["status"] == "late"
    sender.send("{unreadable")
    after(api, 1)
    assert readings(api, slug) == before
    assert not tables_holding(api, "visitor-")
    with pytest.raises(RuntimeError, match="removed during"):
        list(export)


def test_a_scheduled_sync_still_takes_a_forgotten_winner_off_offer(shared_api):
    api, slug = shared_api, shared_api.create(retention_days=1)
    assert api.play(slug, MEANS.get)["result"]["arm_ids"] == ["c"]
    after(api, 40 * DAY)
    catalog = {"arms": [{"id": arm} for arm in "abd"], "reopen": True}
    assert not api.ok("PUT", f"/experiments/{slug}/arms", catalog)["reopened"]
    assert api.suggest(slug)["arm"]["id"] != "c"
    api.step()
    assert verify(api.service, slug).agrees


def test_verify_says_what_it_cannot_replay_and_still_finds_damage(shared_api):
    api = shared_api
    slug = api.create(retention_days=1)
    assert api.play(slug, MEANS.get)["status"] == "closed"
    after(api, 40 * DAY)

    def run():
        env = {"LINBAI_DATABASE_URL": api.service.settings.database_url}
        return CliRunner().invoke(verify_command, [slug], env=env)

    result = run()
    assert result.exit_code == 0
    assert result.output.startswith("Verified in part.")
    assert "cannot be replayed:\n  the tallies, against each suggestion's reward" in result.output
    with api.service.database.write() as connection:
        connection.execute(text("UPDATE tallies SET total = total - 1 WHERE phase = 1"))
    assert {"b", "the arms' counts and totals"} <= set(verify(api.service, slug).differences)
    result = run()
    assert result.exit_code == 1
    assert "the algorithm's state" in result.output
