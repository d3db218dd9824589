"""Before launch: how fine a tolerance the traffic that the form describes can resolve."""

from dataclasses import dataclass
from datetime import datetime

from backend.errors import Invalid
from backend.results.numbers import rounded_up
from backend.web.dashboard.experiment_form import budget_of, delta_of, end_of
from backend.web.dashboard.launch_form import traffic_share_of
from backend.web.dashboard.rendering import now
from backend.web.dashboard.reward_form import Form
from backend.web.dashboard.typed_numbers import typed_count, typed_number
from linbai.resolution import resolvable_epsilon

_NOISE_FIELD = {"clicks": "base_rate", "other": "sigma"}


@dataclass(frozen=True)
class Reach:
    """`epsilon` is as the form takes it, and None if the visitors are too few to resolve any."""

    arms: int
    visitors: int
    epsilon: float | None
    share_of_rate: float | None


def reach_of(form: Form) -> Reach | Invalid | None:
    """None until there is enough to go on. A bad field here does not keep Start from working."""
    noise = _NOISE_FIELD.get(form["kind"], "spread")
    if not all(form[field].strip() for field in ("arm_count", "daily_visitors", noise)):
        return None
    try:
        return _reach(form, noise)
    except Invalid as error:
        return error


def _reach(form: Form, noise: str) -> Reach:
    arms, visitors, delta = typed_count(form, "arm_count"), _visitors(form), delta_of(form)
    if noise != "base_rate":
        sigma = float(typed_number(form, noise, "a number above 0", lambda n: n > 0))
        epsilon = resolvable_epsilon(arms, visitors, sigma=sigma, delta=delta)
        return Reach(arms, visitors, epsilon and rounded_up(epsilon), None)
    wanted = "a number above 0 and below 100"
    rate = float(typed_number(form, noise, wanted, lambda n: 0 < n < 100, percent=True)) / 100
    epsilon = resolvable_epsilon(arms, visitors, base_rate=rate, delta=delta)
    if epsilon is None or (points := rounded_up(100 * epsilon)) >= 100:
        return Reach(arms, visitors, None, None)
    return Reach(arms, visitors, points, points / 100 / rate)


def _visitors(form: Form) -> int:
    """Those who enter in the days given, unless the budget or the last day comes sooner."""
    daily, days = typed_count(form, "daily_visitors"), float(typed_count(form, "days"))
    if end := end_of(form):
        days = min(days, (datetime.fromisoformat(end) - now()).total_seconds() / 86_400)
    visitors = max(round(daily * days * traffic_share_of(form)), 0)
    return min(visitors, budget_of(form) or visitors)
