"""What every function of the service is handed."""

import time
from collections.abc import Callable

from backend.access.keys import KeyRing
from backend.access.public_rate import PublicRate
from backend.metrics import Metrics
from backend.settings import Settings
from backend.storage.database import Database
from backend.storage.methods import MethodCache
from backend.storage.shared_commits import SharedCommits


class Service:
    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self.settings = settings
        self.clock = clock
        self.database = Database(settings.database_url)
        self.keys = KeyRing(self.database, settings.admin_key, clock)
        self.public_rate = PublicRate(settings, clock)
        self.methods = MethodCache()
        self.metrics = Metrics(self.database, clock)
        # Tells a worker that an experiment has work. It must not block, and it may be lost:
        # a sweep finds the same work from `due_at`.
        self.nudge: Callable[[int], None] = lambda experiment_id: None
        self.commits = SharedCommits(self.database)

    def close(self) -> None:
        self.commits.close()
        self.database.close()
