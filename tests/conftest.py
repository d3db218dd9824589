import shutil
from contextlib import closing, contextmanager

import pytest
from sqlalchemy import create_engine, make_url
from threadpoolctl import threadpool_limits

from backend.storage import schema
from backend.storage.database import Database
from tests.support.api import LocalApi
from tests.support.postgres import Postgres
from tests.support.processes import Server
from tests.support.receiver import Receiver

threadpool_limits(1)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'linbai.sqlite3'}"


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database_url(request, sqlite_url):
    if request.param == "sqlite":
        return sqlite_url
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture(scope="session")
def templates():
    """By kind, a migrated database that is never used, but copied."""
    return {}


@pytest.fixture
def database_url(empty_database_url, templates, request, tmp_path_factory):
    """A migrated database. A test that uses it runs once on each kind."""
    kind = empty_database_url.partition(":")[0]
    postgres = request.getfixturevalue("postgres") if kind == "postgresql" else None
    if kind not in templates:
        folder = tmp_path_factory.mktemp("template")
        templates[kind] = postgres.new_database() if postgres else f"sqlite:///{folder}/db"
        with closing(Database(templates[kind])) as database:
            schema.migrate(database)
    template, own = make_url(templates[kind]).database, make_url(empty_database_url).database
    if postgres:
        return postgres.new_database(template)
    shutil.copy(template, own)
    return empty_database_url


@pytest.fixture
def api(database_url):
    """The app in this process, on each kind of database; `api.step()` is its worker."""
    with closing(LocalApi(database_url)) as local:
        yield local


@pytest.fixture
def start_server():
    """Starts `linbai serve` on a database, with settings; it is killed after the test."""
    started = []

    def start(database_url, **settings):
        started.append(Server(database_url, **settings))
        return started[-1]

    yield start
    for server in started:
        server.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A real server on SQLite, with its worker, which a module's tests share."""
    started = Server(f"sqlite:///{tmp_path_factory.mktemp('server') / 'linbai.sqlite3'}")
    yield started
    started.kill()


@pytest.fixture(scope="module")
def shared_api(tmp_path_factory):
    """One app on SQLite, for tests of what no kind of database affects."""
    url = f"sqlite:///{tmp_path_factory.mktemp('shared') / 'linbai.sqlite3'}"
    with closing(LocalApi(url)) as local:
        yield local


@pytest.fixture
def outage():
    """`with outage(api):` the app's PostgreSQL database drops its connections and takes none."""

    @contextmanager
    def during(api):
        url = api.service.database.engine.url
        engine = create_engine(url.set(database="postgres"), isolation_level="AUTOCOMMIT")
        with engine.connect() as admin:
            admin.exec_driver_sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
            admin.exec_driver_sql(
                "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s",
                (url.database,),
            )
            yield
            admin.exec_driver_sql(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")
        engine.dispose()

    return during


@pytest.fixture
def start_receiver():
    started = []

    def start(*answers, **options):
        started.append(Receiver(*answers, **options))
        return started[-1]

    yield start
    for receiver in started:
        receiver.close()
