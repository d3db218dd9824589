"""Made-up visitors: they open the film site and rate its film, until it shows a result."""

import html
import random
import re

import click
import httpx

# The mean rating of each film. The experiment is never told these.
TASTE = {
    "tax-season": 1.8,
    "last-ferry": 3.0,
    "cellar-door": 1.3,
    "night-bus": 2.5,
    "best-man": 3.3,
    "goat-mayor": 4.5,
}


def find(pattern: str, page: str) -> str:
    match = re.search(pattern, page)
    return html.unescape(match[1]).strip() if match else ""


@click.command(help=__doc__)
@click.option("--site", default="http://127.0.0.1:5050", help="The film site's URL.")
@click.option("--most", default=5000, help="Give up after this many visitors.")
@click.option("--seed", default=0)
def main(site: str, most: int, seed: int) -> None:
    chance = random.Random(seed)
    with httpx.Client(base_url=site, timeout=60) as browser:
        for visitors in range(most):
            page = browser.get("/").raise_for_status().text
            if result := find(r'id="result">([^<]*)', page):
                click.echo(f"After {visitors:,} visitors: {result}")
                return
            mean = TASTE[find(r'data-film="([^"]*)', page)]
            rating = {
                "suggestion_id": find(r'name="suggestion_id" value="([^"]*)', page),
                "stars": 1 + sum(chance.random() < (mean - 1) / 4 for _ in range(4)),
            }
            if browser.post("/ratings", data=rating).is_error:
                raise click.ClickException("The site did not take a rating.")
    raise click.ClickException(f"The site shows no result after {most:,} visitors.")


if __name__ == "__main__":
    main()
