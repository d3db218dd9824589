"""Loses nothing while its parts are killed at random: `python -m benchmarks.soak`.

Two web processes and two workers run over PostgreSQL and Redis. Clients retry until they are
answered, and keep their own ledger. It must match the export exactly, and `linbai verify` must
agree. Beside them, a shop starts a draft that browsers call with a public key, with slates,
aliases, crawlers, previews, erasures, and changes of stock and traffic share. The data is made up.
"""

import random
import time
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import click

from tests.support.api import RATING, Api
from tests.support.browsers import ORIGIN, Browsers
from tests.support.crowd import Crowd, Shoppers
from tests.support.postgres import Postgres
from tests.support.processes import run_linbai
from tests.support.programs import eventually
from tests.support.stack import ENDLESS, Stack, caught_up, migrated

ARMS = 100
BATCHES = (1, 1, 1, 1, 10, 50)


def rating(arm_id: str, rng: random.Random) -> float:
    """The best ten arms tie, so the rest are eliminated and the experiment never closes."""
    mean = 2 + 6 * (int(arm_id) // 10) / 9
    return round(mean + rng.uniform(-2, 2), 3)


def is_unexpected(log_line: str) -> bool:
    """Any logged exception, except the one that says why requests get 503."""
    is_exception = '"stack"' in log_line or log_line.startswith("Traceback")
    return is_exception and "Requests are being refused" not in log_line


def restart(part, down_seconds: float) -> None:
    part.kill()
    time.sleep(down_seconds)
    eventually(lambda: started(part), patience=300)


def started(part) -> bool:
    """A process that starts while PostgreSQL is down exits, and its supervisor tries again."""
    try:
        part.start()
    except AssertionError as error:
        if "Error: Cannot use the database" not in str(error)[-1000:]:
            raise
        return False
    return True


def wreak_havoc(
    parts: dict, crowds: list[Crowd], rewards: int, kills: int, deadline: float, rng: random.Random
) -> Counter[str]:
    """Kills come at random counts of rewards, so that a fast machine gets as many as a slow one.

    One does not wait for the last restart, so outages overlap.
    """
    victims = [name for _ in range(kills) for name in parts][:kills]
    rng.shuffle(victims)
    moments = sorted(rng.randrange(rewards) for _ in victims)
    restarts: dict[str, Future[None]] = {}
    crowd = crowds[0]

    def wait_until(count: int) -> None:
        while crowd.rewards < count:
            for each in crowds:
                each.check()
            for restarted in restarts.values():
                if restarted.done():
                    restarted.result()
            if time.monotonic() > deadline:
                raise click.ClickException(f"Out of time at {crowd.rewards:,} rewards.")
            time.sleep(0.01)

    with ThreadPoolExecutor(len(parts)) as pool:
        for name, moment in zip(victims, moments, strict=True):
            wait_until(moment)
            if name in restarts:
                restarts[name].result()
            click.echo(f"{crowd.rewards:>9,} rewards: killing {name}", err=True)
            restarts[name] = pool.submit(restart, parts[name], rng.uniform(0, 2))
        wait_until(rewards)
        for restarted in restarts.values():
            restarted.result()
    return Counter(name.split()[0] for name in victims)


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in sorted(counts.items())) or "none"


def is_sound(stack: Stack, api: Api, slug: str, crowd: Crowd) -> bool:
    # A total stays pending for its whole window.
    eventually(lambda: time.sleep(1) or not api.experiment(slug)["counts"]["pending"], patience=300)
    caught_up(api, slug)
    export = api.export(slug)
    differences = crowd.differences(export)
    verification = run_linbai(stack.database_url, "verify", slug)
    click.echo(f"{slug}: {crowd.rewards:,} rewards acknowledged")
    click.echo(f"  Retries: {listed(crowd.setbacks)}")
    click.echo(f"  Rewards stored by an attempt whose answer was lost: {crowd.duplicates:,}")
    click.echo(
        f"  Export: {len(export):,} rows, of which {len(differences):,} differ from the ledger"
    )
    click.echo(f"  linbai verify: {verification.stdout}{verification.stderr}".rstrip())
    return crowd.rewards > 0 and not differences and not verification.returncode


@click.command(help=__doc__)
@click.option("--rewards", default=100_000, show_default=True, type=click.IntRange(1))
@click.option("--kills", default=60, show_default=True, type=click.IntRange(0))
@click.option("--clients", default=16, show_default=True, type=click.IntRange(1))
@click.option("--minutes", default=30, show_default=True, help="Fail if it takes longer.")
@click.option("--seed", default=0, show_default=True)
@click.option("--orders", is_flag=True, help="Send each reward as an order, a refund and a metric.")
@click.option("--window", default=120, show_default=True, help="Seconds; longer than any outage.")
def main(
    rewards: int, kills: int, clients: int, minutes: int, seed: int, orders: bool, window: int
) -> None:
    with ExitStack() as cleanup:
        postgres = Postgres()
        cleanup.callback(postgres.remove)
        stack = cleanup.enter_context(Stack(migrated(postgres.new_database())))
        webs = {f"web {n}": stack.web(public_rate_limit="100000/minute") for n in (1, 2)}
        workers = {f"worker {n}": stack.worker() for n in (1, 2)}
        parts = webs | workers | {"Redis": stack.redis, "PostgreSQL": postgres}
        api, urls = webs["web 1"].api, [web.url for web in webs.values()]
        settings = Shoppers.SETTINGS | {"control_arm_id": "0"} if orders else {}
        settings["reward"] = settings.get("reward", RATING) | {"window_seconds": window}
        slug = api.create([str(n) for n in range(ARMS)], **ENDLESS | settings)
        shop_reward = RATING | {"window_seconds": window}
        shop = api.create(Browsers.ARMS, shop_reward, name="Shop", **Browsers.SETTINGS)
        key = api.ok("POST", "/keys", {"name": "Shop", "role": "public", "origins": [ORIGIN]})[
            "key"
        ]

        began = time.monotonic()
        with (
            (Shoppers if orders else Crowd)(urls, slug, rating, clients, BATCHES, seed) as crowd,
            Browsers(urls, shop, key, max(clients // 2, 1), seed) as browsers,
        ):
            deadline, rng = began + 60 * minutes, random.Random(seed)
            killed = wreak_havoc(parts, [crowd, browsers], rewards, kills, deadline, rng)
        click.echo(f"In {time.monotonic() - began:.0f} s, kills: {listed(killed)}")
        click.echo(f"In the shop: {listed(browsers.deeds)}")

        for web in webs.values():
            eventually(lambda web=web: web.api.get(f"{web.url}/readyz").is_success)
        sound = [is_sound(stack, api, *each) for each in ((slug, crowd), (shop, browsers))]
        errors = [
            line
            for process in (webs | workers).values()
            for line in process.output.splitlines()
            if is_unexpected(line)
        ]

    click.echo(
        "\n".join(
            [f"Unexpected errors in the logs: {len(errors)}", *(line[:400] for line in errors[:10])]
        )
    )
    if errors or not all(sound):
        raise click.exceptions.Exit(1)


if __name__ == "__main__":
    main()
