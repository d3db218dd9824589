"""Turns the statistics' outlook, in visitors, into what is left of it now, and into dates."""

import math
from typing import Any

from backend.results.schemas import CountRange, Ending, Forecast, TimeRange
from backend.schemas.base import as_time
from backend.storage.records import ExperimentRecord
from linbai.algorithm import Outlook

PACE_PHASES = 10  # the pace of traffic is measured over this many phases


def stored_forecast(
    experiment: ExperimentRecord,
    outlook: Outlook,
    pace_since: tuple[float, int],
    started_at: float | None,
) -> dict[str, Any] | None:
    """The range of `issued` at the close, and the (time, issued) to measure the pace from."""
    if outlook.visitors is None or started_at is None or not experiment.progress.answered:
        return None
    low, high = (experiment.progress.issued + int(more) for more in outlook.visitors)
    return {
        "low": low,
        "high": high,
        "pace_at": pace_since[0],
        "pace_issued": pace_since[1],
        "not_before": started_at + (experiment.settings.min_duration_seconds or 0),
        "chance": outlook.chance_of_closing,
        "epsilon": outlook.resolvable_epsilon,
    }


def current_forecast(experiment: ExperimentRecord, now: float) -> Forecast | None:
    settings, progress = experiment.settings, experiment.progress
    stored = experiment.decisions.forecast
    if stored is None or experiment.result:
        return None
    served, elapsed = progress.issued - stored["pace_issued"], now - stored["pace_at"]
    has_pace = experiment.decisions.status == "running" and served > 0 and elapsed > 0
    pace = served / elapsed if has_pace else 0
    slots = progress.slots_per_suggestion
    most = ((settings.max_suggestions or math.inf) - progress.served) * slots
    if pace and settings.ends_at is not None:
        most = min(most, (settings.ends_at - now) * pace)
    # Where rewards go missing, the last phase settles only once its window has passed.
    waits = (
        progress.expired or settings.combine != "first" or not experiment.decisions.settled_phases
    )
    window = settings.window_seconds if waits else 0
    to_minimum = stored.get("not_before", now) - now
    least = (to_minimum + window) * pace if to_minimum > 0 else 0
    needed = [max(stored[end] - progress.issued, least) for end in ("low", "high")]
    low, high = (int(max(0, min(count, most)) / slots + 1e-6) for count in needed)
    too_short = to_minimum > 0 and to_minimum * pace > most

    def closing_time(count: float) -> float:
        if last := current_ending(experiment, now):
            return max(last.until.timestamp(), now)
        return now + min(count / pace, max(most, 0) / pace + window)

    return Forecast(
        suggestions_remaining=CountRange(low=low, high=high),
        closes_at=TimeRange(
            low=as_time(closing_time(needed[0])), high=as_time(closing_time(needed[1]))
        )
        if pace
        else None,
        chance_of_closing=0 if too_short else stored.get("chance"),
        resolvable_epsilon=stored.get("epsilon"),
    )


def current_ending(experiment: ExperimentRecord, now: float) -> Ending | None:
    progress, limit = experiment.progress, experiment.limit_reached(now)
    if limit is None or experiment.result:
        return None
    pending, last = progress.served - progress.resolved, progress.last_issued_at
    until = last + experiment.settings.window_seconds if pending and last else now
    return Ending(reason=limit, pending=pending, until=as_time(until))
