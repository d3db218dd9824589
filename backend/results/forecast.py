"""Turns the statistics' forecast, in rewards, into suggestions and dates."""

import math

from backend.results.schemas import CountRange, Forecast, TimeRange
from backend.schemas.base import as_time
from backend.storage.records import ExperimentRecord

PACE_PHASES = 10  # the pace of traffic is measured over this many phases


def stored_forecast(
    experiment: ExperimentRecord,
    rewards: tuple[int, int] | None,
    settled_suggestions: int,
    pace_since: tuple[float, int],
) -> dict[str, float] | None:
    """The range of `issued` at the close, and the (time, issued) to measure the pace from."""
    progress = experiment.progress
    observed = experiment.settings.observations(progress.rewarded, progress.expired)
    if rewards is None or not observed:
        return None
    low, high = (settled_suggestions + math.ceil(n * progress.resolved / observed) for n in rewards)
    return {"low": low, "high": high, "pace_at": pace_since[0], "pace_issued": pace_since[1]}


def current_forecast(experiment: ExperimentRecord, now: float) -> Forecast | None:
    stored = experiment.decisions.forecast
    if stored is None or experiment.decisions.status == "closed":
        return None
    served, elapsed = experiment.progress.issued - stored["pace_issued"], now - stored["pace_at"]
    has_pace = experiment.decisions.status == "running" and served > 0 and elapsed > 0
    most = (experiment.settings.max_suggestions or math.inf) - experiment.progress.issued
    if has_pace and experiment.settings.ends_at is not None:
        most = min(most, (experiment.settings.ends_at - now) * served / elapsed)
    low, high = (
        int(max(0, min(stored[end] - experiment.progress.issued, most))) for end in ("low", "high")
    )
    # Where rewards go missing, the last phase settles only once its window has passed.
    settling = experiment.settings.window_seconds if experiment.progress.expired else 0

    def closing_time(remaining: int) -> float:
        return float(now + remaining * elapsed / served + settling)

    return Forecast(
        suggestions_remaining=CountRange(low=low, high=high),
        closes_at=TimeRange(low=as_time(closing_time(low)), high=as_time(closing_time(high)))
        if has_pace
        else None,
    )
