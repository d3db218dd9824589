import signal
import sys
from contextlib import suppress
from pathlib import Path

import click

from backend.cli.demo import report, visitors
from backend.cli.demo.server import demo_server
from backend.cli.demo.world import from_files, made_up_films
from backend.cli.remote import connected, console, print_json
from linbai.client import ApiError

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_WATCHED_PAUSE = 0.5  # the made-up films then take about a minute


@click.command()
@click.option("--arms", type=_FILE, help="A catalog file, in place of the made-up films.")
@click.option("--outcomes", type=_FILE, help="Rewards to replay: id,reward or id,reward,count.")
@click.option("--epsilon", default=0.0, help="Accept an arm this close to the best.")
@click.option(
    "--max-suggestions", default=500_000, show_default=True, help="Give up after this many."
)
@click.option("--seed", default=0, show_default=True, type=click.IntRange(min=0))
@click.option(
    "--database",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep the data in this SQLite file. By default it is deleted at the end.",
)
@click.option(
    "--pause",
    type=click.FloatRange(0, 60),
    metavar="SECONDS",
    help=f"Wait between waves of visitors.  [default: {_WATCHED_PAUSE} at a terminal, else 0]",
)
@click.option(
    "--keep-serving/--no-keep-serving",
    default=None,
    help="Go on serving until interrupted.  [default: only at a terminal]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the closed experiment as JSON.")
def demo(
    arms: Path | None,
    outcomes: Path | None,
    epsilon: float,
    max_suggestions: int,
    seed: int,
    database: Path | None,
    pause: float | None,
    keep_serving: bool | None,
    as_json: bool,
) -> None:
    """Start a private server, and play visitors against it until the experiment closes.

    At a terminal the visitors come slowly enough to watch in the dashboard.
    """
    if (arms is None) != (outcomes is None):
        raise click.UsageError("--arms and --outcomes go together.")
    world = from_files(arms, outcomes) if arms and outcomes else made_up_films()
    is_watched = sys.stdout.isatty() and not as_json
    if pause is None:
        pause = _WATCHED_PAUSE if is_watched else 0
    if keep_serving is None:
        keep_serving = is_watched
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    output = console(stderr=as_json)
    with demo_server(database) as server, connected(server.url, server.key) as client:
        experiment = client.create_experiment(
            world.name,
            world.arms,
            world.reward,
            epsilon=epsilon,
            control_arm_id=world.control,
            max_suggestions=max_suggestions,
            seed=seed,
        )
        report.introduce(output, experiment, server)
        try:
            report.follow(output, visitors.play(client, experiment, world, seed, pause))
            experiment = client.experiment(experiment["id"])
        except ApiError as error:
            if error.status != 404:
                raise
            output.print("The experiment was deleted.")
        else:
            report.conclude(output, experiment, world)
            if as_json:
                print_json(experiment)
        if keep_serving:
            with suppress(KeyboardInterrupt):
                output.print(f"\nStill serving on {server.url}, until Ctrl-C.")
                output.print(f"The admin key is {server.key}", soft_wrap=True)
                server.process.wait()
