"""The problems that the statistics are measured on. All but the four real sets are made up."""

import itertools
from dataclasses import dataclass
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
