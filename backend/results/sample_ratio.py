"""Warns when the arms that were served, or that the site confirmed, depart from the plan.

A phase's slots are dealt exactly as planned, so only the site can make traffic depart: by hiding
an arm, by showing another, or by failing to show one.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc
from sqlalchemy import Connection, bindparam, select

from backend.results.schemas import ExperimentWarning
from backend.storage.arms import ArmCounts
from backend.storage.records import ExperimentRecord
from backend.storage.tables import arms
from linbai.arrays import IntArray

_P = 1e-4  # for all arms together. Strict, because it is tested again at every step
_FEW = 5
_STRAY_SHARE = 0.01  # of an arm's rewards may name another, as from a page left open
_ARMS = (
    select(arms.c.name, arms.c.served, arms.c.excluded, arms.c.confirmed, arms.c.mismatched)
    .where(arms.c.experiment_id == bindparam("experiment"))
    .order_by(arms.c.position)
)


def sample_ratio_warnings(
    connection: Connection, experiment: ExperimentRecord, counts: ArmCounts
) -> list[ExperimentWarning]:
    progress, settings = experiment.progress, experiment.settings
    # A site that sends its zeros confirms every visitor whom it served.
    sends_zeros = (
        settings.reward_type == "binary"
        and settings.missing == "zero"
        and progress.rewarded - counts.totals.sum() > progress.expired >= _FEW
    )
    if not (sends_zeros or progress.excluded >= _FEW or progress.mismatched >= _FEW):
        return []
    names, *columns = zip(*connection.execute(_ARMS, {"experiment": experiment.id}), strict=True)
    served, excluded, confirmed, mismatched = map(np.array, columns)
    found, details, slots = [], [], served + excluded
    if (arm := _stands_out(excluded, excluded, slots)) is not None:
        details.append(
            f"{names[arm]} was planned for {slots[arm]:,} visitors and served to {served[arm]:,}: "
            "exclude_arm_ids hides it more often than the others."
        )
    if sends_zeros and len(counts.totals) == len(served):
        zeros = served - counts.totals.astype(np.int64)
        if (arm := _stands_out(counts.expired, served - counts.rewarded, zeros)) is not None:
            details.append(
                f"{names[arm]} got no reward, not even a 0, for {counts.expired[arm]:,} of "
                f"{served[arm]:,} suggestions, far more than the others. Check that it loads."
            )
    if details:
        detail = " ".join(["Traffic departs from the plan beyond chance.", *details])
        found.append(ExperimentWarning(code="sample_ratio", detail=detail))
    named = confirmed + mismatched
    if (arm := _least_likely(mismatched, bdtrc(mismatched - 1, named, _STRAY_SHARE))) is not None:
        detail = (
            f"Traffic departs from the plan: for {names[arm]}, {mismatched[arm]:,} of "
            f"{named[arm]:,} rewards with an arm_id named another arm, and were not counted. Check "
            "for a cache or a fallback that shows another arm than was suggested."
        )
        found.append(ExperimentWarning(code="other_arms_shown", detail=detail))
    return found


def _stands_out(least: IntArray, most: IntArray, trials: IntArray) -> int | None:
    """An arm that loses more of its trials than the others, even if they lose the `most`.

    If all lose alike, an arm's part of the losses is hypergeometric, which the binomial bounds.
    """
    losses = least + most.sum() - most
    return _least_likely(least, bdtrc(least - 1, losses, trials / max(trials.sum(), 1)))


def _least_likely(counts: IntArray, tails: ArrayLike) -> int | None:
    chances = np.where(counts >= _FEW, tails, 1)
    return int(chances.argmin()) if chances.min() * len(chances) < _P else None
