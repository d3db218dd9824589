"""The code on the Connect page. As shown it is a trial, which forces an arm and counts nothing."""

import json
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from backend.results.schemas import Experiment
from backend.schemas.terms import Measure


class Snippets(NamedTuple):
    shell: str
    python: str


class _Event(NamedTuple):
    purpose: str
    value: float
    details: dict[str, str]


def snippets_for(experiment: Experiment, url: str) -> Snippets:
    events = list(_events(experiment))
    return Snippets(_shell(experiment, url, events), _python(experiment, url, events))


def _events(experiment: Experiment) -> Iterator[_Event]:
    reward, value = experiment.reward, _sample(experiment.reward)
    money = {"currency": currency} if (currency := experiment.currency_of()) else {}

    def ids(**given: str) -> dict[str, str]:
        return given if reward.combine == "sum" else {}

    order = money | ids(order_id="order-1")
    yield _Event("Later, what did they do?", value, order | ids(event_id="payment-1"))
    if reward.combine == "sum" and value > 0:
        purpose = "A refund is negative. An event_id that is sent twice counts once."
        yield _Event(purpose, -value, order | ids(event_id="refund-1"))
    for metric in experiment.metrics[:1]:
        details = {"metric": metric.key} | ids(event_id=f"{metric.key}-1")
        yield _Event("A metric goes the same way, under its name.", _sample(metric), details)


def _sample(measure: Measure) -> float:
    low, high = measure.min, measure.max
    value = 1.0 if low is None or high is None else min(max(1.0, low), high)
    return int(value) if value.is_integer() else value


def _context(experiment: Experiment) -> dict[str, object]:
    segments = experiment.segments
    return {"context": {segments.key: segments.values[0]}} if segments else {}


def _shell(experiment: Experiment, url: str, events: list[_Event]) -> str:
    """It has no comments, because zsh at a prompt runs them as commands."""
    trial = {"force_arm_id": experiment.default_arm_id}
    visitor = json.dumps({"user_id": "visitor-1"} | _context(experiment) | trial)
    suggestions = shlex.quote(f"{url}/api/v1/experiments/{experiment.slug}/suggestions")
    headers = '-H "Authorization: Bearer $LINBAI_KEY" -H "Content-Type: application/json"'
    rewards = "\n".join(
        f"""\
curl -sS -w '\\n' {shlex.quote(f"{url}/api/v1/rewards")} \\
  {headers} \\
  -d '{{"suggestion_id": '"${{id:-null}}"', {json.dumps({"value": value} | details)[1:]}'
"""
        for _, value, details in events
    )
    return f"""\
suggestion=$(curl -sS {suggestions} \\
  {headers} \\
  -d {shlex.quote(visitor)})
printf '%s\\n' "$suggestion"

id=$(printf '%s' "$suggestion" | sed -n 's/^{{"id":\\([^,]*\\),.*/\\1/p')
{rewards}"""


def _python(experiment: Experiment, url: str, events: list[_Event]) -> str:
    arm_id = json.dumps(experiment.default_arm_id, ensure_ascii=False)
    context = "".join(
        f"\n    {name}={json.dumps(given, ensure_ascii=False)},  # this visitor's segment"
        for name, given in _context(experiment).items()
    )
    calls = []
    for purpose, value, details in events:
        more = "".join(f', {name}="{text}"' for name, text in details.items())
        call = f'client.reward(suggestion["id"], {value}{more})'
        calls.append(f'# {purpose}\nprint({call}["status"])\n')
    rewards = "\n".join(calls)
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

{rewards}"""
