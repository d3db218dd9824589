from urllib.parse import quote

import pytest
from sqlalchemy import select

from backend.experiments import erasure
from backend.learning.verification import verify
from backend.storage import pieces
from backend.storage.tables import idempotency, phases
from tests.support.api import RATING
from tests.support.remains import file_bytes, tables_holding
from tests.support.senders import REVENUE, Sender
from tests.support.subscribers import Subscriber

ANN, COOKIE, BOB = "ann@example.com", "cookie-7f3a9c", "bob@example.com"
SEGMENTS = {"key": "device", "values": ["phone", "desk"]}


def erase(api, user_id):
    """Through Flask's client, since httpx's WSGI transport takes only Latin-1 paths."""
    path = f"/api/v1/users/{quote(user_id, safe='')}"
    assert api.app.test_client().delete(path, headers=dict(api.headers)).status_code == 204


def paid(**data):
    return {"type": "order.paid", "data": data}


def test_a_person_is_erased_from_every_table_and_from_the_file(api, start_receiver, monkeypatch):
    monkeypatch.setattr(erasure, "_SCAN_ROWS", 40)
    monkeypatch.setattr(pieces, "_SCAN_ROWS", 2)
    monkeypatch.setattr(api.service.settings, "allow_private_webhooks", True)
    Subscriber(api, start_receiver())
    api.ok("POST", "/aliases", {"user_id": ANN, "alias": COOKIE})
    api.ok("POST", "/aliases", {"user_id": BOB, "alias": "cookie-of-bob"})
    sticky, loose, row = api.create(), api.create(sticky=False), api.create("abcde")
    parted, summed = api.create(segments=SEGMENTS), api.create(reward=REVENUE | {"combine": "sum"})
    slugs = (sticky, loose, row, parted, summed)
    for user in (BOB, COOKIE):
        for slug in (sticky, parted):
            body = {"user_id": user, "context": {"device": "desk"}}
            key = {"Idempotency-Key": f"{user}:home"}
            api.ok("POST", f"/experiments/{slug}/suggestions", body, headers=key)
        api.act(row, "slates", count=3, user_id=user)
    api.act(loose, "suggestions/batch", user_ids=[ANN, BOB, COOKIE] * 60)
    for user in (BOB, ANN):
        shown = api.suggest(summed, user_id=user)
        api.reward(shown, 20, event_id=f"{user}/1", order_id=f"{user}/1")
        early = {"experiment": summed, "value": -1, "event_id": "r", "order_id": f"{user}/2"}
        api.ok("POST", "/rewards", early | {"context": {"email": user}})
    sender = Sender(api, sticky, "standard", mapping={"metric": "data.metric"})
    wrong = paid(suggestion_id=api.suggest(sticky)["id"], value=1, metric=ANN)
    assert sender.send(wrong)["status"] == "rejected"
    sender.send(paid(suggestion_id=api.suggest(sticky, user_id=ANN)["id"], value=1))
    api.step()
    assert tables_holding(api, ANN) | tables_holding(api, COOKIE) == {
        *("aliases", "suggestions", "slates", "idempotency", "reward_events", "early_events"),
        *("deliveries", "rejections", "experiments", "events", "outbox"),
    }
    assert ANN.encode() in file_bytes(api) or not api.service.database.is_sqlite
    before = [(api.experiment(slug)["counts"], api.items(slug, "phases")) for slug in slugs[:3]]
    of_bob = tables_holding(api, BOB)

    erase(api, ANN)

    for gone in (ANN, COOKIE):
        assert not tables_holding(api, gone)
        assert gone.encode() not in file_bytes(api)
    assert tables_holding(api, BOB) == of_bob
    assert [row["user_id"] for row in api.export(loose)] == ["", BOB, ""] * 60
    assert [entry["status"] for entry in sender.log()] == ["rejected"]
    assert "rewards_rejected" in api.warnings(sticky)
    assert before == [(api.experiment(s)["counts"], api.items(s, "phases")) for s in slugs[:3]]
    assert all(verify(api.service, slug).agrees for slug in slugs)


