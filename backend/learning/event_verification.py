"""Rebuilds totals and metrics from the stored events, and replays the guardrails."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict

import numpy as np
from sqlalchemy import Connection, select

from backend.experiments.unsettled import read_phases_after
from backend.learning import metrics
from backend.storage.records import ExperimentRecord
from backend.storage.reward_events import combined, read_events, read_running
from backend.storage.tables import arms, suggestions
from linbai.tally import Tally


def event_differences(connection: Connection, experiment: ExperimentRecord) -> Iterator[str]:
    settings = experiment.settings
    if settings.combine == "first" and not settings.metrics:
        return
    phases, columns = read_phases_after(connection, experiment.id, 0), suggestions.c
    kinds = [settings.measure(n).reward for n in range(1 + len(settings.metrics or ()))]
    running = [read_running(connection, experiment, measure, 0) for measure in range(len(kinds))]
    accruing = np.zeros(settings.arms_total, np.int64)
    for number, phase in enumerate(phases, 1):
        events = read_events(connection, experiment.id, phase.start, phase.stop - 1)
        rows = connection.execute(
            select(columns.sequence, columns.arm, columns.status, columns.value).where(
                columns.experiment_id == experiment.id,
                columns.sequence.between(phase.start, phase.stop - 1),
            )
        )
        values, totals_agree = defaultdict(list), True
        for row in rows:
            for measure, kind in enumerate(kinds):
                value = combined(events.get(row.sequence, ()), measure, settings.combine, kind)
                if not measure and settings.combine != "first":
                    totals_agree &= value == (None if row.status == "late" else row.value)
                if value is not None and (measure or row.status == "pending"):
                    values[measure].append((row.arm, value))
                    accruing[row.arm] += not measure
        if not totals_agree:
            yield f"phase {number}: the totals, against their events"
        for measure, kind in enumerate(kinds):
            pairs = np.array(values[measure]).reshape(-1, 2)
            stored = running[measure].get(number, Tally.of([], [], kind))
            if not _alike(stored, Tally.of(pairs[:, 0], pairs[:, 1], kind)):
                yield f"phase {number}: the running sums of {_name(experiment, measure)}"
    counted = select(arms.c.accruing).where(arms.c.experiment_id == experiment.id)
    if connection.scalars(counted.order_by(arms.c.position)).all() != accruing.tolist():
        yield "the arms' counts of totals so far"


def metric_differences(connection: Connection, experiment: ExperimentRecord) -> Iterator[str]:
    """From the running sums, which outlive the events."""
    settings = experiment.settings
    if not settings.metrics:
        return
    watched = read_phases_after(connection, experiment.id, 0)[: experiment.decisions.watched_phases]
    both = zip(
        metrics.metrics_of(settings), metrics.stored_evidence(connection, experiment), strict=True
    )
    for measure, (metric, evidence) in enumerate(both, 1):
        tallies = [t for _, t in metrics.phase_tallies(connection, experiment, measure, watched, 0)]
        replayed = asdict(metrics.settle(metric, metric.start(), watched, tallies))
        if not all(np.allclose(array, replayed[name]) for name, array in asdict(evidence).items()):
            yield f"the evidence on {_name(experiment, measure)}"


def _name(experiment: ExperimentRecord, measure: int) -> str:
    return experiment.settings.metric_list[measure - 1].key if measure else "the reward"


def _alike(stored: Tally, rebuilt: Tally) -> bool:
    """Running sums are added to and taken from, which leaves rounding behind."""
    if not all(
        np.array_equal(getattr(stored, n), getattr(rebuilt, n)) for n in ("arm", "bin", "count")
    ):
        return False
    size = np.abs(rebuilt.total).max(initial=1)
    return np.allclose(stored.total, rebuilt.total, atol=1e-7 * size) and np.allclose(
        stored.scatter, rebuilt.scatter, atol=1e-7 * size**2
    )
