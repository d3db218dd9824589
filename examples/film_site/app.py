"""A film site: it shows a row of films, and sends their ratings as signed webhooks."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import click
import httpx
from flask import Flask, abort, redirect, render_template, request
from standardwebhooks import Webhook, WebhookVerificationError
from werkzeug import Response

from linbai.client import Client

FILMS = json.loads(Path(__file__).with_name("films.json").read_text(encoding="utf-8"))
ROW = 3
# Each week one film is not showing: first a coming release, and then one whose licence has ended.
NOT_SHOWING = ("moon-dentist", "best-man")
# A visitor who gives no rating says nothing of the film, so missing ratings are dropped.
RATING: Any = {"type": "bounded", "min": 1, "max": 5, "missing": "drop", "window_seconds": 60}


def catalog(week: int) -> list[dict[str, Any]]:
    return [film for film in FILMS if film["id"] != NOT_SHOWING[week % len(NOT_SHOWING)]]


def create_app(
    linbai: Client, experiment: str, source: dict[str, Any], events_secret: str
) -> Flask:
    app = Flask(__name__)
    http = httpx.Client()
    closed: dict[str, Any] = {}
    week = 0

    @app.get("/")
    def front_page() -> str:
        # With a fallback, the page still works while LinBAI is down.
        seen = request.args.getlist("seen")
        row = linbai.slate(experiment, ROW, exclude_arm_ids=seen, fallback=catalog(week))
        return render_template("front_page.html", row=row, seen=seen, week=week, closed=closed)

    @app.post("/next-week")
    def change_catalog() -> Response:
        nonlocal week
        if linbai.sync_arms(experiment, catalog(week + 1), reopen=True)["reopened"]:
            closed.clear()
        week += 1
        return redirect("/", 303)

    @app.post("/ratings")
    def rate() -> Response:
        stars = request.form.get("stars", type=int)
        if stars not in range(1, 6):
            abort(400, "A rating is 1 to 5 stars.")
        rating = {"suggestion_id": request.form["suggestion_id"], "value": stars}
        body = json.dumps({"type": "film.rated", "data": rating})
        message_id, now = f"msg_{uuid4().hex}", datetime.now(UTC)
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(source["secret"]).sign(message_id, now, body),
        }
        try:
            http.post(source["url"], content=body, headers=headers).raise_for_status()
        except httpx.HTTPError:
            # Sending it again is safe: a suggestion's first reward stands.
            abort(503, "Your rating was not saved. Please send it again.")
        return redirect("/", 303)

    @app.post("/events")
    def hear_event() -> tuple[str, int]:
        try:
            event = Webhook(events_secret).verify(request.get_data(), dict(request.headers))
        except WebhookVerificationError:
            abort(401)
        # A subscription hears of every experiment on the server.
        if event["type"] == "experiment.closed" and event["data"]["experiment_id"] == experiment:
            closed.update(event["data"])
        return "", 204

    return app


@click.command(help=__doc__)
@click.option("--url", default="http://127.0.0.1:8000", envvar="LINBAI_URL", help="LinBAI's URL.")
@click.option("--key", envvar="LINBAI_ADMIN_KEY", required=True, help="An admin key.")
@click.option("--port", default=5050, help="The site's port.")
def main(url: str, key: str, port: int) -> None:
    with Client(url, key) as linbai:
        events_url = f"http://127.0.0.1:{port}/events"
        subscription = linbai.create_subscription(events_url, ["experiment.closed"])
        try:
            experiment = linbai.create_experiment("Film site example", catalog(0), RATING, top=ROW)[
                "id"
            ]
            source = linbai.create_source(experiment, "standard")
            create_app(linbai, experiment, source, subscription["secret"]).run(port=port)
        finally:
            linbai.delete_subscription(subscription["id"])


if __name__ == "__main__":
    main()
