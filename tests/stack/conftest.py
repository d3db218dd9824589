import sys
from pathlib import Path

import pytest

from tests.support.postgres import Postgres
from tests.support.programs import eventually
from tests.support.stack import Stack, migrated


@pytest.fixture
def stack(postgres):
    """Redis and a migrated PostgreSQL database. The test starts web and worker processes."""
    with Stack(migrated(postgres.new_database())) as started:
        yield started


@pytest.fixture
def own_postgres():
    """A server that the test may harm."""
    server = Postgres()
    yield server
    server.remove()


class Gate:
    """Holds a worker in the middle of any step that settles a phase, until `open()`."""

    def __init__(self, folder):
        self._folder = folder
        self.program = [sys.executable, Path(__file__).with_name("altered.py"), f"gate={folder}"]

    def wait_for_a_step(self):
        eventually((self._folder / "entered").exists)

    def open(self):
        (self._folder / "open").touch()

    def wait_for_its_end(self):
        eventually((self._folder / "ended").exists)


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


@pytest.fixture
def without_sweeps():
    """A `linbai` whose worker steps only on nudges, since sweeps would hide their loss."""
    return [sys.executable, Path(__file__).with_name("altered.py"), "no-sweeps"]
