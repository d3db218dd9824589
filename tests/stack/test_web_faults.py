import resource
import signal
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.support.crowd import Crowd
from tests.support.processes import LINBAI, Process, environment
from tests.support.programs import eventually, free_port, is_listening
from tests.support.raw_http import answer, connect, head, is_waiting
from tests.support.stack import ENDLESS, Stack, any_rating, assert_nothing_lost


def kill_only_the_command(server):
    server.process.kill()
    server.process.wait()
    assert not is_listening(server.port)


def terminate(server):
    server.process.terminate()
    assert server.process.wait(60) == 0
    assert "Traceback" not in server.output


def test_nothing_acknowledged_is_lost_when_the_server_dies_under_load(database_url):
    """SQLite runs as one process, and PostgreSQL with Redis and a worker."""
    with Stack(database_url, with_redis=not database_url.startswith("sqlite")) as stack:
        server = stack.web()
        if stack.redis:
            stack.worker()
        slug = server.api.create(**ENDLESS)
        with Crowd([server.url], slug, any_rating, clients=8) as crowd:
            for end in (type(server).kill, kill_only_the_command, terminate):
                crowd.wait_for(150)
                end(server)
                server.start()
            phase_at_the_restart = server.api.experiment(slug)["phase"]
            eventually(lambda: server.api.experiment(slug)["phase"] > phase_at_the_restart + 1)
        assert crowd.setbacks["no answer"] > 0
        assert_nothing_lost(crowd, server, slug)


def test_sigterm_finishes_the_request_under_way(stack):
    server = stack.web()
    slug = server.api.create()
    suggestion = server.api.suggest(slug)
    waiters = "SELECT count(*) FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    with ThreadPoolExecutor() as pool, psycopg.connect(stack.database_url) as holder:
        holder.execute("SELECT FROM experiments FOR UPDATE")
        reward = pool.submit(server.api.reward, suggestion, 7)
        eventually(lambda: holder.execute(waiters).fetchone()[0])
        server.process.terminate()
        eventually(lambda: not is_listening(server.port))
        assert not reward.done()
        holder.rollback()
        assert reward.result()["status"] == "accepted"
        assert server.process.wait(60) == 0
        assert holder.execute("SELECT value FROM suggestions").fetchall() == [(7,)]


def test_idle_connections_pass_the_usual_limit_on_files_and_a_hangup_ends_them(sqlite_url):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Stack(sqlite_url, with_redis=False) as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
        server = stack.web()
        resource.setrlimit(resource.RLIMIT_NOFILE, (4096, hard))
        idle = [
            stack.enter_context(connect(server.port, head("GET /healthz"))) for _ in range(1500)
        ]
        assert {answer(client).read() for client in idle} == {b'{"status":"ok"}'}
        assert server.api.suggest(server.api.create())["counted"]
        assert all(map(is_waiting, idle))
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(60) == 0
        assert not is_listening(server.port)


@pytest.fixture
def start_together(empty_database_url):
    with Stack(empty_database_url) as stack:
        env = environment(empty_database_url, redis_url=stack.redis.url, admin_key="")
        yield lambda *commands: [stack.own(Process([*LINBAI, *one], env)) for one in commands]


def test_processes_may_start_together_on_an_empty_database(empty_database_url, start_together):
    ports = [free_port(), free_port()]
    webs = [["serve", "--port", str(port)] for port in ports]
    if empty_database_url.startswith("sqlite"):
        started = start_together(*webs, ["worker"])
        eventually(
            lambda: (
                any(one.process.poll() is not None for one in started)
                or (all(map(is_listening, ports)) and "is running" in started[-1].output)
            )
        )
        output = "".join(one.output for one in started)
        assert [one.process.poll() for one in started] == [None] * 3, output
        assert output.count("Your admin key") == 1
    else:
        for refused in start_together(webs[0], ["worker"]):
            assert refused.process.wait(90) == 1
            assert "Run `linbai migrate`" in refused.output
        migrations = start_together(*[["migrate"]] * 3)
        assert [one.process.wait(90) for one in migrations] == [0] * 3
        assert sum("from empty" in one.output for one in migrations) == 1
