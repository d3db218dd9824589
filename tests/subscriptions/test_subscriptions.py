"""Events out, to receivers that the test starts on loopback."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime
from functools import partial

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from backend.experiments.events import record_event
from backend.results.claim import LINEAR_CONDITION
from backend.subscriptions import outbox
from backend.subscriptions.sending import Attempt, send
from backend.worker import delivery
from backend.worker.delivery import DeliveryLoop, deliver_next
from tests.support.api import LocalApi
from tests.support.programs import eventually
from tests.support.subscribers import Subscriber, deliver, find_winner, stop_one


def test_a_close_is_sent_with_what_it_rests_on_and_again_when_it_is_taken_back(api, start_receiver):
    subscriber = Subscriber(api, start_receiver(), events=["experiment.closed"])
    slug = find_winner(api)
    deliver(api)
    experiment = api.experiment(slug)
    api.act(slug, "withdrawals", arm_id="c")
    deliver(api)

    won, withdrawn = subscriber.events()
    assert (won["type"], won["timestamp"]) == ("experiment.closed", experiment["closed_at"])
    assert won["data"].pop("experiment_id") == experiment["id"]
    assert won["data"].items() <= experiment.items()
    claims = [
        {"winner": "c", "certified": True, "condition": LINEAR_CONDITION},
        {"winner": None, "certified": False, "condition": None},
    ]
    timeline = [event for event in api.items(slug, "events") if event["type"] == "closed"]
    for claim, sent, listed in zip(claims, (won, withdrawn), timeline, strict=True):
        assert claim.items() <= sent["data"].items()
        assert claim.items() <= listed["data"].items()
    assert withdrawn["data"]["closed_reason"] == "withdrawn"
    assert len({request.headers["webhook-id"] for request in subscriber.receiver.requests}) == 2


def test_a_withdrawn_winner_is_never_announced_by_a_retry(api, start_receiver):
    subscriber = Subscriber(api, start_receiver(), events=["experiment.closed"])
    slug = find_winner(api)
    (due,) = outbox.due_subscriptions(api.service)
    under_way = outbox.claim(api.service, due)
    api.act(slug, "withdrawals", arm_id="c")
    deliver(api)
    assert subscriber.events() == []
    outbox.mark(api.service, under_way, Attempt(500, "The receiver answered 500."))
    deliver(api)
    deliver(api, after=10**6)
    assert [event["data"]["certified"] for event in subscriber.events()] == [False]
    assert subscriber.statuses() == ["delivered", "superseded"]


def test_a_subscription_gets_the_kinds_that_it_asked_for(api, start_receiver):
    both = Subscriber(api, start_receiver())
    warned = Subscriber(api, start_receiver(), events=["experiment.warning"] * 2)
    slug = api.create(name="Größe <b>")
    api.act(slug, "sources", scheme="stripe")
    api.step()
    api.act(slug, "pause")
    api.act(slug, "stop")
    late = Subscriber(api, start_receiver())
    api.step()
    deliver(api)

    assert [event["type"] for event in both.events()] == ["experiment.warning", "experiment.closed"]
    (warning,) = warned.events()
    assert warning["data"] == {
        "experiment_id": api.experiment(slug)["id"],
        "slug": slug,
        "name": "Größe <b>",
        "segment": None,
        "code": "payments_dropped",
        "detail": api.warnings(slug)["payments_dropped"],
    }
    assert late.events() == []


def test_a_change_that_is_rolled_back_sends_nothing(api, start_receiver, monkeypatch):
    subscriber = Subscriber(api, start_receiver())

    def record_then_fail(*arguments, **data):
        record_event(*arguments, **data)
        raise RuntimeError

    monkeypatch.setattr("backend.experiments.closing.record_event", record_then_fail)
    assert api.post(f"/experiments/{api.create()}/stop").status_code == 500
    assert subscriber.log() == []


def test_a_failure_is_retried_with_backoff_under_one_id_and_then_given_up(api, start_receiver):
    subscriber = Subscriber(api, receiver := start_receiver(*[500] * 20))
    stop_one(api)
    deliver(api)
    for attempts, pause in enumerate(outbox.RETRY_SECONDS, 1):
        deliver(api, after=0.99 * pause)
        assert len(receiver.requests) == attempts
        deliver(api, after=0.12 * pause)
    assert receiver.requests[-1].headers["webhook-timestamp"] == str(int(api.now))
    deliver(api, after=10**7)

    (message,) = subscriber.log()
    assert len(receiver.requests) == message["attempts"] == 10
    assert (message["status"], message["next_attempt_at"]) == ("failed", None)
    assert (message["response_status"], message["detail"]) == (500, "The receiver answered 500.")
    ((message_id, _),) = {(one.headers["webhook-id"], one.body) for one in receiver.requests}
    assert message_id == message["id"]


def test_a_receiver_may_ask_for_a_pause_or_for_no_more(api, start_receiver):
    busy = Subscriber(api, start_receiver((429, {"Retry-After": "100"})))
    gone = Subscriber(api, start_receiver(410))
    stop_one(api)
    deliver(api)
    assert 99 < datetime.fromisoformat(busy.log()[0]["next_attempt_at"]).timestamp() - api.now < 111
    deliver(api, after=111)
    assert (busy.statuses(), busy.log()[0]["detail"]) == (["delivered"], None)
    assert (gone.statuses(), len(gone.receiver.requests)) == (["failed"], 1)


def test_an_event_whose_sender_died_is_sent_again(api, start_receiver):
    subscriber = Subscriber(api, start_receiver())
    stop_one(api)
    (due,) = outbox.due_subscriptions(api.service)
    abandoned = outbox.claim(api.service, due)
    assert not deliver_next(api.service, due)
    deliver(api, after=outbox.CLAIM_SECONDS)
    outbox.mark(api.service, abandoned, Attempt(failure="An answer from long ago."))
    (request,) = subscriber.receiver.requests
    assert request.headers["webhook-id"] == abandoned.message_id
    assert (subscriber.statuses(), subscriber.log()[0]["detail"]) == (["delivered"], None)


def test_racing_senders_send_each_event_once_and_the_log_is_bounded(
    api, start_receiver, monkeypatch
):
    monkeypatch.setattr(outbox, "KEPT", 3)
    subscriber = Subscriber(api, start_receiver(500))
    stopped = [stop_one(api)["id"] for _ in range(7)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(deliver, [api] * 6))
    assert [event["data"]["experiment_id"] for event in subscriber.events()] == stopped
    assert subscriber.statuses() == ["delivered"] * 3 + ["pending"]


def test_a_slow_receiver_holds_up_no_step_and_no_other_receiver(api, start_receiver, monkeypatch):
    monkeypatch.setattr(delivery, "send", partial(send, deadline=500))
    slow, prompt = Subscriber(api, start_receiver("hang")), Subscriber(api, start_receiver())
    loops = [DeliveryLoop(api.service) for _ in range(2)]
    for loop in loops:
        loop.start()
    try:
        stop_one(api)
        eventually(lambda: slow.receiver.requests)
        find_winner(api)
        eventually(lambda: prompt.statuses() == ["delivered"] * 2)
        assert (slow.statuses(), len(slow.events())) == (["pending"] * 2, 1)
        slow.receiver.release.set()
        eventually(lambda: slow.statuses() == ["delivered"] * 2)
    finally:
        slow.receiver.release.set()
        for loop in loops:
            loop.stop()
    assert len(slow.events()) == len(prompt.events()) == 2


def test_both_secrets_sign_during_a_rotation(api, start_receiver):
    subscriber = Subscriber(api, start_receiver())
    old = subscriber.secret
    new = api.ok("POST", f"{subscriber.path}/rotate", {"overlap_seconds": 5})["secret"]
    for after in (0, 6):
        stop_one(api)
        deliver(api, after)

    during, afterwards = subscriber.receiver.requests
    assert Webhook(old).verify(during.body, during.headers) == json.loads(during.body)
    with pytest.raises(WebhookVerificationError):
        Webhook(old).verify(afterwards.body, afterwards.headers)
    subscriber.secret = new
    assert len(subscriber.events()) == 2


def test_deleting_a_subscription_or_an_experiment_drops_its_unsent_events(api, start_receiver):
    deleted, kept = Subscriber(api, start_receiver()), Subscriber(api, start_receiver())
    first, second = stop_one(api), stop_one(api)
    under_way = outbox.claim(api.service, min(outbox.due_subscriptions(api.service)))
    api.ok("DELETE", deleted.path)
    outbox.mark(api.service, under_way, Attempt(204))
    api.ok("DELETE", f"/experiments/{first['id']}")
    deliver(api)

    assert deleted.events() == []
    assert [event["data"]["experiment_id"] for event in kept.events()] == [second["id"]]
    assert kept.statuses() == ["delivered", "cancelled"]
    assert api.get(deleted.path).status_code == api.delete(deleted.path).status_code == 404
    (listed,) = api.ok("GET", "/subscriptions")["items"]
    assert listed == api.ok("GET", kept.path)
    assert "secret" not in listed


def test_loopback_is_refused_unless_the_operator_allows_it(api, start_receiver):
    subscriber = Subscriber(api, start_receiver())
    api.service.settings.allow_private_webhooks = False
    response = api.post("/subscriptions", json={"url": subscriber.receiver.url})
    assert response.status_code == 422
    stop_one(api)
    deliver(api)
    assert subscriber.events() == []
    for detail in (response.json()["detail"], subscriber.log()[0]["detail"]):
        assert "LINBAI_ALLOW_PRIVATE_WEBHOOKS" in detail


def test_the_loop_outlasts_an_outage_of_the_database(postgres, outage, start_receiver, caplog):
    with closing(LocalApi(postgres.new_database(), allow_private_webhooks=True)) as api:
        subscriber, loop = Subscriber(api, start_receiver()), DeliveryLoop(api.service)
        stop_one(api)
        try:
            with outage(api):
                loop.start()
                eventually(lambda: "waiting for the database" in caplog.text)
            assert eventually(subscriber.events)[0]["data"]["closed_reason"] == "stopped"
        finally:
            loop.stop()
