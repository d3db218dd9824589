"""The film site of examples/, run as its README says."""

import os
import subprocess
import sys
from pathlib import Path

import httpx

from tests.support.api import ADMIN_KEY
from tests.support.processes import Process
from tests.support.programs import eventually, free_port, is_listening

EXAMPLE = Path(__file__).parents[1] / "examples" / "film_site"


def test_the_film_site_runs_until_it_hears_of_the_winner(start_server, sqlite_url, request):
    server, port = start_server(sqlite_url, allow_private_webhooks=True), free_port()
    api, url = server.api, f"http://127.0.0.1:{port}"
    environment = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}
    options = ["--url", server.url, "--key", ADMIN_KEY, "--port", str(port)]
    site = Process([sys.executable, EXAMPLE / "app.py", *options], environment)
    request.addfinalizer(site.kill)
    eventually(lambda: is_listening(port) or site.process.poll() is not None)
    assert site.process.poll() is None, site.output

    command = [sys.executable, EXAMPLE / "visitors.py", "--site", url]
    visitors = subprocess.run(command, env=environment, capture_output=True, text=True)

    assert visitors.returncode == 0, visitors.stderr
    (experiment,) = api.ok("GET", "/experiments")["items"]
    assert experiment["certified"]
    assert set(experiment["winners"]) == {"goat-mayor", "moon-dentist", "last-ferry"}
    assert experiment["result"]["summary"] in visitors.stdout
    (source,) = api.items(experiment["id"], "sources")
    log = api.items(experiment["id"], f"sources/{source['id']}/deliveries")
    assert {row["status"] for row in log} <= {"accepted", "ignored"}
    assert experiment["counts"]["rewarded"] >= experiment["counts"]["issued"] - 3 > 0
    (subscription,) = api.ok("GET", "/subscriptions")["items"]
    sent = f"/subscriptions/{subscription['id']}/deliveries"
    eventually(lambda: [m["status"] for m in api.ok("GET", sent)["items"]] == ["delivered"])

    assert "<h2>The Goat" not in httpx.get(f"{url}/?seen=goat-mayor", trust_env=False).text
    assert httpx.post(f"{url}/events", json={}, trust_env=False).status_code == 401
    server.kill()
    assert "Tax Season" in httpx.get(url, trust_env=False, timeout=60).text
