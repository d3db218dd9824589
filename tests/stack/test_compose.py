"""docker-compose.yml and the Dockerfile, as far as they can be tried with no Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from graphlib import TopologicalSorter
from pathlib import Path

import psycopg
import pytest

from backend.settings import Settings
from tests.support.api import ADMIN_KEY, Api
from tests.support.data import REPOSITORY
from tests.support.processes import Process
from tests.support.programs import eventually, find_program, free_port

SECRETS = {
    "POSTGRES_PASSWORD": "made up: p@ss/word",
    "REDIS_PASSWORD": "madeup0123456789",
    "LINBAI_ADMIN_KEY": ADMIN_KEY,
}
DOCKERFILE = (REPOSITORY / "Dockerfile").read_text()
# The last folder is where .ci/run installs Compose.
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}:{REPOSITORY}/.venv-compose/bin"


@pytest.fixture(scope="module")
def compose():
    for name, *words in (["docker", "compose"], ["docker-compose"]):
        if program := shutil.which(name, path=PATH):
            asked = subprocess.run([program, *words, "version"], capture_output=True, text=True)
            if asked.stdout.startswith("Docker Compose"):
                return [program, *words]
    return (pytest.fail if os.environ.get("CI") else pytest.skip)("Docker Compose 2 is missing")


def config(compose, secrets):
    return subprocess.run(
        [*compose, "--env-file", ".env.example", "config", "--format", "json"],
        cwd=REPOSITORY,
        env={"PATH": PATH, "HOME": str(Path.home())} | secrets,
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services(compose):
    result = config(compose, SECRETS)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(compose, secret):
    result = config(compose, {name: text for name, text in SECRETS.items() if name != secret})
    assert result.returncode != 0
    assert secret in result.stderr


def test_only_the_web_is_published_and_the_database_has_a_volume(services):
    published = {name: one["ports"] for name, one in services.items() if "ports" in one}
    assert {name: [port["host_ip"] for port in ports] for name, ports in published.items()} == {
        "web": ["127.0.0.1"]
    }
    assert [volume["type"] for volume in services["postgres"]["volumes"]] == ["volume"]


def test_every_setting_is_passed_on_and_documented(services):
    page = (REPOSITORY / "docs" / "deployment.md").read_text()
    for name in (f"LINBAI_{field.upper()}" for field in Settings.model_fields):
        assert name in services["web"]["environment"]
        assert f"| `{name}` |" in page


def test_the_image_runs_as_no_root_and_is_sent_only_what_it_copies():
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.M)[-1] not in ("0", "root")
    copied = {
        name
        for line in re.findall(r"^COPY (?!--from)(.*) \S+$", DOCKERFILE, re.M)
        for name in line.split()
    }
    ignore = (REPOSITORY / ".dockerignore").read_text().splitlines()
    assert "*" in ignore
    assert copied == {line[1:] for line in ignore if line.startswith("!")}
    assert all((REPOSITORY / name).exists() for name in copied)


class Containers(ExitStack):
    """Runs services as local processes. Only hosts, ports and /tmp are replaced."""

    def __init__(self, services, postgres_port, folder):
        super().__init__()
        self._services, self._folder = services, folder
        self._ports = {"5432": postgres_port, "6379": free_port(), "8000": free_port()}
        self.url = f"http://127.0.0.1:{self._ports['8000']}"
        self.running = {}

    def up(self, name):
        command = self._services[name].get("command") or self._instruction(r"^CMD")
        process = Process([self._local(word) for word in command], self._environment(name))
        self.callback(process.kill)
        self.running[name] = process

    def is_healthy(self, name):
        test = self._services[name].get("healthcheck", {}).get("test")
        kind, *words = map(self._local, test or ["CMD", *self._instruction(r"^ +CMD")])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        env = self._environment(name)
        return subprocess.run(command, env=env, capture_output=True).returncode == 0

    def wait_for(self, name, condition):
        if condition == "service_healthy":
            eventually(lambda: self.is_healthy(name))
        elif condition == "service_completed_successfully":
            assert self.running[name].process.wait(90) == 0, self.running[name].output

    def _instruction(self, start):
        return json.loads(re.search(rf"{start} (\[.*\])$", DOCKERFILE, re.M)[1])

    def _environment(self, name):
        given = self._services[name].get("environment", {})
        return {"PATH": PATH} | {key: self._local(text) for key, text in given.items()}

    def _local(self, text):
        text = re.sub(r"(?<=@)(postgres|redis)(?=:)|^0\.0\.0\.0$", "127.0.0.1", text)
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self._ports[port[0]]), text)
        return text.replace("/tmp/", f"{self._folder}/")


def test_the_commands_and_health_checks_bring_up_a_working_stack(services, own_postgres, tmp_path):
    find_program("redis-server")
    # What the PostgreSQL image does with its environment.
    given = services["postgres"]["environment"]
    with psycopg.connect(own_postgres.url("postgres"), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {given['POSTGRES_DB']}")
        admin.execute(
            f"ALTER USER {given['POSTGRES_USER']} PASSWORD '{given['POSTGRES_PASSWORD']}'"
        )
    (own_postgres.folder / "data" / "pg_hba.conf").write_text(
        "host postgres all 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
    )
    own_postgres.crash()

    needs = {name: service.get("depends_on", {}) for name, service in services.items()}
    checked = ["postgres", "redis", "web", "worker"]
    with Containers(services, own_postgres.port, tmp_path) as containers:
        assert not any(map(containers.is_healthy, checked))
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                containers.wait_for(other, need["condition"])
            if name == "postgres":
                own_postgres.start()
            else:
                containers.up(name)
        for name in checked:
            containers.wait_for(name, "service_healthy")

        with Api(containers.url) as api:
            slug = api.create()
            assert api.play(slug, lambda arm_id: 10 if arm_id == "a" else 0)["winner"] == "a"
        assert "Redis" not in containers.running["web"].output

        own_postgres.crash()
        assert not containers.is_healthy("web")
