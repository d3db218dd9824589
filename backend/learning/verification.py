"""Rebuilds everything from the stored suggestions, replays the settlements, and compares.

Once `retention_days` has removed the suggestions, it starts from the tallies, and says so.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, select

from backend.learning.event_verification import event_differences, metric_differences
from backend.learning.replay import Replay
from backend.results.least_squares import moments_of
from backend.schemas.base import optional_time
from backend.service import Service
from backend.storage import tables
from backend.storage.arms import arm_ids, read_arm_counts, read_statuses
from backend.storage.arrays import unpack
from backend.storage.bulk import AnyRow
from backend.storage.experiments import find
from backend.storage.methods import Method
from backend.storage.records import ExperimentRecord
from backend.storage.segments import parts_of
from backend.storage.skips import read_skips
from backend.storage.tallies import read_tallies
from linbai import archive
from linbai.algorithm import Algorithm
from linbai.arrays import FloatArray
from linbai.live.storage import unrecorded
from linbai.phase import Phase
from linbai.tally import Tally

_NEED_SUGGESTIONS = [
    "the tallies, against each suggestion's reward",
    "the order in which arms were served",
    "the count of late rewards",
    "totals and metrics, against their events",
]


class Verification(BaseModel):
    experiment_id: str
    agrees: bool
    suggestions: int
    observations: int
    phases_replayed: int
    differences: list[str]
    forgotten_at: datetime | None = None
    not_checked: list[str] = []  # `agrees` says nothing of these


def verify(service: Service, reference: str) -> Verification:
    """Reads one snapshot and writes nothing, so it is safe under traffic."""
    with service.database.read(patient=True) as connection:
        experiment = find(connection, reference)
        parts = parts_of(connection, experiment)
        forgotten_at = experiment.work.forgotten_at
        kind = _Audit if forgotten_at is None else _AuditOfTallies
        audits = [kind(connection, part, service.methods.get(connection, part)) for part in parts]
        for audit in audits:
            audit.run()
    differences = [
        f"{part.settings.segment}: {what}" if part.settings.segment else what
        for part, audit in zip(parts, audits, strict=True)
        for what in audit.differences
    ]
    return Verification(
        experiment_id=experiment.public_id,
        agrees=not differences,
        suggestions=sum(int(audit.served.sum()) for audit in audits),
        observations=sum(audit.observations for audit in audits),
        phases_replayed=sum(part.decisions.settled_phases for part in parts),
        differences=differences,
        forgotten_at=optional_time(forgotten_at),
        not_checked=[] if forgotten_at is None else _NEED_SUGGESTIONS,
    )


def _close(stored: FloatArray, rebuilt: FloatArray, magnitude: FloatArray) -> bool:
    """Sums taken in another order differ by rounding, in proportion to the size of their terms."""
    return stored.shape == rebuilt.shape and bool(np.all(abs(stored - rebuilt) <= 1e-9 * magnitude))


class _Audit:
    def __init__(
        self, connection: Connection, experiment: ExperimentRecord, method: Method
    ) -> None:
        self._connection, self._experiment, self._method = connection, experiment, method
        self.differences: list[str] = []
        self.observations = self._late = self._skipped = 0
        count = experiment.settings.arms_total
        self.served, self._rewarded, self._expired, self._stepped_counts = np.zeros(
            (4, count), np.int64
        )
        self._totals, self._magnitudes, self._stepped_totals = np.zeros((3, count))

    def run(self) -> None:
        phases = self._connection.execute(
            select(tables.phases)
            .where(tables.phases.c.experiment_id == self._experiment.id)
            .order_by(tables.phases.c.number)
        ).all()
        tallies = [self._check_phase(phase) for phase in phases]
        self._check_counts()
        self.differences += metric_differences(self._connection, self._experiment)
        self._check_moments()
        self._replay(phases, tallies)

    def _expect(self, agrees: bool | np.bool_, what: str) -> None:
        if not agrees:
            self.differences.append(what)

    def _check_phase(self, phase: AnyRow) -> Tally:
        experiment, columns = self._experiment, tables.suggestions.c
        rows = self._connection.execute(
            select(columns.sequence, columns.arm, columns.status, columns.value, columns.resolution)
            .where(
                columns.experiment_id == experiment.id,
                columns.sequence.between(phase.start, phase.stop - 1),
            )
            .order_by(columns.sequence)
        ).all()
        arm = np.array([row.arm for row in rows], np.int64)
        status = np.array([row.status for row in rows], str)
        value = np.array([row.value if row.status == "rewarded" else 0.0 for row in rows], float)
        stepped = np.array(
            [0 < (row.resolution or 0) <= experiment.work.stepped for row in rows], bool
        )
        rewarded, resolved = status == "rewarded", status != "pending"
        observed = experiment.settings.observations(rewarded, resolved & ~rewarded)

        np.add.at(self.served, arm, 1)
        np.add.at(self._rewarded, arm[rewarded], 1)
        np.add.at(self._expired, arm[resolved & ~rewarded], 1)
        np.add.at(self._totals, arm, value)
        np.add.at(self._magnitudes, arm, abs(value))
        np.add.at(self._stepped_counts, arm[observed & stepped], 1)
        np.add.at(self._stepped_totals, arm[stepped], value[stepped])
        self._late += int(np.sum(status == "late"))
        self.observations += int(observed.sum())

        name = f"phase {phase.number}"
        number, taken = phase.number, min(phase.stop, experiment.progress.issued) - phase.start
        planned = Phase.from_dict(phase.plan).order(0, taken)
        used = np.isin(np.arange(len(planned)), [row.sequence - phase.start for row in rows])
        skipped = read_skips(self._connection, experiment, number - 1, 1)[number]
        self._skipped += int(skipped.sum())
        self._expect(
            np.array_equal(arm, planned[used])
            and np.array_equal(skipped, np.bincount(planned[~used], minlength=len(skipped))),
            f"{name}: the arms served, against its plan",
        )
        counted = resolved.sum() + skipped.sum()
        self._expect(counted == phase.resolved, f"{name}: the count of resolved suggestions")
        stored = read_tallies(self._connection, experiment.id, number, number)[number]
        rebuilt = Tally.of(arm[observed], value[observed], experiment.settings.reward)
        self._expect(_same_tally(stored, rebuilt), f"{name}: the tally")
        return stored

    def _check_counts(self) -> None:
        experiment = self._experiment
        for name, rebuilt in (
            ("issued", self.served.sum() + self._skipped),
            ("skipped", self._skipped),
            ("rewarded", self._rewarded.sum()),
            ("expired", self._expired.sum()),
            ("late", self._late),
        ):
            stored = getattr(experiment.progress, name)
            self._expect(stored == rebuilt, f"counts.{name}: stored {stored}, rebuilt {rebuilt}")
        arms = read_arm_counts(self._connection, experiment)
        self._expect(
            np.array_equal(arms.rewarded, self._rewarded)
            and np.array_equal(arms.expired, self._expired)
            and _close(arms.totals, self._totals, self._magnitudes),
            "the arms' counts and totals",
        )
        self.differences += event_differences(self._connection, experiment)

    def _check_moments(self) -> None:
        """As of the worker's last step, which may trail the newest rewards."""
        columns, matrix = tables.moments.c, self._method.matrix
        own = select(columns.arrays).where(columns.experiment_id == self._experiment.id)
        stored = unpack(self._connection.execute(own).scalar_one())
        rebuilt = moments_of(matrix, self._stepped_counts, self._stepped_totals)
        sizes = moments_of(
            None if matrix is None else abs(matrix), self._stepped_counts, self._magnitudes
        )
        self._expect(_close(stored["A"], rebuilt.A, sizes.A), "A")
        self._expect(_close(stored["b"], rebuilt.b, sizes.b), "b")

    def _replay(self, phases: Sequence[AnyRow], tallies: list[Tally]) -> None:
        experiment = self._experiment
        replay = Replay(self._connection, experiment, self._method)
        replay.change(0)
        for row, tally in zip(phases[: experiment.decisions.settled_phases], tallies, strict=False):
            before = replay.standing.active
            replay.settle(Phase.from_dict(row.plan), tally)
            eliminated = np.flatnonzero(before & ~replay.standing.active).tolist()
            self._expect(eliminated == row.eliminated, f"phase {row.number}: the discards")
            replay.change(row.number)

        # The evidence may have allowed a close that was held back.
        claim = experiment.result
        if claim is not None and not claim.can_reopen:
            replay.conclude()
        standing, result = replay.standing, replay.result
        statuses = np.array(read_statuses(self._connection, experiment.id))
        withdrawn = statuses == "withdrawn"
        active = standing.active & ~withdrawn
        self._expect(np.array_equal(active, statuses == "active"), "the active arms")
        away = {arm for arm in standing.unavailable if not withdrawn[arm]}
        self._expect(away == set(np.flatnonzero(statuses == "unavailable")), "the available arms")
        winners = []
        if result and claim and claim.reason != "no_rewards":
            ids = arm_ids(self._connection, experiment.id)
            winners = [ids[arm] for arm in result.winners if not withdrawn[arm]]
        self._expect(winners == (claim.arm_ids if claim else []), "the winner")
        if claim and result and winners:
            stated = (claim.model, claim.error_bound)
            self._expect(stated == (result.model_in_use, result.error_bound), "the result")
        self._check_state(replay.algorithm, replay.state)

    def _check_state(self, algorithm: Algorithm[Any], replayed: Any) -> None:
        columns = tables.checkpoints.c
        own = select(columns.state).where(columns.experiment_id == self._experiment.id)
        try:
            stored = algorithm.load(self._connection.execute(own).scalar_one())
            names = archive.differences(algorithm.dump(stored), algorithm.dump(replayed))
            names = [name for name in names if name not in unrecorded(stored)]
            if self._experiment.settings.method_version == 1:
                # These decide nothing there, and a state that was upgraded began them empty.
                names = [name for name in names if not name.startswith(("ledger.", "trend."))]
            differing = ", ".join(names)
        except (ValueError, TypeError) as error:
            differing = str(error)
        self._expect(not differing, f"the algorithm's state: {differing}")


