"""The code on the Connect page. As shown it is a trial, which forces an arm and counts nothing."""

import json
import shlex
from typing import NamedTuple

from backend.results.schemas import Experiment


class Snippets(NamedTuple):
    shell: str
    python: str


def snippets_for(experiment: Experiment, url: str) -> Snippets:
    low, high = experiment.reward.min, experiment.reward.max
    value = 1.0 if low is None or high is None else min(max(1.0, low), high)
    reward = repr(value).removesuffix(".0")
    return Snippets(_shell(experiment, url, reward), _python(experiment, url, reward))


def _context(experiment: Experiment) -> dict[str, object]:
    segments = experiment.segments
    return {"context": {segments.key: segments.values[0]}} if segments else {}


def _shell(experiment: Experiment, url: str, reward: str) -> str:
    """It has no comments, because zsh at a prompt runs them as commands."""
    trial = {"force_arm_id": experiment.default_arm_id}
    visitor = json.dumps({"user_id": "visitor-1"} | _context(experiment) | trial)
    suggestions = shlex.quote(f"{url}/api/v1/experiments/{experiment.slug}/suggestions")
    headers = '-H "Authorization: Bearer $LINBAI_KEY" -H "Content-Type: application/json"'
    return f"""\
suggestion=$(curl -sS {suggestions} \\
  {headers} \\
  -d {shlex.quote(visitor)})
printf '%s\\n' "$suggestion"

id=$(printf '%s' "$suggestion" | sed -n 's/^{{"id":\\([^,]*\\),.*/\\1/p')
curl -sS -w '\\n' {shlex.quote(f"{url}/api/v1/rewards")} \\
  {headers} \\
  -d '{{"suggestion_id": '"${{id:-null}}"', "value": {reward}}}'
"""


def _python(experiment: Experiment, url: str, reward: str) -> str:
    arm_id = json.dumps(experiment.default_arm_id, ensure_ascii=False)
    context = "".join(
        f"\n    {name}={json.dumps(given, ensure_ascii=False)},  # this visitor's segment"
        for name, given in _context(experiment).items()
    )
    return f"""\
# To install the client, run this in LinBAI's source folder: pip install .
import os

from linbai.client import Client

client = Client({json.dumps(url)}, os.environ["LINBAI_KEY"])

suggestion = client.suggest(
    "{experiment.slug}",
    user_id="visitor-1",{context}
    force_arm_id={arm_id},  # a trial: remove this line to go live
)
print(suggestion["arm"])  # show this arm

# Later, what did they do?
print(client.reward(suggestion["id"], {reward})["status"])
"""
