"""Play an algorithm against made-up or replayed visitors, a whole phase at a time."""

from linbai.simulation.environments import ClickRates, Environment, GaussianMeans, Replay
from linbai.simulation.run import Progress, Run, run
from linbai.simulation.summary import Spread, Summary, binomial_interval, repeat, simulate
from linbai.simulation.traffic import Traffic

__all__ = [
    "ClickRates",
    "Environment",
    "GaussianMeans",
    "Progress",
    "Replay",
    "Run",
    "Spread",
    "Summary",
    "Traffic",
    "binomial_interval",
    "repeat",
    "run",
    "simulate",
]
