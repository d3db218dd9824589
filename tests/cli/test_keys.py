import json
import re

from tests.support.api import Api
from tests.support.processes import run_linbai
from tests.support.programs import eventually


def test_keys_are_created_listed_and_revoked_beside_a_running_server(server):
    def keys(*arguments):
        return run_linbai(server.database_url, "keys", *arguments).stdout

    reader = Api(server.url, keys("create", "[bold]Reports", "--role", "read").strip())
    assert reader.get("/experiments").status_code == 200
    (listed,) = json.loads(keys("list", "--json"))
    keys("revoke", listed["id"])
    eventually(lambda: reader.get("/experiments").status_code == 401)
    assert re.search(r"\[bold\]Reports +read .* revoked", keys("list"))


def test_the_first_start_prints_an_admin_key_once(sqlite_url, start_server):
    server = start_server(sqlite_url, admin_key="")
    server.kill()
    server.start()
    (key,) = re.findall(r"lb_admin_\w+", server.output)
    assert Api(server.url, key).get("/keys").status_code == 200
    (first,) = Api(server.url, key).ok("GET", "/keys")["items"]
    refused = run_linbai(sqlite_url, "keys", "revoke", first["id"], admin_key="")
    assert (refused.returncode, "last admin key" in refused.stderr) == (1, True)


def test_a_port_in_use_is_refused(server):
    result = run_linbai(server.database_url, "serve", "--port", server.port)
    assert result.returncode == 1
    assert "already in use" in result.stderr
