"""OpenFeature's own providers, against a real server."""

import json

import pytest
from openfeature import api as open_feature
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

from tests.support.node import packages, run_module

WEB_MODULES = {
    "@openfeature/core": "dist/esm/index.js",
    "@openfeature/web-sdk": "dist/esm/index.js",
    # The server's provider has an older one.
    "@openfeature/ofrep-core": "../ofrep-web-provider/node_modules/@openfeature/ofrep-core/index.esm.js",  # noqa: E501
    "@openfeature/ofrep-web-provider": "index.esm.js",
}


@pytest.fixture(scope="module")
def headers(server):
    key = server.api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]
    return {"Authorization": f"Bearer {key}"}


def test_the_python_provider(server, headers, request):
    slug = server.api.create(segments={"key": "device", "values": ["phone", "desktop"]})
    provider = OFREPProvider(server.url, headers_factory=lambda: headers, timeout=90)
    provider.session.trust_env = False
    open_feature.set_provider_and_wait(provider)
    request.addfinalizer(open_feature.clear_providers)
    ask = open_feature.get_client().get_string_details
    ann = EvaluationContext("ann", {"device": "phone"})

    flag = ask(slug, "none", ann)
    own = server.api.suggest(slug, user_id="ann", context={"device": "phone"})
    assert (flag.value, flag.variant, flag.reason) == (own["arm"]["id"], flag.value, "SPLIT")
    assert flag.flag_metadata["suggestion_id"] == own["id"]
    assert ask("nothing", "none", ann).error_code.value == "FLAG_NOT_FOUND"
    assert ask(slug, "none").error_code.value == "TARGETING_KEY_MISSING"
    server.api.act(slug, "stop", serve_arm_id="c")
    closed = ask(slug, "none", ann)
    assert (closed.value, closed.flag_metadata.get("suggestion_id")) == ("c", None)


def test_the_node_provider(server, headers):
    slug, settings = server.api.create(), json.dumps({"baseUrl": server.url, "headers": headers})
    code = f"""
        import {{ OFREPProvider }} from "@openfeature/ofrep-provider";
        import {{ OpenFeature }} from "@openfeature/server-sdk";
        await OpenFeature.setProviderAndWait(new OFREPProvider({settings}));
        const ask = (key, who) => OpenFeature.getClient().getStringDetails(key, "none", who);
        const ann = {{ targetingKey: "ann", plan: {{ seats: 3 }} }};
        const flags = [ask("{slug}", ann), ask("nothing", ann), ask("{slug}")];
        console.log(JSON.stringify(await Promise.all(flags)));"""
    flag, unknown, nobody = json.loads(run_module(code, packages().parent))
    own = server.api.suggest(slug, user_id="ann")
    assert (flag["value"], flag["flagMetadata"]["suggestion_id"]) == (own["arm"]["id"], own["id"])
    assert (unknown["errorCode"], nobody["errorCode"]) == (
        "FLAG_NOT_FOUND",
        "TARGETING_KEY_MISSING",
    )
    assert server.api.experiment(slug)["counts"]["issued"] == 1


def test_the_web_provider_enters_nobody_and_sees_only_what_is_public(server, shop, page):
    api = server.api
    entered, fresh = (api.create(public="suggestions", control_arm_id="b") for _ in range(2))
    private, own = api.create(), api.suggest(entered, user_id="ann")
    for name, file in WEB_MODULES.items():
        shop.pages[f"/{name}.js"] = (packages() / name / file).read_text()
    imports = json.dumps({"imports": {name: f"/{name}.js" for name in WEB_MODULES}})
    page.goto(shop.publish(f'<script type="importmap">{imports}</script>', ""))
    code = """async ([baseUrl, key, slugs]) => {
        const { OpenFeature } = await import("@openfeature/web-sdk");
        const { OFREPWebProvider } = await import("@openfeature/ofrep-web-provider");
        const headers = [["Authorization", `Bearer ${key}`]];
        const provider = new OFREPWebProvider({ baseUrl, headers, timeoutMs: 90000 });
        await OpenFeature.setProviderAndWait(provider, { targetingKey: "ann" });
        const values = slugs.map((slug) => OpenFeature.getClient().getStringValue(slug, "none"));
        await OpenFeature.setContext({ targetingKey: "bo" });
        return [...values, OpenFeature.getClient().getStringValue(slugs[0], "none")];
    }"""
    values = page.evaluate(code, [server.url, shop.key, [entered, fresh, private]])
    assert values == [own["arm"]["id"], "b", "none", "b"]
    assert [api.experiment(slug)["counts"]["issued"] for slug in (entered, fresh)] == [1, 0]
