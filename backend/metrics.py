"""Prometheus metrics. Counters are this process's own; gauges are read from the database."""

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from backend.errors import Unavailable
from backend.storage.database import Database
from backend.storage.disk_probe import DiskProbe
from backend.storage.tables import experiments, phases


class Metrics:
    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self.registry = CollectorRegistry()
        self.requests = Counter(
            "linbai_requests",
            "HTTP requests",
            ("method", "route", "status"),
            registry=self.registry,
        )
        self.request_seconds = Histogram(
            "linbai_request_seconds", "Time to answer", ("route",), registry=self.registry
        )
        self.rewards = Counter(
            "linbai_rewards", "Rewards received", ("status",), registry=self.registry
        )
        self.connections = Gauge(
            "linbai_connections", "Open HTTP connections", registry=self.registry
        )
        ProcessCollector(registry=self.registry)
        self.disk = DiskProbe(database)
        self.registry.register(_Backlog(database, self.disk, clock))


class _Backlog(Collector):
    def __init__(self, database: Database, disk: DiskProbe, clock: Callable[[], float]) -> None:
        self._database = database
        self._disk = disk
        self._clock = clock

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            gauges = self._read()
        except Unavailable:
            gauges = []  # the counters are most wanted during an outage
        yield GaugeMetricFamily(
            "linbai_database_up", "1 if the database answers", int(bool(gauges))
        )
        yield GaugeMetricFamily(
            "linbai_database_writable",
            "1 if it also takes writes, as a full disk does not",
            int(bool(gauges) and self._disk.takes_writes()),
        )
        yield from gauges

    def _read(self) -> list[GaugeMetricFamily]:
        columns, is_open = experiments.c, experiments.c.status.in_(("running", "paused"))
        next_to_settle = (phases.c.experiment_id == columns.id) & (
            phases.c.number == columns.settled_phases + 1
        )
        with self._database.read() as connection:
            due_at = connection.scalar(select(func.min(columns.due_at)))
            opened_at = connection.scalar(
                select(func.min(phases.c.opened_at)).where(is_open, next_to_settle)
            )
            running = connection.scalar(
                select(func.count()).where(is_open, columns.parent_id.is_(None))
            )
            failing = connection.scalar(select(func.count()).where(columns.failures > 0))
        now = self._clock()
        return [
            GaugeMetricFamily(
                "linbai_worker_lag_seconds",
                "How long the oldest due work has waited for a worker",
                max(0, now - (due_at or now)),
            ),
            GaugeMetricFamily(
                "linbai_oldest_unsettled_phase_age_seconds",
                "Since the oldest unsettled phase of an open experiment began",
                max(0, now - (opened_at or now)),
            ),
            GaugeMetricFamily("linbai_open_experiments", "Running or paused", running),
            GaugeMetricFamily("linbai_failing_experiments", "Whose last step failed", failing),
        ]
