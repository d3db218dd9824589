"""Adds arms to an experiment, or brings it in line with today's whole catalog."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, select

from backend.catalog import Known
from backend.errors import Conflict
from backend.experiments.changes import change_locked
from backend.experiments.draft_edits import update_arms
from backend.experiments.drafts import draft_id
from backend.experiments.events import differences
from backend.experiments.growth import Growth, plan_growth, read_columns
from backend.experiments.offer import change_offer, require_changeable
from backend.experiments.preparation import positions_of
from backend.experiments.reopening import reopen_locked
from backend.experiments.schemas import (
    ArmChange,
    CatalogChanges,
    ExperimentChange,
    Limits,
    NewArm,
    NewArms,
    WholeCatalog,
)
from backend.experiments.segments import steering
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.bulk import AnyRow
from backend.storage.experiments import find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import arms, features
from linbai.algorithm import Algorithm
from linbai.encoding import Encoded

_ATTEMPTS = 3


@dataclass
class _Difference:
    """Between the arms that were sent and those that are stored."""

    on_offer: int
    new: dict[int, NewArm] = field(default_factory=dict)  # by place in the request
    away: list[AnyRow] = field(default_factory=list)
    back: list[AnyRow] = field(default_factory=list)
    relabelled: list[ArmChange] = field(default_factory=list)
    other_features: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)

    @property
    def takes_most_away(self) -> bool:
        return 2 * len(self.away) > self.on_offer

    def availability(self, first_new: int) -> dict[int, bool]:
        new = enumerate(self.new.values(), first_new)
        return (
            {row.position: False for row in self.away}
            | {row.position: True for row in self.back}
            | {position: False for position, arm in new if not arm.available}
        )


def add_arms(service: Service, reference: str, sent: NewArms) -> CatalogChanges:
    """An arm that is already there just as it was sent is passed over, so a retry is safe."""
    return _update(service, reference, sent, dry_run=False)


def sync_arms(
    service: Service, reference: str, sent: WholeCatalog, *, dry_run: bool = False
) -> CatalogChanges:
    return _update(service, reference, sent, dry_run=dry_run)


def known_columns(service: Service, reference: str) -> Known | None:
    """What a newer file's columns must be read as. A draft's file is read as a first one is."""
    with service.database.read() as connection:
        if (experiment := find(connection, reference)).is_draft:
            return None
        own = experiment.id
        payloads = connection.scalars(select(arms.c.payload).where(arms.c.experiment_id == own))
        keys = {key for payload in payloads if isinstance(payload, dict) for key in payload}
        return Known(read_columns(connection, own), keys)


def _update(service: Service, reference: str, sent: NewArms, *, dry_run: bool) -> CatalogChanges:
    positions_of(sent.arms)
    if draft := draft_id(service, reference):
        return update_arms(service, draft, sent, dry_run=dry_run)
    for _ in range(_ATTEMPTS):
        with service.database.read() as connection:
            seen = find(connection, reference)
            found, method = _compare(connection, seen, sent), service.methods.get(connection, seen)
            encoded = Encoded(method.matrix, read_columns(connection, seen.id))
        algorithm = method.algorithm  # built outside the lock, as the growth is
        if found.new or found.away or found.back:
            require_changeable(algorithm)
        growth = (
            plan_growth(seen.settings, encoded, method.priors, found.new) if found.new else None
        )
        if dry_run:
            return _report(get_experiment(service, seen.id), found, applied=False)
        with steering(service, seen.id) as (connection, rows):
            if rows[0].settings.arms_total != seen.settings.arms_total:
                continue
            found, now = _compare(connection, rows[0], sent), service.clock()
            _require_confirmation(sent, found)
            reopened = [
                _apply(connection, row, found, algorithm, growth, now, reopen=sent.reopen)
                for row in rows
            ]
        for row in rows:
            service.nudge(row.id)
        changes = _report(get_experiment(service, seen.id), found, applied=True)
        return changes.model_copy(update={"reopened": any(reopened)})
    raise Conflict("Other requests keep adding arms. Send this one again.")


def _apply(
    connection: Connection,
    experiment: ExperimentRecord,
    found: _Difference,
    algorithm: Algorithm[Any],
    growth: Growth | None,
    now: float,
    *,
    reopen: bool,
) -> bool:
    """To a locked experiment or segment. Returns whether that was reopened."""
    if found.relabelled:
        change_locked(connection, experiment, ExperimentChange(arms=found.relabelled), now)
        experiment = find(connection, experiment.id)
    if (available := found.availability(experiment.settings.arms_total)) or growth:
        change_offer(connection, experiment, algorithm, available, now, growth)
        experiment = find(connection, experiment.id)
    if reopens := reopen and _is_worth_reopening(experiment, now):
        latest = growth.algorithm if growth else algorithm
        reopen_locked(connection, experiment, latest, Limits(), now)
    return reopens


def _is_worth_reopening(experiment: ExperimentRecord, now: float) -> bool:
    """A person's stop and a limit are undone only by /reopen."""
    claim = experiment.result
    outdated = claim is not None and claim.is_outdated and not claim.can_reopen
    return outdated and experiment.limit_reached(now) is None and not experiment.work.forgotten_at


