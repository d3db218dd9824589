"""Settles metrics phase by phase, and withdraws the arms that break a guardrail.

It all happens under the experiment's lock, so no value can slip into a phase that has settled.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, select, update

from backend.experiments.checkpoints import require_new_plan
from backend.experiments.segments import follow_segments
from backend.experiments.unsettled import read_phase, read_phases_after, read_served
from backend.experiments.withdrawals import withdraw_locked
from backend.service import Service
from backend.storage.arms import arm_labels, read_off_offer, read_withdrawn
from backend.storage.arrays import pack, unpack
from backend.storage.bulk import AnyRow
from backend.storage.experiments import decide, find
from backend.storage.records import ExperimentRecord, ExperimentSettings
from backend.storage.reward_events import read_running
from backend.storage.segments import lock_with_parent
from backend.storage.tables import checkpoints
from linbai.metrics import Evidence, Figures, Guardrail, Metric, figures_of
from linbai.problem import Problem
from linbai.situation import OpenPhase, so_far
from linbai.tally import Tally


@dataclass(frozen=True)
class Watch:
    """Each list has an item for each metric."""

    phases: int
    evidence: list[Evidence]
    figures: list[Figures]

    @property
    def suspects(self) -> list[int]:
        doubted = np.any([each.suspect | each.breached for each in self.figures], axis=0)
        return list(map(int, np.flatnonzero(doubted)))


def watch_metrics(service: Service, experiment: ExperimentRecord) -> None:
    service.methods.prepare(service.database, experiment.id)
    with service.database.write() as connection:
        experiment, now = lock_with_parent(connection, experiment), service.clock()
        watch, settings = read_watch(connection, experiment, now), experiment.settings
        connection.execute(
            update(checkpoints)
            .where(checkpoints.c.experiment_id == experiment.id)
            .values(
                metric_state=_packed([asdict(each) for each in watch.evidence]),
                metric_report=_packed([each._asdict() for each in watch.figures]),
            )
        )
        before = experiment.decisions
        after = replace(before, watched_phases=watch.phases, suspects=watch.suspects or None)
        if after != before:
            decide(connection, experiment, after)
        if after.suspects != before.suspects and experiment.result is None:
            require_new_plan(connection, experiment.id)
        for metric, evidence in zip(experiment.settings.metric_list, watch.evidence, strict=True):
            breached = set(map(int, np.flatnonzero(evidence.breached)))
            gone = read_withdrawn(connection, experiment.id) if breached else set()
            for arm in sorted(breached - gone):
                if len(read_off_offer(connection, experiment.id) | {arm}) == settings.arms_total:
                    continue  # the site needs one arm to show
                label = arm_labels(connection, {(experiment.id, arm)})[experiment.id, arm]
                current = find(connection, experiment.id)
                algorithm = service.methods.get(connection, current).algorithm
                withdraw_locked(connection, current, algorithm, label, now, breach=metric.key)
                if experiment.settings.parent_id:
                    follow_segments(connection, experiment.settings.parent_id, now)


def read_watch(connection: Connection, experiment: ExperimentRecord, now: float) -> Watch:
    """The stored evidence, with every phase that is complete by `now`."""
    settings, watched = experiment.settings, experiment.decisions.watched_phases
    rows, metrics = read_phases_after(connection, experiment.id, watched), metrics_of(settings)
    tallies = [
        phase_tallies(connection, experiment, measure, rows, watched)
        for measure in range(1, len(metrics) + 1)
    ]
    complete = 0
    for row, *own in zip(rows, *tallies, strict=True):
        is_over = row.ended_at is not None and now >= row.ended_at + settings.window_seconds
        is_full = not any(silent for silent, _ in own)
        if not (is_over or (is_full and settings.combine == "first")):
            break
        complete += 1
    settled, figures = [], []
    stored = stored_evidence(connection, experiment)
    for metric, evidence, own_tallies in zip(metrics, stored, tallies, strict=True):
        in_order = [tally for _, tally in own_tallies]
        settled.append(settle(metric, evidence, rows[:complete], in_order))
        figures.append(figures_of(metric, settled[-1], in_order[complete:]))
    return Watch(watched + complete, settled, figures)


def settle(
    metric: Metric, evidence: Evidence, rows: Sequence[AnyRow], tallies: list[Tally]
) -> Evidence:
    for row, tally in zip(rows, tallies, strict=False):
        cut, switched = (row.plan.get(flag, False) for flag in ("cut_by_hand", "switched"))
        evidence = metric.settle(evidence, tally, interrupted=cut, diluted=switched)
    return evidence


def phase_tallies(
    connection: Connection,
    experiment: ExperimentRecord,
    measure: int,
    rows: Sequence[AnyRow],
    after: int,
) -> list[tuple[int, Tally]]:
    """For each phase: how many values it lacks, and its tally with the zeros that silence means."""
    settings = experiment.settings.measure(measure)
    running, empty = (
        read_running(connection, experiment, measure, after),
        Tally.of([], [], settings.reward),
    )
    problem = Problem(
        arm_count=experiment.settings.arms_total,
        features=None,
        reward=settings.reward,
        missing=settings.missing,
    )
    found = []
    for row, (phase, served) in zip(
        rows, read_served(connection, experiment, rows, after), strict=True
    ):
        tally, to_come = (
            running.get(phase.number, empty),
            max(row.stop - experiment.progress.issued, 0),
        )
        lacking = int(served.sum() - tally.count.sum()) + to_come
        found.append((lacking, so_far(problem, [OpenPhase(phase, served, tally)])))
    return found


def metrics_of(settings: ExperimentSettings) -> list[Metric]:
    listed = settings.metric_list
    guardrails = [
        Guardrail(**one.guardrail.model_dump()) if one.guardrail else None for one in listed
    ]
    first, arm = settings.arms_total - settings.arms_added, np.arange(settings.arms_total)
    # Arms that are added share a second delta: first / (n·(n + 1)) sums to 1 over n ≥ first.
    share = np.where(arm < first, 1 / first, first / np.maximum(arm * (arm + 1), 1))
    level = settings.delta * share / max(sum(map(bool, guardrails)), 1)
    return [
        Metric(settings.arms_total, one.reward, settings.control, guardrail, level)
        for one, guardrail in zip(listed, guardrails, strict=True)
    ]


def stored_evidence(connection: Connection, experiment: ExperimentRecord) -> list[Evidence]:
    own = select(checkpoints.c.metric_state).where(checkpoints.c.experiment_id == experiment.id)
    if (stored := connection.scalar(own)) is None:
        return [metric.start() for metric in metrics_of(experiment.settings)]
    arrays = unpack(stored)
    columns: list[Any] = [arrays[field.name] for field in fields(Evidence)]
    return [Evidence(*row) for row in zip(*columns, strict=True)]


def next_watch(connection: Connection, experiment: ExperimentRecord) -> float | None:
    """When the oldest phase that has not been watched is out of its window."""
    if not experiment.settings.metrics:
        return None
    phase = read_phase(connection, experiment.id, experiment.decisions.watched_phases + 1)
    return phase.ended_at + experiment.settings.window_seconds if phase and phase.ended_at else None


def _packed(by_metric: list[dict[str, Any]]) -> bytes:
    """Each array has a row for each metric."""
    return pack(**{name: np.array([each[name] for each in by_metric]) for name in by_metric[0]})
