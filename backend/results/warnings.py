"""Warnings about an experiment's traffic. The statistics add their own, as notices."""

import numpy as np
from scipy.special import chdtrc
from sqlalchemy import Connection, Double, cast, select

from backend.results.claim import CAVEATS, joined
from backend.results.schemas import ExperimentWarning
from backend.storage.records import Claim, ExperimentRecord, Progress, advised_arms
from backend.storage.tables import arms
from linbai.arrays import IntArray

STALLED_SECONDS = 30
_SILENT_EXPIRED = 20
_SILENT_ISSUED, _SILENT_SECONDS = 100, 300
_IDLE_SECONDS, _IDLE_GAPS = 12 * 3600, 20  # longer than a night, and than its usual gaps
_FEW_REWARDS = 10
_LATE_SHARE = 0.1
_HIDDEN_SLOTS, _HIDDEN_SHARE = 20, 0.1
_UNEVEN_P = 1e-4  # strict, because it is tested again at every step


def current_warnings(experiment: ExperimentRecord, now: float) -> list[ExperimentWarning]:
    """Those that the last step stored, and those that a worker which is not running cannot."""
    return (
        findings(experiment, now)
        + _stopped_traffic(experiment, now)
        + worker_trouble(experiment, now)
    )


def findings(experiment: ExperimentRecord, now: float) -> list[ExperimentWarning]:
    """The warnings that bear on the result. After the close, late rewards add none."""
    found = [ExperimentWarning(**stored) for stored in experiment.decisions.warnings]
    found += _silence(experiment, now) + _rejection(experiment.progress)
    found += _mixed_currencies(experiment.progress) + _placeholders(experiment.progress)
    found += _suspect(experiment) + _mixed_slates(experiment.progress)
    if experiment.result is None:
        return found + late_rewards(experiment.progress)
    found += _outgrown(experiment.result)
    shown = {warning.code for warning in found}
    unexplained = [code for code in experiment.result.caveats if code not in shown]
    return found + [ExperimentWarning(code=code, detail=CAVEATS[code][1]) for code in unexplained]


def _outgrown(claim: Claim) -> list[ExperimentWarning]:
    away, count = joined(claim.unavailable_winners), claim.untested
    details = {
        "winner_unavailable": away and f"Unavailable, and so not being served: {away}.",
        "arms_untested": count
        and f"The result does not cover {count:,} of the arms now on offer. "
        "Reopen the experiment to test them.",
    }
    return [
        ExperimentWarning(code=code, detail=str(text)) for code, text in details.items() if text
    ]


def late_rewards(progress: Progress) -> list[ExperimentWarning]:
    late = progress.late + progress.late_events
    sent = progress.answered + late
    if not progress.answered or late < max(_FEW_REWARDS, _LATE_SHARE * sent):
        return []
    detail = (
        f"{late:,} of {sent:,} rewards came after the reward window, and were not "
        "counted. That favours arms whose rewards come quickly; a longer window would not."
    )
    return [ExperimentWarning(code="late_rewards", detail=detail)]


def few_rewards(progress: Progress) -> list[ExperimentWarning]:
    if not 0 < progress.rewarded < min(_FEW_REWARDS, progress.expired):
        return []
    detail = (
        f"Only {progress.rewarded:,} of {progress.resolved:,} suggestions got a reward. "
        "Check that the site or the webhook source sent them all."
    )
    return [ExperimentWarning(code="few_rewards", detail=detail)]


def _rejection(progress: Progress) -> list[ExperimentWarning]:
    """A sender is told of no refusal, and losing just the large orders favours the wrong arm."""
    if progress.rejection is None:
        return []
    detail = (
        f"A reward was refused ({progress.rejection}). Unless it is "
        "sent again within its window, its suggestion counts as having none, which can favour the "
        "wrong arm. Check the source's deliveries and mapping; for large orders, create the "
        "experiment with clip: true."
    )
    return [ExperimentWarning(code="rewards_rejected", detail=detail)]


def _mixed_currencies(progress: Progress) -> list[ExperimentWarning]:
    seen = (progress.currencies or "").split()
    if len(seen) < 2:
        return []
    detail = (
        f"Amounts in {', '.join(seen)} are being added as if they were one currency. Create an "
        "experiment with reward.currency and reward.rates."
    )
    return [ExperimentWarning(code="mixed_currencies", detail=detail)]


