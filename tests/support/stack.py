"""Real web and worker processes on one database, and the checks that they left it sound."""

from contextlib import ExitStack, closing

from backend.learning.verification import verify
from backend.service import Service
from backend.settings import Settings
from backend.storage import schema
from backend.storage.database import Database
from tests.support.processes import Server, Worker
from tests.support.programs import eventually
from tests.support.redis import Redis

# With equal arms and so small a delta, an experiment goes on for as long as a test needs.
ENDLESS = {"delta": 1e-6, "sticky": False}


def any_rating(arm_id, rng):
    return rng.randrange(11)


def migrated(database_url):
    with closing(Database(database_url)) as database:
        schema.migrate(database)
    return database_url


class Stack(ExitStack):
    """Whatever it starts is killed when it closes."""

    def __init__(self, database_url, with_redis=True):
        super().__init__()
        self.database_url = database_url
        self.redis = self.own(Redis()) if with_redis else None

    def own(self, process):
        self.callback(process.kill)
        return process

    def web(self, **settings):
        settings |= {"redis_url": self.redis.url} if self.redis else {}
        return self.own(Server(self.database_url, **settings))

    def worker(self, **options):
        return self.own(Worker(self.database_url, self.redis.url, **options))


def caught_up(api, slug):
    """Waits until every reward is in the stored update, and every complete phase has settled."""
    rewarded = api.experiment(slug)["counts"]["rewarded"]
    eventually(lambda: api.ok("GET", f"/experiments/{slug}/state")["observations"] >= rewarded)
    eventually(lambda: "waiting" not in {phase["status"] for phase in api.items(slug, "phases")})


def verified(database_url, slug):
    """The report of `linbai verify`, which must agree."""
    with closing(Service(Settings(database_url=database_url))) as service:
        report = verify(service, slug)
    assert report.agrees, report.differences
    return report


def assert_nothing_lost(crowd, server, slug):
    caught_up(server.api, slug)
    assert crowd.differences(server.api.export(slug)) == []
    report = verified(server.database_url, slug)
    assert report.observations == crowd.rewards
    assert report.phases_replayed > 0
