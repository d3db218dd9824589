import re

import pytest

from backend.web.api.throttle import FAILURES

TRAFFIC = re.compile(r"/(suggestions|slates|rewards|aliases)(/batch)?$")


def expected_roles(method, path):
    """Stated apart from the routes' own declarations, so that a wrong one is caught."""
    if TRAFFIC.search(path):
        return {"admin", "site"}
    if method == "GET" and not path.startswith(("/api/v1/keys", "/api/v1/subscriptions")):
        return {"admin", "read"}
    return {"admin"}


def key_for(api, role):
    return api.ok("POST", "/keys", {"name": role, "role": role})


def test_every_route_with_no_key_and_with_each_role(api):
    clients = {role: api.with_key(key_for(api, role)["key"]) for role in ("admin", "read", "site")}
    routes = [
        (method, rule.rule)
        for rule in api.app.url_map.iter_rules()
        if rule.rule.startswith("/api/") or rule.rule == "/metrics"
        for method in rule.methods - {"HEAD", "OPTIONS"}
    ]
    assert len(routes) > 20
    for method, rule in routes:
        url = api.url + re.sub(r"<[\w:]+>", "nothing", rule)
        assert api.with_key(None).request(method, url).status_code in refusals(rule), rule
        if "/webhooks/" in rule:
            continue
        allowed = {
            role
            for role, client in clients.items()
            if client.request(method, url).status_code not in (401, 403)
        }
        assert allowed == expected_roles(method, rule), (method, rule)


def refusals(rule):
    return {404} if "/webhooks/" in rule else {401}  # a webhook's sender signs, and has no key


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/openapi.json", "/docs"])
def test_public_routes_need_no_key(api, path):
    assert api.with_key(None).get(api.url + path).status_code == 200


def test_a_key_is_shown_once_stored_hashed_and_can_be_revoked(api):
    created = key_for(api, "read")
    reader = api.with_key(created["key"])
    assert reader.get("/experiments").status_code == 200
    with api.service.database.read() as connection:
        stored = str(connection.exec_driver_sql("SELECT * FROM keys").all())
    assert created["key"][-32:] not in stored + api.get("/keys").text
    api.ok("DELETE", f"/keys/{created['id']}")
    assert reader.get("/experiments").status_code == 401
    assert api.delete("/keys/nothing").status_code == 404


def test_bad_keys_are_limited_without_locking_out_a_site(api):
    site = api.with_key(key_for(api, "site")["key"])
    slug = api.create()
    answers = [api.with_key(f"bad-{n}").get("/experiments") for n in range(FAILURES.amount + 2)]
    assert [answer.status_code for answer in answers] == [401] * FAILURES.amount + [429] * 2
    assert answers[-1].headers["Retry-After"] == "60"
    assert site.suggest(slug)["counted"]
    assert api.experiment(slug)["counts"]["issued"] == 1
