import json
import os
import pty
import re
import signal
import subprocess
from contextlib import suppress

import httpx
import pytest

from tests.support.data import shared_data
from tests.support.processes import LINBAI, environment, run_linbai
from tests.support.programs import is_listening

LINK = re.compile(r"http://[\w.:]+/sign-in/[\w?=/-]+")


def follow(link):
    with httpx.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
        return browser.get(link)


def test_without_a_terminal_it_closes_and_exits(sqlite_url, tmp_path):
    done = run_linbai(sqlite_url, "demo")
    assert done.returncode == 0, done.stderr
    winner, best = re.findall(r"(?:Winner|True best) +(film-\d+)", done.stdout)
    assert winner == best
    assert not is_listening(httpx.URL(LINK.search(done.stdout)[0]).port)
    assert not list(tmp_path.iterdir()), "the user's own database was touched"


def test_real_ratings_close_on_the_best_film_and_verify(sqlite_url, tmp_path):
    movies, kept = shared_data("movies"), tmp_path / "kept.sqlite3"
    files = ("--arms", movies / "arms.csv", "--outcomes", movies / "outcomes.csv")
    done = run_linbai(sqlite_url, "demo", *files, "--database", kept, "--json")
    assert done.returncode == 0, done.stderr
    experiment = json.loads(done.stdout)
    assert experiment["winner"] == "tt0111161"
    verified = run_linbai(f"sqlite:///{kept}", "verify", experiment["id"])
    assert verified.returncode == 0, verified.stdout
    assert f"Everything agrees: {experiment['counts']['issued']:,} suggestions" in verified.stdout


def test_a_plain_log_of_rewards_is_replayed(sqlite_url, tmp_path):
    arms, log = tmp_path / "arms.csv", tmp_path / "log.csv"
    arms.write_text("id,name\nred,Red\nblue,Blue\n")
    log.write_text("id,reward\n" + "red,0\nblue,1\n" * 9 + "red,1\nblue,0\n")
    done = run_linbai(sqlite_url, "demo", "--arms", arms, "--outcomes", log, "--json")
    experiment = json.loads(done.stdout)
    assert (experiment["winner"], experiment["reward"]["type"]) == ("blue", "binary")


def test_outcomes_that_cannot_be_replayed_are_explained(sqlite_url, tmp_path):
    arms, means = tmp_path / "arms.csv", tmp_path / "means.csv"
    arms.write_text("id,name\nred,Red\nblue,Blue\n")
    means.write_text("id,mean\nred,0.1\nblue,0.2\n")
    done = run_linbai(sqlite_url, "demo", "--arms", arms, "--outcomes", means)
    assert done.returncode == 1
    assert "holds means" in done.stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_at_a_terminal_it_can_be_watched_and_keeps_serving(sqlite_url, ending):
    screen, terminal = pty.openpty()
    demo = subprocess.Popen(
        [*LINBAI, "demo", "--max-suggestions", "30"],
        env=environment(sqlite_url),
        stdin=terminal,
        stdout=terminal,
        stderr=terminal,
        start_new_session=True,
    )
    os.close(terminal)
    try:
        shown = ""
        while "The admin key is" not in shown:
            shown += os.read(screen, 4096).decode(errors="replace")
        link = LINK.search(shown)[0]
        assert "Closed with no winner" in follow(link).text
        assert follow(link).status_code == 401
        demo.send_signal(ending)
        assert demo.wait() == 0
        assert not is_listening(httpx.URL(link).port)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(demo.pid, signal.SIGKILL)
        os.close(screen)


def test_serve_prints_a_sign_in_link_on_its_first_start_only(start_server, sqlite_url):
    server = start_server(sqlite_url, admin_key="")
    assert "New experiment" in follow(LINK.search(server.output)[0]).text
    server.kill()
    server.start()
    assert len(LINK.findall(server.output)) == 1
