"""Goes on after a budget, a deadline or a stop, with the evidence kept."""

from dataclasses import replace

from sqlalchemy import Connection, select, update

from backend.errors import Conflict, Invalid
from backend.experiments.changes import settings_changes
from backend.experiments.checkpoints import require_new_plan
from backend.experiments.closing import mark_switched
from backend.experiments.events import record_event
from backend.experiments.schemas import Limits
from backend.experiments.staleness import STATE, require_unchanged
from backend.experiments.standing import with_default_arm
from backend.experiments.withdrawals import replay_point, withdraw_from_evidence
from backend.results.experiments import get_experiment
from backend.results.schemas import Experiment
from backend.service import Service
from backend.storage.experiments import decide, find
from backend.storage.records import Claim, ExperimentRecord
from backend.storage.tables import events, experiments


def reopen(service: Service, reference: str, limits: Limits, seen: int | None = None) -> Experiment:
    with service.database.read() as connection:
        experiment = find(connection, reference)
        method = service.methods.get(connection, experiment)
    algorithm = method.algorithm  # built outside the lock: it factorises the features
    with service.database.write() as connection:
        experiment, now = find(connection, experiment.id, lock=True), service.clock()
        require_unchanged(connection, experiment.id, seen, {STATE})
        claim = _reopenable(experiment)
        before, after = settings_changes(experiment.settings, limits)
        settings = replace(experiment.settings, **limits.sent_settings())
        experiment = replace(experiment, settings=settings, result=None)
        _require_room(experiment, now)

        this = experiments.c.id == experiment.id
        connection.execute(update(experiments).where(this).values(result=None))
        require_new_plan(connection, experiment.id)
        if connection.scalar(select(experiments.c.served_uncounted).where(this)):
            settled = experiment.decisions.settled_phases
            mark_switched(connection, experiment, settled, claim.closed_at, "interrupted")
        decisions = replace(experiment.decisions, status="running", chosen_arm=None)
        decisions = with_default_arm(connection, experiment, decisions, now)
        experiment = decide(connection, experiment, settings, decisions, experiment.due_now(now))
        positions = _withdrawn_while_closed(connection, experiment.id)
        facts = {"reason": claim.reason, "before": before, "after": after, "positions": positions}
        record_event(
            connection, experiment.id, now, "reopened", **facts, **replay_point(experiment)
        )
        if positions:
            withdraw_from_evidence(connection, experiment, algorithm, positions, now)
    service.nudge(experiment.id)
    return get_experiment(service, experiment.id)


def _reopenable(experiment: ExperimentRecord) -> Claim:
    claim = experiment.result
    if claim is None:
        raise Conflict("The experiment is not closed. Change its budget or deadline instead.")
    if not claim.can_reopen:
        raise Conflict(
            f"The experiment closed as {claim.reason}. Only a budget, a deadline or a stop can be "
            "undone; create a new experiment instead."
        )
    return claim


def _require_room(experiment: ExperimentRecord, now: float) -> None:
    limit, issued = experiment.limit_reached(now), experiment.progress.issued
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