class _AuditOfTallies(_Audit):
    """For an experiment that has no suggestions any more. All of them had been stepped."""

    def run(self) -> None:
        self._planned = np.zeros_like(self.served)
        super().run()

    def _check_phase(self, phase: AnyRow) -> Tally:
        experiment, number, slots = self._experiment, phase.number, phase.stop - phase.start
        skipped = read_skips(self._connection, experiment, number - 1, 1)[number]
        planned = Phase.from_dict(phase.plan).order(0, slots)
        served = np.bincount(planned, minlength=len(skipped)) - skipped
        tally = read_tallies(self._connection, experiment.id, number, number)[number]
        observed = np.bincount(tally.arm, tally.count, len(served)).astype(np.int64)
        is_dropping = experiment.settings.unrewarded is None
        self._expect(
            np.all(observed <= served if is_dropping else observed == served),
            f"phase {number}: the tally's counts, against its plan",
        )
        self._expect(slots == phase.resolved, f"phase {number}: the count of resolved suggestions")
        self._planned += served
        self._skipped += int(skipped.sum())
        self._stepped_counts += observed
        self.observations += int(observed.sum())
        np.add.at(self._stepped_totals, tally.arm, tally.total)
        np.add.at(self._magnitudes, tally.arm, _magnitude(tally))
        return tally

    def _check_counts(self) -> None:
        progress, arms = (
            self._experiment.progress,
            read_arm_counts(self._connection, self._experiment),
        )
        self._expect(
            (progress.served, progress.skipped, progress.rewarded, progress.expired)
            == (self._planned.sum(), self._skipped, arms.rewarded.sum(), arms.expired.sum()),
            "the experiment's counts",
        )
        self._expect(
            np.array_equal(arms.rewarded + arms.expired, self._planned)
            and np.array_equal(arms.observations, self._stepped_counts)
            and _close(arms.totals, self._stepped_totals, self._magnitudes),
            "the arms' counts and totals",
        )


def _magnitude(tally: Tally) -> FloatArray:
    """A bound on the sum of each row's absolute values."""
    magnitude: FloatArray = abs(tally.total) + np.sqrt(tally.count * tally.scatter)
    return magnitude


def _same_tally(stored: Tally, rebuilt: Tally) -> bool:
    if not all(
        np.array_equal(getattr(stored, name), getattr(rebuilt, name))
        for name in ("arm", "bin", "count")
    ):
        return False
    magnitude = _magnitude(rebuilt)
    return _close(stored.total, rebuilt.total, magnitude) and _close(
        np.sqrt(stored.scatter), np.sqrt(rebuilt.scatter), magnitude
    )
