"""Warnings about an experiment's traffic. The statistics add their own, as notices."""

from typing import Any

import numpy as np
from scipy.special import chdtrc

from backend.results.schemas import ExperimentWarning
from backend.storage.experiments import ExperimentRow, limit_reached
from linbai.arrays import IntArray

STALLED_SECONDS = 30
_SILENT_EXPIRED = 20
_SILENT_ISSUED, _SILENT_SECONDS = 100, 300
_IDLE_SECONDS, _IDLE_GAPS = 12 * 3600, 20  # longer than a night, and than its usual gaps
_FEW_REWARDS = 10
_LATE_SHARE = 0.1
_UNEVEN_P = 1e-4  # strict, because it is tested again at every step


def current_warnings(experiment: ExperimentRow, now: float) -> list[ExperimentWarning]:
    """Those that the last step stored, and those that a worker which is not running cannot."""
    found = [ExperimentWarning(**stored) for stored in experiment.warnings]
    found += traffic_warnings(experiment, now) + _stopped_traffic(experiment, now)
    return found + worker_trouble(experiment, now)


def traffic_warnings(experiment: ExperimentRow, now: float) -> list[ExperimentWarning]:
    return _silence(experiment, now) + feed_warnings(experiment)


def feed_warnings(experiment: ExperimentRow | Any) -> list[ExperimentWarning]:
    """Signs that rewards were earned and not counted."""
    rewarded, late, found = experiment.rewarded, experiment.late, []
    if rewarded and late >= max(_FEW_REWARDS, _LATE_SHARE * (rewarded + late)):
        detail = (
            f"{late:,} of {rewarded + late:,} rewards came after the reward window, and were not "
            "counted. That favours arms whose rewards come quickly; a longer window would not."
        )
        found.append(ExperimentWarning(code="late_rewards", detail=detail))
    if experiment.winner is not None and 0 < rewarded < min(_FEW_REWARDS, experiment.expired):
        detail = (
            f"Only {rewarded:,} of {rewarded + experiment.expired:,} suggestions got a reward. "
            "Check that the site or the webhook source sent them all."
        )
        found.append(ExperimentWarning(code="few_rewards", detail=detail))
    return found


def _silence(experiment: ExperimentRow, now: float) -> list[ExperimentWarning]:
    if experiment.rewarded:
        return []
    waited = experiment.issued >= _SILENT_ISSUED and now - experiment.created_at >= _SILENT_SECONDS
    if not (waited or experiment.expired >= _SILENT_EXPIRED):
        return []
    advice = (
        f"{experiment.late:,} came after the reward window, which may be too short."
        if experiment.late
        else "Check that the site or the webhook source sends them."
    )
    detail = f"{experiment.issued:,} suggestions were served and no reward has been counted. "
    return [ExperimentWarning(code="no_rewards", detail=detail + advice)]


def _stopped_traffic(experiment: ExperimentRow, now: float) -> list[ExperimentWarning]:
    last = experiment.last_issued_at
    if last is None or experiment.status != "running" or limit_reached(experiment, now):
        return []
    usual_gap = (last - experiment.created_at) / experiment.issued
    if now - last < max(_IDLE_SECONDS, _IDLE_GAPS * usual_gap):
        return []
    detail = (
        f"No suggestion has been counted for {(now - last) / 3600:,.0f} hours. "
        "Check that the site still asks for them."
    )
    return [ExperimentWarning(code="traffic_stopped", detail=detail)]


def worker_trouble(experiment: ExperimentRow, now: float) -> list[ExperimentWarning]:
    if experiment.failures:
        return [STEP_FAILING]
    if experiment.due_at is not None and now - experiment.due_at > STALLED_SECONDS:
        detail = (
            f"No worker has updated this experiment for {now - experiment.due_at:,.0f} seconds. "
            "Rewards are being stored, and will count once a worker runs."
        )
        return [ExperimentWarning(code="worker_stalled", detail=detail)]
    return []


STEP_FAILING = ExperimentWarning(
    code="step_failing",
    detail="The worker keeps failing to update this experiment; its log has the error. "
    "Rewards are being stored, and the update is retried.",
)


def uneven_response(rewarded: IntArray, expired: IntArray) -> list[ExperimentWarning]:
    """Under `drop`: a chi-square test that all arms get a reward equally often."""
    resolved = rewarded + expired
    if not rewarded.any() or not expired.any():
        return []
    overall = rewarded.sum() / resolved.sum()
    judged = resolved * min(overall, 1 - overall) >= 5  # where the chi-square law applies
    if judged.sum() < 2:
        return []
    rates, counts = rewarded[judged] / resolved[judged], resolved[judged]
    pooled = np.average(rates, weights=counts)
    if not 0 < pooled < 1:
        return []
    statistic = np.sum(counts * (rates - pooled) ** 2) / (pooled * (1 - pooled))
    if chdtrc(len(rates) - 1, statistic) >= _UNEVEN_P:
        return []
    detail = (
        f"Arms differ in how often they get a reward at all, from {rates.min():.0%} to "
        f"{rates.max():.0%}. Missing rewards are left out, so the winner is the best among "
        'visitors who respond. If no reward means no value, use missing: "zero".'
    )
    return [ExperimentWarning(code="uneven_response", detail=detail)]
