"""Connect's code for servers. As shown it is a trial, which forces an arm and counts nothing."""

import json
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from pydantic.alias_generators import to_camel

from backend.results.schemas import Experiment
from backend.schemas.terms import Measure


class Snippet(NamedTuple):
    title: str
    code: str


class _Event(NamedTuple):
    purpose: str
    value: float
    details: dict[str, str]


def curl_and_python(experiment: Experiment, url: str) -> list[Snippet]:
    events = list(_events(experiment))
    return [
        Snippet("curl, in bash or zsh", _shell(experiment, url, events)),
        Snippet("Python", _python(experiment, url, events)),
    ]


def node(experiment: Experiment, url: str) -> list[Snippet]:
    download = f"curl -fsS -o linbai.mjs {shlex.quote(f'{url}/linbai.js')}"
    return [Snippet("Get the client", download), Snippet("app.mjs", _node(experiment, url))]


def open_feature(experiment: Experiment, url: str) -> list[Snippet]:
    return [
        Snippet("Node", _open_feature_node(experiment, url)),
        Snippet("Python", _open_feature_python(experiment, url)),
    ]


def segment_of(experiment: Experiment) -> dict[str, str]:
    segments = experiment.segments
    return {segments.key: segments.values[0]} if segments else {}


def literal(value: object) -> str:
    """For Python or JavaScript, if it holds only text and numbers."""
    return json.dumps(value, ensure_ascii=False)


def _events(experiment: Experiment) -> Iterator[_Event]:
    reward, value = experiment.reward, sample(experiment.reward)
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
        yield _Event("A metric goes the same way, under its name.", sample(metric), details)


def sample(measure: Measure) -> float:
    low, high = measure.min, measure.max
    value = 1.0 if low is None or high is None else min(max(1.0, low), high)
    return int(value) if value.is_integer() else value


def _context(experiment: Experiment) -> dict[str, object]:
    return {"context": segment_of(experiment)} if experiment.segments else {}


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
    arm_id = literal(experiment.default_arm_id)
    context = "".join(
        f"\n    {name}={literal(given)},  # this visitor's segment"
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


def _node(experiment: Experiment, url: str) -> str:
    context = "".join(
        f"\n  context: {literal(given)}, // this visitor's segment"
        for given in _context(experiment).values()
    )
    calls = []
    for purpose, value, details in _events(experiment):
        named = ", ".join(f'{to_camel(name)}: "{text}"' for name, text in details.items())
        more = f", {{ {named} }}" if named else ""
        call = f"await linbai.reward(suggestion, {value}{more})"
        calls.append(f"// {purpose}\nconsole.log(({call}).status);\n")
    rewards = "\n".join(calls)
    arm_id = literal(experiment.default_arm_id)
    return f"""\
import {{ LinBAI }} from "./linbai.mjs";

const linbai = new LinBAI({{ url: {literal(url)}, key: process.env.LINBAI_KEY, timeout: 2000 }});

const suggestion = await linbai.suggest("{experiment.slug}", {{
  userId: "visitor-1",{context}
  fallback: {arm_id}, // if LinBAI does not answer in time
  forceArmId: {arm_id}, // a trial: remove this line to go live
}});
console.log(suggestion.arm); // show this arm

{rewards}"""


def _flag_context(experiment: Experiment, indent: str, comment: str) -> str:
    lines = [
        f"{literal(key)}: {literal(value)}, {comment} this visitor's segment"
        for key, value in segment_of(experiment).items()
    ]
    trial = f"{comment} a trial: remove this line to go live"
    lines.append(f'"force_arm_id": {literal(experiment.default_arm_id)}, {trial}')
    return "\n".join(indent + line for line in lines)


def _open_feature_node(experiment: Experiment, url: str) -> str:
    rewards = "\n".join(
        f"// {purpose}\nawait reward({literal({'value': value} | details)});\n"
        for purpose, value, details in _events(experiment)
    )
    arm_id = literal(experiment.default_arm_id)
    return f"""\
// npm install @openfeature/server-sdk @openfeature/ofrep-provider
import {{ OFREPProvider }} from "@openfeature/ofrep-provider";
import {{ OpenFeature }} from "@openfeature/server-sdk";

const baseUrl = {literal(url)};
const headers = [["Authorization", `Bearer ${{process.env.LINBAI_KEY}}`]];
await OpenFeature.setProviderAndWait(new OFREPProvider({{ baseUrl, headers }}));

const flag = await OpenFeature.getClient().getStringDetails("{experiment.slug}", {arm_id}, {{
  targetingKey: "visitor-1",
{_flag_context(experiment, "  ", "//")}
}});
console.log(flag.value, flag.errorMessage ?? ""); // show this arm

async function reward(event) {{
  const answer = await fetch(`${{baseUrl}}/api/v1/rewards`, {{
    method: "POST",
    headers: [...headers, ["Content-Type", "application/json"]],
    body: JSON.stringify({{ suggestion_id: flag.flagMetadata.suggestion_id ?? null, ...event }}),
  }});
  console.log(await answer.text());
}}

{rewards}"""


def _open_feature_python(experiment: Experiment, url: str) -> str:
    rewards = "\n".join(
        f"# {purpose}\nreward({literal({'value': value} | details)})\n"
        for purpose, value, details in _events(experiment)
    )
    arm_id = literal(experiment.default_arm_id)
    return f"""\
# pip install openfeature-provider-ofrep
import os

import requests
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext

url = {literal(url)}
headers = {{"Authorization": f"Bearer {{os.environ['LINBAI_KEY']}}"}}
api.set_provider_and_wait(OFREPProvider(url, headers_factory=lambda: headers))

visitor = EvaluationContext("visitor-1", {{
{_flag_context(experiment, "    ", " #")}
}})
flag = api.get_client().get_string_details("{experiment.slug}", {arm_id}, visitor)
print(flag.value, flag.error_message or "")  # show this arm


def reward(event):
    body = {{"suggestion_id": flag.flag_metadata.get("suggestion_id")}} | event
    print(requests.post(f"{{url}}/api/v1/rewards", json=body, headers=headers, timeout=10).text)


{rewards}"""
