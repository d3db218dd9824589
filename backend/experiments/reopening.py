"""Goes on after a budget, a deadline, a stop or a change of catalog, with the evidence kept."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, select, update

from backend.errors import Conflict, Invalid
from backend.experiments.changes import change_locked, settings_changes
from backend.experiments.checkpoints import require_new_plan
from backend.experiments.closing import mark_switched
from backend.experiments.events import record_event
from backend.experiments.evidence import adopt_state, load_state, replay_point
from backend.experiments.schemas import ExperimentChange, Limits
from backend.experiments.segments import follow_segments, steering
from backend.experiments.staleness import STATE, require_unchanged
from backend.experiments.standing import with_default_arm
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.arms import read_withdrawn
from backend.storage.experiments import decide
from backend.storage.records import Claim, ExperimentRecord
from backend.storage.tables import events, experiments
from linbai.algorithm import Algorithm
from linbai.errors import InputError


def reopen(
    service: Service, reference: str | int, limits: Limits, seen: int | None = None
) -> Experiment:
    """With segments, it reopens each that can be, and gives the open ones the same limits."""
    service.methods.prepare(service.database, reference)
    with steering(service, reference) as (connection, rows):
        experiment = rows[0]
        algorithm = service.methods.get(connection, experiment).algorithm
        for row in rows:
            require_unchanged(connection, row.id, seen, {STATE})
        now, parts = service.clock(), rows[1:] or rows
        closed = [
            row for row in parts if row.result and (row.result.can_reopen or row.result.is_outdated)
        ] or rows[:1]
        for row in closed:
            reopen_locked(connection, row, algorithm, limits, now)
        change = ExperimentChange.model_construct(
            **{n: getattr(limits, n) for n in limits.model_fields_set}
        )
        for row in rows:
            if row.settings.segments:
                parent = follow_segments(connection, row.id, now)
                change_locked(connection, parent, change, now, None)
            elif row.result is None:
                change_locked(connection, row, change, now, None)
    for row in rows:
        service.nudge(row.id)
    return get_experiment(service, experiment.id)


def reopen_locked(
    connection: Connection,
    experiment: ExperimentRecord,
    algorithm: Algorithm[Any],
    limits: Limits,
    now: float,
) -> None:
    claim, point = _reopenable(experiment), replay_point(experiment)
    before, after = settings_changes(experiment.settings, limits)
    settings = replace(experiment.settings, **limits.sent_settings())
    experiment = replace(experiment, settings=settings, result=None)
    _require_room(experiment, now)
    if settings.has_guardrails and settings.control in read_withdrawn(connection, experiment.id):
        raise Conflict("Its guardrails compare with the control, which is withdrawn.")

    this = experiments.c.id == experiment.id
    connection.execute(update(experiments).where(this).values(result=None))
    require_new_plan(connection, experiment.id)
    if connection.scalar(select(experiments.c.served_uncounted).where(this)):
        settled = experiment.decisions.settled_phases
        mark_switched(connection, experiment, settled, claim.closed_at, "interrupted")
    decisions = replace(experiment.decisions, status="running", chosen_arm=None)
    if claim.is_outdated:
        decisions = replace(decisions, advice=None)  # it was about other arms
    decisions = with_default_arm(connection, experiment, decisions, now)
    experiment = decide(connection, experiment, settings, decisions, experiment.due_now(now))
    positions = _withdrawn_while_closed(connection, experiment.id)
    facts = {"reason": claim.reason, "before": before, "after": after, "positions": positions}
    record_event(connection, experiment.id, now, "reopened", **facts, **point)
    if positions or not claim.can_reopen:
        state, next_phase = load_state(connection, experiment, algorithm), point["next_phase"]
        if not claim.can_reopen:
            try:
                state = algorithm.reopen(state, next_phase)
            except InputError as error:
                raise Conflict(str(error), error.field) from error
        for position in positions:
            state = algorithm.withdraw(state, position, next_phase)
        adopt_state(connection, experiment, algorithm, state, now)


def _reopenable(experiment: ExperimentRecord) -> Claim:
    claim = experiment.result
    if experiment.is_draft:
        raise Conflict("The experiment is a draft, so it cannot be reopened. /start starts it.")
    if experiment.work.forgotten_at is not None:
        raise Conflict(
            "Its suggestions were removed after retention_days, so it cannot be reopened. "
            "Create a new experiment instead."
        )
    if claim is None:
        raise Conflict("The experiment is not closed. Change its budget or deadline instead.")
    if not (claim.can_reopen or claim.is_outdated):
        raise Conflict(
            f"The experiment closed as {claim.reason}. Only a budget, a deadline or a stop can be "
            "undone, or a result that the catalog has outgrown; create a new experiment instead."
        )
    return claim


def _require_room(experiment: ExperimentRecord, now: float) -> None:
    limit, issued = experiment.limit_reached(now), experiment.progress.served
    if limit == "budget":
        raise Invalid(f"must be above the {issued:,} already issued, or removed", "max_suggestions")
    if limit == "deadline":
        raise Invalid("must be in the future, or removed", "ends_at")


def _withdrawn_while_closed(connection: Connection, experiment_id: int) -> list[int]:
    """The evidence has not heard of these arms' withdrawals."""
    history = connection.execute(
        select(events.c.type, events.c.data)
        .where(
            events.c.experiment_id == experiment_id, events.c.type.in_(("withdrawn", "reopened"))
        )
        .order_by(events.c.id)
    )
    unheard: list[int] = []
    for kind, data in history:
        if kind == "reopened":
            unheard = []
        elif "next_phase" not in data:
            unheard.append(data["position"])
    return unheard
