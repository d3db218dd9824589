"""What is shown of a metric. These are plain 95% intervals, which decide nothing."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from linbai.arrays import BoolArray, FloatArray
from linbai.metrics.metric import Evidence, Metric
from linbai.tally import Tally

LEVEL, _Z = 0.95, 1.96
_SUSPECT = 1.645  # standard errors beyond the margin


class Figures(NamedTuple):
    """By arm; NaN is unknown. A `suspect` arm seems to break the guardrail, without proof."""

    observations: FloatArray
    mean: FloatArray
    low: FloatArray
    high: FloatArray
    difference: FloatArray
    difference_error: FloatArray  # half the interval's width
    breached: BoolArray
    kept: BoolArray
    suspect: BoolArray


def figures_of(metric: Metric, settled: Evidence, open_phases: Iterable[Tally]) -> Figures:
    """With all that is stored so far. An arm is also suspect by the open phases alone."""
    evidence, recent = settled, metric.start()
    for tally in open_phases:
        evidence, recent = metric.including(evidence, tally), metric.including(recent, tally)
    setting, count = metric.setting, np.where(evidence.count > 0, evidence.count, np.nan)
    mean = evidence.total / count
    if setting.bounded:
        # Agresti and Coull: as if two more values had come at each end of the range.
        ends = np.array([[setting.low], [setting.high]])
        centre = (evidence.total + 2 * ends.sum()) / (count + 4)
        added = count * (mean - centre) ** 2 + 2 * ((ends - centre) ** 2).sum(axis=0)
        error = _Z * np.sqrt(evidence.scatter + added) / (count + 4)
    else:
        centre, error = mean, _Z * setting.unit / np.sqrt(count)
    difference, spread = _difference(metric, evidence)
    suspect = _is_suspect(metric, evidence) | _is_suspect(metric, recent)
    return Figures(
        observations=evidence.count,
        mean=mean,
        low=np.clip(np.minimum(centre - error, mean), setting.low, setting.high),
        high=np.clip(np.maximum(centre + error, mean), setting.low, setting.high),
        difference=difference,
        difference_error=_Z * spread,
        breached=settled.breached,
        kept=settled.kept & ~suspect,
        suspect=suspect,
    )


def _difference(metric: Metric, evidence: Evidence) -> tuple[FloatArray, FloatArray]:
    pairs = np.where(evidence.pairs > 0, evidence.pairs, np.nan)
    variance = metric.pair_variance(evidence, metric.control or 0)
    return evidence.lead / pairs, np.sqrt(variance / pairs)


def _is_suspect(metric: Metric, evidence: Evidence) -> BoolArray:
    if metric.guardrail is None:
        return np.zeros_like(evidence.breached)
    difference, spread = _difference(metric, evidence)
    return -metric.guardrail.sign * difference - metric.guardrail.margin > _SUSPECT * spread
