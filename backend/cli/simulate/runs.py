"""The runs of `linbai simulate`, behind a progress bar."""

from dataclasses import replace
from typing import Any

import numpy as np
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from threadpoolctl import threadpool_limits

from backend.cli import remote
from backend.cli.simulate.scenario import Scenario
from linbai.algorithm import Algorithm
from linbai.algorithms import build
from linbai.paper.algorithms import SIMULATION_ONLY, build_paper_algorithm
from linbai.problem import Problem
from linbai.simulation import Run, Summary, repeat

Results = list[tuple[Algorithm[Any], Summary]]


def play(scenario: Scenario, runs: int, seed: int, compare: bool) -> Results:
    """The chosen algorithm, then the even split. They take turns, so Ctrl-C leaves runs of both."""
    problems = [scenario.problem]
    if compare and scenario.problem.algorithm != "even":
        problems.append(
            replace(problems[0], algorithm="even", model="auto", goal="prove", control_share=None)
        )
    console = remote.console(stderr=True)
    columns = TextColumn("Simulating"), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    rounds: list[tuple[Run, ...]] = []
    # The matrices are small, and BLAS threads only slow them down.
    with threadpool_limits(limits=1), bar:
        task = bar.add_task("", total=runs)
        algorithms = [_algorithm(problem, scenario) for problem in problems]
        streams = [
            repeat(
                algorithm,
                scenario.environment,
                runs,
                seed,
                traffic=scenario.traffic,
                max_suggestions=scenario.max_suggestions,
                budget=scenario.budget,
                min_duration=scenario.min_duration,
            )
            for algorithm in algorithms
        ]
        try:
            for each in zip(*streams, strict=True):
                rounds.append(each)
                bar.advance(task)
        except KeyboardInterrupt:
            if not rounds:
                raise
    summaries = map(Summary.of, zip(*rounds, strict=True))
    return list(zip(algorithms, summaries, strict=True))


def _algorithm(problem: Problem, scenario: Scenario) -> Algorithm[Any]:
    if problem.features is None or problem.algorithm not in SIMULATION_ONLY:
        return build(problem)
    theta = np.linalg.lstsq(problem.features, scenario.environment.means)[0]
    return build_paper_algorithm(problem, theta.astype(np.float64))
