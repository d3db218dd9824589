"""What the demo prints."""

from collections.abc import Iterator

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from backend.cli.demo.server import DemoServer
from backend.cli.demo.world import World
from backend.cli.remote import plain, table, verdict, warning_lines
from linbai.client.types import Experiment


def introduce(output: Console, experiment: Experiment, server: DemoServer) -> None:
    arms = experiment["arms_total"]
    output.print(f"{plain(experiment['name'])}: {arms:,} arms, served at {server.url}")
    output.print("Watch it in the dashboard. This link signs in once:")
    link = f"{server.sign_in_link}?next=/experiments/{experiment['slug']}"
    output.print(f"\n  {link}\n", style="bold", soft_wrap=True)


def follow(output: Console, updates: Iterator[Experiment]) -> None:
    """One line that changes at a terminal; elsewhere, a line each time the rewards double."""
    if output.is_terminal:
        with Live(console=output) as live:
            for experiment in updates:
                live.update(_progress(experiment))
        return
    printed_at = 0
    for experiment in updates:
        rewards = experiment["counts"]["rewarded"]
        if rewards > 2 * printed_at or experiment["status"] == "closed":
            output.print(_progress(experiment))
            printed_at = rewards


def conclude(output: Console, experiment: Experiment, world: World) -> None:
    means = world.means
    shown = {"True best": int(np.argmax(means))}
    if experiment["winner"] is not None:
        shown = {"Winner": [arm["id"] for arm in world.arms].index(experiment["winner"])} | shown
    rows = [
        (label, world.arms[i]["id"], world.arms[i].get("name", ""), f"{means[i]:.4g}")
        for label, i in shown.items()
    ]
    output.print()
    for line in warning_lines(experiment["warnings"]):
        output.print(line)
    output.print(f"Closed after {experiment['counts']['rewarded']:,} rewards.")
    output.print(verdict(experiment), end="\n\n")
    output.print(table(("", "Arm", "Name", "True mean"), rows, right=("True mean",)))


def _progress(experiment: Experiment) -> Text:
    return Text(
        f"{experiment['counts']['rewarded']:>7,} rewards   "
        f"{experiment['arms_active']:>3,} of {experiment['arms_total']:,} arms left   "
        f"leader: {plain(experiment['leader_name'] or 'none yet')}"
    )
