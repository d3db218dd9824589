import json

import numpy as np
import pytest
from scipy.stats import chisquare

from linbai.phase import Design, Phase
from linbai.rounding import apportion


def phase_of(*slots, seed=5):
    return Phase(1, np.arange(len(slots)) * 2, np.array(slots), seed)


@pytest.mark.parametrize("slots", [(1, 2, 3), (20_000, 1, 13_000)])
def test_chunks_serve_every_slot_once(slots):
    phase = phase_of(*slots)
    chunks = [phase.order(start, start + 1024) for start in range(0, phase.size, 1024)]
    assert np.array_equal(np.concatenate(chunks), phase.order(0, phase.size))
    assert np.bincount(np.concatenate(chunks))[::2].tolist() == list(slots)


@pytest.mark.parametrize("size", [1, 10**8])
def test_every_arm_is_equally_likely_at_each_position(size):
    pairs = np.array([phase_of(size, size, size, seed=seed).order(0, 2) for seed in range(600)])
    for position in pairs.T:
        assert chisquare(np.bincount(position)[::2]).pvalue > 0.001


def test_a_small_weight_has_a_slot_unless_it_is_optional():
    design = Design(np.arange(3), np.array([1, 0.01, 0.01]), 10, optional=np.array([2]))
    phases = [design.open_phase(number, 0, seed=-3) for number in range(1000)]
    assert all(1 in phase.arms for phase in phases)
    assert sum(2 in phase.arms for phase in phases) == pytest.approx(98, abs=30)


def test_phases_grow_with_traffic_and_stop_at_the_last():
    design = Design(np.arange(2), np.ones(2), min_slots=10, growth=0.05, last_phase=2)
    assert [design.open_phase(2, issued, 0).size for issued in (0, 2000)] == [10, 100]
    assert design.open_phase(3, 0, 0) is None


def test_a_design_without_all_its_arms_serves_the_others():
    design = Design(np.array([0, 1]), np.array([3.0, 1]), 4, optional=np.array([1]))
    assert design.without(np.array([0, 1, 0, 0], bool)).shares(4).tolist() == [1, 0, 0, 0]
    assert design.without(np.array([1, 1, 0, 0], bool)).shares(4).tolist() == [0, 0, 0.5, 0.5]


def test_designs_and_phases_survive_json():
    design = Design(np.arange(3), np.array([0.1, 0.2, 0.7]), 50, optional=np.array([0]))
    phase = Design.from_dict(json.loads(json.dumps(design.to_dict()))).open_phase(4, 0, 2**70)
    assert phase.to_dict() == design.open_phase(4, 0, 2**70).to_dict()
    copy = Phase.from_dict(json.loads(json.dumps(phase.to_dict())))
    assert np.array_equal(copy.order(0, 50), phase.order(0, 50))


@pytest.mark.parametrize("size", [1, 6, 7, 50, 10**9])
def test_apportioning_keeps_the_support_and_its_efficiency(size):
    weights = np.array([0.9, 0, 0.05, 0.04, 0.00999, 0.00001])
    slots = apportion(weights, size)
    assert slots.sum() == max(size, 5)
    assert np.array_equal(slots > 0, weights > 0)
    assert (slots >= (size - 5) * weights).all()
