"""A subscription on an in-process API, and the worker's part in sending to it."""

from standardwebhooks import Webhook

from backend.subscriptions import outbox
from backend.worker.delivery import deliver_next

LINE = [{"id": name, "features": [1, x]} for name, x in zip("abc", (0, 0.5, 1), strict=True)]


class Subscriber:
    def __init__(self, api, receiver, **options):
        self.api, self.receiver = api, receiver
        created = api.ok("POST", "/subscriptions", {"url": receiver.url} | options)
        self.path, self.secret = f"/subscriptions/{created['id']}", created["secret"]

    def events(self):
        """Verified by the Standard Webhooks library."""
        verify = Webhook(self.secret).verify
        return [verify(request.body, request.headers) for request in self.receiver.requests]

    def log(self):
        return self.api.ok("GET", f"{self.path}/deliveries")["items"]

    def statuses(self):
        return [message["status"] for message in self.log()]


def deliver(api, after=0):
    api.now += after
    for subscription_id in outbox.due_subscriptions(api.service):
        while deliver_next(api.service, subscription_id):
            pass


def stop_one(api):
    return api.act(api.create(), "stop")


def find_winner(api):
    slug = api.create(LINE, model="linear")
    experiment = api.play(slug, {"a": 1, "b": 5, "c": 9}.get)
    assert experiment["winner"] == "c"
    return slug
