"""linbai status"""

import time
from collections.abc import Iterator

import click
from rich.console import Group, RenderableType
from rich.live import Live
from rich.text import Text

from backend.cli import remote
from backend.cli.options import segment_option
from backend.cli.remote import Exit, plain
from backend.results.claim import HELD
from backend.results.numbers import chance
from linbai.client import ApiError, Client, ClientError
from linbai.client.types import Arm, Experiment, Interval, Json

# A watch outlasts a restart of the server, but not its disappearance.
_PATIENCE_SECONDS = 60


@click.command()
@click.argument("experiment", required=False)
@click.option("--watch", is_flag=True, help="Keep reporting until the experiment closes.")
@click.option(
    "--interval",
    type=click.FloatRange(min=0.05, max=3600),
    default=2.0,
    show_default=True,
    metavar="SECONDS",
    help="Between reports of --watch.",
)
@click.option(
    "--top",
    type=click.IntRange(min=0),
    default=10,
    show_default=True,
    metavar="N",
    help="Arms in the table; 0 for all.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON; with --watch, a line a change.")
@segment_option
@remote.server_options
def status(
    experiment: str | None,
    watch: bool,
    interval: float,
    top: int,
    as_json: bool,
    segment: str | None,
    url: str,
    key: str | None,
) -> None:
    """Show an experiment, or list them all.

    EXPERIMENT is an id or a slug. With --watch, the exit code is 0 if it closes with a certified
    winner, in every segment if it has any, and else 5.
    """
    if watch and experiment is None:
        raise click.UsageError("--watch needs an EXPERIMENT")
    with remote.connected(url, key) as client:
        if experiment is None:
            _list(client.experiments(), as_json)
        elif watch:
            last = _watch(client, experiment, segment, interval, top, as_json)
            if not all([part["winner"] for part in last["by_segment"]] or [last["winner"]]):
                raise click.exceptions.Exit(int(Exit.UNCERTIFIED))
        else:
            found = client.experiment(experiment, segment=segment)
            arms = client.arms(experiment, segment=segment)
            if as_json:
                remote.print_json({**found, "arms": arms})
            else:
                remote.console().print(_report(found, arms, top))


def _list(experiments: list[Experiment], as_json: bool) -> None:
    if as_json:
        remote.print_json(experiments)
        return
    if not experiments:
        click.echo("No experiments yet. Start one with `linbai create FILE`.")
        return
    rows = [
        (e["slug"], e["name"], e["status"], _left(e), f"{e['counts']['rewarded']:,}", _result(e))
        for e in experiments
    ]
    headers = ("Slug", "Name", "Status", "Arms left", "Rewards", "Result")
    remote.console().print(
        remote.table(headers, rows, right=headers[3:5], wrap=("Slug", "Name", "Result"))
    )


def _result(experiment: Experiment) -> str:
    if result := experiment["result"]:
        return result["summary"]
    if experiment["status"] == "draft":
        return "not started"
    if experiment["ending"]:
        return "waiting for its last rewards"
    return f"none yet; {experiment['leader']} leads" if experiment["leader"] else "none yet"


def _watch(
    client: Client, name: str, segment: str | None, interval: float, top: int, as_json: bool
) -> Experiment:
    output = remote.console()
    live = Live(console=output, auto_refresh=False, transient=True)
    if output.is_terminal and not as_json:
        live.start()
    try:
        for experiment, arms in _changes(client, name, segment, interval):
            if as_json:
                remote.print_json(experiment, one_line=True)
            elif experiment["status"] == "closed":
                live.stop()
                output.print(_report(experiment, arms, top))
            elif live.is_started:
                live.update(_report(experiment, arms, top), refresh=True)
            else:
                rewards, left = experiment["counts"]["rewarded"], _left(experiment)
                output.print(f"{rewards:,} rewards, {left} arms left. {remote.verdict(experiment)}")
    finally:
        live.stop()
    return experiment


def _changes(
    client: Client, name: str, segment: str | None, interval: float
) -> Iterator[tuple[Experiment, list[Arm]]]:
    """The experiment whenever it differs, ending with its close."""
    last, heard_at = client.experiment(name, segment=segment), time.monotonic()
    yield last, client.arms(last["id"], segment=segment)
    failing = False
    while last["status"] != "closed":
        time.sleep(interval)
        if not failing:
            heard_at = time.monotonic()
        try:
            current = client.experiment(last["id"], segment=segment)
            # The forecast's times move with the clock alone.
            changed = {**current, "forecast": None} != {**last, "forecast": None}
            arms = client.arms(last["id"], segment=segment) if changed else []
        except ClientError as error:
            refused = isinstance(error, ApiError) and error.status < 500 and error.status != 429
            if refused or time.monotonic() - heard_at > _PATIENCE_SECONDS:
                raise
            if not failing:
                remote.console(stderr=True).print(f"Waiting for the server: {plain(error)}")
            failing = True
            continue
        failing, last = False, current
        if changed:
            yield current, arms


