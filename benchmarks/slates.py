"""The processor time that a web process spends on a slate of 4, over that on one suggestion.

Each request is for a new sticky user, and is durable. The app is called as its server calls it.
"""

import io
import itertools
import json
import tempfile
import time
from contextlib import closing
from typing import Any

import click
import numpy as np
from werkzeug.test import EnvironBuilder

from tests.support.api import ADMIN_KEY, LocalApi
from tests.support.postgres import Postgres

REQUESTS, TURNS, WARM_UP = 100, 7, 2000
_users = itertools.count()


def seconds(api: LocalApi, path: str, body: dict[str, Any]) -> float:
    headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
    environ = EnvironBuilder(f"/api/v1{path}", method="POST", headers=headers).get_environ()
    statuses: set[str] = set()
    started = time.process_time()
    for _ in range(REQUESTS):
        data = json.dumps(body | {"user_id": f"user-{next(_users)}"}).encode()
        sent = environ | {"wsgi.input": io.BytesIO(data), "CONTENT_LENGTH": str(len(data))}
        b"".join(api.app(sent, lambda status, _: statuses.add(status)))
    spent = time.process_time() - started
    if statuses != {"200 OK"}:
        raise click.ClickException(f"{path} answered {statuses}")
    return spent / REQUESTS


def measure(api: LocalApi, arms: int) -> str:
    """Five arms make many repeats to drop and fill up; a hundred make few."""
    one, row = (api.create([str(arm) for arm in range(arms)], top=top) for top in (1, 4))
    for slug in (one, row) * (WARM_UP // 1000):
        api.suggest_many(slug, 1000)
    sides = [(f"/experiments/{one}/suggestions", {}), (f"/experiments/{row}/slates", {"count": 4})]
    turns = np.array([[seconds(api, *side) for side in sides] for _ in range(TURNS)])
    single, slate = 1000 * np.median(turns, axis=0)
    ratio = np.median(turns[:, 1] / turns[:, 0])
    return f"{arms} arms: a slate {slate:.2f} ms, a suggestion {single:.2f} ms: {ratio:.2f}"


@click.command(help=__doc__)
def main() -> None:
    postgres = Postgres()
    try:
        with tempfile.TemporaryDirectory() as folder:
            urls = {"sqlite": f"sqlite:///{folder}/db", "postgresql": postgres.new_database()}
            for kind, url in urls.items():
                with closing(LocalApi(url)) as api:
                    for arms in (5, 100):
                        click.echo(f"{kind}, {measure(api, arms)}")
    finally:
        postgres.remove()


if __name__ == "__main__":
    main()
