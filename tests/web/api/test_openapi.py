import re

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

from tests.support.api import ADMIN_KEY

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


@pytest.mark.parametrize("mode", list(GenerationMode))
def test_generated_requests_get_no_500_and_the_promised_shapes(api, mode):
    """The app has no worker and no delivery loop here, so no generated URL is ever called."""
    spec = schemathesis.openapi.from_wsgi("/openapi.json", api.app)
    operations = [found.ok() for found in spec.get_all_operations()]
    assert len(operations) > 20
    for operation in operations:
        if mode == GenerationMode.POSITIVE or operation.body or operation.query:
            fuzz(api, operation, mode)


def fuzz(api, operation, mode):
    slug = api.create([{"id": arm, "features": [1, x]} for x, arm in enumerate("012")])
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
        case.call_and_validate(headers=headers, checks=CHECKS)
        if "experiment" in (case.path_parameters or {}):
            case.path_parameters["experiment"] = slug  # a made-up one stops at the 404
            case.call_and_validate(headers=headers, checks=CHECKS)

    check()
    api.step()
    assert "step_failing" not in str(api.ok("GET", "/experiments?limit=1000"))
