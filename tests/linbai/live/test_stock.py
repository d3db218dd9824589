"""Arms that are added, go out of stock and return."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.stepping import Stepped
from linbai import Experiment, archive
from linbai.algorithms import build
from linbai.encoding import encode, extend
from linbai.errors import InputError
from linbai.live import ledger, settling
from linbai.live.account import Bets
from linbai.phase import Phase
from linbai.simulation import GaussianMeans
from linbai.tally import Tally
from tests.support.live import LINE, algorithm_for

STEPS = GaussianMeans([0, 0.3, 0.6, 0.9, 3])


def played(environment=STEPS, features=None, seed=0, **settings):
    return Stepped(algorithm_for(features, environment, **settings), environment, seed)


def finish(experiment, means, rng):
    while not experiment.closed:
        arms = experiment.next_phase()
        experiment.observe(arms, rng.normal(np.array(means)[arms]), experiment.phase)
    return experiment.winners


@pytest.mark.parametrize("most_pairs", [16, 1])
@pytest.mark.parametrize("top", [1, 3])
def test_a_best_arms_evidence_never_exceeds_the_fair_bets_of_the_proof(
    top, most_pairs, monkeypatch
):
    means = np.linspace(0, 1, 7)
    fair, placed = np.zeros(7), []

    def recording(place):
        return lambda *arguments: placed.append(place(*arguments)) or placed[-1]

    monkeypatch.setattr(ledger, "_MOST_PER_ARM", most_pairs)
    for name in ("direct_bets", "bets_on_members"):
        monkeypatch.setattr(settling, name, recording(getattr(settling, name)))
    play, deductions = played(GaussianMeans(means), top=top, delta=1e-12), 0
    for turn in range(70):
        members = play.state.shortlist.members
        play.step()
        if placed:
            bets = placed.pop() if top == 1 else placed.pop()[means[members].argmin()]
            fair[bets.arms] += bets.gain * (means[bets.rival] <= means[bets.arms])
        if turn % 5 == 4:
            away = play.rng.choice(7, play.rng.integers(4), replace=False)
            play.set_available({arm: arm not in away for arm in range(7)})
        best = np.flatnonzero(~play.state.withdrawn)[-top:]
        assert (play.state.direct.log_wealth[best] <= fair[best] + 1e-9).all()
        deductions += play.state.stock.deducted[best].any()
    assert deductions > 5


@pytest.mark.parametrize("model", ["auto", "linear", "direct"])
def test_arms_that_only_the_missing_one_had_beaten_come_back_until_it_returns(model):
    play = played(GaussianMeans(np.arange(5.0)), LINE, model=model).finish()
    before = (play.state.trusting if model == "linear" else play.state.direct).log_wealth
    play.set_available({4: False})
    standing = play.standing
    assert (standing.closed_reason, standing.unavailable) == (None, (4,))
    assert standing.active[3]
    assert 4 not in [*play.algorithm.plan(play.state).arms, *play.algorithm.ranking(play.state)]
    returned = play.algorithm.set_available(play.state, {4: True}, play.next_phase)
    assert returned.trusting.log_wealth == pytest.approx(before)
    standing = play.finish().standing
    assert (standing.winner, standing.error_bound, standing.catalog_changed) == (3, 0.05, True)


def test_a_middling_arm_takes_almost_no_evidence_with_it():
    play = played()
    while not play.state.direct.beaten[0]:
        play.step()
    play.set_available({2: False})
    assert play.state.direct.beaten[0]


def test_rewards_of_a_phase_during_which_the_arm_was_away_are_not_used():
    play = played()
    play.step()
    before, play.next_phase = play.state.history.count, 3
    play.set_available({4: False})
    play.set_available({4: True})
    tally = Tally.of([3, 4], [1.0, -50.0], STEPS.reward)
    for number, used in ((2, 0), (3, 1)):
        phase = Phase(number, np.array([3, 4]), np.ones(2, dtype=int), seed=0)
        settled = play.algorithm.settle(play.state, phase, tally)
        assert (settled.history.count - before).tolist() == [0, 0, 0, 1, used]


def test_a_withdrawal_stops_being_free_when_that_arm_would_come_back():
    play = played().finish()
    play.withdraw(3)
    assert play.standing.error_bound == 0.05
    play.set_available({4: False, 3: True})
    assert play.standing.error_bound == 0.1
    assert play.finish().standing.winner == 2


def test_the_last_arm_in_stock_is_served_and_never_certified():
    play = played()
    play.set_available(dict.fromkeys(range(1, 5), False))
    for _ in range(3):
        play.step()
    assert not play.closed
    with pytest.raises(InputError, match="must stay available"):
        play.set_available({0: False})


def test_a_concluded_result_stands_until_it_is_reopened():
    play = played().finish()
    play.state = play.algorithm.conclude(play.state)
    play.set_available({4: False})
    assert play.standing.winner == 4
    assert play.algorithm.recommend(play.state).arm != 4
    play.state = play.algorithm.reopen(play.state, play.next_phase)
    assert play.finish().standing.winner == 3


def test_a_state_of_format_2_restarts_since_it_cannot_tell_whom_it_won_against():
    play = played().finish()
    arrays = archive.unpack("live state", 3, play.algorithm.dump(play.state))
    new = ("stock.", "shortlist.", "ledger.gain", "ledger.loose")
    old = {name: array for name, array in arrays.items() if not name.startswith(new)}
    play.state = play.algorithm.load(archive.pack("live state", 2, old))
    assert play.standing.winner == 4
    play.set_available({4: False})
    assert play.standing.error_bound == 0.1
    assert not play.state.direct.log_wealth.any()


def test_a_ledger_keeps_its_pairs_when_arms_are_added():
    bets = Bets(np.array([0, 1]), np.array([2, 2]), np.array([3.0, 4]), np.array([1.0, -2]))
    grown = ledger.Ledger.empty(3).after(bets, 3).grown(5)
    assert grown.against(2, 5).tolist() == [3, 4, 0, 0, 0]
    assert grown.won_against(np.arange(5) == 2).tolist() == [1, 0, 0, 0, 0]


@pytest.mark.parametrize("settings", [{}, {"model": "linear"}, {"min_suggestions": 200}])
def test_a_new_arm_reopens_with_the_evidence_kept_and_can_win(settings):
    rng, means = np.random.default_rng(0), [0, 1, 2, 3, 5]
    experiment = Experiment([{"x": x, "kind": "old"} for x in range(4)], **settings)
    assert finish(experiment, means, rng) == [3]
    experiment = Experiment.restore(experiment.save())
    assert experiment.add_arms([{"x": 1, "kind": "new"}]) == [4]
    assert {3, 4} <= set(experiment.active) < set(range(5))
    assert finish(experiment, means, rng) == [4]
    experiment.set_available(4, False)
    assert finish(experiment, means, rng) == [3]
    assert "catalog_changed" in {notice.code for notice in experiment.report().notices}


def test_additions_replay_from_the_last_problem():
    whole = algorithm_for(np.column_stack([LINE, [0, 0, 0, 0, 1]]), STEPS).problem
    first = whole.first(4, 2)
    assert first.features.tolist() == LINE[:4].tolist()
    state = build(whole).add_arms(build(first).start())
    assert len(build(whole).load(build(whole).dump(state)).withdrawn) == 5
    with pytest.raises(ValueError, match="already has 5 arms"):
        build(replace(whole, delta=0.1)).add_arms(state)


@pytest.mark.parametrize("seed", range(12))
def test_any_order_of_changes_keeps_serving_only_what_is_on_offer(seed):
    rng = np.random.default_rng(seed)
    settings = [
        {"model": "linear"},
        {"top": 2, "epsilon": 0.2, "min_suggestions": 100},
        {"top": 3, "goal": "earn", "control": 0, "control_share": 0.2},
        {"budget": 10**5},
    ][seed % 4]
    experiment = Experiment(LINE, missing="drop", seed=seed, **settings)
    means, gone, away, late = rng.normal(size=60), set(), set(), []
    for _ in range(50):
        count, move = experiment.problem.arm_count, rng.random()
        arm = int(rng.integers(count))
        spare = len(set(range(count)) - gone - away - {arm}) > 0
        if move < 0.08:
            experiment.add_arms([[1, rng.normal()]])
        elif move < 0.25 and spare:
            experiment.set_available(arm, arm in away)
            away ^= {arm}
        elif move < 0.3 and spare and count - len(gone) > 4:
            experiment.withdraw(arm)
            gone.add(arm)
        elif not experiment.closed:
            late.append((experiment.next_phase(), experiment.phase))
            assert not set(late[-1][0]) & (gone | away)
        while len(late) > 2:
            arms, phase = late.pop(0)
            experiment.observe(arms, rng.normal(means[arms]), phase)
        assert not {*experiment.winners, *experiment.active} & (gone | away)
    experiment = Experiment.restore(experiment.save())
    experiment.report(), experiment.outlook()
    assert not set(experiment.recommendation().arms) & (gone | away)


@pytest.mark.parametrize("settings", [{"method_version": 1}, {"algorithm": "g-optimal"}])
def test_version_1_and_the_papers_algorithms_refuse_changes(settings):
    experiment = Experiment(LINE, **settings)
    for change in (
        lambda: experiment.set_available(0, False),
        lambda: experiment.add_arms([[1, 9]]),
    ):
        with pytest.raises(InputError, match="a change of catalog needs"):
            change()
    assert experiment.problem.arm_count == 5


def test_new_arms_keep_the_scaling_and_a_new_category_is_a_new_column():
    first = encode([{"price": 1, "kind": "b", "tags": ["x"]}, {"price": 3, "kind": "c"}])
    later = extend(first, [{"price": 6, "kind": "a", "other": 1}, {"kind": "b", "tags": ["x"]}])
    assert later.columns[:5] == first.columns
    assert dict(zip([c.label for c in later.columns], later.matrix.T.tolist(), strict=True)) == {
        "intercept": [1, 1, 1, 1],
        "price": [-1, 1, 4, 0],
        "kind=b": [1, 0, 0, 1],
        "kind=c": [0, 1, 0, 0],
        "tags=x": [1, 0, 0, 1],
        "kind=a": [0, 0, 1, 0],
        "price missing": [0, 0, 0, 1],
    }


@pytest.mark.parametrize(
    ("first", "added", "field"),
    [
        ([{"price": 1}, {"price": 2}], [{"price": "low"}], "arms.0.features.price"),
        ([{"price": 1}, {"price": 2}], [{}, [1, 2]], "arms.1.features"),
        ([[1, 0], [0, 1]], [[1, 2, 3]], "arms.0.features"),
        ([[1, 0], [0, 1]], [None], "arms.0.features"),
    ],
)
def test_new_arms_must_be_described_like_the_first(first, added, field):
    with pytest.raises(InputError) as refusal:
        extend(encode(first), added)
    assert refusal.value.field == field
