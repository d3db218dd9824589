"""A draft is kept as the request that would create it. A change edits that, and builds it anew."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json
from sqlalchemy import Connection, delete, select

from backend.errors import Conflict
from backend.experiments.creation import keeping_slug, require_free_slug
from backend.experiments.events import differences, record_event
from backend.experiments.factors import arms_of
from backend.experiments.first_rows import rewrite_rows
from backend.experiments.preparation import Prepared, as_draft, prepare
from backend.experiments.schemas import NewExperiment
from backend.experiments.segments import steering
from backend.experiments.staleness import STATE, require_unchanged
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.schemas.base import explain
from backend.service import Service
from backend.storage.experiments import find
from backend.storage.records import ExperimentRecord
from backend.storage.tables import events, features

Body = dict[str, Any]

_ATTEMPTS = 10


class Started(Conflict):
    def __init__(self) -> None:
        super().__init__("The draft has been started meanwhile, so nothing was changed.")


def draft_id(service: Service, reference: str | int) -> int | None:
    """None once it has started. Nothing becomes a draft again."""
    with service.database.read() as connection:
        experiment = find(connection, reference)
    if experiment.is_draft and experiment.settings.parent_id:
        raise Conflict("A draft is the same in every segment, so name none.", "segment")
    return experiment.id if experiment.is_draft else None


def read_draft(service: Service, reference: str | int) -> Body:
    return _read(service, reference)[1]


def start(service: Service, reference: str | int, seen: int | None = None) -> Experiment:
    """What has already started is left as it is, even if it is paused or closed by now."""
    with suppress(Started):
        return _rebuild(service, reference, lambda body: body, seen, is_start=True)
    return get_experiment(service, reference)


def revise(
    service: Service,
    reference: str | int,
    edit: Callable[[Body], Body],
    seen: int | None = None,
    *,
    dry_run: bool = False,
) -> Experiment:
    """`edit` gives a changed copy of the body. It is called again if another change came first."""
    return _rebuild(service, reference, edit, seen, dry_run=dry_run)


def _rebuild(
    service: Service,
    reference: str | int,
    edit: Callable[[Body], Body],
    seen: int | None,
    *,
    is_start: bool = False,
    dry_run: bool = False,
) -> Experiment:
    for _ in range(_ATTEMPTS):
        draft, before = _read(service, reference)
        reference, edited = draft.id, edit(before)
        if is_start:
            _require_time(draft, service.clock())
        new, prepared, after = _prepare(draft, edited, service.clock(), is_start=is_start)
        changed = differences(before, after)[1]
        if dry_run or not (changed or is_start):
            return get_experiment(service, draft.id)
        with keeping_slug(new.slug), steering(service, draft.id) as (connection, rows):
            if _stored(connection, rows[0]) != before:
                continue
            require_unchanged(connection, draft.id, seen, {STATE})
            if "slug" in changed:
                require_free_slug(connection, after["slug"])
            now = service.clock()
            if is_start:
                _record_start(connection, draft.id, now)
            else:
                record_event(connection, draft.id, now, "draft_changed", settings=list(changed))
            rewrite_rows(connection, rows, new, prepared, now)
        service.nudge(draft.id)
        return get_experiment(service, draft.id)
    raise Conflict("Other requests keep changing the draft. Send this one again.")


def _read(service: Service, reference: str | int) -> tuple[ExperimentRecord, Body]:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        return experiment, _stored(connection, experiment)


def _stored(connection: Connection, experiment: ExperimentRecord) -> Body:
    if not experiment.is_draft:
        raise Started
    own = select(features.c.draft).where(features.c.experiment_id == experiment.id)
    return dict(connection.execute(own).scalar_one())


def _require_time(draft: ExperimentRecord, now: float) -> None:
    ends_at, least = draft.settings.ends_at, draft.settings.min_duration_seconds or 0
    if ends_at is not None and ends_at <= now:
        raise Conflict("The deadline has passed. Move it or remove it, and then start.", "ends_at")
    if ends_at is not None and ends_at < now + least:
        detail = "The minimum duration would now run past the deadline. Change one, and then start."
        raise Conflict(detail, "ends_at")


def _prepare(
    draft: ExperimentRecord, body: Body, now: float, *, is_start: bool
) -> tuple[NewExperiment, Prepared, Body]:
    new = checked(body | {"draft": not is_start})
    prepared = prepare(new, now)
    settings = replace(prepared.settings, secret=draft.settings.secret)
    on_offer = {arm.id: position for position, arm in enumerate(new.arms) if arm.available}
    chosen = on_offer.get(body["default_arm_id"])
    after = as_draft(new, settings)
    if chosen is not None:
        after["default_arm_id"] = body["default_arm_id"]
    kept = None if is_start else after
    return new, prepared._replace(settings=settings, chosen_arm=chosen, draft=kept), after


def checked(body: Body) -> NewExperiment:
    """As at creation, but that None is the default, and that factors may come with their arms."""
    sent = {name: body[name] for name in NewExperiment.model_fields if body.get(name) is not None}
    factors = sent.pop("factors", None) if "arms" in sent else None
    try:
        new = NewExperiment.model_validate_json(to_json(sent))
    except ValidationError as error:
        raise explain(error)[0] from None
    made = [(arm["id"], arm["features"]) for arm in arms_of(factors)] if factors else None
    if made == [(arm.id, arm.features) for arm in new.arms]:
        new.factors = factors
    return new


def _record_start(connection: Connection, experiment_id: int, now: float) -> None:
    """Each kind of warning is announced once, and one about the draft must not use that up."""
    record_event(connection, experiment_id, now, "started")
    own = events.c.experiment_id == experiment_id
    connection.execute(delete(events).where(own, events.c.type == "warning"))
