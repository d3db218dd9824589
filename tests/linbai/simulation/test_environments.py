import numpy as np
import pytest
from scipy import stats

from linbai.rewards import Binary, Bounded, Gaussian
from linbai.simulation import ClickRates, GaussianMeans, Replay
from linbai.tally import Tally

RATINGS = ([0, 0, 0, 1, 1, 2], [1.0, 4.0, 10.0, 0.0, 7.0, 5.0], [1, 2, 1, 3, 1, 9])


def moments(tally, arm):
    rows = tally.arm == arm
    count, total = tally.count[rows], tally.total[rows]
    mean = total.sum() / count.sum()
    scatter = tally.scatter[rows].sum() + (count * (total / count - mean) ** 2).sum()
    return mean, np.sqrt(scatter / count.sum())


def environments():
    return [
        GaussianMeans([0.2, 0.5, 0.3], sigma=2.0),
        ClickRates([0.2, 0.5, 0.3]),
        Replay(*RATINGS, Bounded(0, 10)),
        Replay(*RATINGS, Gaussian(3.0)),
        Replay.guessed([2.0, 5.0, 9.0], Bounded(0, 10), spread=1.5),
    ]


@pytest.mark.parametrize("environment", environments())
@pytest.mark.parametrize("counts", [[0, 0, 0], [1, 0, 0], [0, 7, 10**10]])
def test_a_tally_holds_the_counts_asked_for_in_sorted_rows(environment, counts):
    tally = environment.draw(np.array(counts), np.random.default_rng(0))
    assert tally.counts(3).tolist() == counts
    assert (tally.count > 0).all()
    assert (tally.scatter >= 0).all()
    rows = list(zip(tally.arm.tolist(), tally.bin.tolist(), strict=True))
    assert rows == sorted(set(rows))


@pytest.mark.parametrize("environment", environments())
@pytest.mark.parametrize("shift", [0.0, 0.15, -0.15])
def test_drift_moves_every_mean_alike(environment, shift):
    tally = environment.draw(np.full(3, 10**9), np.random.default_rng(1), shift)
    assert tally.totals(3) / 1e9 == pytest.approx(environment.means + shift, abs=1e-3)


def test_gaussian_tallies_are_distributed_like_tallies_of_single_rewards():
    rng = np.random.default_rng(2)
    arms, counts = np.repeat(np.arange(4000), 3), np.full(4000, 3)
    quick = GaussianMeans(np.full(4000, 5.0), sigma=2.0).draw(counts, rng)
    slow = Tally.of(arms, rng.normal(5.0, 2.0, len(arms)), Gaussian(2.0))
    assert stats.ks_2samp(quick.total, slow.total).pvalue > 0.001
    assert stats.ks_2samp(quick.scatter, slow.scatter).pvalue > 0.001


def test_a_replayed_tally_equals_the_tally_of_the_same_rewards():
    # Two values that share a bin: the row's total reveals how many there were of each.
    reward, low, high = Bounded(0, 1000), 900.25, 900.75
    tally = Replay([0, 0], [low, high], [1, 1], reward).draw(
        np.array([50]), np.random.default_rng(3)
    )
    highs = round((tally.total.sum() - 50 * low) / (high - low))
    expected = Tally.of(
        np.zeros(50, dtype=int), np.repeat([low, high], [50 - highs, highs]), reward
    )
    assert 0 < highs < 50
    assert tally.bin.tolist() == expected.bin.tolist()
    assert tally.scatter == pytest.approx(expected.scatter)


def test_replay_means_weigh_rows_by_their_counts():
    assert Replay(*RATINGS, Bounded(0, 10)).means == pytest.approx([4.75, 1.75, 5.0])


def test_arms_with_long_and_short_histories_replay_side_by_side():
    values = np.random.default_rng(4).uniform(0, 100, 5001)
    replay = Replay(np.r_[np.ones(5000, dtype=int), 0], values, np.ones(5001), Bounded(0, 100))
    tally = replay.draw(np.array([10, 10**8]), np.random.default_rng(4))
    assert moments(tally, 0) == pytest.approx((values[-1], 0.0))
    assert moments(tally, 1) == pytest.approx((values[:-1].mean(), values[:-1].std()), rel=1e-3)


@pytest.mark.parametrize(("mean", "spread"), [(2.0, 15.0), (500.0, 0.01), (990.0, 60.0)])
def test_guessed_rewards_have_the_mean_and_spread_given(mean, spread):
    guessed = Replay.guessed([mean], Bounded(0, 1000), spread)
    assert guessed.means == pytest.approx([mean], rel=1e-9)
    tally = guessed.draw(np.array([10**11]), np.random.default_rng(5))
    assert moments(tally, 0) == pytest.approx((mean, spread), rel=1e-3)


def test_guessed_rewards_with_no_spread_are_as_noisy_as_the_range_allows():
    tally = Replay.guessed([2.0, 1.0], Bounded(1, 5)).draw(
        np.full(2, 10**9), np.random.default_rng(6)
    )
    assert moments(tally, 0) == pytest.approx((2.0, np.sqrt(3)), rel=1e-3)
    assert moments(tally, 1) == pytest.approx((1.0, 0.0))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GaussianMeans([0.0, np.nan]), "finite"),
        (lambda: ClickRates([0.5, 1.2]), "1.2 is outside"),
        (lambda: Replay([0, 2], [1, 1], [1, 1], Binary()), "arm 1 has no past outcomes"),
        (lambda: Replay([0, 1], [1, 11], [1, 1], Bounded(0, 10)), "11 is outside"),
        (lambda: Replay([0, 1], [1, 0.5], [1, 1], Binary()), "0 or 1"),
        (lambda: Replay([0, 1], [1, 1], [1, -1], Binary()), "negative"),
        (lambda: Replay([0], [1, 1], [1, 1], Binary()), "same length"),
        (lambda: Replay.guessed([1.0], Bounded(0, 10), 4.0), "at most 3"),
        (lambda: ClickRates([0.1]).draw(np.ones(1, int), np.random.default_rng(0), -0.2), "drift"),
    ],
)
def test_impossible_environments_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_replay_takes_a_numpy_float_as_its_shift():
    replay = Replay(np.array([0, 1]), np.array([4.0, 6.0]), np.array([1, 1]), Bounded(0, 10))
    tally = replay.draw(np.array([4000, 4000]), np.random.default_rng(0), np.float64(1))
    assert tally.totals(2) / 4000 == pytest.approx([5, 7], abs=0.15)
