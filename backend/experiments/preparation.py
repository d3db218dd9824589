"""Checks a new experiment, and solves its first design. Call it outside any transaction."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

from slugify import slugify

from backend.errors import Invalid
from backend.experiments.checkpoints import Checkpoint, checkpoint_of
from backend.experiments.schemas import NewArm, NewExperiment
from backend.schemas.terms import MetricSettings, Missing, ModelName, RewardSettings
from backend.storage.methods import Method
from backend.storage.records import ExperimentSettings
from linbai.encoding import Encoded, encode
from linbai.errors import InputError
from linbai.metrics import Metric
from linbai.priors import Priors
from linbai.problem import METHOD_VERSION, PAPER_ALGORITHMS
from linbai.situation import Situation

_GUARDED_CONTROL_SHARE = 0.2  # a guardrail compares with the control, even once that is discarded


class Prepared(NamedTuple):
    settings: ExperimentSettings
    encoded: Encoded
    dimension: int
    checkpoint: Checkpoint
    chosen_arm: int | None = None
    draft: dict[str, Any] | None = None  # what a later change starts from


def positions_of(arms: Sequence[NewArm]) -> dict[str, int]:
    """By id, which must not repeat."""
    positions: dict[str, int] = {}
    for position, arm in enumerate(arms):
        if positions.setdefault(arm.id, position) != position:
            raise Invalid(f"{arm.id!r} repeats arms.{positions[arm.id]}.id", f"arms.{position}.id")
    return positions


def prepare(new: NewExperiment, now: float) -> Prepared:
    settings = _settings(new, now)
    try:
        encoded = encode([arm.features for arm in new.arms])
        priors = Priors.of([arm.prior.model_dump() if arm.prior else None for arm in new.arms])
        algorithm = Method(settings, encoded.matrix, priors).algorithm
        state = algorithm.start()
        if away := unavailable_in(new):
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
    return Prepared(settings, encoded, int(algorithm.dimension), checkpoint)


def unavailable_in(new: NewExperiment) -> list[int]:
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


def as_draft(new: NewExperiment, settings: ExperimentSettings) -> dict[str, Any]:
    """As it was sent, so that defaults follow a later change. The slug and the seed stay."""
    body = new.model_dump(mode="json", exclude={"draft"})
    for arm in body["arms"]:
        if arm["prior"] == (body["priors"] or {}).get(arm["id"]):
            arm["prior"] = None  # it was handed out
    return body | {"slug": settings.slug, "seed": settings.seed, "default_arm_id": None}
