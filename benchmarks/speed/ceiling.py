"""The ceiling: bare Flask routes that store one row a request, with shared commits.

Granian serves it, the fastest plain way that was measured, with as many threads as LinBAI gives its
traffic, on the same database with the same durability.
"""

import os
import queue
import secrets
import threading
from concurrent.futures import Future

from flask import Flask, request
from sqlalchemy import text

from backend.storage.database import Database

_STORE = text("INSERT INTO ceiling (id, value) VALUES (:id, :value)")


def create_app() -> Flask:
    app, database = Flask(__name__), Database(os.environ["LINBAI_DATABASE_URL"])
    waiting: queue.SimpleQueue[tuple[dict[str, object], Future[None]]] = queue.SimpleQueue()
    with database.write() as connection:
        connection.exec_driver_sql("CREATE TABLE ceiling (id TEXT, value REAL)")

    def commit_forever() -> None:
        while True:
            jobs = [waiting.get()]
            jobs += [waiting.get() for _ in range(waiting.qsize())]
            with database.write() as connection:
                connection.execute(_STORE, [row for row, _ in jobs])
            for _, future in jobs:
                future.set_result(None)

    def store(suggestion_id: str, value: float | None) -> None:
        future: Future[None] = Future()
        waiting.put(({"id": suggestion_id, "value": value}, future))
        future.result()

    @app.post("/api/v1/experiments/<slug>/suggestions")
    def suggest(slug: str) -> dict[str, str]:
        store(suggestion_id := secrets.token_hex(16), None)
        return {"id": suggestion_id}

    @app.post("/api/v1/rewards")
    def reward() -> dict[str, str]:
        body = request.get_json()
        store(body["suggestion_id"], body["value"])
        return {"status": "accepted"}

    threading.Thread(target=commit_forever, daemon=True).start()
    return app