def test_an_erased_users_suggestion_can_be_rewarded_and_their_return_is_a_new_visit(api):
    slug = api.create()
    first = [api.suggest(slug, user_id=user) for user in (ANN, BOB)]
    for user in (ANN, BOB, ANN):
        erase(api, user)
    assert [api.reward(one, 4, suggest_next=True)["status"] for one in first] == ["accepted"] * 2
    assert api.suggest(slug, user_id=ANN)["id"] != first[0]["id"]
    api.step()
    assert verify(api.service, slug).agrees


@pytest.mark.parametrize(("route", "more"), [("suggestions", {}), ("slates", {"count": 2})])
def test_a_retry_after_an_erasure_enters_nobody(api, route, more):
    slug = api.create(sticky=False)

    def ask(user):
        path, key = f"/experiments/{slug}/{route}", {"Idempotency-Key": user[0]}
        return api.ok("POST", path, {"user_id": user} | more, headers=key)

    first = ask(ANN)
    ask(BOB)
    erase(api, ANN)
    with api.service.database.read() as connection:
        hashes = dict(
            connection.execute(select(idempotency.c.key, idempotency.c.fingerprint)).all()
        )
    assert (hashes["a"], len(hashes["b"])) == ("", 32)
    assert ask(ANN) == first
    assert not tables_holding(api, ANN)


@pytest.mark.parametrize(("route", "more"), [("suggestions", {}), ("slates", {"count": 2})])
def test_a_phase_whose_erased_user_was_switched_stays_out_of_the_evidence(shared_api, route, more):
    api = shared_api
    slug = api.create(reward=RATING | {"window_seconds": 1000})
    api.act(slug, route, user_id=ANN, **more)
    api.suggest_many(slug, 500)
    api.act(slug, "stop")
    api.suggest(slug, user_id=ANN)
    erase(api, ANN)
    api.act(slug, "reopen")
    with api.service.database.read() as connection:
        firsts = select(phases.c.plan).where(phases.c.number == 1).order_by(phases.c.experiment_id)
        assert connection.scalars(firsts).all()[-1]["interrupted"]


def test_any_id_can_be_named_and_none_is_logged(shared_api, caplog):
    api, slug = shared_api, shared_api.create()
    odd = [
        "a/b",
        "/lead",
        "trail/",
        "x//y",
        "100%",
        "a_b",
        "?#&",
        "Größe 価格",
        "two\nlines",
        " ",
        "7",
    ]
    kept = ["a", "axb", "100", "trail", "lead", "x/y", "A/B"]
    api.act(slug, "suggestions/batch", user_ids=odd + kept)
    with caplog.at_level("INFO", "backend"):
        for user in (*odd, "nobody", "\x00", "x" * 300):
            erase(api, user)
    assert [row["user_id"] for row in api.export(slug)] == [""] * len(odd) + kept
    logged = [record for record in caplog.records if record.name.startswith("backend")]
    assert {record.route for record in logged} == {"/api/v1/users/<text:user_id>"}


def test_a_short_id_is_not_taken_for_an_order(shared_api):
    api, slug = shared_api, shared_api.create(reward=REVENUE | {"combine": "sum"})
    api.reward(api.suggest(slug, user_id="1001"), 20, event_id="1001", order_id="1001")
    erase(api, "1001")
    refund = {"experiment": slug, "order_id": "1001", "event_id": "back", "value": -5}
    assert api.ok("POST", "/rewards", refund)["status"] == "accepted"


def test_an_erasure_that_was_cut_short_finds_the_aliases_again(api, monkeypatch):
    api.ok("POST", "/aliases", {"user_id": ANN, "alias": COOKIE})
    api.suggest(api.create(), user_id=COOKIE)
    with monkeypatch.context() as patched:
        patched.setattr(erasure, "_detach", lambda *_: 1 / 0)
        assert api.delete(f"/users/{ANN}").status_code == 500
    erase(api, ANN)
    assert not tables_holding(api, COOKIE)
