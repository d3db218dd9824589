"""Changes which arms are on offer. Unlike a withdrawal, this keeps the evidence."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from backend.errors import Conflict, Invalid
from backend.experiments.closing import end_open_phase, mark_switched
from backend.experiments.events import record_event
from backend.experiments.evidence import adopt_state, load_state, replay_point, store_state
from backend.experiments.growth import Growth, store_growth
from backend.experiments.standing import store_standing, with_default_arm
from backend.storage import bulk
from backend.storage.arms import read_off_offer
from backend.storage.experiments import decide
from backend.storage.records import Claim, ExperimentRecord
from backend.storage.tables import arms
from linbai.algorithm import Algorithm
from linbai.errors import InputError


def require_changeable(algorithm: Algorithm[Any]) -> None:
    try:
        algorithm.check_changes()
    except InputError as error:
        raise Invalid(str(error), error.field) from error


def change_offer(
    connection: Connection,
    experiment: ExperimentRecord,
    algorithm: Algorithm[Any],
    available: Mapping[int, bool],
    now: float,
    growth: Growth | None = None,
) -> None:
    """For a locked experiment. `available` holds, by position, only what changes. It may close."""
    require_changeable(algorithm)
    experiment = end_open_phase(connection, experiment, now, by_hand=False)
    if experiment.settings.metrics and not all(available.values()):
        mark_switched(connection, experiment, experiment.decisions.watched_phases, now, "switched")
    state, facts = load_state(connection, experiment, algorithm), dict[str, Any]()
    if growth:
        experiment, algorithm = store_growth(connection, experiment, growth), growth.algorithm
        state = algorithm.add_arms(state)
        facts = {
            "arms_total": experiment.settings.arms_total,
            "columns": growth.width,
            "columns_before": growth.width_before,
        }
    rows = [(value, experiment.id, arm) for arm, value in available.items()]
    bulk.assign(connection, arms, ("available",), ("experiment_id", "position"), rows)
    gone = read_off_offer(connection, experiment.id)
    if len(gone) == experiment.settings.arms_total:
        raise Conflict("would leave no arm available, and the site needs one to show", "arms")
    if available:
        state = algorithm.set_available(state, dict(available), experiment.progress.phase + 1)
    record_event(
        connection,
        experiment.id,
        now,
        "catalog_changed",
        added=len(growth.arms) if growth else 0,
        available=[arm for arm, value in available.items() if value],
        unavailable=[arm for arm, value in available.items() if not value],
        **facts,
        **replay_point(experiment),
    )
    if experiment.result is None:
        # The advice was about other arms. The next step gives it anew.
        unadvised = replace(experiment.decisions, advice=None)
        adopt_state(connection, replace(experiment, decisions=unadvised), algorithm, state, now)
        return

    # The result stands. Only what is served, and what the result is said to cover, can change.
    store_state(connection, experiment, algorithm, state)
    counted = store_standing(connection, experiment, algorithm.standing(state))
    decisions = replace(
        experiment.decisions,
        arms_active=counted.arms_active,
        arms_unavailable=counted.arms_unavailable,
    )
    claim = with_gaps(experiment, experiment.result, gone)
    decide(connection, experiment, with_default_arm(connection, experiment, decisions, now), claim)


def with_gaps(experiment: ExperimentRecord, claim: Claim, gone: set[int]) -> Claim:
    """The claim, with how far today's catalog differs from the one that it is about."""
    settings = experiment.settings
    if settings.segments:
        return claim  # each segment has its own
    added = range(
        claim.arms_total or settings.arms_total - settings.arms_added, settings.arms_total
    )
    winners = zip(experiment.decisions.leading, claim.arm_names, strict=False)
    gaps = {
        "untested": len({*claim.unavailable, *added} - gone),
        "unavailable_winners": [name for arm, name in winners if arm in gone],
    }
    return claim.model_copy(update=gaps)
