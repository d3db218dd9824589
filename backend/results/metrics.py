"""One arm's metrics, from the figures that the worker stored."""

import math

import numpy as np

from backend.results.numbers import tolerance
from backend.results.schemas import ArmMetric, Interval, Lift
from backend.schemas.terms import GuardrailSettings, GuardrailStatus
from backend.storage.records import ExperimentSettings
from linbai.arrays import FloatArray
from linbai.metrics.figures import LEVEL, Figures

PREFIX = "metric_"  # of their arrays in a report


def describe_metrics(
    settings: ExperimentSettings, report: dict[str, FloatArray], arm: int
) -> dict[str, ArmMetric]:
    described = {}
    for row, metric in enumerate(settings.metrics or ()):
        own = {
            name: float(report[PREFIX + name][row, arm]) if PREFIX + name in report else math.nan
            for name in Figures._fields
        }
        gap, error, seen = own["difference"], own["difference_error"], own["observations"] > 0
        guarded = metric["guardrail"] and arm != settings.control
        described[metric["key"]] = ArmMetric(
            observations=int(own["observations"]) if seen else 0,
            mean=own["mean"] if seen else None,
            interval=Interval(low=own["low"], high=own["high"], level=LEVEL) if seen else None,
            difference=None
            if math.isnan(gap)
            else Lift(estimate=gap, low=gap - error, high=gap + error, level=LEVEL),
            guardrail=_status(own) if guarded else None,
        )
    return described


def breaches(settings: ExperimentSettings, report: dict[str, FloatArray]) -> dict[int, str]:
    """By arm, a metric whose guardrail it broke."""
    broken = np.argwhere(report.get(PREFIX + "breached", np.empty((0, 0))))
    return {int(arm): settings.metric_list[row].key for row, arm in broken}


def bound_of(rule: GuardrailSettings, is_rate: bool, currency: str | None) -> str:
    """What a guardrail asks of an arm, in words."""
    worse, side = ("lower", "below") if rule.direction == "higher" else ("higher", "above")
    if not rule.margin:
        return f"no {worse} than the control's"
    return f"at most {tolerance(rule.margin, is_rate, currency)} {side} the control's"


def _status(own: dict[str, float]) -> GuardrailStatus:
    if own["breached"] == 1:
        return "breached"
    return "at_risk" if own["suspect"] == 1 else "kept" if own["kept"] == 1 else "not_shown"
