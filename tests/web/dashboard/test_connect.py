"""Connect's snippets, pasted at a prompt, against a real server."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.support.programs import find_program

ODD_ARMS = ["""Mum's "best" \\n $HOME `x` !! é😀""", "b"]
REVENUE = {"type": "bounded", "min": 0, "max": 250, "clip": True, "missing": "zero"}
PROMPTS = {"bash": ["--norc", "-i"], "zsh": ["-f", "-i", "+Z"]}


@pytest.fixture
def run(server, tmp_path):
    key = server.api.ok("POST", "/keys", {"name": "Site", "role": "site"})["key"]
    env = os.environ | {"LINBAI_KEY": key, "no_proxy": "127.0.0.1", "HOME": str(tmp_path)}
    find_program("curl")

    def paste(program, code):
        command = [find_program(program), *PROMPTS[program]] if program in PROMPTS else [program]
        options = {"capture_output": True, "text": True, "start_new_session": True}
        done = subprocess.run(command, input=code + "\n", env=env, check=True, **options)
        assert not re.search("not found|Error", done.stderr)
        return done.stdout

    return paste


def snippets(page, slug):
    page.goto(f"/experiments/{slug}/connect")
    shell, python = page.locator("pre").all_inner_texts()
    assert "pip install" in python
    return {"bash": shell, "zsh": shell, sys.executable: python}


@pytest.mark.parametrize(
    "settings",
    [
        {"reward": REVENUE},
        {"reward": {"type": "binary"}, "sticky": False},
        {"reward": {"type": "bounded", "min": -2, "max": -0.5, "missing": "drop"}},
    ],
    ids=["revenue", "not sticky", "below zero"],
)
def test_a_trial_changes_nothing_and_counts_once_it_goes_live(page, server, run, settings):
    slug = server.api.create(ODD_ARMS, **settings)
    pasted = snippets(page, slug)
    for program, code in pasted.items():
        output = run(program, code)
        assert "best" in output
        assert "ignored" in output
    assert set(server.api.experiment(slug)["counts"].values()) == {0}

    for number, (program, code) in enumerate(pasted.items()):
        live = re.sub(r""", "force_arm_id": .*(?=}')|force_arm_id=.*""", "", code)
        assert "accepted" in run(program, live.replace("visitor-1", f"user-{number}"))


def test_a_trial_runs_on_an_experiment_that_is_paused_or_closed(page, server, run):
    slug = server.api.create(reward={"type": "gaussian", "sigma": 1})
    for action in ("pause", "stop"):
        server.api.act(slug, action)
        assert "ignored" in run("zsh", snippets(page, slug)["zsh"])


def test_an_order_its_refund_and_a_metric_count_once_they_go_live(page, server, run):
    reward = REVENUE | {"combine": "sum", "currency": "EUR"}
    stars = {"key": "stars", "type": "bounded", "min": 2.5, "max": 5}
    slug = server.api.create(reward=reward, metrics=[stars])
    for number, (program, code) in enumerate(snippets(page, slug).items()):
        assert run(program, code).count("ignored") == 3
        live = re.sub(r""", "force_arm_id": .*(?=}')|force_arm_id=.*""", "", code)
        assert run(program, live.replace("visitor-1", f"user-{number}")).count("accepted") == 3
    for row in server.api.export(slug):
        assert [event["value"] for event in json.loads(row["events"])] == [1, -1, 2.5]
