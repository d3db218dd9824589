import json
import tracemalloc

import pytest

from backend.web.api.parsing import MAX_BODY_BYTES
from tests.support.api import RATING

NEW = {"name": "Big", "reward": RATING}


def test_an_oversized_body_is_refused_unread(api):
    body = b" " * (10 * MAX_BODY_BYTES)
    client = api.app.test_client()
    tracemalloc.start()
    response = client.post("/api/v1/rewards", data=body, headers=dict(api.headers))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert response.status_code == 413
    assert f"{MAX_BODY_BYTES:,}" in response.json["detail"]
    assert peak < MAX_BODY_BYTES


def test_a_body_with_no_declared_length_is_cut_off_at_the_limit(server):
    chunks = (b" " * 2**16 for _ in range(MAX_BODY_BYTES // 2**16 + 1))
    assert server.api.post("/rewards", content=chunks).status_code == 413


@pytest.mark.parametrize(("depth", "status"), [(40, 422), (100_000, 400)])
def test_deep_nesting_is_refused(server, depth, status):
    body = json.dumps(NEW | {"arms": [{"id": "a", "payload": "here"}, {"id": "b"}]})
    nested = body.replace('"here"', "[" * depth + "]" * depth)
    assert server.api.post("/experiments", content=nested).status_code == status


def test_lists_and_strings_past_their_limit_are_refused_without_an_echo(server):
    slug = server.api.create()
    wide = [{"id": arm, "features": [0] * 1025} for arm in "ab"]
    for path, body, field in (
        (f"/experiments/{slug}/suggestions", {"user_id": "x" * 100_000}, "user_id"),
        (f"/experiments/{slug}/suggestions", {"x" * 100_000: 1}, "x" * 100),
        (f"/experiments/{slug}/suggestions/batch", {"count": 1001}, "count"),
        ("/rewards/batch", {"rewards": [{}] * 1001}, "rewards"),
        ("/experiments", NEW | {"arms": [{"id": n} for n in range(10_001)]}, "arms"),
        ("/experiments", NEW | {"arms": wide}, "arms"),
    ):
        response = server.api.post(path, json=body)
        assert response.status_code == 422
        assert response.json()["errors"][0]["field"].startswith(field)
        assert len(response.content) < 1000


def test_ten_thousand_arms_without_features_run(server):
    slug = server.api.create([str(number) for number in range(10_000)])
    server.api.play_batch(slug, lambda _: 5, 100)
    state = server.api.ok("GET", f"/experiments/{slug}/state")
    assert (state["A"], len(state["b"])) == (None, 10_000)