def _mixed_slates(progress: Progress) -> list[ExperimentWarning]:
    """Repeats are dropped from a slate, so an arm with much traffic is seen more in short ones."""
    beside_singles = (progress.slate_size or 0) > 1 and progress.served > progress.slate_places
    if progress.slate_size != 0 and not beside_singles:
        return []
    return [ExperimentWarning(code="mixed_slates", detail=CAVEATS["mixed_slates"][1])]


def _placeholders(progress: Progress) -> list[ExperimentWarning]:
    if not progress.placeholder_users:
        return []
    detail = (
        f'{progress.placeholder_users:,} requests had a user_id such as "undefined" or "null", '
        "which is a bug in the site. Each was served as a new, anonymous visitor, and rewards by "
        "such an id are ignored."
    )
    return [ExperimentWarning(code="placeholder_user_ids", detail=detail)]


def _suspect(experiment: ExperimentRecord) -> list[ExperimentWarning]:
    advice, suspects = experiment.decisions.advice, experiment.decisions.suspects or ()
    if set(advised_arms(advice)).isdisjoint(suspects):
        return []
    return [ExperimentWarning(code="guardrail_at_risk", detail=CAVEATS["guardrail_at_risk"][1])]


def _silence(experiment: ExperimentRecord, now: float) -> list[ExperimentWarning]:
    progress = experiment.progress
    if progress.answered:
        return []
    waited = progress.served >= _SILENT_ISSUED and now - experiment.started_at >= _SILENT_SECONDS
    if not (waited or progress.expired >= _SILENT_EXPIRED):
        return []
    advice = (
        f"{progress.late:,} came after the reward window, which may be too short."
        if progress.late
        else "Check that the site or the webhook source sends them."
    )
    detail = f"{progress.served:,} suggestions were served and no reward has been counted. "
    return [ExperimentWarning(code="no_rewards", detail=detail + advice)]


def _stopped_traffic(experiment: ExperimentRecord, now: float) -> list[ExperimentWarning]:
    progress, status = experiment.progress, experiment.decisions.status
    last = progress.last_issued_at
    is_wanted = status == "running" and experiment.settings.traffic_share > 0
    if last is None or not is_wanted or experiment.limit_reached(now):
        return []
    usual_gap = (last - experiment.started_at) / progress.served
    if now - last < max(_IDLE_SECONDS, _IDLE_GAPS * usual_gap):
        return []
    detail = (
        f"No suggestion has been counted for {(now - last) / 3600:,.0f} hours. "
        "Check that the site still asks for them."
    )
    return [ExperimentWarning(code="traffic_stopped", detail=detail)]


def worker_trouble(experiment: ExperimentRecord, now: float) -> list[ExperimentWarning]:
    if experiment.work.failures:
        return [STEP_FAILING]
    if experiment.work.due_at is not None and now - experiment.work.due_at > STALLED_SECONDS:
        waited = now - experiment.work.due_at
        detail = (
            f"No worker has updated this experiment for {waited:,.0f} seconds. "
            "Rewards are being stored, and will count once a worker runs."
        )
        return [ExperimentWarning(code="worker_stalled", detail=detail)]
    return []


STEP_FAILING = ExperimentWarning(
    code="step_failing",
    detail="The worker keeps failing to update this experiment; its log has the error. "
    "Rewards are being stored, and the update is retried.",
)


def uneven_exclusions(connection: Connection, experiment_id: int) -> list[ExperimentWarning]:
    share = cast(arms.c.excluded, Double) / (arms.c.excluded + arms.c.served)
    hidden = connection.execute(
        select(arms.c.name, share)
        .where(
            arms.c.experiment_id == experiment_id,
            arms.c.status != "withdrawn",
            arms.c.excluded >= _HIDDEN_SLOTS,
            arms.c.excluded >= _HIDDEN_SHARE * cast(arms.c.excluded + arms.c.served, Double),
        )
        .order_by(share.desc(), arms.c.position)
    ).all()
    if not hidden:
        return []
    name, most = hidden[0]
    others = f", and {len(hidden) - 1:,} more from {_HIDDEN_SHARE:.0%} or more" * (len(hidden) > 1)
    detail = (
        f"{name} is hidden from {most:.0%} of its visitors{others}. An arm is measured only on "
        "those who may see it, so arms are being compared on different people."
    )
    return [ExperimentWarning(code="uneven_exclusions", detail=detail)]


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
