"""Clients that retry until they are answered, and keep their own ledger of what was promised."""

import json
import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import httpx

from tests.support.api import RATING, Api
from tests.support.programs import eventually

_PATIENCE_SECONDS = 120  # only keeps a failure from hanging


class Crowd:
    """Visitors come while the `with` block runs. Leaving it waits for their last answers.

    `value_of(arm_id, rng)` gives a reward. The experiment must stay open.
    """

    def __init__(self, urls, slug, value_of, clients=4, batches=(1, 1, 1, 10), seed=0):
        self._urls, self._slug, self._value_of, self._batches = urls, slug, value_of, batches
        self._seeds = [f"{seed}/{client}" for client in range(clients)]
        self._leaving = threading.Event()
        self._lock = threading.Lock()
        self.ledger = {}  # suggestion id: (arm id, value)
        self.rewards = 0  # acknowledged
        self.setbacks = Counter()  # what made a client try again
        self.duplicates = 0  # stored by an attempt whose answer was lost

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._seeds))
        self._clients = [self._pool.submit(self._visit, seed) for seed in self._seeds]
        return self

    def __exit__(self, *error):
        self._leaving.set()
        self._pool.shutdown()
        self.check()

    def check(self):
        """Raises what any client has raised."""
        for client in self._clients:
            if client.done():
                client.result()

    def wait_for(self, rewards):
        """Returns once this many more rewards are acknowledged."""
        target = self.rewards + rewards
        eventually(lambda: self.check() or self.rewards >= target)

    def differences(self, export):
        """The suggestions on which the export and the ledger disagree, in either direction."""
        stored = {
            row["suggestion_id"]: (row["arm_id"], float(row["value"] or "nan"))
            for row in export
            if row["status"] == "rewarded"
        }
        listed = Counter(row["suggestion_id"] for row in export)
        return [
            id
            for id in listed.keys() | self.ledger.keys()
            if listed[id] != 1 or id not in stored or stored[id] != self.ledger.get(id)
        ]

    def _visit(self, seed):
        rng, apis = random.Random(seed), [Api(url) for url in self._urls]
        try:
            while not self._leaving.is_set():
                self._round(apis, rng, rng.choice(self._batches))
        finally:
            for api in apis:
                api.close()

    def _round(self, apis, rng, count):
        path = f"/experiments/{self._slug}/suggestions"
        once = {"Idempotency-Key": str(uuid.uuid4())}
        if count == 1:
            suggestions = [self._post(apis, rng, path, {}, once)[0]]
        else:
            answer, _ = self._post(apis, rng, f"{path}/batch", {"count": count}, once)
            suggestions = answer["suggestions"]
        rewards = []
        for suggestion in suggestions:
            id, arm = suggestion["id"], suggestion["arm"]["id"]
            assert suggestion["counted"], "the experiment stopped issuing"
            assert id not in self.ledger, "one suggestion was given out twice"
            self.ledger[id] = (arm, self._value_of(arm, rng))
            rewards += self._rewards(id, self.ledger[id][1], rng)
        path, body = (
            ("/rewards", rewards[0])
            if len(rewards) == 1
            else ("/rewards/batch", {"rewards": rewards})
        )
        answer, retried = self._post(apis, rng, path, body)
        statuses = Counter(result["status"] for result in answer.get("results", [answer]))
        assert statuses.keys() <= ({"accepted", "duplicate"} if retried else {"accepted"}), answer
        with self._lock:
            self.rewards += count
            self.duplicates += statuses["duplicate"]

    def _rewards(self, id, value, rng):
        return [{"suggestion_id": id, "value": value}]

    def _post(self, apis, rng, path, body, headers=None, method="POST"):
        deadline, retried = time.monotonic() + _PATIENCE_SECONDS, False
        while time.monotonic() < deadline:
            try:
                response = rng.choice(apis).request(method, path, json=body, headers=headers)
            except httpx.TransportError:
                setback = "no answer"
            else:
                if response.is_success:
                    return response.json() if response.content else None, retried
                assert response.status_code == 503, response.text
                assert "Retry-After" in response.headers
                setback = "503"
            with self._lock:
                self.setbacks[setback] += 1
            retried = True
            time.sleep(0.05)
        raise AssertionError(f"{path} was never answered")


class Shoppers(Crowd):
    """Each reward is an order, a refund in another currency and a metric, in any order."""

    SETTINGS: ClassVar = {
        "reward": RATING
        | {"combine": "sum", "currency": "USD", "rates": {"EUR": 2}, "window_seconds": 120},
        "metrics": [{"key": "returned", "type": "binary", "guardrail": {"direction": "lower"}}],
    }

    def _rewards(self, id, value, rng):
        parts = [
            {"event_id": "order", "value": value + 3},
            {"event_id": "refund", "value": -1.5, "currency": "EUR"},
            {"event_id": "return", "value": 1, "metric": "returned"},
        ]
        return [part | {"suggestion_id": id} for part in rng.sample(parts, 3)]

    def differences(self, export):
        stored = {}
        for row in export:
            events = json.loads(row["events"] or "[]")
            total = sum(event["value"] for event in events if event["metric"] is None)
            if len(events) == 3 and row["metric.returned"] == "1.0":
                stored[row["suggestion_id"]] = (row["arm_id"], round(total, 3))
        ids = {row["suggestion_id"] for row in export} | self.ledger.keys()
        return [id for id in ids if id not in stored or stored[id] != self.ledger.get(id)]
