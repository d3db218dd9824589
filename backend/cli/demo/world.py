"""What the demo's visitors think of each arm: made-up ratings, or a user's own outcomes."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from backend.catalog import CatalogError, Outcomes, read_catalog, read_outcomes

_GENRE_WORTH = {"Drama": 0.9, "Comedy": 0.3, "Thriller": 0.0, "Sci-Fi": 0.5, "Horror": -1.0}
_YEARS = (1975, 1990, 2005, 2020)
_ADJECTIVES = ("Silent", "Crimson", "Last", "Hollow", "Paper", "Winter", "Borrowed", "Electric")
_NOUNS = ("Harbour", "Orchard", "Signal", "Staircase", "Almanac")


@dataclass(frozen=True)
class World:
    name: str
    arms: list[dict[str, Any]]
    values: list[list[float]]  # by arm: the rewards that it can get
    chances: list[list[float]]  # and how likely each is
    control: str | None = None

    @property
    def means(self) -> list[float]:
        return [float(np.dot(*pair)) for pair in zip(self.values, self.chances, strict=True)]

    @property
    def reward(self) -> dict[str, Any]:
        seen = set(itertools.chain(*self.values))
        if seen <= {0, 1}:
            return {"type": "binary"}
        return {"type": "bounded", "min": min(seen), "max": max(seen), "missing": "drop"}

    def draw(self, arm: int, rng: np.random.Generator) -> float:
        return float(rng.choice(self.values[arm], p=self.chances[arm]))


def made_up_films() -> World:
    """Forty films, rated from 0 to 10, whose appeal nearly follows genre, year and a star."""
    rng = np.random.default_rng(0)
    titles = rng.permutation([f"The {a} {noun}" for a in _ADJECTIVES for noun in _NOUNS])
    kinds = itertools.product(_GENRE_WORTH, _YEARS, (False, True))
    ratings = np.arange(11.0)
    arms, chances = [], []
    for number, (title, (genre, year, star)) in enumerate(zip(titles, kinds, strict=True), 1):
        features = {"genre": genre, "year": year, "star": star}
        arms.append({"id": f"film-{number}", "name": f"{title} ({year})", "features": features})
        appeal = 6 + _GENRE_WORTH[genre] + (2000 - year) / 45 + 0.6 * star + rng.normal(0, 0.03)
        weights = np.exp(-0.5 * ((ratings - appeal) / 1.7) ** 2)
        chances.append((weights / weights.sum()).tolist())
    return World("Made-up films", arms, [ratings.tolist()] * len(arms), chances, "film-12")


def from_files(arms_file: Path, outcomes_file: Path) -> World:
    reading = arms_file
    try:
        catalog = read_catalog(arms_file.read_bytes())
        reading = outcomes_file
        outcomes = read_outcomes(outcomes_file.read_bytes(), [arm["id"] for arm in catalog.arms])
    except CatalogError as error:
        raise click.ClickException(f"{reading}: {error}") from error
    _require_draws(outcomes, outcomes_file)
    for warning in (*catalog.warnings, *outcomes.warnings):
        click.echo(f"Warning: {warning.detail}", err=True)
    rows = [outcomes.arm == arm for arm in range(len(catalog.arms))]
    return World(
        name=f"Replay of {outcomes_file.name}",
        arms=list(catalog.arms),
        values=[outcomes.value[own].tolist() for own in rows],
        chances=[(outcomes.count[own] / outcomes.count[own].sum()).tolist() for own in rows],
    )


def _require_draws(outcomes: Outcomes, path: Path) -> None:
    if outcomes.are_means:
        raise click.ClickException(
            f"{path} holds means, and the demo replays single rewards: give it `id,reward` rows. "
            "`linbai simulate` takes means."
        )
    if np.ptp(outcomes.value) == 0:
        raise click.ClickException(f"{path}: every reward is the same, so no arm can win.")
