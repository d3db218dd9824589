import numpy as np

from linbai import Binary, Experiment


def test_a_winner_is_not_certified_while_its_plain_rate_trails():
    """Made up: the new arm is a novelty for 6,000 visitors, and the window outlasts the run."""
    rng, experiment = np.random.default_rng(100), Experiment(2, Binary(), missing="zero", seed=100)
    visitors = 0
    while visitors < 30_000:
        arms = experiment.next_phase()
        is_novelty = visitors + np.arange(len(arms)) < 6_000
        rates = np.where(is_novelty, np.array([0.04, 0.07])[arms], np.array([0.05, 0.03])[arms])
        clicked = arms[rng.random(len(arms)) < rates]
        experiment.observe(clicked, np.ones(len(clicked)), experiment.phase)
        visitors += len(arms)
    for phase in range(1, experiment.phase + 1):
        if not experiment.closed:
            experiment.expire(phase, 0)
    assert experiment.report().observed_mean.argmax() == 0
    assert experiment.winner != 1
