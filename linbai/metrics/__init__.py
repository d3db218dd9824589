"""Measures beside the reward, and guardrails on them. `docs/method.md` has the proof."""

from linbai.metrics.figures import Figures, figures_of
from linbai.metrics.metric import Evidence, Guardrail, Metric

__all__ = ["Evidence", "Figures", "Guardrail", "Metric", "figures_of"]
