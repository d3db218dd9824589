from tests.web.api.test_public_keys import browser


def evaluate(client, slug="", **context):
    url = f"{client.url}/ofrep/v1/evaluate/flags/{slug}".removesuffix("/")
    return client.post(url, json={"context": context})


def test_a_flag_is_the_users_suggestion(api):
    slug = api.create(segments={"key": "device", "values": ["phone", "desktop"]})
    flag = evaluate(api, slug, targetingKey="u", device="phone", cart={"items": 2}).json()
    own = api.suggest(slug, user_id="u")
    assert own["segment"] == "phone"
    assert (flag["key"], flag["reason"]) == (slug, "SPLIT")
    assert flag["value"] == flag["variant"] == own["arm"]["id"]
    assert flag["metadata"]["suggestion_id"] == own["id"]


def test_evaluating_all_flags_enters_nobody(api):
    entered, other = api.create(), api.create(control_arm_id="b")
    own = api.suggest(entered, user_id="u")
    flags = {flag["key"]: flag for flag in evaluate(api, targetingKey="u").json()["flags"]}
    assert flags[entered]["metadata"]["suggestion_id"] == own["id"]
    assert (flags[other]["value"], flags[other]["reason"]) == ("b", "DEFAULT")
    assert len(evaluate(api).json()["flags"]) == 2
    assert [api.experiment(slug)["counts"]["issued"] for slug in (entered, other)] == [1, 0]


def test_a_public_key_sees_only_public_experiments(api):
    private, public, visitor = api.create(), api.create(public="suggestions"), browser(api)
    assert [flag["key"] for flag in evaluate(visitor, targetingKey="u").json()["flags"]] == [public]
    assert evaluate(visitor, private, targetingKey="u").status_code == 403


def test_errors_have_the_protocols_codes(shared_api):
    api, slug = shared_api, shared_api.create()
    for answer, status, code in (
        (evaluate(api, "nothing", targetingKey="u"), 404, "FLAG_NOT_FOUND"),
        (evaluate(api, slug), 400, "TARGETING_KEY_MISSING"),
        (evaluate(api, slug, targetingKey=["u"]), 400, "INVALID_CONTEXT"),
        (api.post(f"{api.url}/ofrep/v1/evaluate/flags/{slug}", content="{"), 400, "PARSE_ERROR"),
    ):
        assert (answer.status_code, answer.json()["errorCode"]) == (status, code)
        assert answer.json()["key"] in (slug, "nothing")
    assert evaluate(api.with_key(None), slug, targetingKey="u").status_code == 401
