from contextlib import closing

import pytest

from tests.support.api import LocalApi


@pytest.fixture
def api(database_url):
    with closing(LocalApi(database_url, allow_private_webhooks=True)) as local:
        yield local
