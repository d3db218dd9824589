"""The client as it is served, typed and packed, and in Node."""

import json
import shutil
from importlib.metadata import version

import httpx
import pytest

from tests.support.data import REPOSITORY
from tests.support.node import packages, run, run_module

FOLDER = REPOSITORY / "backend" / "web" / "browser"
USER = """\
import { LinBAI, type Suggestion } from "linbai";
const linbai = new LinBAI({ url: "", key: "" });
const sure: Suggestion = await linbai.suggest("a", { fallback: "b" });
// @ts-expect-error: with no fallback it may be null
(await linbai.suggest("a")).arm;
// @ts-expect-error: a reward is a number
await linbai.reward(sure, "1");
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "package.json").write_text('{"type": "module"}')
    quiet = ["--offline", "--no-audit", "--no-fund", "--cache", folder / "cache"]
    packed = run("npm", "pack", FOLDER, *quiet, cwd=folder).strip()
    assert packed == f"linbai-{version('linbai')}.tgz"
    run("npm", "install", f"./{packed}", *quiet, cwd=folder)
    return folder


def in_node(project, code, **settings):
    start = f"""import {{ LinBAI }} from "linbai";
        const errors = [], onError = (error) => errors.push(error.status);
        const linbai = new LinBAI({{ timeout: 90000, onError, ...{json.dumps(settings)} }});"""
    return json.loads(run_module(f"{start} console.log(JSON.stringify({code}))", project))


def test_any_page_may_load_and_keep_it(server):
    with httpx.Client(base_url=server.url, trust_env=False) as stranger:
        for encoding in ("gzip", "identity"):
            asked = {"Accept-Encoding": encoding}
            answer = stranger.get("/linbai.js?v=2", headers=asked)
            assert answer.content == (FOLDER / "linbai.js").read_bytes()
            assert answer.headers.get("Content-Encoding", "identity") == encoding
            assert answer.headers["Content-Type"] == "text/javascript; charset=utf-8"
            again = stranger.get(
                "/linbai.js", headers=asked | {"If-None-Match": answer.headers["ETag"]}
            )
            assert (again.status_code, again.headers["Access-Control-Allow-Origin"]) == (304, "*")


def test_its_types_check_and_reach_a_typescript_user(project):
    shutil.copy(FOLDER / "linbai.js", project)
    (project / "user.ts").write_text(USER)
    config = json.loads((FOLDER / "tsconfig.json").read_text())
    (project / "tsconfig.json").write_text(json.dumps(config | {"files": ["linbai.js", "user.ts"]}))
    run("node", packages() / "typescript" / "bin" / "tsc", cwd=project)
    made, kept = ((folder / "linbai.d.ts").read_text() for folder in (project, FOLDER))
    assert made == kept, "run `make typings`"


def test_a_server_with_a_site_key_keeps_its_visitors_apart(project, server):
    slug = server.api.create(reward={"type": "binary"})
    key = server.api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]
    code = """[
        (await linbai.peek(slug, {userId: "ann"})).counted,
        (await linbai.suggest(slug, {userId: "ann"})).counted,
        (await linbai.reward(slug, 1, {userId: "ann"})).status,
        (await linbai.reward(await linbai.suggest(slug))).status,
        (await linbai.reward((await linbai.suggest(slug)).id)).status,
        await linbai.reward(slug).catch((error) => error.message.includes("userId")),
        (await linbai.slate(slug, 3, {excludeArmIds: ["a"]})).map(({arm}) => arm.id).sort(),
        await linbai.suggest("nothing"), errors]""".replace("slug", f'"{slug}"')
    answers = in_node(project, code, url=f"{server.url}/", key=key)
    assert answers == [False, True, *["accepted"] * 3, True, ["b", "c"], None, [404]]


def test_a_public_key_needs_its_origin(project, server, shop):
    slug = server.api.create(public="suggestions")
    code = f'[(await linbai.suggest("{slug}"))?.counted, errors]'
    assert in_node(project, code, url=server.url, key=shop.key, origin=shop.url) == [True, []]
    assert in_node(project, code, url=server.url, key=shop.key) == [None, [403]]


def test_retries_are_the_same_request_and_a_lost_reward_is_an_error(project, start_receiver):
    down = start_receiver("drop", 503, 503, "drop", 502)
    code = """[
        (await linbai.slate("a", 1, {fallback: ["x", "y", "z"], excludeArmIds: ["x"]}))
            .map((one) => one.arm.id),
        await linbai.reward({id: "s"}).catch((error) => error.status), errors]"""
    url = f"http://127.0.0.1:{down.server_port}"
    assert in_node(project, code, url=url, key="k") == [["y"], 502, [503]]
    asks, rewards = down.requests[:2], down.requests[2:]
    assert len({request.headers["idempotency-key"] for request in asks}) == 1
    assert len({json.loads(request.body)["event_id"] for request in rewards}) == 1


def test_a_server_that_hangs_gives_the_fallback(project, start_receiver):
    url = f"http://127.0.0.1:{start_receiver('hang').server_port}"
    code = 'await linbai.suggest("a", {fallback: {id: "x", payload: 1}})'
    answer = in_node(project, code, url=url, key="k", timeout=200)
    assert (answer["id"], answer["arm"]) == (None, {"id": "x", "name": "x", "payload": 1})
