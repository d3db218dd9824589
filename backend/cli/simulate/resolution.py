"""The epsilon that some traffic can resolve, which needs no guess at the arms' means."""

import math
from typing import Any

import click
import numpy as np

from backend.cli import remote
from backend.cli.simulate.scenario import Scenario, budget_of
from backend.cli.simulate.truth import parse_means
from linbai.resolution import resolvable_epsilon
from linbai.rewards import Binary

Json = dict[str, Any]
_USUAL_DAYS = (7, 14, 28, 56)
_TAKEN = {"base_rate", "arm_count", "days", "max_suggestions", "delta"}


def from_base_rate(options: dict[str, Any], per_day: float | None) -> Json:
    """The report of `--base-rate`."""
    context = click.get_current_context()
    for option in context.command.params:
        name = str(option.name)
        if name not in _TAKEN and options.get(name) not in (None, 0, ()):
            hint = option.get_error_hint(context)
            raise click.UsageError(f"{hint} is for a simulation; use --means, not --base-rate")
    rates = parse_means(options["base_rate"])
    if rates is None or len(rates) != 1 or not 0 < rates[0] < 1:
        raise click.UsageError("--base-rate must be one rate between 0 and 1, such as 0.03 or 3%")
    budget = budget_of(options["max_suggestions"], options["days"], per_day)
    if budget is None and per_day is None:
        raise click.UsageError("--base-rate needs --visitors-per-day or --budget")
    arms, delta = options["arm_count"] or 2, 0.05 if options["delta"] is None else options["delta"]
    rows = _rows(arms, budget, per_day, base_rate=rates[0], delta=delta)
    return {"arms": arms, "base_rate": rates[0], "delta": delta, "resolvable": rows}


def of_scenario(scenario: Scenario, per_day: float | None) -> list[Json]:
    """For rewards as noisy as the best arm's. Empty with no traffic given, or with `top`."""
    problem, environment = scenario.problem, scenario.environment
    counts = 10**7 * (np.arange(problem.arm_count) == environment.means.argmax())
    tally = environment.draw(counts, np.random.default_rng(0))
    between = np.square(tally.total / tally.count - environment.means.max())
    sigma = math.sqrt((tally.scatter.sum() + tally.count @ between) / counts.sum())
    if not sigma or problem.top > 1 or (scenario.budget is None and per_day is None):
        return []
    answering = 1 - float(np.max(scenario.traffic.missing))
    clicks = isinstance(problem.reward, Binary)
    noise = {"base_rate": float(environment.means.max())} if clicks else {"sigma": sigma}
    arms, budget = problem.arm_count, scenario.budget
    return _rows(arms, budget, per_day, answering, delta=problem.delta, **noise)


def _rows(
    arms: int, budget: int | None, per_day: float | None, answering: float = 1, **noise: float
) -> list[Json]:
    totals = [budget] if budget else [round(days * (per_day or 0)) for days in _USUAL_DAYS]
    return [
        {
            "visitors": visitors,
            "days": visitors / per_day if per_day else None,
            "epsilon": resolvable_epsilon(arms, answering * visitors, **noise),
        }
        for visitors in totals
    ]


def sentence(rows: list[Json]) -> str:
    """Of the rows that resolve anything; empty if none does."""
    parts = [
        f"{row['epsilon']:.2g} in "
        + (f"{row['days']:.3g} days" if row["days"] else f"{row['visitors']:,} visitors")
        for row in rows
        if row["epsilon"]
    ]
    if not parts:
        return ""
    return f"Even if all arms tie, 8 runs in 10 close with an epsilon of {', '.join(parts)}."


def show(report: Json) -> None:
    rate, output = report["base_rate"], remote.console()
    rows = [
        (
            f"{row['days']:.3g}" if row["days"] else "",
            f"{row['visitors']:,}",
            f"{row['epsilon']:.2g}" if row["epsilon"] else "too few visitors",
            f"{row['epsilon'] / rate:.0%}" if row["epsilon"] else "",
        )
        for row in report["resolvable"]
    ]
    headers = "Days", "Visitors", "epsilon", "Of the base rate"
    output.print(f"{report['arms']:,} arms near {100 * rate:g}%, with delta {report['delta']:g}.\n")
    output.print(remote.table(headers, rows, right=headers))
    output.print(
        "\nWith that epsilon, 8 runs in 10 close in time even if all arms tie. "
        "A clear winner closes sooner."
    )
