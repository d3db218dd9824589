"""The problems that the statistics are measured on. All but the real sets are made up."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from backend.catalog import encode, read_catalog, read_outcomes
from linbai.algorithm import Algorithm
from linbai.algorithms import build
from linbai.arrays import FloatArray
from linbai.paper.instance import paper_instance
from linbai.problem import Problem
from linbai.rewards import Binary, Bounded, RewardModel
from linbai.simulation import ClickRates, Environment, GaussianMeans, Replay

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
REAL_SETS: dict[str, tuple[RewardModel, float]] = {
    "movies": (Bounded(0, 10), 0.0),
    "movies-latent": (Bounded(0, 10), 0.0),
    "headlines": (Binary(), 0.0),
    "cars": (Binary(), 0.03),
    "tax-16": (Binary(), 0.01),
    "tax-23": (Binary(), 0.01),
    "tax-126": (Binary(), 0.01),
}


@dataclass(frozen=True)
class Instance:
    features: FloatArray | None
    environment: Environment
    epsilon: float = 0.0

    def algorithm(self, **settings: Any) -> Algorithm[Any]:
        return build(
            Problem(
                arm_count=len(self.environment.means),
                features=self.features,
                reward=self.environment.reward,
                epsilon=self.epsilon,
                **settings,
            )
        )


def real(name: str) -> Instance:
    """A real set, replayed from its outcomes. Raises FileNotFoundError where it is absent."""
    reward, epsilon = REAL_SETS[name]
    arms = read_catalog((DATA / name / "arms.csv").read_bytes()).arms
    outcomes = read_outcomes((DATA / name / "outcomes.csv").read_bytes(), [a["id"] for a in arms])
    environment: Environment = (
        ClickRates(outcomes.means)
        if isinstance(reward, Binary)
        else Replay(outcomes.arm, outcomes.value, outcomes.count, reward)
    )
    return Instance(encode([arm["features"] for arm in arms]).matrix, environment, epsilon)


def paper(dimension: int, angle: float) -> Instance:
    features, theta = paper_instance(dimension, angle)
    return Instance(features, GaussianMeans(features @ theta))


def factorial(*levels: int) -> FloatArray:
    """Every combination of the levels, one-hot."""
    combinations = np.array(list(itertools.product(*map(range, levels))))
    return np.hstack([np.eye(count)[combinations[:, i]] for i, count in enumerate(levels)])


def layouts(odd_rank: int | None = None) -> Instance:
    """216 page layouts whose five parts add to a click rate of 3.1% to 7.1%.

    With `odd_rank`, the layout of that rank (1 is the best) is raised to 10% above the best.
    """
    features = factorial(2, 3, 3, 3, 4)
    parts = [[0, 4], [0, 3, 8], [0, 6, 9], [0, 2, 7], [0, 3, 8, 12]]
    rates = 0.031 + features @ np.concatenate(parts) / 1000
    if odd_rank is not None:
        rates[np.argsort(-rates, kind="stable")[odd_rank - 1]] = 1.1 * rates.max()
    return Instance(features, ClickRates(rates))


def revenue(purchase_rates: tuple[float, ...], features: FloatArray | None = None) -> Instance:
    """Most visitors pay nothing. An order averages 50, and one in a hundred is 1,000."""
    amounts = np.array([0, 12.5, 14.9, 40, 44, 120, 1000])
    order = np.array([0.25, 0.2, 0.22, 0.2, 0.12, 0.01])
    chances = np.array([[1 - rate, *(rate * order)] for rate in purchase_rates])
    arms = np.repeat(np.arange(len(chances)), len(amounts))
    values = np.tile(amounts, len(chances))
    return Instance(features, Replay(arms, values, chances.ravel(), Bounded(0, 1000)))


def random_linear(arm_count: int, dimension: int, seed: int, misfit: float = 0.0) -> Instance:
    """Normal features with an intercept; sigma is 1, and the linear means have deviation 0.3.

    Each mean then strays from it by a normal draw with `misfit` times that deviation.
    """
    rng = np.random.default_rng([seed, arm_count])
    features = np.column_stack([np.ones(arm_count), rng.normal(size=(arm_count, dimension - 1))])
    means = features @ rng.normal(size=dimension)
    means = 0.3 * (means / means.std() + misfit * rng.normal(size=arm_count))
    return Instance(features, GaussianMeans(means))


def near_fit(seed: int, misfit: float, epsilon: float = 0.01) -> Instance:
    """50 arms with 4 features that nearly fit; see `random_linear`."""
    return replace(random_linear(50, 5, seed, misfit), epsilon=epsilon)


def stale_rate(seed: int) -> Instance:
    """40 arms at 2% to 6% clicks, whose feature is last season's rate, right to about 0.1 points.

    Last season's hit, at 8%, has faded to 5.2%.
    """
    rng = np.random.default_rng([seed, 1])
    past = rng.uniform(0.02, 0.06, 40)
    rates = past + rng.normal(0, 0.001, 40)
    past[0], rates[0] = 0.08, 0.052
    return Instance(np.column_stack([np.ones(40), past]), ClickRates(rates), epsilon=0.003)


def odd_arm(seed: int, excess: float) -> Instance:
    """Linear means, but one arm of the better half is `excess` deviations above the best."""
    instance = random_linear(40, 5, seed)
    means = instance.environment.means.copy()
    odd = np.argsort(-means)[np.random.default_rng([seed, 2]).integers(1, 20)]
    means[odd] = means.max() + excess * means.std()
    return Instance(instance.features, GaussianMeans(means))


def outlying_arm(seed: int) -> Instance:
    """Linear means, but for one arm whose features lie far out and promise the most.

    It is in fact a tenth of a deviation below the best, so a fit through it confirms itself.
    """
    rng = np.random.default_rng([seed, 3])
    features, slopes = rng.normal(size=(30, 3)), rng.normal(size=3)
    slopes /= np.linalg.norm(slopes)
    features[0] = rng.uniform(4, 8) * slopes + 2 * rng.normal(size=3)
    means = 0.3 * features @ slopes
    means[0] = means[1:].max() - 0.03
    return Instance(np.column_stack([np.ones(30), features]), GaussianMeans(means), epsilon=0.01)


def interactions(seed: int, size: float) -> Instance:
    """A 3 x 3 x 4 factorial of click rates near 10%, with one-hot features for main effects only.

    Each pair of levels adds an effect of its own, `size` times as large as a main effect.
    """
    rng = np.random.default_rng([seed, 4])
    features = factorial(3, 3, 4)
    pairs = np.triu(rng.normal(size=(10, 10)), 1)
    effects = features @ rng.normal(size=10) + size * np.vecdot(features @ pairs, features)
    rates = np.clip(0.1 + 0.012 * (effects - effects.mean()), 0.005, 1)
    return Instance(features, ClickRates(rates), epsilon=0.002)


def idle_factor(idle_levels: int, epsilon: float) -> Instance:
    """A full factorial of click rates from 4% to 8%, whose last factor does nothing."""
    features = factorial(3, 2, idle_levels)
    rates = 0.04 + features[:, :5] @ [0, 0.01, 0.025, 0, 0.015]
    return Instance(features, ClickRates(rates), epsilon)
