"""How many rewards a look needs for the paper's rule to stop."""

import numpy as np

from linbai.paper.complexity import samples_for
from linbai.paper.setting import Setting
from linbai.paper.state import PaperState

# Standard errors on each side of an 80% range.
_REACH = 1.28
_HARDEST = 1e15


def rewards_to_stop(setting: Setting, state: PaperState) -> tuple[int, int] | None:
    """An 80% range for the size of a look, shared out like the last, that would end it.

    None while any gap that matters could still be zero.
    """
    if state.leader is None or not state.tested_counts.any():
        return None
    problem, points, groups = setting.problem, setting.span.points, setting.span.twin_group
    directions = points[state.leader] - points[state.active & (groups != groups[state.leader])]
    pooled, _ = setting.fit(state.counts, state.totals)
    tested, _ = setting.fit(state.tested_counts, state.tested_totals)
    per_reward = tested.variances(directions) * tested.samples
    gaps = directions @ pooled.theta + problem.epsilon
    doubt = _REACH * setting.sigma * np.sqrt(pooled.variances(directions))
    if not len(gaps) or not (per_reward < _HARDEST * np.maximum(gaps - doubt, 0) ** 2).all():
        return None
    low, high = (
        samples_for(float((per_reward / gap**2).max()), len(points), setting.sigma, problem.delta)
        for gap in (gaps + doubt, gaps - doubt)
    )
    return low, high
