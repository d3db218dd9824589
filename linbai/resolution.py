"""How fine a tolerance some traffic can resolve."""

import math

from linbai.errors import InputError

# Fitted to simulations of 2 to 200 tied arms. `python -m benchmarks.outlook epsilon` measures it.
_SCALE, _CROWDING, _LUCK = 2.8, 0.85, 1.0


def resolvable_epsilon(
    arm_count: int,
    visitors: float,
    *,
    base_rate: float | None = None,
    sigma: float | None = None,
    delta: float = 0.05,
    window: float = 0,
) -> float | None:
    """The epsilon with which about 8 runs in 10 close in time, even if all arms are tied.

    Give the usual click rate, or the standard deviation of one reward. The rewards of the last
    `window` visitors come too late; None if that leaves too few. It takes no saving from features.
    """
    if (base_rate is None) == (sigma is None):
        raise InputError("give either base_rate or sigma", field="base_rate")
    if base_rate is not None and not 0 < base_rate < 1:
        raise InputError(f"base_rate must be above 0 and below 1: {base_rate}", field="base_rate")
    if sigma is not None and not 0 < sigma < math.inf:
        raise InputError(f"sigma must be a positive number: {sigma}", field="sigma")
    if arm_count < 2:
        raise InputError(f"an experiment needs at least 2 arms: {arm_count}", field="arms")
    if not 0 < delta < 1:
        raise InputError(f"delta must be above 0 and below 1: {delta}", field="delta")
    for name, number in (("visitors", visitors), ("window", window)):
        if not 0 <= number < math.inf:
            raise InputError(f"{name} must be a number, 0 or more: {number}", field=name)
    if visitors - window < 2 * arm_count:
        return None
    # The leader takes the root of the rivals' number times a rival's share.
    precision = (visitors - window) / (1 + math.sqrt(arm_count - 1)) ** 2
    # Among many tied arms the lead changes more often, and each change forfeits credit.
    reach = (_SCALE + _CROWDING * math.log(arm_count) ** 2) * (_LUCK - math.log(delta)) / precision
    if base_rate is None:
        return math.sqrt(reach) * (sigma or 0.0)
    # With few clicks, a rival that is epsilon better would also be noisier.
    return min(math.sqrt(reach * base_rate * (1 - base_rate)) + reach / 3, 1.0)
