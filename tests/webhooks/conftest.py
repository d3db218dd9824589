from contextlib import closing, contextmanager

import pytest
from sqlalchemy import create_engine

from tests.support.api import LocalApi
from tests.support.receiver import Receiver


@pytest.fixture(scope="module")
def shared_api(tmp_path_factory):
    """One app on SQLite, for tests of what no kind of database affects."""
    url = f"sqlite:///{tmp_path_factory.mktemp('webhooks') / 'linbai.sqlite3'}"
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
