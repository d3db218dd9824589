"""When an experiment should end, and what it is waiting for, in words."""

from dataclasses import dataclass
from datetime import datetime

from backend.results.schemas import Experiment
from backend.web.dashboard.formats import duration, duration_range, plural, roughly


@dataclass(frozen=True)
class Ending:
    when: str
    detail: str


def ending_of(experiment: Experiment, now: datetime) -> Ending:
    """For an experiment that is still open."""
    if experiment.status == "draft":
        return Ending("Not started", "")
    if last := experiment.ending:
        left = (last.until - now).total_seconds()
        when = f"Within {duration(max(left, 60))}"
        return Ending(when, f"Its {last.reason} is reached")
    forecast = experiment.forecast
    if forecast is None:
        return Ending("Not known yet", "Needs more rewards")
    remaining = forecast.suggestions_remaining
    low, high = roughly(remaining.low), roughly(remaining.high)
    detail = f"{high if low == high else f'{low} to {high}'} more suggestions"
    if forecast.closes_at is None:
        return Ending("On hold" if experiment.status == "paused" else "Not known yet", detail)
    soonest, latest = (
        (moment - now).total_seconds()
        for moment in (forecast.closes_at.low, forecast.closes_at.high)
    )
    if latest < 60:
        return Ending("Within a minute", detail)
    if soonest < 60:
        return Ending(f"Within {duration(latest)}", detail)
    return Ending(f"In {duration_range(soonest, latest)}", detail)


def waiting_for(experiment: Experiment, now: datetime) -> str:
    """For an experiment that is still open."""
    waiting = experiment.waiting_on
    if last := experiment.ending:
        if not last.pending:
            return "The worker, to close it."
        return f"Rewards for its last {plural(last.pending, 'suggestion')}, or their window's end."
    if experiment.status == "paused":
        return "Someone to resume it. Rewards for earlier suggestions still count."
    if not experiment.counts.issued:
        return "The first visitor."
    if experiment.held_by == "min_duration":
        return "The end of the minimum duration."
    if waiting and waiting.pending:
        left = (waiting.until - now).total_seconds()
        if experiment.reward.combine != "first":
            when = f"in {duration(left)}" if left > 0 else "now"
            return (
                f"The window of phase {waiting.phase:,} to end, {when}. Its rewards are then final."
            )
        latest = f"in {duration(left)} at the latest" if left > 0 else "now"
        return (
            f"Rewards for {plural(waiting.pending, 'suggestion')} of phase {waiting.phase:,}. Arms "
            f"are judged once those arrive or their window ends, which is {latest}."
        )
    if waiting:
        return f"The worker, to settle phase {waiting.phase:,}."
    if experiment.arms_active == 1 and not experiment.held_by:
        return "More visitors, to check that the features have not misjudged a discarded arm."
    return "More visitors."
