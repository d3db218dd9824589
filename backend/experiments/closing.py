"""Closes an experiment, and stores its claim. Every function takes a locked experiment."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import Connection, or_, select, update

from backend.experiments.events import announce_warnings, record_event
from backend.experiments.standing import with_default_arm
from backend.results.arms import read_report
from backend.results.claim import CAVEATS, joined
from backend.results.metrics import describe_metrics
from backend.results.schemas import ExperimentWarning
from backend.results.warnings import few_rewards, findings, late_rewards
from backend.schemas.terms import ClosedReason
from backend.storage.arms import arm_labels, distinct_names, read_off_offer
from backend.storage.bulk import AnyRow
from backend.storage.experiments import decide
from backend.storage.records import Claim, ExperimentRecord, advised_arms
from backend.storage.tables import events, phases, suggestions, tallies


def close(
    connection: Connection,
    experiment: ExperimentRecord,
    reason: ClosedReason,
    now: float,
    winners: Sequence[int] = (),
) -> ExperimentRecord:
    if experiment.settings.segments:
        return experiment  # it closes with its last segment
    experiment = end_open_phase(connection, experiment, now, by_hand=reason == "stopped")
    decisions, warnings = experiment.decisions, late_rewards(experiment.progress)
    if not _has_rewards(connection, experiment):
        if winners or not experiment.progress.accruing:
            decisions = replace(decisions, advice=None)
        if winners:
            winners, reason = (), "no_rewards"  # a broken feed makes all arms look alike
    named, advice = _labels(connection, experiment, winners), None if winners else decisions.advice
    if winners:
        leaders = list(map(int, winners)) if len(winners) > 1 else None
        decisions = replace(decisions, leader=int(winners[0]), leaders=leaders, chosen_arm=None)
        warnings += few_rewards(experiment.progress)
    advised = _names(connection, _labels(connection, experiment, advised_arms(advice)))
    gone = read_off_offer(connection, experiment.id) if decisions.arms_unavailable else ()
    claim = Claim(
        reason=reason,
        closed_at=now,
        arm_ids=[arm.arm_id for arm in named],
        arm_names=_names(connection, named),
        model=decisions.model_in_use,
        error_bound=decisions.error_bound,
        assumptions=_assumptions(connection, experiment)
        + _unproven_guardrails(connection, experiment, winners),
        caveats=_caveats(connection, experiment, warnings + findings(experiment, now)),
        advice=advice,
        advised_name=joined(advised) or None,
        arms_total=experiment.settings.arms_total,
        unavailable=sorted(gone),
        held_by=decisions.held_by,
    )
    kept = decisions.warnings + [warning.model_dump() for warning in warnings]
    decisions = replace(decisions, status="closed", held_by=None, warnings=kept)
    decisions = with_default_arm(connection, replace(experiment, result=claim), decisions, now)
    experiment = decide(connection, experiment, decisions, claim)
    if experiment.settings.metrics:
        mark_switched(connection, experiment, decisions.watched_phases, now, "switched")
    announce_warnings(connection, experiment.id, warnings, now)
    record_event(connection, experiment.id, now, "closed", reason=reason)
    return experiment


def end_open_phase(
    connection: Connection, experiment: ExperimentRecord, now: float, *, by_hand: bool
) -> ExperimentRecord:
    """Cuts the phase that is issuing, if any, at the slots served.

    A person may have seen its rewards, so one that is cut `by_hand` cannot add to the evidence.
    """
    progress = experiment.progress
    if progress.issued == progress.phase_stop:
        return experiment
    this = (phases.c.experiment_id == experiment.id, phases.c.number == progress.phase)
    plan = connection.execute(select(phases.c.plan).where(*this)).scalar_one()
    connection.execute(
        update(phases)
        .where(*this)
        .values(
            stop=progress.issued,
            ended_at=now,
            plan=plan | {"interrupted": by_hand, "cut_by_hand": by_hand},
        )
    )
    return decide(connection, experiment, replace(progress, phase_stop=progress.issued))


def mark_switched(
    connection: Connection, experiment: ExperimentRecord, after: int, closed_at: float, flag: str
) -> None:
    """Flags each phase after `after` in which a sticky user's window was open at the close.

    Such users are shown the default arm, so what they then do makes arms look more alike.
    """
    if not experiment.settings.sticky:
        return
    row = suggestions.c
    exposed = select(row.sequence).where(
        row.experiment_id == experiment.id,
        row.sequence.between(phases.c.start, phases.c.stop - 1),
        # An erased user's row has no id, and a slate's places are not marked as sticky.
        row.sticky | row.user_id.is_not(None),
        row.expires_at > closed_at,
    )
    own = phases.c.experiment_id == experiment.id
    found = select(phases.c.number, phases.c.plan).where(
        own, phases.c.number > after, exposed.exists()
    )
    for number, plan in connection.execute(found).all():
        connection.execute(
            update(phases).where(own, phases.c.number == number).values(plan=plan | {flag: True})
        )


def limits_moved(connection: Connection, experiment: ExperimentRecord) -> bool:
    """Whether the budget or the deadline was changed while the newest phase was issuing."""
    changes = select(events.c.data["limits_moved_in_phase"].as_integer()).where(
        events.c.experiment_id == experiment.id, events.c.type == "changed"
    )
    return experiment.progress.phase in connection.scalars(changes).all()


def _labels(
    connection: Connection, experiment: ExperimentRecord, arms: Sequence[int]
) -> list[AnyRow]:
    keys = [(experiment.id, int(arm)) for arm in arms]
    labels = arm_labels(connection, keys)
    return [labels[key] for key in keys]


def _names(connection: Connection, labels: list[AnyRow]) -> list[str]:
    names = distinct_names(connection, dict(enumerate(labels)))
    return [names[index] for index in range(len(labels))]


def _has_rewards(connection: Connection, experiment: ExperimentRecord) -> bool:
    """Whether any reward so far is other than 0."""
    row = tallies.c
    any_other = select(row.arm).where(
        row.experiment_id == experiment.id, or_(row.total != 0, row.scatter > 0)
    )
    return connection.scalar(any_other.limit(1)) is not None


def _assumptions(connection: Connection, experiment: ExperimentRecord) -> list[str]:
    changes = select(events.c.id).where(
        events.c.experiment_id == experiment.id, events.c.type == "catalog_changed"
    )
    settings, decisions = experiment.settings, experiment.decisions
    holds = {
        "linear": decisions.model_in_use == "linear",
        "sigma": settings.sigma is not None,
        "missing_dropped": settings.unrewarded is None and experiment.progress.expired > 0,
        "clipped": settings.clip,
        "catalog_changed": connection.scalar(changes.limit(1)) is not None,
        "slates": experiment.progress.slates > 0,
        "exclusions": experiment.progress.excluded > 0,
        "browser_rewards": experiment.progress.browser_rewards > 0,
        "arms_withdrawn": decisions.arms_withdrawn > 0,
    }
    return [code for code, assumed in holds.items() if assumed]


def _unproven_guardrails(
    connection: Connection, experiment: ExperimentRecord, winners: Sequence[int]
) -> list[str]:
    if not winners or not experiment.settings.metrics:
        return []
    report = read_report(connection, experiment.id)
    unproven = any(
        metric.guardrail not in (None, "kept")
        for winner in winners
        for metric in describe_metrics(experiment.settings, report, winner).values()
    )
    return ["guardrails_not_shown"] if unproven else []


def _caveats(
    connection: Connection, experiment: ExperimentRecord, warnings: list[ExperimentWarning]
) -> list[str]:
    codes = {warning.code for warning in warnings}
    if experiment.decisions.model_in_use != "linear":
        codes.discard("poor_fit")
    changes = select(events.c.data["caveat"].as_string()).where(
        events.c.experiment_id == experiment.id, events.c.type == "changed"
    )
    codes.update(connection.scalars(changes))
    return [code for code in CAVEATS if code in codes]
