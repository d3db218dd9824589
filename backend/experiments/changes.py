"""Changes an experiment's labels, payloads and limits, and records what they were."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from sqlalchemy import Connection, update

from backend.errors import Conflict, Invalid
from backend.experiments.checkpoints import require_new_plan
from backend.experiments.creation import keeping_slug, require_free_slug
from backend.experiments.draft_edits import change_draft
from backend.experiments.drafts import draft_id
from backend.experiments.events import Values, differences, record_event
from backend.experiments.lifecycle import choose_arm, require_open
from backend.experiments.offer import change_offer
from backend.experiments.schemas import ArmChange, ExperimentChange, Limits
from backend.experiments.segments import steering
from backend.experiments.staleness import STATE, require_unchanged, subjects_of
from backend.experiments.standing import with_default_arm
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.schemas.base import as_time
from backend.service import Service
from backend.storage import bulk
from backend.storage.arms import arm_ids
from backend.storage.bulk import AnyRow
from backend.storage.experiments import decide, find
from backend.storage.records import Claim, ExperimentRecord, ExperimentSettings
from backend.storage.segments import hidden_name, shown_name
from backend.storage.tables import arms

_LIMITS = {"max_suggestions", "ends_at"}
_SHARED = {"name", "slug", "arms", "public", "traffic_share", "retention_days"}


def change_experiment(
    service: Service, reference: str | int, change: ExperimentChange, seen: int | None = None
) -> Experiment:
    _require_values(change, "name", "slug")
    if draft := draft_id(service, reference):
        return change_draft(service, draft, change, seen)
    change.refuse_fixed()
    _require_values(change, "serve_after", "traffic_share")
    if any("available" in arm.model_fields_set for arm in change.arms):
        service.methods.prepare(service.database, reference)
    with keeping_slug(change.slug), steering(service, reference) as (connection, rows):
        experiment, now = rows[0], service.clock()
        if experiment.settings.parent_id and (shared := change.model_fields_set & _SHARED):
            raise Invalid("is the same in every segment, so name none", min(shared))
        if change.slug is not None and change.slug != experiment.settings.slug:
            require_free_slug(connection, change.slug)
        change_locked(connection, experiment, change, now, seen)
        for row in rows[1:]:
            change_locked(connection, row, _own_part(change, row), now, seen)
        if available := _availability(connection, experiment, change.arms):
            algorithm = service.methods.get(connection, experiment).algorithm
            for row in rows:
                change_offer(connection, find(connection, row.id), algorithm, available, now)
    for row in rows:
        service.nudge(row.id)
    return get_experiment(service, experiment.id)


def _require_values(change: ExperimentChange, *names: str) -> None:
    for name in names:
        if name in change.model_fields_set and getattr(change, name) is None:
            raise Invalid("must not be null", name)


def _own_part(change: ExperimentChange, experiment: ExperimentRecord) -> ExperimentChange:
    """A closed segment keeps its limits, and one with a winner goes on serving it."""
    fields = set(change.model_fields_set)
    if claim := experiment.result:
        fields -= _LIMITS | ({"default_arm_id"} if claim.arm_ids else set())
    return ExperimentChange.model_construct(**{name: getattr(change, name) for name in fields})


def change_locked(
    connection: Connection,
    experiment: ExperimentRecord,
    change: ExperimentChange,
    now: float,
    seen: int | None = None,
) -> None:
    settings, decisions = (
        replace(experiment.settings, **change.sent_settings()),
        experiment.decisions,
    )
    settings = replace(
        settings, slug=hidden_name(shown_name(settings.slug), settings.segment_number)
    )
    before, after = settings_changes(experiment.settings, change)
    remarks: Values = {}
    if after.keys() & _LIMITS:
        require_unchanged(connection, experiment.id, seen, {STATE})
        require_open(experiment, "given new limits; /reopen takes them")
        remarks["limits_moved_in_phase"] = experiment.progress.phase
        require_new_plan(connection, experiment.id)
    if "default_arm_id" in change.model_fields_set:
        chosen = choose_arm(connection, experiment, change.default_arm_id, "default_arm_id")
        if chosen != decisions.chosen_arm:
            require_unchanged(connection, experiment.id, seen, {STATE, "default_arm_id"})
        decisions = replace(decisions, chosen_arm=chosen)
    if after.keys() & {"serve_after", *_LIMITS} or "default_arm_id" in change.model_fields_set:
        decisions = with_default_arm(
            connection, replace(experiment, settings=settings), decisions, now
        )
    if decisions.default_arm != experiment.decisions.default_arm:
        ids = arm_ids(connection, experiment.id)
        before["default_arm_id"] = ids[experiment.decisions.default_arm]
        after["default_arm_id"] = ids[decisions.default_arm]
    repriced = set()
    for arm, old, new in _change_arms(connection, experiment, change.arms):
        before.setdefault("arms", {})[arm.arm_id] = old
        after.setdefault("arms", {})[arm.arm_id] = new
        if "payload" in new and experiment.progress.issued and arm.status != "withdrawn":
            remarks["caveat"] = "payload_changed"  # for any later close
            repriced.add(arm.arm_id)
    require_unchanged(connection, experiment.id, seen, subjects_of(after))
    experiment = decide(connection, experiment, settings, decisions, experiment.due_now(now))
    if after:
        record_event(
            connection, experiment.id, now, "changed", before=before, after=after, **remarks
        )
    claim = experiment.result
    if claim and _bears_on(claim, repriced) and "payload_changed" not in claim.caveats:
        caveats = [*claim.caveats, "payload_changed"]
        decide(connection, experiment, claim.model_copy(update={"caveats": caveats}))
        record_event(connection, experiment.id, now, "closed", reason=claim.reason)


def settings_changes(settings: ExperimentSettings, change: Limits) -> tuple[Values, Values]:
    """The settings that differ, before and after, as an event states them."""
    before, after = differences(
        vars(settings) | {"slug": shown_name(settings.slug)}, change.sent_settings()
    )
    for values in (before, after):
        if values.get("ends_at"):
            values["ends_at"] = as_time(values["ends_at"]).isoformat().replace("+00:00", "Z")
    return before, after


def _bears_on(claim: Claim, arm_ids: set[str]) -> bool:
    """Once the evidence has closed it, only a winner can become another thing than was tried."""
    return bool(arm_ids if claim.can_reopen else arm_ids.intersection(claim.arm_ids))


def _availability(
    connection: Connection, experiment: ExperimentRecord, changes: list[ArmChange]
) -> dict[int, bool]:
    """By position, where it changes."""
    wanted = {arm.id: arm.available for arm in changes if "available" in arm.model_fields_set}
    columns, keys = (
        ("arm_id", "position", "status", "available"),
        [(experiment.id, one) for one in wanted],
    )
    changed = {}
    for row in bulk.fetch(connection, arms, columns, ("experiment_id", "arm_id"), keys):
        if row.status == "withdrawn" and wanted[row.arm_id]:
            raise Conflict(f"{row.arm_id!r} is withdrawn, and cannot return", "arms")
        if row.status != "withdrawn" and wanted[row.arm_id] != row.available:
            changed[row.position] = wanted[row.arm_id]
    return changed


def _change_arms(
    connection: Connection, experiment: ExperimentRecord, changes: list[ArmChange]
) -> Iterator[tuple[AnyRow, Values, Values]]:
    """Each arm that now differs, with its values before and after."""
    by = ("experiment_id", "arm_id")
    wanted = {(experiment.id, change.id) for change in changes}
    rows = bulk.fetch(
        connection, arms, ("arm_id", "position", "name", "payload", "status"), by, wanted
    )
    known, sent = {row.arm_id: row for row in rows}, defaultdict[str, Values](dict)
    for index, change in enumerate(changes):
        if change.id not in known:
            detail = f"the experiment has no arm {change.id!r}; POST /arms adds one"
            raise Conflict(detail, f"arms.{index}.id")
        values = {"name": change.name or change.id, "payload": change.payload}
        sent[change.id] |= {name: values[name] for name in change.model_fields_set & values.keys()}
    for arm_id, values in sent.items():
        before, after = differences(known[arm_id]._asdict(), values)
        if after:
            this_arm = (arms.c.experiment_id == experiment.id, arms.c.arm_id == arm_id)
            connection.execute(update(arms).where(*this_arm).values(after))
            yield known[arm_id], before, after
