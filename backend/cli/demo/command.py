from contextlib import suppress
from pathlib import Path

import click

from backend.cli.demo import report, visitors
from backend.cli.demo.server import demo_server
from backend.cli.demo.world import from_files, made_up_films
from backend.cli.remote import connected, console, plain, print_json

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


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
@click.option("--keep-serving", is_flag=True, help="Go on serving until interrupted.")
@click.option("--json", "as_json", is_flag=True, help="Print the closed experiment as JSON.")
def demo(
    arms: Path | None,
    outcomes: Path | None,
    epsilon: float,
    max_suggestions: int,
    seed: int,
    database: Path | None,
    keep_serving: bool,
    as_json: bool,
) -> None:
    """Start a private server, and play visitors against it until the experiment closes."""
    if (arms is None) != (outcomes is None):
        raise click.UsageError("--arms and --outcomes go together.")
    world = from_files(arms, outcomes) if arms and outcomes else made_up_films()
    output = console(stderr=as_json)
    with demo_server(database) as server, connected(server.url, server.key) as client:
        experiment = client.create_experiment(
            world.name,
            world.arms,
            world.reward,
            epsilon=epsilon,
            max_suggestions=max_suggestions,
            seed=seed,
        )
        output.print(f"{plain(world.name)}: {len(world.arms):,} arms, served at {server.url}\n")
        report.follow(output, visitors.play(client, experiment, world, seed))
        experiment = client.experiment(experiment["id"])
        report.conclude(output, experiment, world)
        if as_json:
            print_json(experiment)
        if keep_serving:
            output.print(f"\nStill serving, until Ctrl-C. The admin key is {server.key}")
            with suppress(KeyboardInterrupt):
                server.process.wait()
