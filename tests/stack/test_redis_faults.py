import os
import statistics

import pytest
from kombu.exceptions import OperationalError

from backend.errors import Invalid
from backend.worker.broker import QUEUE, celery_app, check_redis_url
from backend.worker.nudger import MAX_BACKLOG, Nudger
from tests.support.certificates import certify
from tests.support.processes import Process, run_linbai
from tests.support.programs import eventually, find_program, free_port, is_listening
from tests.support.redis import Redis
from tests.support.stack import ENDLESS, caught_up, verified

FAULTS = {
    "stopped": (Redis.kill, Redis.start),
    "frozen": (Redis.freeze, Redis.thaw),
    "flushed": (lambda redis: redis.client.flushall(), lambda redis: None),
}


def send_rewards(api, slug, count):
    """How long each took."""
    bodies = [{"suggestion_id": one["id"], "value": 5} for one in api.suggest_many(slug, count)]
    answers = [api.post("/rewards", json=body) for body in bodies]
    assert {answer.json()["status"] for answer in answers} == {"accepted"}
    return [answer.elapsed.total_seconds() for answer in answers]


def observations(api, slug):
    return api.ok("GET", f"/experiments/{slug}/state")["observations"]


def wait_for_a_step(api, slug):
    """Sends rewards until one is stepped, since any one nudge may be lost."""
    before = api.experiment(slug)["counts"]["rewarded"]
    eventually(lambda: send_rewards(api, slug, 1) and observations(api, slug) > before)


def test_requests_and_steps_go_on_while_redis_is_away(stack):
    api, worker = stack.web().api, stack.worker()
    slug = api.create(**ENDLESS)
    for harm, mend in FAULTS.values():
        harm(stack.redis)
        # A request that waited for a frozen Redis would take its socket timeout of 2 seconds.
        assert statistics.median(send_rewards(api, slug, 30)) < 2
        caught_up(api, slug)
        mend(stack.redis)
    assert verified(stack.database_url, slug).observations == 90

    stack.redis.freeze()
    worker.process.terminate()
    assert worker.process.wait(60) == 0


def test_nudges_flow_again_after_redis_returns(stack, without_sweeps):
    stack.redis.kill()  # neither kind of process needs it to start
    api = stack.web().api
    worker = stack.worker(program=without_sweeps)
    slug = api.create(**ENDLESS)
    send_rewards(api, slug, 1)
    stack.redis.start()
    wait_for_a_step(api, slug)
    for harm, mend in FAULTS.values():
        harm(stack.redis)
        send_rewards(api, slug, 3)
        mend(stack.redis)
        wait_for_a_step(api, slug)

    stack.redis.client.lpush(QUEUE, "not a task")
    wait_for_a_step(api, slug)
    assert worker.process.poll() is None


def test_a_burst_is_one_task_and_with_no_worker_the_queue_stays_bounded(stack):
    nudger, redis = Nudger(stack.redis.url), stack.redis.client
    for experiment_id in [1, 2] * 500:
        nudger.nudge(experiment_id)
    nudger.start()
    eventually(lambda: redis.llen(QUEUE) >= 2)
    assert redis.llen(QUEUE) == 2

    redis.lpush(QUEUE, *["old"] * (MAX_BACKLOG - 3))
    for experiment_id in range(50):
        nudger.nudge(experiment_id)
    eventually(lambda: redis.llen(QUEUE) >= MAX_BACKLOG)
    looks = redis.info("commandstats")["cmdstat_exec"]["calls"]
    eventually(
        lambda: nudger.nudge(1) or redis.info("commandstats")["cmdstat_exec"]["calls"] > looks + 1
    )
    assert redis.llen(QUEUE) == MAX_BACKLOG


@pytest.mark.parametrize(
    ("command", "url", "advice"),
    [
        ("worker", "", "`linbai serve` runs its own"),
        ("worker", "redis://:secret@127.0.0.1:port/0", "must look like redis://"),
        ("serve", "secret:6379", "must look like redis://"),
    ],
)
def test_an_unusable_redis_url_is_explained(sqlite_url, command, url, advice):
    result = run_linbai(sqlite_url, command, redis_url=url)
    assert result.returncode == 1
    assert "LINBAI_REDIS_URL" in result.stderr
    assert advice in result.stderr
    assert "secret" not in result.stderr


def test_a_url_with_options_carries_nudges(stack, without_sweeps):
    address = stack.redis.url.removesuffix("/0")
    stack.redis.url = f"{address}?db=3&socket_timeout=5&client_name=mine&protocol=3"
    api = stack.web().api
    stack.worker(program=without_sweeps)
    wait_for_a_step(api, api.create(**ENDLESS))
    named = [one for one in stack.redis.client.client_list() if one["name"] == "mine"]
    assert {one["db"] for one in named} == {"3"}


def test_tls_checks_the_certificate_and_its_host_name(tmp_path):
    _, certificate = certify(tmp_path, "DNS:localhost")
    options = f"--bind 127.0.0.1 --port 0 --tls-port {(port := free_port())} --tls-auth-clients no"
    files = ["--tls-cert-file", certificate, "--tls-key-file", tmp_path / "key.pem"]
    redis = Process([find_program("redis-server"), *options.split(), *files], os.environ)

    def connect(host, query):
        with celery_app(f"rediss://{host}:{port}/0?{query}").connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)

    try:
        eventually(lambda: is_listening(port))
        connect("localhost", f"ssl_ca_certs={certificate}")
        connect("127.0.0.1", "ssl_cert_reqs=CERT_NONE")
        with pytest.raises(OperationalError, match="mismatch"):
            connect("127.0.0.1", f"ssl_ca_certs={certificate}")
        with pytest.raises(OperationalError, match="verify failed"):
            connect("localhost", "socket_timeout=5")
    finally:
        redis.kill()


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis://localhost?socket_timeout=soon", "must look like"),
        ("redis://localhost?ssl_cert_reqs=none", "begin with rediss"),
        ("rediss://localhost?ssl_cert_reqs=maybe", "required, optional or none"),
        ("rediss://localhost?ssl_ca_cert=file", "unknown option ssl_ca_cert"),
    ],
)
def test_an_unusable_option_is_refused(url, advice):
    with pytest.raises(Invalid, match=advice):
        check_redis_url(url)
