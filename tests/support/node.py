"""Node, with the packages of tests/package.json."""

import os
import subprocess

import pytest

from tests.support.data import REPOSITORY
from tests.support.programs import find_program

PACKAGES = REPOSITORY / "tests" / "node_modules"
# For code with a timeout of its own, which a busy machine could miss. It suits pages too.
SLOW_TIMERS = """{
    const real = setTimeout;
    globalThis.setTimeout = (task, ms, ...more) => real(task, ms * 60, ...more);
}"""


def packages():
    if not (PACKAGES / ".installed").exists():
        missing = pytest.fail if os.environ.get("CI") else pytest.skip
        missing("the npm packages are not installed: make tests/node_modules/.installed")
    return PACKAGES


def run(program, *arguments, cwd, env=None, input=None):
    environment = os.environ | {"no_proxy": "127.0.0.1"} | (env or {})
    command = [find_program(program), *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=environment, input=input, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_module(code, cwd=PACKAGES.parent, **env):
    """What it prints. It can import what is installed in `cwd`."""
    return run("node", "--input-type=module", cwd=cwd, env=env, input=code)
