"""What `linbai simulate` found, as JSON and as text."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from backend.catalog import Notice
from backend.cli import remote
from backend.cli.simulate import resolution
from backend.cli.simulate.runs import Results
from backend.cli.simulate.scenario import Scenario
from linbai.algorithm import Algorithm
from linbai.simulation import Spread, Summary

Json = dict[str, Any]


def build(
    scenario: Scenario, results: Results, asked: int, seed: int, visitors_per_day: float | None
) -> Json:
    problem, means = scenario.problem, scenario.environment.means
    (algorithm, summary), even = results[0], results[1][1] if len(results) > 1 else None
    *best, second = np.argsort(-means, kind="stable")[: problem.top + 1].tolist()
    saving = None
    if even and not summary.capped:
        share = 1 - summary.visitors.mean / even.visitors.mean
        saving = {"share": share, "at_least": even.capped > 0}
    warnings = [*scenario.warnings, *_warnings(scenario, algorithm, summary, asked)]
    return {
        "arms": problem.arm_count,
        "dimension": None if problem.features is None else algorithm.dimension,
        "source": "means" if scenario.guessed else "outcomes",
        "reward": {"type": type(problem.reward).__name__.lower(), **asdict(problem.reward)},
        "algorithm": problem.algorithm,
        "model": problem.resolved_model,
        "delta": problem.delta,
        "epsilon": problem.epsilon,
        "goal": problem.goal,
        "top": problem.top,
        "control_share": problem.control_share,
        "min_duration": scenario.min_duration,
        "budget": scenario.budget,
        "missing": problem.missing,
        "wait": scenario.traffic.window,
        "delay": scenario.traffic.delay,
        "missing_rate": scenario.traffic.missing,
        "max_suggestions": scenario.max_suggestions,
        "runs": len(summary.runs),
        "seed": seed,
        "best": _arm(scenario, best[0]),
        "best_arms": [_arm(scenario, arm) for arm in best],
        "runner_up": _arm(scenario, second),
        **_figures(scenario, summary, visitors_per_day),
        "even_split": even and _figures(scenario, even, visitors_per_day),
        "saving": saving,
        "resolvable": resolution.of_scenario(scenario, visitors_per_day),
        "warnings": [asdict(warning) for warning in warnings],
    }


def _arm(scenario: Scenario, index: int) -> Json:
    arm = scenario.arms[index]
    mean = float(scenario.environment.means[index])
    return {"id": arm["id"], "name": arm.get("name"), "mean": mean}


def _figures(scenario: Scenario, summary: Summary, visitors_per_day: float | None) -> Json:
    def spread(counts: Spread, unit: float = 1) -> Json:
        values = asdict(counts).items()
        return {name: None if math.isnan(value) else value / unit for name, value in values}

    winners = [run for run in summary.runs if run.winner is not None]
    low, high = summary.error_interval
    return {
        "visitors": spread(summary.visitors),
        "rewards": spread(summary.rewards),
        "days": spread(summary.visitors, visitors_per_day) if visitors_per_day else None,
        "lost": spread(summary.lost),
        "shortfall": summary.shortfall and spread(summary.shortfall),
        "shortfall_bound": summary.shortfall_bound and spread(summary.shortfall_bound),
        "bounds_broken": summary.bounds_broken,
        "errors": summary.errors,
        "error_rate": summary.error_rate,
        "error_interval": {"low": low, "high": high, "level": 0.95},
        "unfinished": summary.capped,
        "closed_reasons": dict(summary.closed_reasons),
        "closed_as_linear": sum(run.model_in_use == "linear" for run in winners),
        "winners": dict(
            Counter(
                scenario.arms[arm]["id"] for run in winners for arm in run.winners
            ).most_common()
        ),
    }


def _warnings(
    scenario: Scenario, algorithm: Algorithm[Any], summary: Summary, asked: int
) -> Iterator[Notice]:
    problem, runs = scenario.problem, len(summary.runs)
    for notice in algorithm.report(algorithm.start()).notices:
        yield Notice(
            notice.code, notice.detail.format(*(scenario.arms[a]["id"] for a in notice.arms))
        )
    if runs < asked:
        yield Notice("interrupted", f"Interrupted after {runs:,} of {asked:,} runs.")
    if summary.capped:
        second, best = np.sort(scenario.environment.means)[-problem.top - 1 :][:2]
        tied = math.isclose(best, second, rel_tol=1e-12) and not problem.epsilon
        pair = "The top two arms" if problem.top == 1 else "The arms at the cut"
        advice = (
            f"{pair} tie, so only a tolerance (--epsilon) can end it."
            if tied
            else "Earning proves slowly: for a certified winner, use --goal prove."
            if problem.goal == "earn"
            else "Raise the budget, or accept a close second with a larger --epsilon."
        )
        yield Notice(
            "unfinished",
            f"{summary.capped:,} of {runs:,} runs had no winner after "
            f"{scenario.max_suggestions:,} suggestions, so the real cost is higher. {advice}",
        )
    if summary.error_interval[0] > problem.delta:
        linear = any(run.wrong and run.model_in_use == "linear" for run in summary.runs)
        cause = " The means are not linear in the features: use --model direct." if linear else ""
        yield Notice(
            "error_above_delta",
            f"The winner was wrong more often than the {_percent(problem.delta)} promised.{cause}",
        )


def show(report: Json) -> None:
    output = remote.console()
    for line in _setup(report):
        output.print(remote.plain(line))
    columns = {report["algorithm"]: report, "even split": report["even_split"]}
    cells = {name: _cells(figures, report) for name, figures in columns.items() if figures}
    labels = cells[report["algorithm"]]
    rows = [(label, *(column[label] for column in cells.values())) for label in labels]
    output.print()
    output.print(remote.table(("", *cells), rows, right=list(cells)))
    output.print()
    output.print(_verdict(report), style="bold")
    if resolvable := resolution.sentence(report["resolvable"]):
        output.print(resolvable)
    if report["closed_as_linear"]:
        output.print(
            f"{report['closed_as_linear']:,} of {report['runs']:,} runs closed on the linear "
            "model, whose promise holds only if rewards are linear in the features."
        )
    for warning in remote.warning_lines(report["warnings"]):
        remote.console(stderr=True).print(warning)


def _setup(report: Json) -> Iterator[str]:
    def named(arm: Json) -> str:
        return f"{arm['name'] or 'arm ' + arm['id']} ({arm['mean']:.6g})"

    reward, rank = report["reward"], report["dimension"]
    kind = {
        "binary": "clicks (0 or 1)",
        "bounded": "from {min:g} to {max:g}",
        "gaussian": "gaussian with sigma {sigma:g}",
    }[reward["type"]].format(**reward)
    source = "past outcomes" if report["source"] == "outcomes" else "guessed means"
    features = "no features" if rank is None else f"features of rank {rank}"
    yield f"{report['arms']:,} arms with {features}. Rewards are {kind}, drawn from {source}."
    best = "is" if report["top"] == 1 else f"{report['top']} are"
    names = ", ".join(map(named, report["best_arms"]))
    yield f"The best {best} {names}, then {named(report['runner_up'])}."
    yield (
        f"{report['runs']:,} runs with goal {report['goal']}, model {report['model']}, "
        f"delta {report['delta']:g} and epsilon {report['epsilon']:g}."
    )


def _cells(figures: Json, report: Json) -> dict[str, str]:
    cells = {}
    measures = ["visitors", "rewards"] if report["visitors"] != report["rewards"] else ["visitors"]
    for measure in measures + ["days"] * bool(figures["days"]):
        spread = figures[measure]
        cells[f"{measure.capitalize()}, median"] = _rounded(spread["median"])
        cells[f"{measure.capitalize()}, 8 runs in 10"] = (
            f"{_rounded(spread['low'])} to {_rounded(spread['high'])}"
        )
        if measure == "visitors":
            cells["Visitors, mean"] = _rounded(spread["mean"])
    cells["Reward lost, mean"] = _rounded(figures["lost"]["mean"])
    interval = figures["error_interval"]
    cells["Wrong winners"] = f"{figures['errors']:,} of {report['runs']:,}"
    cells["Error rate, 95% interval"] = (
        f"{_percent(interval['low'])} to {_percent(interval['high'])}"
    )
    if report["unfinished"] or (report["even_split"] or {}).get("unfinished"):
        cells["Unfinished at the cap"] = f"{figures['unfinished']:,} of {report['runs']:,}"
        for label, name, part in (
            ("Recommendation's shortfall, mean", "shortfall", "mean"),
            ("Its bound, median", "shortfall_bound", "median"),
        ):
            cells[label] = _rounded(figures[name][part]) if figures[name] else "unknown"
    return cells


def _verdict(report: Json) -> str:
    def cost(quantile: str) -> str:
        days = f" ({_rounded(report['days'][quantile])} days)" if report["days"] else ""
        return f"{_rounded(report['visitors'][quantile])} visitors{days}"

    unfinished = report["unfinished"] / report["runs"]
    if unfinished >= 0.5:
        verdict = f"Expect no winner within {report['max_suggestions']:,} suggestions"
        if not report["shortfall"]:
            return f"{verdict}."
        shortfall = _rounded(report["shortfall"]["mean"])
        return f"{verdict}, but a recommendation that is on average {shortfall} below the best."
    verdict = f"Expect about {cost('median')}."
    if unfinished < 0.1:
        verdict += f" 9 runs in 10 needed at most {cost('high')}."
    if saving := report["saving"]:
        # Never round a saving up to 100%.
        share, bound = min(saving["share"], 0.999), "at least " if saving["at_least"] else ""
        if share > 0:
            verdict += f" On average that is {bound}{_percent(share)} fewer than an even split."
        elif not bound:
            verdict += f" On average that is {_percent(-share)} more than an even split."
    return verdict


def _rounded(value: float) -> str:
    """Three significant digits: a simulation knows no more."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def _percent(share: float) -> str:
    return f"{_rounded(100 * share)}%"
