from concurrent.futures import ThreadPoolExecutor

from backend.learning import expiry, step, studying
from backend.learning.verification import verify


def test_steps_at_once_settle_each_phase_once(api):
    slug = api.create()
    api.reward_many(api.suggest_many(slug, 200), {"a": 5, "b": 5, "c": 1}.get)
    (due,) = step.sweep(api.service)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: step.advance(api.service, due), range(4)))
    assert api.experiment(slug)["arms_active"] == 2
    assert verify(api.service, slug).agrees


def during_the_next_step(monkeypatch, action):
    compute = studying.compute_update

    def interrupted(snapshot):
        monkeypatch.undo()
        action()
        return compute(snapshot)

    monkeypatch.setattr(studying, "compute_update", interrupted)


def test_a_withdrawal_during_a_step_is_not_overwritten(api, monkeypatch):
    slug = api.create()
    api.reward_many(api.suggest_many(slug, 300), {"a": 9, "b": 2, "c": 1}.get)
    during_the_next_step(monkeypatch, lambda: api.act(slug, "withdrawals", arm_id="a"))
    api.step()
    experiment = api.experiment(slug)
    # The rewards that were there to look at when the arm was withdrawn eliminate nothing.
    assert (experiment["winner"], experiment["arms_active"]) == (None, 2)
    assert verify(api.service, slug).agrees


def test_a_reward_during_a_step_gets_a_step_of_its_own(api, monkeypatch):
    slug = api.create()
    first, second = api.suggest_many(slug, 2)
    api.reward(first, 1)
    during_the_next_step(monkeypatch, lambda: api.reward(second, 1))
    api.step()
    assert api.ok("GET", f"/experiments/{slug}/state")["observations"] == 2


def test_an_idle_experiment_is_not_due(api):
    slug = api.create()
    api.play(slug, lambda _: 5, most=50)
    api.now += 86_400
    assert step.sweep(api.service) == []


def test_a_flagged_experiment_recovers(api, monkeypatch):
    slug = api.create()
    api.reward(api.suggest(slug), 5)
    during_the_next_step(monkeypatch, lambda: 1 / 0)
    api.step()
    assert set(api.warnings(slug)) == {"step_failing"}
    api.step(after=2)
    assert api.warnings(slug) == {}


def test_a_phase_cut_during_a_step_still_closes_the_experiment(api, monkeypatch):
    slug = api.create(max_suggestions=5)
    api.reward_many(api.suggest_many(slug, 5), lambda _: 5)
    (due,) = step.sweep(api.service)
    monkeypatch.setattr(
        step, "has_overdue", lambda *_: False
    )  # the limit came just after the check
    during_the_next_step(monkeypatch, lambda: step.end_overdue(api.service, due))
    api.step()
    assert api.experiment(slug)["closed_reason"] == "budget"


def test_a_worker_that_is_getting_through_old_expiries_has_not_stalled(api, monkeypatch):
    monkeypatch.setattr(expiry, "_PIECES", 1)
    slug = api.create()
    api.suggest_many(slug, 500)
    api.now += 30 * 86_400
    assert "worker_stalled" in api.warnings(slug)
    step.advance(api.service, *step.sweep(api.service))
    assert 0 < api.experiment(slug)["counts"]["expired"] < 500
    assert "worker_stalled" not in api.warnings(slug)
    api.step()
    assert api.experiment(slug)["counts"]["expired"] == 500
