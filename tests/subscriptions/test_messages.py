"""A subscription's log, sending by hand, a receiver that is gone, and Slack's format."""

import html
import json
import time
from datetime import datetime
from email.utils import formatdate

from standardwebhooks import Webhook

from backend.subscriptions import outbox
from backend.subscriptions.sending import DEADLINE_SECONDS
from tests.support.subscribers import Subscriber, deliver, find_winner, stop_one


def retry(subscriber, message):
    return subscriber.api.post(f"{subscriber.path}/deliveries/{message['id']}/retry")


def test_each_attempt_is_listed_and_outlasts_the_experiment(api, start_receiver):
    subscriber = Subscriber(api, start_receiver(500, "drop"))
    experiment = stop_one(api)
    for after in (0, 6, 40):
        deliver(api, after)
    (message,) = subscriber.log()
    assert [
        (one["number"], one["response_status"], one["detail"]) for one in message["history"]
    ] == [
        (1, 500, "The receiver answered 500."),
        (2, None, "The receiver gave no HTTP answer."),
        (3, 204, None),
    ]
    assert message["experiment_id"] == experiment["id"]
    assert retry(subscriber, message).status_code == 409
    api.ok("DELETE", f"/experiments/{experiment['id']}")
    assert subscriber.log() == [message | {"experiment_deleted": True}]


def test_a_test_event_is_signed_gets_one_attempt_and_can_be_sent_again(api, start_receiver):
    subscriber, other = Subscriber(api, start_receiver(503)), Subscriber(api, start_receiver())
    message = api.ok("POST", f"{subscriber.path}/test")
    deliver(api)
    assert subscriber.statuses() == ["failed"]
    assert retry(other, message).status_code == 404
    assert retry(subscriber, message).status_code == retry(subscriber, message).status_code == 202
    deliver(api)
    assert (subscriber.statuses(), other.log()) == (["delivered"], [])
    assert [event["type"] for event in subscriber.events()] == ["subscription.test"] * 2
    assert {one.headers["webhook-id"] for one in subscriber.receiver.requests} == {message["id"]}


def test_a_failed_close_is_not_sent_again_once_it_is_untrue(api, start_receiver, monkeypatch):
    monkeypatch.setattr(outbox, "RETRY_SECONDS", ())
    subscriber = Subscriber(api, start_receiver(500, 500), events=["experiment.closed"])
    slug = find_winner(api)
    deliver(api)
    api.act(slug, "withdrawals", arm_id="c")
    deliver(api)
    assert subscriber.statuses() == ["failed", "superseded"]
    second, first = subscriber.log()
    assert "has replaced this one" in retry(subscriber, first).json()["detail"]
    api.ok("DELETE", f"/experiments/{slug}")
    assert "deleted" in retry(subscriber, second).json()["detail"]
    assert subscriber.statuses() == ["failed", "superseded"]


def test_a_410_disables_the_subscription_and_what_it_missed_can_be_sent(api, start_receiver):
    subscriber = Subscriber(api, start_receiver(410))
    stopped = [stop_one(api)["id"] for _ in range(2)]
    deliver(api)
    stopped.append(stop_one(api)["id"])
    deliver(api, after=10)
    assert (subscriber.statuses(), len(subscriber.events())) == (["failed"] * 3, 1)
    assert api.ok("GET", subscriber.path)["disabled_at"]
    assert "disabled" in subscriber.log()[0]["detail"]
    assert retry(subscriber, subscriber.log()[0]).status_code == 409
    assert api.post(f"{subscriber.path}/test").status_code == 409

    assert api.ok("POST", f"{subscriber.path}/enable")["disabled_at"] is None
    for message in subscriber.log():
        retry(subscriber, message)
    deliver(api)
    assert [event["data"]["experiment_id"] for event in subscriber.events()[1:]] == stopped


def test_retry_after_may_be_a_date(api, start_receiver):
    dates = (formatdate(time.time() + 7200, usegmt=True), "Sun, 06 Nov 1994 08:49:37 GMT", "soon")
    subscribers = [Subscriber(api, start_receiver((503, {"Retry-After": one}))) for one in dates]
    stop_one(api)
    deliver(api)
    later, past, unreadable = (
        datetime.fromisoformat(one.log()[0]["next_attempt_at"]).timestamp() - api.now
        for one in subscribers
    )
    assert 6600 < later < 8000
    assert max(past, unreadable) < 6


def test_a_receiver_has_the_time_that_the_specification_advises():
    assert 15 <= DEADLINE_SECONDS <= 30 < outbox.CLAIM_SECONDS


def test_a_second_replacement_keeps_the_receivers_secret_and_both_can_be_undone(
    api, start_receiver
):
    subscriber = Subscriber(api, start_receiver())
    newer = [api.ok("POST", f"{subscriber.path}/rotate")["secret"] for _ in range(2)]
    stop_one(api)
    deliver(api)
    (request,) = subscriber.receiver.requests
    assert all(Webhook(one).verify(request.body, request.headers) for one in newer)
    api.now -= 86_400  # so that the day after is now, when the library takes a signature
    for _ in range(2):
        api.ok("POST", f"{subscriber.path}/rotate/undo")
    stop_one(api)
    deliver(api, after=86_401)
    assert len(subscriber.events()) == 2
    assert " " not in subscriber.receiver.requests[1].headers["webhook-signature"]


def test_slack_gets_words_in_which_names_stay_text(api, start_receiver):
    api.service.settings.public_url = "https://linbai.example/"
    subscriber = Subscriber(api, start_receiver(200, 200, 200), format="slack")
    name = "<!channel> *Sale* <https://x.example|here> :tada: " + "&" * 900
    slug = api.create([{"id": "a", "name": "<@U1>"}, {"id": "b"}], name=name, slug="sale")
    api.act(slug, "sources", scheme="stripe")
    experiment = api.play(slug, {"a": 9, "b": 1}.get)
    api.ok("POST", f"{subscriber.path}/test")
    deliver(api)

    warning, closed, test = (json.loads(one.body) for one in subscriber.receiver.requests)
    assert experiment["result"]["summary"] in html.unescape(closed["text"])
    assert "order size" in warning["text"]
    assert "test event" in test["blocks"][0]["text"]["text"]
    for message in (warning, closed):
        *texts, link = (block["text"] for block in message["blocks"])
        assert link["text"].startswith(f"<https://linbai.example/experiments/{experiment['id']}|")
        assert {(text["type"], text["emoji"]) for text in texts} == {("plain_text", False)}
        assert all(0 < len(text["text"]) <= 3000 for text in texts)
        assert not set("<>") & set(message["text"] + "".join(text["text"] for text in texts))
        assert message["mrkdwn"] is False
        assert "&lt;!channel&gt; *Sale*" in texts[0]["text"]
