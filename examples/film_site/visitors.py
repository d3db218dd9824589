"""Made-up visitors: they open the film site and rate its films, until it shows a result."""

import html
import random
import re

import click
import httpx

# The mean rating of each film. The experiment is never told these.
TASTE = {
    "tax-season": 1.8,
    "last-ferry": 3.5,
    "cellar-door": 1.3,
    "night-bus": 2.0,
    "best-man": 4.0,
    "goat-mayor": 4.5,
    "moon-dentist": 4.2,
}
VISITORS_IN_WEEK_ONE = 10
_FILM = r'data-film="([^"]*).*?name="suggestion_id" value="([^"]*)'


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
            if visitors == VISITORS_IN_WEEK_ONE:
                browser.post("/next-week")
            page = browser.get("/").raise_for_status().text
            if result := find(r'id="result">([^<]*)', page):
                click.echo(f"After {visitors:,} visitors: {result}")
                return
            for film, suggestion_id in re.findall(_FILM, page, re.DOTALL):
                stars = 1 + sum(chance.random() < (TASTE[film] - 1) / 4 for _ in range(4))
                rating = {"suggestion_id": suggestion_id, "stars": stars}
                if browser.post("/ratings", data=rating).is_error:
                    raise click.ClickException("The site did not take a rating.")
    raise click.ClickException(f"The site shows no result after {most:,} visitors.")


if __name__ == "__main__":
    main()
