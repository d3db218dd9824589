"""A shop's visitors and staff at once: all that can be done to one sticky, public experiment."""

import uuid
from collections import Counter
from typing import ClassVar

from tests.support.crowd import Crowd

ORIGIN = "https://shop.example"
_CRAWLER = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
_SEASONAL = ("0", "1", "2")  # the arms that go in and out of stock
_DRAFT_VISITS = 20


class Browsers(Crowd):
    """The ledger holds (arm id, value, user id) for each counted suggestion."""

    ARMS = tuple(map(str, range(12)))
    SETTINGS: ClassVar = {"draft": True, "public": "rewards", "sticky": True, "delta": 1e-6}

    def __init__(self, urls, slug, public_key, clients=4, seed=0):
        super().__init__(urls, slug, None, clients, seed=seed)
        self._public = {"Authorization": f"Bearer {public_key}", "Origin": ORIGIN}
        self._path = f"/experiments/{slug}"
        self._is_starting = False
        self._unheard = set()  # users who may have been counted in an answer that was lost
        self.deeds = Counter()

    def differences(self, export):
        stored = {
            row["suggestion_id"]: (row["arm_id"], float(row["value"] or "nan"), row["user_id"])
            for row in export
            if row["value"] or row["user_id"] not in self._unheard
        }
        repeats = [id for id, n in Counter(row["suggestion_id"] for row in export).items() if n > 1]
        ids = stored.keys() | self.ledger.keys()
        return repeats + [id for id in ids if stored.get(id) != self.ledger.get(id)]

    def _round(self, apis, rng, count):
        def send(path, body, headers=None, method="POST"):
            return self._post(apis, rng, path, body, headers, method)

        weights = {self._buy: 30, self._sign_in: 20, self._browse: 20, self._look: 20}
        weights |= {self._leave: 3, self._change_share: 2, self._change_stock: 2}
        (deed,) = rng.choices(list(weights), list(weights.values()))
        with self._lock:
            if not self._is_starting:
                self._is_starting = self.deeds.total() >= _DRAFT_VISITS
                deed = self._start if self._is_starting else deed
        deed(send, rng, uuid.uuid4().hex)
        with self._lock:
            self.deeds[deed.__name__.strip("_").replace("_", " ")] += 1

    def _start(self, send, rng, user):
        send(f"{self._path}/start", {})

    def _enter(self, send, user, route="suggestions", **more):
        """The counted suggestions of a new visitor."""
        answer, retried = send(f"{self._path}/{route}", {"user_id": user} | more, self._public)
        if retried:
            self._unheard.add(user)  # its arm may have gone out of stock since
        counted = [one for one in answer.get("suggestions", [answer]) if one["counted"]]
        assert self._is_starting or not counted, "a draft counted a visitor"
        return counted

    def _reward(self, send, rng, user, suggestion, address=None):
        id, value = suggestion["id"], rng.randrange(11)
        assert id not in self.ledger, "one suggestion was given out twice"
        body = (address or {"suggestion_id": id}) | {"value": value}
        answer, retried = send("/rewards", body, None if address else self._public)
        assert answer["status"] in ("accepted", *(["duplicate"] * retried)), answer
        with self._lock:
            self.ledger[id] = (suggestion["arm"]["id"], value, user)
            self.rewards += 1
            self.duplicates += answer["status"] == "duplicate"

    def _buy(self, send, rng, user):
        for suggestion in self._enter(send, user):
            self._reward(send, rng, user, suggestion)

    def _browse(self, send, rng, user):
        for suggestion in self._enter(send, user, "slates", count=3):
            self._reward(send, rng, user, suggestion)

    def _sign_in(self, send, rng, user):
        """Returns the suggestions that were counted."""
        counted, account = self._enter(send, user), f"account-{user}"
        joined, _ = send("/aliases", {"user_id": account, "alias": user})
        assert set(joined["user_ids"]) == {account, user}
        for suggestion in counted:
            again, _ = send(f"{self._path}/suggestions", {"user_id": account, "peek": True})
            assert again["id"] == suggestion["id"] or suggestion["arm"]["id"] in _SEASONAL
            self._reward(
                send, rng, user, suggestion, {"experiment": self._slug, "user_id": account}
            )
        return counted

    def _leave(self, send, rng, user):
        """Erasing the account takes its other id off the rows, and leaves their rewards."""
        counted = self._sign_in(send, rng, user)
        if not counted and user in self._unheard:
            return  # a row of theirs could no longer be told from a stray one
        send(f"/users/account-{user}", None, method="DELETE")
        for suggestion in counted:
            self.ledger[suggestion["id"]] = (*self.ledger[suggestion["id"]][:2], "")

    def _look(self, send, rng, user):
        """A crawler, a peek and a preview leave no row, or the export would differ."""
        path, arm = f"{self._path}/suggestions", rng.choice(self.ARMS[len(_SEASONAL) :])
        answers = [
            send(path, {"user_id": user}, self._public | {"User-Agent": _CRAWLER})[0],
            send(path, {"user_id": user, "peek": True}, self._public)[0],
            send(path, {"user_id": user, "force_arm_id": arm}, self._public)[0],
        ]
        assert not any(answer["counted"] for answer in answers)
        assert answers[-1]["arm"]["id"] == arm

    def _change_share(self, send, rng, user):
        send(self._path, {"traffic_share": rng.choice([0.3, 0.7, 1])}, method="PATCH")

    def _change_stock(self, send, rng, user):
        arm = {"id": rng.choice(_SEASONAL), "available": rng.random() < 0.5}
        send(self._path, {"arms": [arm]}, method="PATCH")