def _report(experiment: Experiment, arms: list[Arm], top: int) -> RenderableType:
    if experiment["by_segment"]:
        return _segments_report(experiment)
    counts = experiment["counts"]
    lines = [
        f"{_left(experiment)} arms left; phase {experiment['phase']}; "
        f"{experiment['model_in_use']} model",
        f"{counts['issued']:,} suggestions: {counts['rewarded']:,} rewarded, "
        f"{counts['pending']:,} pending, {counts['expired']:,} expired; {counts['late']:,} late",
    ]
    if result := experiment["result"]:
        notes = [plain(one["detail"]) for one in result["assumptions"] if result["certified"]]
        lines[:0] = [f"Visitors see {plain(experiment['default_arm_id'])}.", *notes]
    elif advice := experiment["recommendation"]:
        provisional = " These figures are provisional." if advice["provisional"] else ""
        lines.insert(0, f"To ship now: {plain(advice['summary'])}{provisional}")
    if experiment["held_by"]:
        lines.append(HELD[experiment["held_by"]])
    if waiting := experiment["waiting_on"]:
        lines.append(
            f"Phase {waiting['phase']} waits for {waiting['pending']:,} rewards, "
            f"until {remote.clock_time(waiting['until'])} at most"
        )
    if experiment["status"] != "closed" and (forecast := experiment["forecast"]):
        more, when = forecast["suggestions_remaining"], forecast["closes_at"]
        times = (
            dict.fromkeys(remote.clock_time(when[end]) for end in ("low", "high")) if when else {}
        )
        closing = f", closing {' to '.join(times)}" if times else ""
        lines.append(f"Forecast: {more['low']:,} to {more['high']:,} more suggestions{closing}")
        if forecast["chance_of_closing"] is not None:
            lines.append(
                f"Chance of a winner within its limits: {chance(forecast['chance_of_closing'])}"
            )
        if forecast["resolvable_epsilon"] is not None:
            lines.append(
                f"This traffic can resolve an epsilon of {forecast['resolvable_epsilon']:.2g}"
            )
    sound = result and result["certified"] and not result["caveats"]
    return Group(
        _title(experiment),
        Text(remote.verdict(experiment), style="bold green" if sound else "bold"),
        *map(Text, lines + remote.launch_lines(experiment)),
        *remote.warning_lines(experiment["warnings"]),
        Text(),
        *_arms_table(experiment, arms, top),
    )


def _title(experiment: Experiment) -> Text:
    segment = f": {experiment['segment']}" if experiment["segment"] else ""
    return Text(plain(f"{experiment['name']} ({experiment['slug']}){segment}"), style="bold")


def _segments_report(experiment: Experiment) -> RenderableType:
    headers = ("Segment", "Status", "Arms left", "Rewards", "Serves", "Result")
    rows = [
        (
            part["segment"],
            part["status"],
            f"{part['arms_active']:,}",
            f"{part['counts']['rewarded']:,}",
            "" if part["status"] == "running" else part["default_arm_id"],
            said["summary"] if (said := part["result"] or part["recommendation"]) else "none yet",
        )
        for part in experiment["by_segment"]
    ]
    notes = [remote.verdict(experiment)] if experiment["status"] == "draft" else []
    return Group(
        _title(experiment),
        *map(Text, notes + remote.launch_lines(experiment)),
        *remote.warning_lines(experiment["warnings"]),
        remote.table(headers, rows, right=headers[2:4], wrap=("Segment", "Serves", "Result")),
        Text(
            plain(
                f"Other visitors see {experiment['default_arm_id']}. --segment shows one in full."
            )
        ),
    )


def _arms_table(experiment: Experiment, arms: list[Arm], top: int) -> list[RenderableType]:
    advice = experiment["recommendation"]
    first = experiment["winner"] or (advice["arm_id"] if advice else experiment["leader"])

    def rank(arm: Arm) -> tuple[bool, bool, float]:
        estimate = float("-inf") if arm["estimate"] is None else arm["estimate"]
        return arm["id"] != first, arm["status"] != "active", -estimate

    shown = sorted(arms, key=rank)[: top or None]
    level = next((arm["interval"]["level"] for arm in shown if arm["interval"]), None)
    interval = "Interval" if level is None else f"{100 * level:g}% interval"
    headers = ["Arm", "Name", "Status", "Observed", "Estimate", interval, "Chance best"]
    if with_lift := experiment["control_arm_id"] is not None:
        headers.append("Lift")
    headers += [plain(metric["key"]) for metric in experiment["metrics"]]
    rows = [
        (
            arm["id"],
            "" if arm["name"] == arm["id"] else arm["name"],
            arm["status"].replace("eliminated", "discarded"),
            f"{arm['observations']:,}",
            "" if arm["estimate"] is None else _number(arm["estimate"]),
            _range(arm["interval"]),
            "" if arm["chance_best"] is None else chance(arm["chance_best"]),
            *[_range(arm["lift"])] * with_lift,
            *map(_metric, arm["metrics"].values()),
        )
        for arm in shown
    ]
    parts: list[RenderableType] = [
        remote.table(headers, rows, right=headers[3:], wrap=("Arm", "Name", interval, "Lift"))
    ]
    if len(shown) < len(arms):
        parts.append(Text(f"and {len(arms) - len(shown):,} more; --top 0 shows all", style="dim"))
    return parts


def _metric(metric: Json) -> str:
    if metric["mean"] is None:
        return ""
    guardrail = f"; {metric['guardrail'].replace('_', ' ')}" if metric["guardrail"] else ""
    return f"{_number(metric['mean'])} ({_range(metric['interval'])}){guardrail}"


def _left(experiment: Experiment) -> str:
    return f"{experiment['arms_active']:,} of {experiment['arms_total']:,}"


def _number(value: float) -> str:
    return f"{value:,.2f}" if 100 <= abs(value) < 1e15 else f"{value:.4g}"


def _range(interval: Interval | None) -> str:
    return f"{_number(interval['low'])} to {_number(interval['high'])}" if interval else ""
