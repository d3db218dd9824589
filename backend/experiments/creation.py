"""Creates an experiment. The first design is solved here, outside any transaction."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple, cast

import numpy as np
from slugify import slugify
from sqlalchemy import Connection, insert, select
from sqlalchemy.exc import IntegrityError

from backend.errors import Conflict, Invalid
from backend.experiments.checkpoints import Checkpoint, checkpoint_of, worded_notices
from backend.experiments.closing import close
from backend.experiments.events import record_event
from backend.experiments.evidence import replay_point
from backend.experiments.growth import insert_arms
from backend.experiments.schemas import NewArm, NewExperiment
from backend.experiments.segments import follow_segments
from backend.experiments.standing import store_standing, with_default_arm
from backend.results.experiments import get_experiment
from backend.results.least_squares import moments_of
from backend.results.schemas import Experiment
from backend.schemas.base import MAX_INTEGER
from backend.schemas.terms import MetricSettings, Missing, ModelName, RewardSettings
from backend.service import Service
from backend.storage import bulk, tables
from backend.storage.arrays import pack
from backend.storage.experiments import ID_PREFIX, decide, find
from backend.storage.idempotency import CREATION, Receipt, Receipts, fingerprint_of
from backend.storage.methods import Method
from backend.storage.records import ExperimentSettings
from backend.storage.segments import hidden_name
from linbai.encoding import Encoded, encode
from linbai.errors import InputError
from linbai.metrics import Metric
from linbai.priors import Priors
from linbai.problem import METHOD_VERSION, PAPER_ALGORITHMS
from linbai.situation import Situation

_ATTEMPTS = 3
_GUARDED_CONTROL_SHARE = 0.2  # a guardrail compares with the control, even once that is discarded


class _Prepared(NamedTuple):
    settings: ExperimentSettings
    encoded: Encoded
    dimension: int
    checkpoint: Checkpoint


def create_experiment(
    service: Service, new: NewExperiment, idempotency_key: str | None = None
) -> Experiment:
    fingerprint = fingerprint_of(new.model_dump(mode="json")) if idempotency_key else ""

    def earlier(receipts: Receipts) -> int | None:
        receipt = receipts.find(CREATION, idempotency_key, fingerprint) if idempotency_key else None
        return receipt.experiment_id if receipt else None

    with service.database.read() as connection:
        experiment_id = earlier(Receipts(connection))
    if experiment_id is not None:
        return get_experiment(service, experiment_id)

    prepared = _prepare(new, service.clock())
    for _ in range(_ATTEMPTS):
        try:
            with service.database.write() as connection:
                receipts, now = Receipts(connection), service.clock()
                if (experiment_id := earlier(receipts)) is None:
                    experiment_id = _insert(connection, new, prepared, now)
                    if key := idempotency_key:
                        receipts.add(Receipt(CREATION, key, experiment_id, fingerprint, None, now))
                        receipts.flush()
            return get_experiment(service, experiment_id)
        except IntegrityError:
            continue  # a concurrent request took the slug or the key; the next attempt sees which
    raise Conflict("is being taken by other requests; choose another", "slug")


def require_free_slug(connection: Connection, slug: str) -> None:
    if slug.startswith(ID_PREFIX):
        raise Invalid(f"must not start with {ID_PREFIX!r}, which marks an id", "slug")
    if _is_taken(connection, slug):
        raise Conflict(f"another experiment already has {slug!r}", "slug")


def positions_of(arms: Sequence[NewArm]) -> dict[str, int]:
    """By id, which must not repeat."""
    positions: dict[str, int] = {}
    for position, arm in enumerate(arms):
        if positions.setdefault(arm.id, position) != position:
            raise Invalid(f"{arm.id!r} repeats arms.{positions[arm.id]}.id", f"arms.{position}.id")
    return positions


def _prepare(new: NewExperiment, now: float) -> _Prepared:
    settings = _settings(new, now)
    try:
        encoded = encode([arm.features for arm in new.arms])
        priors = Priors.of([arm.prior.model_dump() if arm.prior else None for arm in new.arms])
        algorithm = Method(settings, encoded.matrix, priors).algorithm
        state = algorithm.start()
        if away := _unavailable(new):
            if new.algorithm in PAPER_ALGORITHMS:
                raise Invalid(
                    f"{new.algorithm} takes no unavailable arms. Leave them out, or give the "
                    "file's availability column another role",
                    "arms",
                )
            state = algorithm.set_available(state, dict.fromkeys(away, False), 1)
    except InputError as error:
        raise Invalid(str(error), error.field) from error
    if new.algorithm != "xy-adaptive":
        settings = replace(settings, model=cast(ModelName, algorithm.problem.resolved_model))
    if new.algorithm == "xy-adaptive-2014":
        settings = replace(settings, alpha=algorithm.problem.alpha)
    situation = Situation(budget=new.max_suggestions, may_close=new.min_duration_seconds is None)
    checkpoint = checkpoint_of(algorithm, state, situation, None)
    return _Prepared(settings, encoded, int(algorithm.dimension), checkpoint)


def _unavailable(new: NewExperiment) -> list[int]:
    return [position for position, arm in enumerate(new.arms) if not arm.available]


def _settings(new: NewExperiment, now: float) -> ExperimentSettings:
    positions = positions_of(new.arms)
    if new.control_arm_id is not None and new.control_arm_id not in positions:
        raise Invalid(f"no arm has the id {new.control_arm_id!r}", "control_arm_id")
    if new.alpha is not None and new.algorithm != "xy-adaptive-2014":
        raise Invalid("applies only to xy-adaptive-2014", "alpha")
    if new.ends_at is not None and new.ends_at.timestamp() <= now:
        raise Invalid("is in the past", "ends_at")
    if new.ends_at and now + (new.min_duration_seconds or 0) > new.ends_at.timestamp():
        raise Invalid("runs past ends_at, so no winner could be named", "min_duration_seconds")
    reward = new.reward.completed()
    metrics = _metrics(new, reward)
    guarded = new.algorithm == "xy-adaptive" and any(metric.guardrail for metric in metrics)
    return ExperimentSettings(
        name=new.name,
        slug=new.slug
        or slugify(new.name, max_length=80, replacements=[(",", " ")])
        or "experiment",
        reward_type=reward.type,
        reward_min=reward.min,
        reward_max=reward.max,
        sigma=reward.sigma,
        clip=reward.clip,
        missing=cast(Missing, reward.missing),
        window_seconds=reward.window_seconds,
        delta=new.delta,
        epsilon=new.epsilon,
        algorithm=new.algorithm,
        method_version=METHOD_VERSION,
        model=new.model,
        alpha=new.alpha,
        sticky=new.sticky,
        control=None if new.control_arm_id is None else positions[new.control_arm_id],
        seed=secrets.randbits(32) if new.seed is None else new.seed,
        max_suggestions=new.max_suggestions,
        ends_at=None if new.ends_at is None else new.ends_at.timestamp(),
        goal=new.goal,
        min_duration_seconds=new.min_duration_seconds,
        control_share=new.control_share or (_GUARDED_CONTROL_SHARE if guarded else None),
        serve_after=new.serve_after or ("recommendation" if new.goal == "earn" else "control"),
        combine=reward.combine,
        currency=reward.currency,
        rates=reward.rates,
        metrics=[metric.model_dump() for metric in metrics] or None,
        top=new.top,
        arms_total=len(new.arms),
        segments=new.segments.model_dump() if new.segments else None,
        parent_id=None,
        segment=None,
        segment_number=0,
        arms_added=0,
        public=new.public,
        traffic_share=new.traffic_share,
        retention_days=new.retention_days,
        secret=secrets.token_hex(16),
    )


def _metrics(new: NewExperiment, reward: RewardSettings) -> list[MetricSettings]:
    metrics: list[MetricSettings] = []
    for index, metric in enumerate(new.metrics):
        field = f"metrics.{index}"
        if any(metric.key == earlier.key for earlier in metrics):
            raise Invalid(f"{metric.key!r} is the key of an earlier metric", f"{field}.key")
        if metric.guardrail and new.control_arm_id is None:
            raise Invalid("needs a control_arm_id to compare with", f"{field}.guardrail")
        if metric.guardrail and new.algorithm not in ("xy-adaptive", "even"):
            raise Invalid("needs the algorithm 'xy-adaptive' or 'even'", f"{field}.guardrail")
        metrics.append(metric.completed(field, reward))
        try:
            Metric(2, metric.reward)
        except InputError as error:
            raise Invalid(str(error), field) from error
    return metrics


def _insert(connection: Connection, new: NewExperiment, prepared: _Prepared, now: float) -> int:
    settings = prepared.settings
    if new.slug is not None:
        require_free_slug(connection, new.slug)
    elif _is_taken(connection, settings.slug):
        settings = replace(settings, slug=f"{settings.slug}-{secrets.token_hex(3)}")
    public_id = ID_PREFIX + secrets.token_hex(10)
    experiment_id = _insert_row(
        connection, new, prepared._replace(settings=settings), public_id, now
    )
    if new.segments is None:
        return experiment_id
    for number, value in enumerate(new.segments.values, 1):
        own = replace(
            settings,
            slug=hidden_name(settings.slug, number),
            seed=(settings.seed + number) % (MAX_INTEGER + 1),
            segments=None,
            parent_id=experiment_id,
            segment=value,
            segment_number=number,
        )
        _insert_row(
            connection, new, prepared._replace(settings=own), hidden_name(public_id, number), now
        )
    follow_segments(connection, experiment_id, now)
    return experiment_id


def _insert_row(
    connection: Connection, new: NewExperiment, prepared: _Prepared, public_id: str, now: float
) -> int:
    settings, encoded, dimension, checkpoint = prepared
    standing, count = checkpoint.standing, len(new.arms)
    row: dict[str, Any] = vars(settings) | {
        "public_id": public_id,
        "dimension": dimension,
        "factors": new.factors,
        "created_at": now,
        "started_at": now,
        "status": "running",
        "default_arm": 0,
        "model_in_use": standing.model_in_use,
        "arms_active": count,
        "error_bound": new.delta,
        "warnings": [],
        "served_uncounted": False,
        "due_at": now,  # the first step announces the warnings, and notes the deadline
    }
    experiment_id: int = connection.execute(
        insert(tables.experiments).returning(tables.experiments.c.id), row
    ).scalar_one()
    own = {"experiment_id": experiment_id}
    insert_arms(connection, experiment_id, new.arms, 0)
    if away := _unavailable(new):
        rows = [(False, experiment_id, arm) for arm in away]
        bulk.assign(connection, tables.arms, ("available",), ("experiment_id", "position"), rows)
    connection.execute(
        insert(tables.features).values(own),
        {
            "columns": [asdict(column) for column in encoded.columns],
            "matrix": None if encoded.matrix is None else pack(matrix=encoded.matrix),
            "given": [arm.features for arm in new.arms],
        },
    )
    connection.execute(insert(tables.checkpoints).values(own), checkpoint.columns)
    empty = moments_of(encoded.matrix, np.zeros(count, np.int64), np.zeros(count))
    connection.execute(
        insert(tables.moments).values(own),
        {"observations": 0, "updated_at": now, "arrays": pack(**empty._asdict())},
    )
    experiment = find(connection, experiment_id)
    decisions = store_standing(connection, experiment, standing)
    warnings = worded_notices(connection, experiment_id, checkpoint.columns["notices"])
    decisions = with_default_arm(connection, experiment, replace(decisions, warnings=warnings), now)
    experiment = decide(connection, experiment, decisions)
    record_event(connection, experiment_id, now, "created")
    if away:
        changes = {"added": 0, "available": [], "unavailable": away, **replay_point(experiment)}
        record_event(connection, experiment_id, now, "catalog_changed", **changes)
    if standing.closed_reason:
        close(connection, experiment, standing.closed_reason, now, standing.winners)
    return experiment_id


def _is_taken(connection: Connection, slug: str) -> bool:
    holder = select(tables.experiments.c.id).where(tables.experiments.c.slug == slug)
    return connection.scalar(holder) is not None
