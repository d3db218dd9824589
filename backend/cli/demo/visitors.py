"""Simulated visitors, who ask for a suggestion and rate it over HTTP."""

import time
from collections.abc import Iterator

import numpy as np

from backend.cli.demo.world import World
from linbai.client import Client
from linbai.client.types import Experiment

# Visitors come in waves, each this share of all so far: small enough to be like one at a time.
_WAVE_SHARE = 0.015
_SMALLEST_WAVE, _LARGEST_WAVE = 10, 1000
_PAUSED_SECONDS = 0.5


def play(
    client: Client, experiment: Experiment, world: World, seed: int, pause: float
) -> Iterator[Experiment]:
    """Yields the experiment after each wave, until it closes. `pause` is in seconds a wave."""
    rng = np.random.default_rng(seed)
    positions = {arm["id"]: position for position, arm in enumerate(world.arms)}
    while experiment["status"] != "closed":
        share = round(_WAVE_SHARE * experiment["counts"]["issued"])
        wave = min(max(share, _SMALLEST_WAVE), _LARGEST_WAVE)
        client.reward_batch(
            [
                {"suggestion_id": one["id"], "value": world.draw(positions[one["arm"]["id"]], rng)}
                for one in client.suggest_batch(experiment["id"], wave)
            ],
            wait=True,
        )
        experiment = client.experiment(experiment["id"])
        yield experiment
        time.sleep(max(pause, _PAUSED_SECONDS) if experiment["status"] == "paused" else pause)
