import numpy as np

from linbai import Experiment
from linbai.paper.instance import paper_instance


def test_a_withdrawn_arms_unsettled_rewards_eliminate_nothing():
    features, theta = paper_instance(2, 0.1)
    means, rng = features @ theta, np.random.default_rng(0)
    experiment = Experiment(features, algorithm="xy-adaptive-2014")
    while len(arms := experiment.next_phase()) <= 5000 or 1 in experiment.active:
        experiment.observe(arms, rng.normal(means[arms]))
    experiment.withdraw(1)
    # The withdrawn arm's visitors now see the leader, and report its reward.
    experiment.observe(arms, rng.normal(np.where(arms == 1, means[0], means[arms])))
    assert list(experiment.active) == [0, 2]
