"""linbai simulate"""

import math
from pathlib import Path
from typing import Any

import click

from backend.cli import remote
from backend.cli.options import catalog_options, method_options, reward_options

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_ALGORITHMS = (
    *("xy-adaptive", "xy-adaptive-2014", "xy-static", "g-optimal", "even"),
    *("xy-oracle", "fully-adaptive"),
)
_VISITORS = click.IntRange(0, 10**12)


@click.command()
@click.argument("catalog", type=_FILE, required=False)
@click.option("--arms", type=_FILE, help="The same as CATALOG.")
@click.option(
    "--outcomes",
    type=_FILE,
    help="Past rewards (id,reward or id,reward,count or id,successes,trials) or guesses (id,mean).",
)
@click.option(
    "--means",
    metavar="LIST|COLUMN",
    help="Guessed means: numbers in the arms' order, or the catalog column that holds them.",
)
@click.option(
    "--base-rate",
    metavar="RATE",
    help="With no guesses: only give the epsilon that the traffic can resolve at this click rate.",
)
@click.option(
    "--arm-count",
    type=click.IntRange(2, 10**6),
    metavar="N",
    help="The number of arms, for --base-rate.  [default: 2]",
)
@click.option(
    "--reward",
    "type",
    type=click.Choice(["binary", "bounded", "gaussian"]),
    help="[default: bounded with --max, gaussian with --sigma, else from the data]",
)
@reward_options
@click.option(
    "--spread",
    type=float,
    help="One bounded reward's standard deviation, for guessed means.  [default: the largest]",
)
@method_options
@click.option("--algorithm", type=click.Choice(_ALGORITHMS), help="[default: xy-adaptive]")
@click.option(
    "--goal",
    type=click.Choice(["prove", "earn"]),
    help="Certify a winner soonest, or lose the least reward meanwhile.  [default: prove]",
)
@click.option("--top", type=int, metavar="N", help="How many arms to find.  [default: 1]")
@click.option(
    "--control-share", type=float, metavar="SHARE", help="The least traffic for the control."
)
@click.option(
    "--max-suggestions",
    "--budget",
    "max_suggestions",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help="End a run after this many, with a recommendation.  [default: 1000000000]",
)
@click.option("--days", type=float, metavar="N", help="A budget of N times --visitors-per-day.")
@click.option(
    "--min-duration",
    type=_VISITORS,
    metavar="VISITORS",
    help="Certify no winner before this many visitors.",
)
@click.option(
    "--delay",
    type=_VISITORS,
    default=0,
    metavar="VISITORS",
    help="How many more visitors arrive before a reward does.",
)
@click.option(
    "--missing",
    type=click.Choice(["zero", "drop"]),
    help="Under zero, every phase waits for --wait.  [default: zero with --wait, else drop]",
)
@click.option(
    "--missing-rate",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.0,
    metavar="SHARE",
    help="The share of visitors whose reward never comes and is left out, as with ratings.",
)
@click.option(
    "--wait",
    type=_VISITORS,
    metavar="VISITORS",
    help="How long to wait for a missing reward.  [default: the delay]",
)
@click.option("--visitors-per-day", type=float, metavar="N", help="Also give the cost in days.")
@click.option("--runs", type=click.IntRange(min=1), default=100, show_default=True, metavar="N")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, metavar="N")
@click.option(
    "--compare/--no-compare", default=True, help="Simulate an even split too.  [default: compare]"
)
@catalog_options
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the chance of having finished against visitors (.png, .svg or .pdf).",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def simulate(
    runs: int,
    seed: int,
    compare: bool,
    visitors_per_day: float | None,
    plot: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Estimate how many visitors an experiment will take, before launch.

    Plays it many times against past outcomes or guessed means, and reports the visitors needed,
    how often the winner was wrong, and the saving against an even split. CATALOG is a file that
    `linbai create` takes; without one, --means gives a plain A/B/n test. It needs no server.
    Ctrl-C reports on the runs so far. With --base-rate it plays nothing, and only gives the
    epsilon that the traffic can resolve.

    \b
    Examples:
      linbai simulate --base-rate 3% --arm-count 4 --visitors-per-day 5000
      linbai simulate --means 0.030,0.033,0.036 --visitors-per-day 5000
      linbai simulate banners.csv --means guessed_ctr --epsilon 0.002 --plot cost.png
      linbai simulate films.csv --outcomes ratings.csv --min 0 --max 10 --missing-rate 0.8
    """
    # Imported here, so that `linbai --help` does not wait for scipy.
    from backend.cli.simulate import resolution
    from backend.cli.simulate.plot import check, draw
    from backend.cli.simulate.report import build, show
    from backend.cli.simulate.runs import play
    from backend.cli.simulate.scenario import read

    if visitors_per_day is not None and not 1e-6 <= visitors_per_day < math.inf:
        raise click.UsageError("--visitors-per-day must be a number above 0")
    if plot:
        check(plot)
    try:
        if options["base_rate"] is not None:
            found = resolution.from_base_rate(options | {"plot": plot}, visitors_per_day)
            (remote.print_json if as_json else resolution.show)(found)
            return
        scenario = read(options, visitors_per_day)
        results = play(scenario, runs, seed, compare)
    except ValueError as error:
        raise remote.Failure(str(error)) from error
    report = build(scenario, results, runs, seed, visitors_per_day)
    if as_json:
        remote.print_json(report)
    else:
        show(report)
    if plot:
        draw(results, plot)
