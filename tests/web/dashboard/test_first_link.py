"""What `linbai serve` prints for signing in, when LINBAI_ADMIN_KEY is set."""

import os
import pty
import re
import subprocess

import httpx

from tests.support.api import ADMIN_KEY
from tests.support.processes import LINBAI, environment
from tests.support.programs import eventually, free_port, is_listening


def test_a_log_names_the_setting_and_holds_no_way_in(server):
    assert "LINBAI_ADMIN_KEY" in server.output
    assert "/sign-in/" not in server.output
    assert ADMIN_KEY not in server.output


def test_a_terminal_gets_a_link_that_signs_in(sqlite_url):
    port, (screen, terminal) = free_port(), pty.openpty()
    command = [*LINBAI, "serve", "--port", str(port)]
    with subprocess.Popen(command, env=environment(sqlite_url), stdout=terminal) as process:
        try:
            eventually(lambda: is_listening(port))
            link = re.search(r"http\S+/sign-in/\w+", os.read(screen, 4096).decode())[0]
            assert "New experiment" in httpx.get(link, follow_redirects=True, timeout=60).text
        finally:
            process.terminate()
            os.close(screen)
            os.close(terminal)
