"""What a reward's value counts as: its measure, its currency and its range."""

from backend.errors import Invalid
from backend.storage.records import ExperimentSettings
from backend.traffic.schemas import Reward


class NoRate(Invalid):
    """The sender is not at fault, and a real order is at stake, so this also warns."""


def measure_of(settings: ExperimentSettings, key: str | None) -> int:
    """0 for the reward, and n for the n-th metric."""
    if key is None:
        return 0
    keys = [metric["key"] for metric in settings.metrics or ()]
    if key not in keys:
        known = f"its metrics are {', '.join(keys)}" if keys else "it has none"
        raise Invalid(f"the experiment has no metric {key!r}; {known}", "metric")
    return keys.index(key) + 1


def checked_value(settings: ExperimentSettings, reward: Reward) -> float:
    """In the experiment's currency. A part of a sum is not clipped: only the total is."""
    kind, low, high = settings.reward_type, settings.reward_min, settings.reward_max
    missing, value, summed = settings.missing, reward.value, settings.combine == "sum"
    clip = settings.clip
    if reward.metric is not None:
        metric = settings.measure(measure_of(settings, reward.metric))
        kind, low, high, missing = metric.type, metric.min, metric.max, metric.missing or missing
        clip = clip or metric.clip
    if summed and reward.event_id is None:
        raise Invalid("is needed where rewards are summed, so that a retry counts once", "event_id")
    if reward.refund and not summed:
        raise Invalid(_NEEDS_SUM, "refund")
    if kind == "binary":
        if value not in ((-1, 0, 1) if summed else (0, 1)):
            raise Invalid(f"must be 0 or 1 for a binary reward, not {value:.15g}", "value")
        return value
    if value:  # a free order needs no rate
        value *= _rate(settings, reward.currency)
    if summed or low is None or high is None or low <= value <= high:
        return value
    if not clip:
        raise Invalid(f"must be between {low:.15g} and {high:.15g}, not {value:.15g}", "value")
    is_revenue = low == 0 and (missing == "zero" or settings.currency or reward.currency)
    if value < 0 and is_revenue:
        raise Invalid(f"is negative ({value:.15g}). {_NEEDS_SUM}", "value")
    return min(max(value, low), high)


_NEEDS_SUM = 'Refunds need an experiment whose reward has combine: "sum"'


def _rate(settings: ExperimentSettings, currency: str | None) -> float:
    if currency is None or settings.currency in (None, currency):
        return 1
    if rate := (settings.rates or {}).get(currency):
        return rate
    raise NoRate(
        f"the experiment has no rate from {currency} to {settings.currency}; send this reward "
        f"again in {settings.currency}",
        "currency",
    )
