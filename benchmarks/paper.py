"""The table and the plot of Soare, Lazaric and Munos (2014), with the live method beside them."""

import sys
from dataclasses import dataclass
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from linbai import paper
from linbai.algorithms import LIVE_ALGORITHMS, build
from linbai.problem import Problem
from linbai.rewards import Gaussian
from linbai.simulation import GaussianMeans, Summary, simulate

TABLE_DIMENSION = 5
DIMENSIONS = range(2, 11)
PLOT = Path(__file__).resolve().parents[1] / "docs" / "images" / "paper.png"


@dataclass(frozen=True)
class Method:
    """Methods whose cost varies little from run to run get fewer `runs`."""

    label: str
    algorithm: str
    model: str
    runs: int
    style: str


METHODS = (
    Method("XY-oracle", "xy-oracle", "linear", 100, "C2s-"),
    Method("XY-adaptive (2014)", "xy-adaptive-2014", "linear", 100, "C0o-"),
    Method("XY-static", "xy-static", "linear", 10, "C3^-"),
    Method("G-optimal", "g-optimal", "linear", 10, "C1v--"),
    Method("Fully-adaptive", "fully-adaptive", "linear", 10, "C4d-"),
    Method("Live, linear", "xy-adaptive", "linear", 100, "ko-"),
    Method("Live, auto", "xy-adaptive", "auto", 100, "C7o--"),
)

Results = dict[Method, dict[int, Summary]]


def measure(method: Method, dimension: int, angle: float, effort: float) -> Summary:
    features, theta = paper.paper_instance(dimension, angle)
    problem = Problem(
        arm_count=len(features),
        features=features,
        reward=Gaussian(1.0),
        algorithm=method.algorithm,
        model=method.model,
    )
    live = method.algorithm in LIVE_ALGORITHMS
    algorithm = build(problem) if live else paper.build_paper_algorithm(problem, theta)
    runs = method.runs * effort * (1 if dimension == TABLE_DIMENSION else 0.4)
    # One seed each, or two methods with the same design would draw the same rewards.
    seed = 100 * METHODS.index(method) + dimension
    return simulate(algorithm, GaussianMeans(features @ theta), max(2, round(runs)), seed)


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---", *["---:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) + "\n"


def pulls_table(results: Results) -> str:
    column = [results[method][TABLE_DIMENSION] for method in METHODS]
    rows = [
        [f"x{arm + 1}", *(f"{summary.pulls[arm]:,.0f}" for summary in column)]
        for arm in range(TABLE_DIMENSION + 1)
    ]
    rows += [
        ["**Total**", *(f"**{each.rewards.mean:,.0f}**" for each in column)],
        ["Standard error", *(f"{each.rewards.standard_error:,.0f}" for each in column)],
        ["Share of x2", *(f"{each.pulls[1] / each.pulls.sum():.1%}" for each in column)],
        ["Wrong / runs", *(f"{each.errors} / {len(each.runs)}" for each in column)],
    ]
    return markdown(["Arm", *(method.label for method in METHODS)], rows)


def dimensions_table(results: Results) -> str:
    rows = [
        [
            method.label,
            *(f"{each.rewards.mean / 1000:,.0f}" for each in found.values()),
            f"{sum(each.errors for each in found.values())} / "
            f"{sum(len(each.runs) for each in found.values())}",
        ]
        for method, found in results.items()
    ]
    return markdown(["Thousands, at d =", *map(str, DIMENSIONS), "Wrong / runs"], rows)


def complexity_table(angle: float) -> str:
    instance = paper.paper_instance(TABLE_DIMENSION, angle)
    quantities = {
        "H_LB": paper.h_lb,
        "H_MAB": paper.h_mab,
        "Information lower bound": paper.information_lower_bound,
        "N*": paper.n_star,
        "M*": paper.m_star,
        "Theorem 1's bound": paper.theorem_1_bound,
    }
    rows = [[name, f"{quantity(*instance):,.0f}"] for name, quantity in quantities.items()]
    return markdown(["Quantity", "Value"], rows)


def draw(results: Results, angle: float, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter

    figure = Figure(figsize=(10, 4.6), layout="constrained")
    linear, logarithmic = figure.subplots(1, 2)
    bounds = [paper.information_lower_bound(*paper.paper_instance(d, angle)) for d in DIMENSIONS]
    logarithmic.set(yscale="log", title="The same, on a logarithmic scale")
    linear.set(ylabel="Mean rewards until close", title=f"The paper's instance, w = {angle:g}")
    for axes in (linear, logarithmic):
        for method, found in results.items():
            means = [each.rewards.mean for each in found.values()]
            errors = [2 * each.rewards.standard_error for each in found.values()]
            axes.errorbar(DIMENSIONS, means, errors, fmt=method.style, ms=4, label=method.label)
        axes.plot(DIMENSIONS, bounds, "k:", label="Lower bound")
        axes.set(xlabel="Dimension d", xticks=DIMENSIONS)
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.grid(alpha=0.3)
    figure.legend(*linear.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.savefig(path, dpi=110)


@click.command(help=__doc__)
@click.option("--angle", default=0.01, show_default=True, help="w, the near arm's angle.")
@click.option("--effort", default=1.0, show_default=True, help="Multiplies the number of runs.")
@click.option("--plot", type=click.Path(path_type=Path), default=PLOT, help="Where to draw.")
def main(angle: float, effort: float, plot: Path) -> None:
    results: Results = {}
    with threadpool_limits(limits=1):
        for method in METHODS:
            print(f"{method.label}…", file=sys.stderr)
            results[method] = {d: measure(method, d, angle, effort) for d in DIMENSIONS}
    print(pulls_table(results), dimensions_table(results), complexity_table(angle), sep="\n")
    draw(results, angle, plot)


if __name__ == "__main__":
    main()
