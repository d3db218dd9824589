import json
import logging
import sys
from datetime import UTC, datetime

from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import text

from backend.logs import JsonFormatter
from backend.traffic import suggestions
from tests.support.api import ADMIN_KEY


def scrape(api):
    families = text_string_to_metric_families(api.get(f"{api.url}/metrics").text)
    return {
        (sample.name, *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }


def test_metrics_count_traffic_and_show_the_backlog(api):
    slug = api.create()
    suggestion = api.suggest(slug)
    api.reward(suggestion, 1)
    api.reward(suggestion, 1)
    api.reward_many([suggestion] * 2, lambda _: 11)
    api.now += 8
    metrics = scrape(api)
    assert metrics["linbai_requests_total", "/api/v1/rewards", "202", "POST"] == 2
    by_status = {key[1]: n for key, n in metrics.items() if key[0] == "linbai_rewards_total"}
    assert by_status == {"accepted": 1, "duplicate": 1, "rejected": 2}
    assert round(metrics["linbai_worker_lag_seconds",]) == 8
    api.step(after=2)
    metrics = scrape(api)
    assert metrics["linbai_worker_lag_seconds",] == 0
    assert round(metrics["linbai_oldest_unsettled_phase_age_seconds",]) == 10


def test_readyz_fails_on_a_schema_that_this_version_cannot_use(api):
    with api.service.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    response = api.get(f"{api.url}/readyz")
    assert response.status_code == 503
    assert "too new" in response.json()["detail"]


def test_logs_are_json_with_no_keys_or_user_ids(sqlite_url, start_server):
    server = start_server(sqlite_url, log_level="info")
    slug = server.api.create()
    suggestion = server.api.suggest(slug, user_id="someone@example.org")
    server.api.reward(suggestion, 5)
    server.api.get("/experiments/someone@example.org")
    server.api.experiment(slug)
    entries = [json.loads(line) for line in server.output.splitlines() if line.startswith("{")]
    assert [entry["status"] for entry in entries] == [201, 200, 202, 404, 200]
    for secret in (ADMIN_KEY, "someone", suggestion["id"]):
        assert secret not in server.output


def test_a_database_error_is_logged_without_its_values(api, caplog, monkeypatch):
    slug = api.create()
    api.suggest(slug, user_id="someone")
    # Ignoring the user's suggestion makes the database refuse a second one.
    monkeypatch.setattr(
        suggestions.Suggest,
        "_choose",
        lambda _, transaction, venue: [transaction.issue(venue.segment, "someone")],
    )
    with caplog.at_level(logging.ERROR):
        assert api.post(f"/experiments/{slug}/suggestions").status_code == 500
    logged = JsonFormatter().format(caplog.records[0])
    assert "IntegrityError" in logged
    assert "someone" not in logged


def test_a_log_line_has_its_fields_and_no_quoted_value():
    try:
        raise ValueError("refused\nvalue='secret'")
    except ValueError:
        fields = {"name": "backend", "levelname": "ERROR", "exc_info": sys.exc_info()}
    more = {"msg": "Failed\nsecret", "exc_text": "secret", "data": ["secret"], "experiment": 7}
    entry = json.loads(JsonFormatter().format(logging.makeLogRecord(fields | more)))
    assert datetime.fromisoformat(entry.pop("time")).tzinfo == UTC
    assert [frame.partition(":")[0] for frame in entry.pop("stack")] == [__file__]
    assert entry == {
        "level": "error",
        "logger": "backend",
        "message": "Failed",
        "experiment": 7,
        "error": "ValueError: refused",
    }
