import re
from contextlib import closing

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.api import ADMIN_KEY, LocalApi

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def test_the_spec_is_valid_and_lists_every_api_route(api):
    spec = api.get(f"{api.url}/openapi.json").json()
    schemathesis.openapi.from_dict(spec).validate()
    rules = {rule.rule for rule in api.app.url_map.iter_rules() if rule.rule.startswith("/api/")}
    assert {re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule) for rule in rules} <= set(spec["paths"])


def test_the_docs_page_loads_only_what_this_server_has(api):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', api.get(f"{api.url}/docs").text)
    assert addresses
    assert all(api.get(api.url + address).status_code == 200 for address in addresses)


@pytest.fixture
def apis(sqlite_url, postgres):
    """Generating a request costs more than answering it, so each goes to both databases."""
    with closing(LocalApi(sqlite_url)) as one, closing(LocalApi(postgres.new_database())) as other:
        yield one, other


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_generated_requests_get_no_500_and_the_promised_shapes(apis, mode):
    """The app has no worker and no delivery loop here, so no generated URL is ever called."""
    spec = schemathesis.openapi.from_wsgi("/openapi.json", apis[0].app)
    operations = [found.ok() for found in spec.get_all_operations()]
    assert len(operations) > 20
    for operation in operations:
        if mode == GenerationMode.POSITIVE or operation.body or operation.query:
            fuzz(apis, operation, mode)
    if mode == GenerationMode.POSITIVE:
        assert all(api.ok("GET", "/keys")["items"] for api in apis)  # both were reached


def fuzz(apis, operation, mode):
    arms = [{"id": arm, "features": [1, x]} for x, arm in enumerate("012")]
    slugs = [api.create(arms) for api in apis]
    for api, slug in zip(apis, slugs, strict=True):
        api.play(slug, lambda _: 5, most=50)

    @settings(
        max_examples=25,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(generation_mode=mode))
    def check(case):
        headers = {"Authorization": f"Bearer {ADMIN_KEY}"}
        made_up = dict(case.path_parameters or {})
        for api, slug in zip(apis, slugs, strict=True):
            operation.app = api.app
            case.path_parameters = made_up
            case.call_and_validate(headers=headers, checks=CHECKS)
            if "experiment" in made_up:
                case.path_parameters = made_up | {"experiment": slug}  # the other stops at the 404
                case.call_and_validate(headers=headers, checks=CHECKS)

    check()
    for api in apis:
        api.step()
        assert "step_failing" not in str(api.ok("GET", "/experiments?limit=1000"))
