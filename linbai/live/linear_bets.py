"""Bets that compare two arms through the features, using every reward of the phase."""

import numpy as np

from linbai.arrays import BoolArray, FloatArray, IntArray
from linbai.geometry import Information, squared_lengths
from linbai.live import wealth
from linbai.live.account import Bets
from linbai.live.estimates import Estimates
from linbai.live.gaps import gap_to_stake_on
from linbai.live.history import Observed
from linbai.live.setting import Setting

# Bounded rewards need a stake per bet and observed arm. These limit the time and memory of that.
_MOST_STAKES = 2_000_000
_BLOCK = 250_000
# In the phase's standard errors. On a near tie a bolder bet buys credit with a ruinous loss of
# wealth, which stays when a change of leader forfeits the credit.
_BOLDEST = 2.5


def linear_bets(
    setting: Setting,
    earlier: Estimates,
    observed: Observed,
    active: BoolArray,
    leader: int,
    tolerance: FloatArray,
    reach: float = 0.0,
    widest: FloatArray | None = None,
) -> Bets:
    """Bet against every active arm whose difference from its rival the phase spans.

    Rivals, stakes and centres depend on `earlier` and on the phase's counts, never its rewards.
    `widest` limits, for each arm, the gap that its stake is sized for.
    No stake is sized for a gap of less than `reach` of this phase's standard errors.
    """
    arms = np.flatnonzero(active)
    leading = setting.twin_group[arms] == setting.twin_group[leader]
    if leading.all():
        return Bets.none()
    runner_up = arms[np.where(leading, -np.inf, earlier.fitted[arms]).argmax()]
    rival = np.where(leading, runner_up, leader)

    seen = np.flatnonzero(observed.count)
    # A bet pulls the means toward the leader's, so price the variance half way there.
    variance = earlier.noise.priced(setting, (earlier.fitted + earlier.fitted[leader]) / 2)
    precision = observed.count / variance
    information = Information.of(setting.points[seen], precision[seen])
    if setting.bounded and len(seen) > (most := max(3 * setting.rank, _MOST_STAKES // len(arms))):
        leverage = precision[seen] * squared_lengths(setting.points[seen] @ information.root)
        seen = np.sort(seen[np.argsort(-leverage, kind="stable")[:most]])
        information = Information.of(setting.points[seen], precision[seen])

    directions = setting.points[rival] - setting.points[arms]
    spanned = information.covers(directions)
    if not spanned.all():
        arms, rival, directions = arms[spanned], rival[spanned], directions[spanned]
    whitened = directions @ information.root
    gap_variance = squared_lengths(whitened)
    # Arms with nearly the same features have nearly the same mean, so the prior scales with that.
    scale = np.sqrt(squared_lengths(directions) * variance[leader]) / setting.typical_distance
    guess = gap_to_stake_on(
        earlier.fitted[rival] - earlier.fitted[arms],
        squared_lengths(directions @ earlier.root),
        scale,
        tolerance[arms] * (rival == leader),
    )
    if setting.problem.method_version > 1:
        guess = np.minimum(guess, _BOLDEST * np.sqrt(gap_variance))
    if widest is not None:
        guess = np.minimum(guess, widest[arms])
    stake = np.maximum(guess, reach * np.sqrt(gap_variance)) / gap_variance
    # A reward of arm i enters bet j's estimate of the gap with weight whitened_j · loading_i.
    loading = setting.points[seen] @ information.root / variance[seen, None]
    if not setting.bounded:
        # With an intercept the weights sum to zero, so any origin will do; a near one keeps digits.
        origin = earlier.noise.level * setting.has_intercept
        gap = whitened @ ((observed.total - origin * observed.count)[seen] @ loading)
        return Bets(arms, rival, stake, wealth.gaussian_gain(stake, gap, gap_variance))

    gain = np.empty(len(arms))
    position = np.full(setting.arm_count, -1)
    position[seen] = np.arange(len(seen))
    rows = np.flatnonzero(position[observed.tally.arm] >= 0)
    step = max(1, _BLOCK // len(rows))
    for start in range(0, len(arms), step):
        block = slice(start, start + step)
        stakes = (whitened[block] * stake[block, None]) @ loading.T
        centres = earlier.fitted[seen] - stakes * variance[seen]
        kept, gain[block] = _capped_gain(setting, observed, seen, rows, stakes, centres)
        stake[block] *= kept
    return Bets(arms, rival, stake, gain)


def _capped_gain(
    setting: Setting,
    observed: Observed,
    seen: IntArray,
    rows: IntArray,
    stakes: FloatArray,
    centres: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Scale each bet down until no reward can ruin it: the share kept, and the log gain."""
    centres = np.minimum(np.maximum(centres, setting.low), setting.high)
    loss = wealth.largest_loss(setting, stakes, centres).max(axis=1)
    kept = 1 / np.maximum(1, loss / wealth.LARGEST_LOSS)
    stakes = stakes * kept[:, None]
    column = np.searchsorted(seen, observed.tally.arm[rows])
    by_row = wealth.bounded_gain(
        setting, observed.tally, rows, stakes[:, column], centres[:, column]
    )
    gain = by_row.sum(axis=1)
    if not setting.has_intercept:
        gain += setting.low * (stakes @ observed.count[seen])
    return kept, gain
