"""From past outcomes or guessed means, and the reward's options, to an environment."""

import math
from collections.abc import Mapping
from typing import Any

import click
import numpy as np

from backend.catalog import Notice, Outcomes
from linbai.rewards import Binary, Bounded, Gaussian, RewardModel
from linbai.simulation import ClickRates, Environment, GaussianMeans, Replay

_OPTIONS_OF = {"binary": (), "bounded": ("min", "max", "clip", "spread"), "gaussian": ("sigma",)}


def parse_means(text: str) -> list[float] | None:
    """The numbers in a list such as `0.03,4%`, or None if it starts with something else."""
    means: list[float] = []
    for item in text.replace(",", " ").split():
        try:
            means.append(float(item[:-1]) / 100 if item.endswith("%") else float(item))
        except ValueError:
            if not means:
                return None
            raise click.UsageError(f"--means holds {item!r}, which is no number") from None
    return means


def guesses(means: list[float]) -> Outcomes:
    arms = np.arange(len(means))
    return Outcomes(arms, np.array(means, dtype=np.float64), np.ones_like(arms), True, [])


def environment_of(
    outcomes: Outcomes, settings: Mapping[str, Any], warnings: list[Notice]
) -> Environment:
    """`settings` holds the reward's options that were given. What is assumed joins `warnings`."""
    if not np.isfinite(outcomes.value).all():
        raise ValueError("means must be finite numbers")
    reward = _reward_of(outcomes, settings, warnings)
    values = outcomes.value
    if isinstance(reward, Bounded):
        if settings.get("clip") and not outcomes.are_means:
            values = np.clip(values, reward.min, reward.max)
        outside = values[(values < reward.min) | (values > reward.max)]
        if len(outside):
            what, cure = ("mean", "") if outcomes.are_means else ("reward", ", or add --clip")
            raise ValueError(
                f"a {what} of {outside[0]:g} is outside the range {reward.min:g} to "
                f"{reward.max:g}; change --min or --max{cure}"
            )
    if not outcomes.are_means:
        if "spread" in settings:
            raise click.UsageError("--spread is for guessed means; past outcomes have their own")
        _check_sample(outcomes, reward, warnings)
        return Replay(outcomes.arm, values, outcomes.count, reward)
    if isinstance(reward, Binary):
        return ClickRates(values)
    if isinstance(reward, Gaussian):
        return GaussianMeans(values, reward.sigma)
    if "spread" not in settings:
        warnings.append(
            Notice(
                "widest_spread",
                f"Every reward is taken to be {reward.min:g} or {reward.max:g}, the noisiest case. "
                "Give --spread for a closer, and usually much lower, figure.",
            )
        )
    return Replay.guessed(values, reward, settings.get("spread"))


def _reward_of(
    outcomes: Outcomes, settings: Mapping[str, Any], warnings: list[Notice]
) -> RewardModel:
    values = outcomes.value
    clicks = (values >= 0) & (values <= 1) if outcomes.are_means else np.isin(values, (0, 1))
    implied = [
        kind for kind, names in _OPTIONS_OF.items() if any(map(settings.__contains__, names))
    ]
    kind = settings.get("type") or next(iter(implied), "binary" if clicks.all() else "bounded")
    if kind not in _OPTIONS_OF:
        raise ValueError(f"the reward's type must be binary, bounded or gaussian, not {kind!r}")
    if stray := [name for other in implied if other != kind for name in _OPTIONS_OF[other]]:
        name = next(name for name in stray if name in settings)
        raise click.UsageError(f"--{name} does not apply to a {kind} reward")
    if kind == "binary":
        return Binary()
    if kind == "gaussian":
        if "sigma" not in settings:
            raise click.UsageError("a gaussian reward needs --sigma, its standard deviation")
        return Gaussian(settings["sigma"])
    if "max" not in settings and outcomes.are_means:
        raise click.UsageError(
            "give the reward's range (--min and --max) or its noise (--sigma). Click rates need "
            "neither, but must be from 0 to 1, as in 0.03 or 3%"
        )
    low = settings.get("min", min(0.0, float(values.min())))
    high = settings.get("max", float(values.max()))
    if "max" not in settings or ("min" not in settings and low < 0):
        warnings.append(
            Notice(
                "range_assumed",
                f"Rewards are taken to lie from {low:g} to {high:g}, as in the outcomes. Give the "
                "--min and --max that you will launch with: a wider range costs more visitors.",
            )
        )
    return Bounded(low, high)


def _check_sample(outcomes: Outcomes, reward: RewardModel, warnings: list[Notice]) -> None:
    """A replay treats sample means as the truth, which they are only roughly."""
    means, sizes = outcomes.means, np.bincount(outcomes.arm, outcomes.count)
    scatter = np.bincount(
        outcomes.arm, outcomes.count * (outcomes.value - means[outcomes.arm]) ** 2
    )
    repeats = float((sizes - 1).sum())
    deviation = math.sqrt(scatter.sum() / repeats) if repeats else math.inf
    top = np.argsort(means)[-2:]
    # An arm with few rewards, all alike, has no variance of its own to go by.
    variance = (scatter[top] + deviation**2) / sizes[top]
    if np.ptp(means[top]) < 2 * math.sqrt((variance / sizes[top]).sum()):
        warnings.append(
            Notice(
                "thin_outcomes",
                "The outcomes are too few to fix the gap between the top two arms, and the cost "
                "depends on it. The real experiment may take far more visitors, or far fewer.",
            )
        )
    if isinstance(reward, Gaussian) and repeats and deviation > 1.1 * reward.sigma:
        warnings.append(
            Notice(
                "noise_above_sigma",
                f"The outcomes vary by about {deviation:.3g}, more than --sigma {reward.sigma:g}, "
                "so the stated confidence does not hold.",
            )
        )
