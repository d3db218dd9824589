"""An event as the body of a Slack incoming webhook."""

import html
import json
import textwrap
from typing import Any

_BLOCK_CHARACTERS = 3000 // len("&amp;")  # Slack's limit, however many need escaping


def slack_body(event: dict[str, Any], dashboard_url: str | None) -> str:
    """Names go in plain text, escaped, so that none can mention, link or format."""
    paragraphs = _paragraphs(event["type"], event["data"])
    pieces = [piece for text in paragraphs for piece in textwrap.wrap(text, _BLOCK_CHARACTERS)]
    texts = [{"type": "plain_text", "text": _escape(piece), "emoji": False} for piece in pieces]
    if dashboard_url and (experiment := event["data"].get("experiment_id")):
        link = _escape(f"{dashboard_url.rstrip('/')}/experiments/{experiment}")
        texts.append({"type": "mrkdwn", "text": f"<{link}|Open the experiment>"})
    return json.dumps(
        {
            "text": _escape("\n".join(paragraphs)),  # for notifications
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
            "blocks": [{"type": "section", "text": text} for text in texts],
        }
    )


def _paragraphs(kind: str, data: dict[str, Any]) -> list[str]:
    name = f"{data['name']}, segment {data['segment']}" if data.get("segment") else data.get("name")
    if kind == "experiment.closed":
        result = data["result"]
        grounds = [one["detail"] for one in result["caveats"] + result["assumptions"]]
        return [f"Experiment closed: {name}", result["summary"], *grounds]
    if kind == "experiment.reopened":
        return [f"Experiment reopened: {name}", "Its close no longer stands."]
    if kind == "experiment.warning":
        return [f"Warning on experiment: {name}", data["detail"]]
    return [data["detail"]]


def _escape(text: str) -> str:
    return html.escape(text, quote=False)  # Slack decodes only &, < and >
