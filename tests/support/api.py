"""The HTTP API as tests speak it, to an app in this process or to a real server."""

import csv
import io
import time

import httpx

from backend.app import create_app
from backend.learning.routine import advance_routine
from backend.learning.step import advance, sweep
from backend.service import Service
from backend.settings import Settings
from backend.storage import schema

ADMIN_KEY = "lb_admin_0123456789abcdef0123456789abcdef"
RATING = {"type": "bounded", "min": 0, "max": 10, "missing": "drop"}


class Api(httpx.Client):
    """Paths are relative to /api/v1. The helpers assert success, and return the JSON."""

    def __init__(self, url, key=ADMIN_KEY, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(
            base_url=f"{url}/api/v1", headers=headers, timeout=60, trust_env=False, **options
        )
        self.url = url

    def ok(self, method, path, body=None, **options):
        response = self.request(method, path, json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def create(self, arms="abc", reward=RATING, **settings):
        """Returns the slug. `arms` holds arm objects, or just their ids."""
        arms = [arm if isinstance(arm, dict) else {"id": arm} for arm in arms]
        body = {"name": "Test", "arms": arms, "reward": reward, "seed": 0} | settings
        return self.ok("POST", "/experiments", body)["slug"]

    def experiment(self, slug):
        return self.ok("GET", f"/experiments/{slug}")

    def act(self, slug, action, **body):
        return self.ok("POST", f"/experiments/{slug}/{action}", body)

    def items(self, slug, kind):
        return self.ok("GET", f"/experiments/{slug}/{kind}?limit=1000")["items"]

    def arms(self, slug):
        return {arm["id"]: arm for arm in self.items(slug, "arms")}

    def warnings(self, slug):
        return {item["code"]: item["detail"] for item in self.experiment(slug)["warnings"]}

    def suggest(self, slug, **body):
        return self.act(slug, "suggestions", **body)

    def suggest_many(self, slug, count):
        return self.act(slug, "suggestions/batch", count=count)["suggestions"]

    def reward(self, suggestion, value, **more):
        body = {"suggestion_id": suggestion["id"], "value": value} | more
        return self.ok("POST", "/rewards", body)

    def reward_many(self, suggestions, value_of, wait=False):
        """`value_of(arm_id)` gives the reward, or None to send none."""
        pairs = [(one["id"], value_of(one["arm"]["id"])) for one in suggestions]
        rewards = [
            {"suggestion_id": id, "value": value} for id, value in pairs if value is not None
        ]
        path = "/rewards/batch?wait=true" if wait else "/rewards/batch"
        return self.ok("POST", path, {"rewards": rewards})["results"]

    def export(self, slug):
        response = self.get(f"/experiments/{slug}/export.csv")
        assert response.status_code == 200, response.text
        return list(csv.DictReader(io.StringIO(response.text, newline="")))

    def play(self, slug, value_of, batch=50, most=100_000):
        """Sends visitors until the experiment closes or `most` have come, and returns it."""
        for _ in range(0, most, batch):
            self.play_batch(slug, value_of, batch)
            if (experiment := self.experiment(slug))["status"] == "closed":
                break
        return experiment

    def play_batch(self, slug, value_of, count):
        self.reward_many(self.suggest_many(slug, count), value_of, wait=True)


class LocalApi(Api):
    """An app in this process. Its clock moves, and its worker runs, only when the test says."""

    def __init__(self, database_url, **settings):
        self.now = time.time()
        self.service = Service(
            Settings(database_url=database_url, **{"admin_key": ADMIN_KEY} | settings),
            lambda: self.now,
        )
        schema.migrate(self.service.database)
        self.app = create_app(self.service)
        super().__init__("http://localhost", transport=httpx.WSGITransport(self.app))

    def with_key(self, key):
        return Api(self.url, key, transport=httpx.WSGITransport(self.app))

    def step(self, after=0):
        """Lets `after` seconds pass, then does all the work that is due."""
        self.now += after
        for _ in range(100):
            if not (due := sweep(self.service)):
                return
            for experiment_id in advance_routine(self.service, due, room=len(due)).steps:
                advance(self.service, experiment_id)
        raise AssertionError("work stays due however often the worker steps")

    def play_batch(self, slug, value_of, count):
        self.reward_many(self.suggest_many(slug, count), value_of)
        self.step()

    def close(self):
        super().close()
        self.service.close()
