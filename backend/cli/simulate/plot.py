"""The plot of `linbai simulate`: the chance of having a winner against visitors."""

from importlib.util import find_spec
from pathlib import Path

import click
import numpy as np

from backend.cli import remote
from backend.cli.simulate.runs import Results

_FORMATS = (".png", ".svg", ".pdf")


def check(path: Path) -> None:
    """Fail before the runs, not after them."""
    if path.suffix.lower() not in _FORMATS:
        raise click.UsageError(f"--plot needs a file name that ends in {', '.join(_FORMATS)}")
    if not path.parent.is_dir():
        raise remote.Failure(f"cannot write {path}: there is no folder {path.parent}")
    if find_spec("matplotlib") is None:
        raise remote.Failure("--plot needs matplotlib. Install it with: pip install matplotlib")


def draw(results: Results, path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter, PercentFormatter

    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    first = min(summary.visitors.min for _, summary in results) / 1.3
    last = max(summary.visitors.max for _, summary in results) * 1.3
    for (algorithm, summary), style in zip(results, ("-", "--"), strict=False):
        finished = sorted(run.visitors for run in summary.runs if run.winner is not None)
        shares = np.arange(len(finished) + 1) / len(summary.runs)
        # Nothing is known of unfinished runs beyond the cap.
        end = summary.visitors.max if summary.capped else last
        name = algorithm.problem.algorithm.replace("even", "even split")
        label = f"{name}: {summary.errors} wrong in {len(summary.runs)} runs"
        axes.step([first, *finished, end], [*shares, shares[-1]], style, where="post", label=label)
    axes.set(xscale="log", xlim=(first, last), ylim=(-0.02, 1.02), xlabel="Visitors")
    axes.set(ylabel="Runs with a winner", title="How many visitors until a winner?")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if last < 1e3 * first else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    try:
        figure.savefig(path, dpi=130)
    except OSError as error:
        raise remote.Failure(f"cannot write {path}: {error.strerror}") from error
