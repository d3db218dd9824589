"""Changes an experiment's labels, payloads and limits, and records what they were."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import Connection, update
from sqlalchemy.exc import IntegrityError

from backend.errors import Conflict, Invalid
from backend.experiments.creation import require_free_slug
from backend.experiments.events import record_event
from backend.experiments.lifecycle import require_open
from backend.experiments.schemas import ArmChange, ExperimentChange
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.schemas.base import as_time
from backend.service import Service
from backend.storage import bulk
from backend.storage.bulk import AnyRow
from backend.storage.experiments import decide, find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import arms

Values = dict[str, Any]


def change_experiment(service: Service, reference: str, change: ExperimentChange) -> Experiment:
    sent = change.model_dump(exclude_unset=True, exclude={"arms"})
    for name in ("name", "slug"):
        if name in sent and sent[name] is None:
            raise Invalid("must not be null", name)
    if change.ends_at is not None:
        sent["ends_at"] = change.ends_at.timestamp()
    try:
        with service.database.write() as connection:
            experiment, now = find(connection, reference, lock=True), service.clock()
            if sent.keys() & {"max_suggestions", "ends_at"}:
                require_open(experiment, "given new limits")
            if change.slug is not None and change.slug != experiment.settings.slug:
                require_free_slug(connection, change.slug)
            _change(connection, experiment, sent, change.arms, now)
    except IntegrityError as error:
        raise Conflict(f"another experiment already has {change.slug!r}", "slug") from error
    service.nudge(experiment.id)
    return get_experiment(service, experiment.id)


def _change(
    connection: Connection,
    experiment: ExperimentRecord,
    sent: Values,
    arm_changes: list[ArmChange],
    now: float,
) -> None:
    before, after = _differences(vars(experiment.settings), sent)
    for values in (before, after):
        if values.get("ends_at"):
            values["ends_at"] = as_time(values["ends_at"]).isoformat().replace("+00:00", "Z")
    caveat = {}
    for arm, old, new in _change_arms(connection, experiment, arm_changes):
        before.setdefault("arms", {})[arm.arm_id] = old
        after.setdefault("arms", {})[arm.arm_id] = new
        # After the close, only the arm that is served can become another thing than was tried.
        matters = experiment.result is None or arm.position == experiment.decisions.default_arm
        if (
            "payload" in new
            and experiment.progress.issued
            and matters
            and arm.status != "withdrawn"
        ):
            caveat = {"caveat": "payload_changed"}
    experiment = decide(
        connection, experiment, replace(experiment.settings, **sent), experiment.due_now(now)
    )
    if after:
        record_event(
            connection, experiment.id, now, "changed", before=before, after=after, **caveat
        )
    if caveat and (claim := experiment.result) and "payload_changed" not in claim.caveats:
        caveats = [*claim.caveats, "payload_changed"]
        decide(connection, experiment, claim.model_copy(update={"caveats": caveats}))
        record_event(connection, experiment.id, now, "closed", reason=claim.reason)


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
            detail = f"the experiment has no arm {change.id!r}, and arms cannot be added"
            raise Conflict(detail, f"arms.{index}.id")
        values = {"name": change.name or change.id, "payload": change.payload}
        sent[change.id] |= {name: values[name] for name in change.model_fields_set & values.keys()}
    for arm_id, values in sent.items():
        before, after = _differences(known[arm_id]._asdict(), values)
        if after:
            this_arm = (arms.c.experiment_id == experiment.id, arms.c.arm_id == arm_id)
            connection.execute(update(arms).where(*this_arm).values(after))
            yield known[arm_id], before, after


def _differences(old: Values, new: Values) -> tuple[Values, Values]:
    """Compared as JSON, in which 1 is not true."""
    text = partial(json.dumps, sort_keys=True)
    changed = [name for name in new if text(new[name]) != text(old[name])]
    return {name: old[name] for name in changed}, {name: new[name] for name in changed}
