import sqlite3
from contextlib import closing

from backend.experiments import deletion
from backend.storage import pieces
from tests.support.api import LocalApi
from tests.support.remains import file_bytes, tables_holding


def crowd(api):
    slug = api.create()
    for batch in range(3):
        users = [f"visitor-{batch}-{number}-{'x' * 100}" for number in range(1000)]
        api.act(slug, "suggestions/batch", user_ids=users)
    return slug


def test_every_connection_syncs_fully(shared_api):
    with shared_api.service.database.read() as connection:
        names = ("fullfsync", "checkpoint_fullfsync", "secure_delete", "synchronous")
        assert [connection.exec_driver_sql(f"PRAGMA {n}").scalar() for n in names] == [1, 1, 1, 2]


def test_a_delete_shrinks_a_file_that_an_earlier_version_made(sqlite_url, monkeypatch):
    monkeypatch.setattr(pieces, "rest", lambda _: None)
    with closing(LocalApi(sqlite_url)) as api:
        slug, kept = crowd(api), api.create()
        api.suggest(kept, user_id="regular")
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as old:
        old.executescript("PRAGMA auto_vacuum=NONE; VACUUM")
    with closing(LocalApi(sqlite_url)) as api:
        full = len(file_bytes(api))
        api.delete(f"/experiments/{slug}")
        api.step()
        assert len(file_bytes(api)) < full / 3
        assert b"visitor-" not in file_bytes(api)
        assert api.export(kept)[0]["user_id"] == "regular"


def test_the_worker_goes_on_with_a_delete_that_is_too_long_for_its_request(api, monkeypatch):
    monkeypatch.setattr(deletion, "_REQUEST_SECONDS", 0)
    monkeypatch.setattr(deletion, "_STEP_SECONDS", 0)
    slug = api.create(segments={"key": "device", "values": ["phone", "desk"]})
    users = [f"visitor-{number}" for number in range(600)]
    api.act(slug, "suggestions/batch", user_ids=users, context={"device": "desk"})
    assert api.delete(f"/experiments/{slug}").status_code == 204
    assert tables_holding(api, "visitor-") == {"suggestions"}
    api.step()
    assert tables_holding(api, "") == {"alembic_version"}
