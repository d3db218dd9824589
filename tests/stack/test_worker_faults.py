import json
from contextlib import closing

import psycopg

from backend.worker.broker import ADVANCE, QUEUE, celery_app
from tests.support.api import LocalApi
from tests.support.programs import eventually
from tests.support.receiver import Receiver
from tests.support.stack import ENDLESS, caught_up, verified


def clear_winner(arm_id):
    return 10 if arm_id == "a" else 0


def fill_phases(api, slug, value_of=lambda arm_id: 5):
    api.reward_many(api.suggest_many(slug, 200), value_of)


def settlements(api, slug):
    phases = api.items(slug, "phases")
    return {phase["number"]: phase["settled_at"] for phase in phases if phase["settled_at"]}


def query(stack, sql, *parameters):
    with psycopg.connect(stack.database_url) as connection:
        return connection.execute(sql, parameters).fetchall()


def test_another_worker_settles_what_a_killed_one_began(stack, gate):
    api, doomed = stack.web().api, stack.worker(program=gate.program)
    slug = api.create(**ENDLESS)
    fill_phases(api, slug)
    gate.wait_for_a_step()
    assert settlements(api, slug) == {}  # so with Redis set, `linbai serve` runs no worker
    doomed.kill()
    stack.redis.client.flushall()  # no task is left to say that there is work

    stack.worker()
    caught_up(api, slug)
    assert verified(stack.database_url, slug).phases_replayed == len(settlements(api, slug)) > 0


def test_a_frozen_worker_is_overtaken_and_its_late_update_is_dropped(stack, gate):
    api, slow = stack.web().api, stack.worker(program=gate.program)
    slug = api.create(**ENDLESS)
    fill_phases(api, slug)
    gate.wait_for_a_step()
    slow.freeze()
    stack.worker()
    fill_phases(api, slug)
    caught_up(api, slug)
    settled = settlements(api, slug)

    slow.thaw()
    gate.open()
    gate.wait_for_its_end()
    assert settlements(api, slug) == settled
    assert verified(stack.database_url, slug).observations == 400


def test_repeated_tasks_settle_each_phase_and_close_the_experiment_once(stack):
    api = stack.web().api
    stack.worker(), stack.worker()
    slug = api.create()
    ((row_id,),) = query(stack, "SELECT id FROM experiments")
    seen = {}
    with celery_app(stack.redis.url) as app:
        while api.experiment(slug)["status"] != "closed":
            api.reward_many(api.suggest_many(slug, 20), clear_winner)
            for experiment_id in [row_id] * 5 + [row_id + 1]:  # the last does not exist
                app.send_task(ADVANCE, [experiment_id])
            seen = settlements(api, slug) | seen
    eventually(lambda: stack.redis.client.llen(QUEUE) == 0)

    assert api.experiment(slug)["winner"] == "a"
    assert seen.items() <= settlements(api, slug).items()
    assert query(stack, "SELECT count(*) FROM events WHERE type = 'closed'") == [(1,)]
    assert verified(stack.database_url, slug).phases_replayed == len(settlements(api, slug))


def test_a_stop_during_a_slow_step_stands(stack, gate):
    api = stack.web().api
    stack.worker(program=gate.program)
    slug = api.create()
    fill_phases(api, slug, clear_winner)
    gate.wait_for_a_step()

    api.act(slug, "stop")
    gate.open()
    gate.wait_for_its_end()

    experiment = api.experiment(slug)
    assert (experiment["closed_reason"], experiment["winner"]) == ("stopped", None)
    assert settlements(api, slug) == {}
    assert not api.suggest(slug)["counted"]
    verified(stack.database_url, slug)


def test_a_failing_experiment_is_flagged_while_the_others_go_on(stack):
    api, worker = stack.web().api, stack.worker()
    broken, sound = api.create(name="Broken", **ENDLESS), api.create(name="Sound")
    own = "experiment_id = (SELECT id FROM experiments WHERE slug = %s)"
    ((state,),) = query(stack, f"SELECT state FROM checkpoints WHERE {own}", broken)
    store = f"UPDATE checkpoints SET state = %s WHERE {own} RETURNING 1"
    query(stack, store, b"damaged", broken)

    fill_phases(api, broken)
    eventually(lambda: "step_failing" in api.warnings(broken))
    assert api.play(sound, clear_winner)["winner"] == "a"
    assert "step_failing" not in api.warnings(sound)
    assert "A step failed" in worker.output

    query(stack, store, state, broken)
    eventually(lambda: "step_failing" not in api.warnings(broken))
    caught_up(api, broken)
    assert verified(stack.database_url, broken).observations == 200


def test_sigterm_lets_the_step_under_way_finish(stack, gate):
    api, worker = stack.web().api, stack.worker(program=gate.program)
    slug = api.create(**ENDLESS)
    fill_phases(api, slug)
    gate.wait_for_a_step()
    worker.process.terminate()
    eventually(lambda: "Finishing" in worker.output)
    assert worker.process.poll() is None

    gate.open()
    assert worker.process.wait(60) == 0
    assert settlements(api, slug)


def test_a_worker_delivers_what_was_queued_before_it_started(stack):
    with (
        closing(Receiver()) as receiver,
        closing(LocalApi(stack.database_url, allow_private_webhooks=True)) as api,
    ):
        api.ok("POST", "/subscriptions", {"url": receiver.url, "events": ["experiment.closed"]})
        api.act(api.create(), "stop")
        stack.worker(allow_private_webhooks=True)
        eventually(lambda: receiver.requests)
    assert json.loads(receiver.requests[0].body)["type"] == "experiment.closed"
