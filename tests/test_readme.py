import json
import re
import sys
from pathlib import Path

from tests.support.data import REPOSITORY
from tests.support.processes import Process, environment
from tests.support.programs import find_program, free_port


def test_the_curl_session_sees_the_experiment_close(sqlite_url):
    find_program("curl")
    readme = (REPOSITORY / "README.md").read_text()
    (session,) = re.findall(r"```bash\n(.*?)```", readme, re.DOTALL)
    port, linbai = free_port(), Path(sys.executable).with_name("linbai")
    session = session.replace(".venv/bin/linbai serve", f"'{linbai}' serve --port {port}")
    session = "RANDOM=0\n" + session.replace(":8000", f":{port}")
    shell = Process([find_program("bash"), "-c", session], environment(sqlite_url))
    try:
        shell.process.wait(timeout=300)
    finally:
        shell.kill()
    answer = json.loads(shell.output.splitlines()[-1])
    assert (answer["experiment_status"], answer["winner"]) == ("closed", "alien")


def test_links_in_the_docs_lead_somewhere():
    pages = [REPOSITORY / "README.md", *(REPOSITORY / "docs").glob("*.md")]
    broken = [
        (page.name, target)
        for page in pages
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
        if not (page.parent / target).exists()
    ]
    assert broken == []
