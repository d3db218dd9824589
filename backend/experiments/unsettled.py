"""The phases that have not settled, and the situation that they leave the algorithm in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

import numpy as np
from sqlalchemy import Connection, bindparam, select

from backend.storage.bulk import AnyRow
from backend.storage.records import ExperimentRecord
from backend.storage.reward_events import read_running
from backend.storage.skips import read_skips
from backend.storage.tables import events, phases
from backend.storage.tallies import read_tallies
from linbai.arrays import IntArray
from linbai.phase import Phase
from linbai.situation import OpenPhase, Situation
from linbai.tally import Tally

_MOST_VISITORS = 2**53
_OWN = phases.c.experiment_id == bindparam("experiment")
_UNSETTLED = (
    select(phases.c.plan, phases.c.start, phases.c.stop, phases.c.resolved, phases.c.ended_at)
    .where(_OWN, phases.c.number > bindparam("number"))
    .order_by(phases.c.number)
)
_PHASE = select(phases.c.opened_at, phases.c.ended_at, phases.c.start).where(
    _OWN, phases.c.number == bindparam("number")
)


@dataclass(frozen=True)
class Unsettled:
    """The first `complete` of these phases can settle now."""

    experiment: ExperimentRecord
    phases: list[OpenPhase]
    complete: int
    ended_at: list[float | None]  # of the last settled phase, and then of each of these
    started_at: float | None  # the first suggestion's time
    breaks: list[tuple[float, float]]  # when it was paused or closed, if it has a minimum duration
    now: float

    def situation(self, settling: int = 0) -> Situation:
        """As it is once the first `settling` phases have settled."""
        settings, progress = self.experiment.settings, self.experiment.progress
        elapsed = 0 if self.started_at is None else self.now - self.started_at
        pace = progress.issued / elapsed if elapsed > 0 else 0
        budgets = []
        if settings.max_suggestions is not None:
            slots = settings.max_suggestions * progress.slots_per_suggestion
            budgets.append(round(min(slots, _MOST_VISITORS)))
        if settings.ends_at is not None and pace:
            to_come = min(pace * max(settings.ends_at - self.now, 0), _MOST_VISITORS)
            budgets.append(progress.issued + int(to_come))
        ended_at, minimum = self.ended_at[settling], settings.min_duration_seconds
        # Where every suggestion is answered, no phase waits for its window.
        waits = (
            progress.expired > 0
            or settings.combine != "first"
            or (ended_at is None and len(self.phases) > 1)
        )
        return Situation(
            open_phases=tuple(self.phases[settling:]),
            budget=min(budgets, default=None),
            may_close=minimum is None or self._running_until(ended_at) >= minimum,
            window=int(min(pace * settings.window_seconds, _MOST_VISITORS)) if waits else 0,
            suspects=frozenset(self.experiment.decisions.suspects or ()),
        )

    def _running_until(self, end: float | None) -> float:
        """Seconds from the first suggestion to `end` or the last one, less the breaks."""
        start, last = self.started_at, self.experiment.progress.last_issued_at
        if end is None or start is None or last is None:
            return 0
        end = min(end, last)
        return (
            end - start - sum(max(min(to, end) - max(since, start), 0) for since, to in self.breaks)
        )


def read_unsettled(connection: Connection, experiment: ExperimentRecord, now: float) -> Unsettled:
    settled = experiment.decisions.settled_phases
    rows = read_phases_after(connection, experiment.id, settled)
    tallies = read_tallies(connection, experiment.id, settled + 1, settled + len(rows))
    if experiment.progress.accruing:
        for number, totals_so_far in read_running(connection, experiment, 0, settled).items():
            tallies[number] = Tally.merged([tallies[number], totals_so_far])
    served = read_served(connection, experiment, rows, settled)
    opened = [OpenPhase(*each, tally) for each, tally in zip(served, tallies.values(), strict=True)]
    first, last = (read_phase(connection, experiment.id, number) for number in (1, settled))
    return Unsettled(
        experiment=experiment,
        phases=opened,
        complete=_count_complete(rows),
        ended_at=[last.ended_at if last else None, *(row.ended_at for row in rows)],
        started_at=first.opened_at if first else None,
        breaks=_read_breaks(connection, experiment.id)
        if experiment.settings.min_duration_seconds
        else [],
        now=now,
    )


def read_phases_after(connection: Connection, experiment_id: int, number: int) -> Sequence[AnyRow]:
    return connection.execute(_UNSETTLED, {"experiment": experiment_id, "number": number}).all()


def read_served(
    connection: Connection, experiment: ExperimentRecord, rows: Sequence[AnyRow], after: int
) -> list[tuple[Phase, IntArray]]:
    """The plan of each of these phases, which follow phase `after`, and its suggestions by arm."""
    skips, found = read_skips(connection, experiment, after, len(rows)), []
    for row in rows:
        phase = Phase.from_dict(row.plan)
        taken = min(row.stop, experiment.progress.issued) - row.start
        arms, slots = (
            (phase.arms, phase.slots) if taken == phase.size else (phase.order(0, taken), None)
        )
        served = np.bincount(arms, slots, experiment.settings.arms_total).astype(np.int64)
        found.append((phase, served - skips[phase.number]))
    return found


def read_phase(connection: Connection, experiment_id: int, number: int) -> AnyRow | None:
    """Its `opened_at`, `ended_at` and `start`."""
    return connection.execute(_PHASE, {"experiment": experiment_id, "number": number}).first()


def _read_breaks(connection: Connection, experiment_id: int) -> list[tuple[float, float]]:
    switches = connection.execute(
        select(events.c.at, events.c.type)
        .where(events.c.experiment_id == experiment_id)
        .where(events.c.type.in_(("paused", "resumed", "closed", "reopened")))
        .order_by(events.c.id)
    ).all()
    return [
        (one.at, after.at) for one, after in pairwise(switches) if one.type in ("paused", "closed")
    ]


def _count_complete(rows: Sequence[AnyRow]) -> int:
    return len(list(takewhile(lambda row: row.resolved == row.stop - row.start, rows)))
