"""Routes that create experiments and steer them."""

from backend.catalog import MAX_CATALOG_BYTES
from backend.experiments import (
    catalog,
    changes,
    creation,
    deletion,
    drafts,
    lifecycle,
    reopening,
    withdrawals,
)
from backend.experiments.schemas import (
    CatalogChanges,
    ExperimentChange,
    Limits,
    NewArms,
    NewExperiment,
    StopRequest,
    SyncQuery,
    WholeCatalog,
    WithdrawalRequest,
)
from backend.results import experiments
from backend.results.schemas import Experiment, ExperimentQuery, SegmentQuery
from backend.results.segments import in_segment
from backend.schemas.base import Page
from backend.web.api.access import ADMIN, READ, service
from backend.web.api.blueprint import Routes
from backend.web.api.parsing import idempotency_key

blueprint = Routes("experiments")


def named(experiment: str, query: SegmentQuery) -> str | int:
    return in_segment(service(), experiment, query.segment)


@blueprint.add(
    "POST", "/experiments", ADMIN, status=201, max_bytes=MAX_CATALOG_BYTES, idempotent=True
)
def create_experiment(body: NewExperiment) -> Experiment:
    """Create an experiment, already running unless it is a draft"""
    return creation.create_experiment(service(), body, idempotency_key())


@blueprint.add("GET", "/experiments", READ)
def list_experiments(query: ExperimentQuery) -> Page[Experiment]:
    """List experiments, newest first"""
    return experiments.list_experiments(service(), query)


@blueprint.add("GET", "/experiments/<experiment>", READ)
def get_experiment(experiment: str, query: SegmentQuery) -> Experiment:
    """Read an experiment, by id or slug"""
    return experiments.get_experiment(service(), named(experiment, query))


@blueprint.add("PATCH", "/experiments/<experiment>", ADMIN, max_bytes=MAX_CATALOG_BYTES)
def change_experiment(experiment: str, body: ExperimentChange, query: SegmentQuery) -> Experiment:
    """Change labels, payloads, availability, the limits or who enters; in a draft, anything"""
    return changes.change_experiment(service(), named(experiment, query), body)


@blueprint.add("DELETE", "/experiments/<experiment>", ADMIN)
def delete_experiment(experiment: str) -> None:
    """Delete an experiment with all its data"""
    deletion.delete_experiment(service(), experiment)


@blueprint.add("POST", "/experiments/<experiment>/start", ADMIN)
def start_experiment(experiment: str) -> Experiment:
    """Start a draft. What has already started is left as it is"""
    return drafts.start(service(), experiment)


@blueprint.add("POST", "/experiments/<experiment>/pause", ADMIN)
def pause_experiment(experiment: str, query: SegmentQuery) -> Experiment:
    """Serve the fallback arm, uncounted, until resumed"""
    return lifecycle.pause(service(), named(experiment, query))


@blueprint.add("POST", "/experiments/<experiment>/resume", ADMIN)
def resume_experiment(experiment: str, query: SegmentQuery) -> Experiment:
    """Resume a paused experiment"""
    return lifecycle.resume(service(), named(experiment, query))


@blueprint.add("POST", "/experiments/<experiment>/stop", ADMIN)
def stop_experiment(experiment: str, body: StopRequest, query: SegmentQuery) -> Experiment:
    """Close an experiment with no winner"""
    return lifecycle.stop(service(), named(experiment, query), body.serve_arm_id)


@blueprint.add("POST", "/experiments/<experiment>/reopen", ADMIN)
def reopen_experiment(experiment: str, body: Limits, query: SegmentQuery) -> Experiment:
    """Go on after a budget, a deadline or a stop, or with arms that the result does not cover"""
    return reopening.reopen(service(), named(experiment, query), body)


@blueprint.add("POST", "/experiments/<experiment>/withdrawals", ADMIN)
def withdraw_arm(experiment: str, body: WithdrawalRequest, query: SegmentQuery) -> Experiment:
    """Never serve an arm again. A draft just loses it"""
    return withdrawals.withdraw(service(), named(experiment, query), body.arm_id)


@blueprint.add("POST", "/experiments/<experiment>/arms", ADMIN, max_bytes=MAX_CATALOG_BYTES)
def add_arms(experiment: str, body: NewArms) -> CatalogChanges:
    """Add arms"""
    return catalog.add_arms(service(), experiment, body)


@blueprint.add("PUT", "/experiments/<experiment>/arms", ADMIN, max_bytes=MAX_CATALOG_BYTES)
def sync_arms(experiment: str, body: WholeCatalog, query: SyncQuery) -> CatalogChanges:
    """Take today's whole catalog: add what is new, and make what is missing unavailable.

    A draft's arms are replaced.
    """
    return catalog.sync_arms(service(), experiment, body, dry_run=query.dry_run)
