"""Priors, and estimates borrowed from other segments."""

import json
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stepping import Stepped
from linbai import Binary, Experiment
from linbai.errors import InputError
from linbai.live.beliefs import pooled
from linbai.live.history import History
from linbai.phase import Design, Phase
from linbai.priors import Priors
from linbai.simulation import GaussianMeans, run
from linbai.situation import Situation
from tests.support.live import LINE, algorithm_for

TRUTH = GaussianMeans([0, 0.1, 0.2, 0.3, 0.7])


def runs(means, weight, count):
    priors = None if means is None else Priors(np.array(means), np.full(5, float(weight)))
    return [run(algorithm_for(None, TRUTH, priors=priors), TRUTH, seed) for seed in range(count)]


def test_a_right_prior_saves_visitors_even_at_another_level():
    right, none = runs(TRUTH.means + 5, 500, 25), runs(None, 0, 25)
    assert sum(each.visitors for each in right) < sum(each.visitors for each in none)


def test_a_reversed_prior_of_any_weight_is_overruled():
    found = runs(TRUTH.means[::-1], 1e12, 8)
    assert [each.winner for each in found] == [4] * 8
    assert max(each.visitors for each in found) < 5000


def test_a_prior_is_no_evidence_and_no_part_of_the_figures():
    priors = [{"mean": 0.55, "weight": 1000}, {"mean": 0.45, "weight": 1000}]
    experiment = Experiment.restore(Experiment(2, Binary(), priors=priors).save())
    arms = experiment.next_phase()
    experiment.observe(arms, np.where(arms == 1, arms.cumsum() % 2, (1 - arms).cumsum() % 2))
    report = experiment.report()
    assert experiment.leader == experiment.recommendation().arm == 0
    assert experiment.recommendation().chance_best > 0.9
    assert (report.evidence.tolist(), report.estimate.tolist()) == ([1, 1], [0.5, 0.5])


@pytest.mark.parametrize(
    ("prior", "settings", "field"),
    [
        ({"mean": 1.5, "weight": 1}, {}, "arms.4.prior.mean"),
        ({"mean": "high", "weight": 1}, {}, "arms.4.prior.mean"),
        ({"mean": 0.5, "weight": -1}, {}, "arms.4.prior.weight"),
        ({"mean": 0.5}, {}, "arms.4.prior"),
        ({"mean": 0.5, "weight": 1}, {"model": "linear"}, "priors"),
        ({"mean": 0.5, "weight": 1}, {"method_version": 1}, "priors"),
        ({"mean": 0.5, "weight": 1}, {"algorithm": "xy-static"}, "priors"),
    ],
)
def test_a_prior_that_cannot_work_is_refused(prior, settings, field):
    with pytest.raises(InputError) as refusal:
        Experiment(LINE, Binary(), priors=[None] * 4 + [prior], **settings)
    assert refusal.value.field == field


def test_pooling_takes_each_segments_level_out():
    one = replace(History.empty(3), count=np.array([90.0, 50, 10]), mean=np.array([0.0, 1, 2]))
    other = replace(one, count=one.count[::-1], mean=one.mean + 10)
    assert np.diff(pooled([one, other, History.empty(3)]).mean) == pytest.approx([1, 1], abs=0.1)
    assert pooled([History.empty(3)]) is None


def test_what_is_borrowed_travels_in_the_stored_phase_and_only_moves_estimates():
    algorithm = algorithm_for(None, TRUTH)
    lender = Stepped(algorithm, TRUTH, 0).finish()
    design = algorithm.plan(algorithm.start(), Situation(borrowed=algorithm.borrow([lender.state])))
    phase = Design.from_dict(json.loads(json.dumps(design.to_dict()))).open_phase(1, 0, seed=0)
    phase = Phase.from_dict(json.loads(json.dumps(phase.to_dict())))
    tally = TRUTH.draw(phase.slots, np.random.default_rng(1))
    helped, alone = (
        algorithm.settle(algorithm.start(), each, tally)
        for each in (phase, replace(phase, borrowed=None))
    )
    assert helped.leader == 4
    assert (helped.estimates.shrunk_variance < alone.estimates.shrunk_variance).all()
    assert helped.history.count.tolist() == alone.history.count.tolist()
    assert not helped.direct.log_wealth.any()


def test_a_segment_finds_its_own_winner_whatever_it_borrows():
    rng, segments = np.random.default_rng(0), [Experiment(5), Experiment(5)]
    for segment, means in zip(segments, (TRUTH.means, TRUTH.means[::-1]), strict=True):
        segment.borrow_from(segments)
        while not segment.closed:
            arms = segment.next_phase()
            segment.observe(arms, rng.normal(means[arms]))
    assert [segment.winner for segment in segments] == [4, 0]