def _require_confirmation(sent: NewArms, found: _Difference) -> None:
    if isinstance(sent, WholeCatalog) and found.takes_most_away and not sent.confirm:
        raise Conflict(
            f"this would take away {len(found.away):,} of the {found.on_offer:,} arms on offer. "
            "Check that the catalog is whole and has the same ids, and then confirm it",
            "confirm",
        )


def _compare(connection: Connection, experiment: ExperimentRecord, sent: NewArms) -> _Difference:
    columns = (
        arms.c[name] for name in ("arm_id", "position", "name", "payload", "status", "available")
    )
    own = select(*columns).where(arms.c.experiment_id == experiment.id).order_by(arms.c.position)
    stored = {row.arm_id: row for row in connection.execute(own)}
    given = connection.execute(
        select(features.c.given).where(features.c.experiment_id == experiment.id)
    ).scalar_one()
    on_offer = [row for row in stored.values() if row.available and row.status != "withdrawn"]
    found, is_whole = _Difference(len(on_offer)), isinstance(sent, WholeCatalog)
    for index, arm in enumerate(sent.arms):
        if (row := stored.get(arm.id)) is None:
            found.new[index] = arm
            continue
        labels = arm.model_dump(include={"name", "payload"}, exclude_none=True)
        _, changed = differences(row._asdict(), labels)
        other_features = bool(arm.features) and arm.features != given[row.position]
        if not is_whole and (changed or other_features or arm.available != row.available):
            raise Conflict(f"the experiment already has an arm {arm.id!r}", f"arms.{index}.id")
        if row.status == "withdrawn":
            found.withdrawn.append(arm.id)
            continue
        if changed:
            found.relabelled.append(ArmChange(id=arm.id, **changed))
        if other_features:
            found.other_features.append(arm.id)
        if arm.available and not row.available:
            found.back.append(row)
    if is_whole:
        wanted = {arm.id for arm in sent.arms if arm.available}
        found.away = [row for row in on_offer if row.arm_id not in wanted]
        if not wanted - set(found.withdrawn):
            raise Conflict("would leave no arm available, and the site needs one to show", "arms")
    return found


def _report(experiment: Experiment, found: _Difference, *, applied: bool) -> CatalogChanges:
    return CatalogChanges(
        applied=applied,
        added=[arm.id for arm in found.new.values()],
        unavailable=[row.arm_id for row in found.away],
        available=[row.arm_id for row in found.back],
        renamed=[arm.id for arm in found.relabelled if "name" in arm.model_fields_set],
        payloads_changed=[arm.id for arm in found.relabelled if "payload" in arm.model_fields_set],
        features_kept=found.other_features,
        withdrawn=found.withdrawn,
        needs_confirmation=found.takes_most_away and not applied,
        experiment=experiment,
    )
