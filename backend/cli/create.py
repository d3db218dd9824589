"""linbai create"""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, BinaryIO

import click
from pydantic import TypeAdapter

from backend.catalog import (
    Catalog,
    CatalogError,
    Column,
    parse_roles,
    read_catalog,
    read_priors,
)
from backend.catalog.embeddings import MAX_EMBEDDINGS_BYTES
from backend.catalog.outcomes import MAX_OUTCOMES_BYTES
from backend.cli import remote
from backend.cli.options import (
    catalog_options,
    limit_options,
    method_options,
    reward_options,
    settings_in,
    share,
    with_option,
)
from backend.cli.remote import plain
from backend.experiments.factors import Factors, arms_of, parse_factor, parse_factors
from linbai.client.types import Experiment

_CATALOG_OPTIONS = (
    "id_column",
    "name_column",
    "features",
    "role",
    "decimal",
    "sheet",
    "components",
)
_REWARD_OPTIONS = (
    "type",
    "min",
    "max",
    "sigma",
    "clip",
    "missing",
    "window_seconds",
    "combine",
    "currency",
    "rates",
)


@click.command()
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--name", help="The experiment's name.  [default: the file's]")
@click.option("--slug", help="Its name in URLs.  [default: made from the name]")
@click.option(
    "--reward",
    "type",
    type=click.Choice(["binary", "bounded", "gaussian"]),
    help="[default: bounded with --max, gaussian with --sigma, else binary]",
)
@reward_options
@click.option(
    "--missing",
    type=click.Choice(["zero", "drop"]),
    help="A suggestion with no reward counts as 0 (clicks, revenue) or is left out (ratings).",
)
@click.option(
    "--window",
    "window_seconds",
    type=float,
    metavar="SECONDS",
    help="How long a suggestion waits for its reward.  [default: 3600]",
)
@click.option(
    "--combine",
    type=click.Choice(["first", "sum", "last"]),
    help="What several rewards for one suggestion make; sum takes refunds.  [default: first]",
)
@click.option("--currency", metavar="CODE", help="The currency of the reward, as in USD.")
@click.option(
    "--rate",
    "rates",
    multiple=True,
    metavar="CODE=RATE",
    callback=lambda _context, _option, given: dict(map(_rate, given)) or None,
    help="What another currency is worth, as in JPY=0.0062; may be repeated.",
)
@click.option(
    "--metric",
    "metrics",
    multiple=True,
    metavar="KEY[,NAME=VALUE...]",
    callback=lambda _context, _option, given: list(map(_metric, given)) or None,
    help="Another measure, as in returned,direction=lower,margin=0.01 (a guardrail) or "
    "rating,min=1,max=5; may be repeated.",
)
@method_options
@click.option(
    "--algorithm",
    type=click.Choice(["xy-adaptive", "xy-adaptive-2014", "xy-static", "g-optimal", "even"]),
    help="[default: xy-adaptive]",
)
@click.option("--top", type=int, metavar="COUNT", help="How many arms to find.  [default: 1]")
@click.option("--sticky/--no-sticky", default=None, help="A user keeps one arm.  [default: sticky]")
@limit_options
@click.option(
    "--goal",
    type=click.Choice(["prove", "earn"]),
    help="Certify a winner soonest, or lose the least reward meanwhile.  [default: prove]",
)
@click.option(
    "--min-duration",
    "--min-duration-seconds",
    "min_duration_seconds",
    type=float,
    metavar="SECONDS",
    help="Certify no winner before this.",
)
@click.option(
    "--control-share", type=float, metavar="SHARE", help="The least traffic for the control."
)
@click.option(
    "--serve-after",
    type=click.Choice(["control", "recommendation"]),
    help="What to serve with no winner.  [default: control; under earn, recommendation]",
)
@click.option(
    "--draft", is_flag=True, default=None, help="Keep it editable and uncounted until `start`."
)
@click.option(
    "--traffic-share", type=share, help="The visitors who enter: 0.1, or 10%.  [default: all]"
)
@click.option(
    "--public",
    type=click.Choice(["suggestions", "rewards"]),
    help="Let public keys ask for suggestions, or send rewards too.",
)
@click.option(
    "--retention-days",
    type=float,
    metavar="DAYS",
    help="Remove user ids and suggestions this long after the close.",
)
@click.option("--seed", type=int, help="For a repeatable order of suggestions.")
@click.option(
    "--segments", metavar="KEY=VALUES", help="Find a winner for each, as in device=phone,desktop."
)
@click.option(
    "--factor",
    "factors",
    multiple=True,
    metavar="NAME=LEVELS",
    help="In place of FILE, as in colour=red,blue; may be repeated. Every combination is an arm.",
)
@click.option(
    "--priors",
    type=click.File("rb"),
    help="An earlier experiment's export, or other outcomes, to start from.",
)
@click.option(
    "--prior-weight",
    type=click.FloatRange(min=0, min_open=True),
    metavar="REWARDS",
    help="The most that one of those priors is worth.  [default: all its rewards]",
)
@catalog_options
@click.option(
    "--components",
    type=click.IntRange(min=1),
    metavar="N",
    help="Reduce an embedding to its N leading components.",
)
@click.option("--dry-run", is_flag=True, help="Only show how the file is read; needs no server.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@remote.server_options
def create(
    file: BinaryIO | None, dry_run: bool, as_json: bool, url: str, key: str | None, **options: Any
) -> None:
    """Start an experiment from a catalog file, or from factors.

    FILE is CSV, TSV, a workbook, JSON or XML, with a row for each arm; - is standard input.
    A JSON body for POST /experiments also gives its settings, and options overrule them.

    \b
    Examples:
      linbai create banners.csv
      linbai create films.xlsx --min 0 --max 10 --missing drop
      linbai create shop.csv --role zip=category --dry-run
      linbai create --factor headline=A,B --factor image=x,y --segments device=phone,desktop
    """
    if (file is None) == (not options["factors"]):
        raise click.UsageError("give either FILE or --factor")
    data = file.read(MAX_EMBEDDINGS_BYTES + 1) if file else b""
    filename = str(getattr(file, "name", "<stdin>"))
    settings, reading = settings_in(data), [options.pop(option) for option in _CATALOG_OPTIONS]
    options |= _typed_settings(options["factors"], options["segments"])
    options["priors"] = _read_priors(options["priors"], options.pop("prior_weight"))
    arms = None
    if factors := options["factors"] or settings.get("factors"):
        if dry_run:
            _print_combinations(factors, as_json)
    else:
        catalog = _read(data, filename, *reading)
        if settings:
            catalog = replace(
                catalog, warnings=[w for w in catalog.warnings if w.code != "other_keys"]
            )
        _print_catalog(catalog, dry_run, as_json)
        arms = catalog.arms
    if dry_run:
        return

    given = {option: value for option, value in options.items() if value is not None}
    reward = settings.pop("reward", {}) | {o: given.pop(o) for o in _REWARD_OPTIONS if o in given}
    reward.setdefault("type", _likely_type(reward))
    settings |= given
    name = settings.pop("name", "Experiment" if filename == "<stdin>" else Path(filename).stem)
    with remote.connected(url, key) as client:
        experiment = client.create_experiment(name, arms, reward, **settings)
    if as_json:
        remote.print_json(experiment)
    else:
        _print_started(experiment)


def _typed_settings(factors: tuple[str, ...], segments: str | None) -> dict[str, Any]:
    try:
        typed: dict[str, Any] = {"factors": parse_factors(list(factors)) or None, "segments": None}
        if segments:
            typed["segments"] = dict(zip(("key", "values"), parse_factor(segments), strict=True))
    except ValueError as error:
        raise click.UsageError(plain(error)) from error
    return typed


def _read_priors(file: BinaryIO | None, weight: float | None) -> dict[str, Any] | None:
    if file is None:
        return None
    try:
        past = read_priors(file.read(MAX_OUTCOMES_BYTES + 1), weight=weight)
    except CatalogError as error:
        mend = " (see --prior-weight)" if error.field == "weight" else ""
        raise remote.Failure(f"{getattr(file, 'name', '<stdin>')}: {error}{mend}") from error
    for line in remote.warning_lines(asdict(past)["warnings"]):
        remote.console(stderr=True).print(line)
    return past.priors


def _print_combinations(factors: object, as_json: bool) -> None:
    arms = arms_of(TypeAdapter(Factors).validate_python(factors))
    if as_json:
        remote.print_json({"arms": arms})
    else:
        rows = [(arm["id"], arm["name"]) for arm in arms]
        remote.console().print(remote.table(("Arm", "Name"), rows))


def _print_catalog(catalog: Catalog, dry_run: bool, as_json: bool) -> None:
    if dry_run and as_json:
        remote.print_json(asdict(catalog))
        return
    if not as_json:
        _print_columns(catalog)
    for line in remote.warning_lines(
        {"code": w.code, "detail": w.detail} for w in catalog.warnings
    ):
        remote.console(stderr=True).print(line)


def _rate(text: str) -> tuple[str, float]:
    code, _, rate = text.partition("=")
    return code, click.FLOAT(rate)


def _metric(text: str) -> dict[str, Any]:
    key, *pairs = (part.strip() for part in text.split(","))
    metric: dict[str, Any] = {"key": key}
    for name, _, value in (pair.partition("=") for pair in pairs):
        holder = metric.setdefault("guardrail", {}) if name in ("direction", "margin") else metric
        holder[name] = click.FLOAT(value) if name in ("min", "max", "sigma", "margin") else value
    return {"type": _likely_type(metric)} | metric


def _likely_type(measure: dict[str, Any]) -> str:
    bounded = "min" in measure or "max" in measure
    return "bounded" if bounded else "gaussian" if "sigma" in measure else "binary"


def _read(
    data: bytes,
    filename: str,
    id: str | None,
    name: str | None,
    features: tuple[str, ...],
    roles: tuple[str, ...],
    decimal: Any,
    sheet: str | None,
    components: int | None,
) -> Catalog:
    try:
        return read_catalog(
            data,
            id=id,
            name=name,
            features=features or None,
            roles=parse_roles(roles),
            decimal=decimal,
            sheet=sheet,
            components=components,
        )
    except CatalogError as error:
        raise remote.Failure(f"{filename}: {with_option(error)}") from error


def _print_columns(catalog: Catalog) -> None:
    source, output = catalog.source, remote.console()
    how = [source.format, source.encoding, source.sheet and f"sheet {source.sheet}"]
    output.print(plain(f"{len(catalog.arms):,} arms ({', '.join(filter(None, how))})"), end="\n\n")
    rows = [
        (column.name, column.role, column.reason, f"{column.distinct:,}", _example(column))
        for column in catalog.columns
    ]
    headers = ("Column", "Role", "Why", "Values", "Example")
    output.print(remote.table(headers, rows, right=["Values"], wrap=["Column", "Why", "Example"]))
    output.print()


def _example(column: Column) -> str:
    """Of a column of numbers, the cells that look unlike their values come with them."""
    read = [(n.cell, "missing" if n.value is None else f"{n.value:.15g}") for n in column.numbers]
    changed = [f"{cell} → {value}" for cell, value in read if cell != value]
    return "\n".join(changed[:3] or column.examples[:1])


def _print_started(experiment: Experiment) -> None:
    output, reward = remote.console(), experiment["reward"]
    fate = "counts as 0" if reward["missing"] == "zero" else "is left out"
    is_draft = experiment["status"] == "draft"
    done = "Drafted" if is_draft else "Started"
    output.print(plain(f"{done} {experiment['name']} ({experiment['slug']})"), style="bold")
    for words in remote.launch_lines(experiment):
        output.print(words)
    output.print(
        f"Rewards are {reward['type']}. A suggestion with none after "
        f"{reward['window_seconds']:,.0f} seconds {fate}.\n"
        f"Ask for an arm:  POST /api/v1/experiments/{experiment['slug']}/suggestions\n"
        f"Follow it:       linbai status {experiment['slug']} --watch"
    )
    if is_draft:
        output.print(f"Start it:        linbai start {experiment['slug']}")
    if segments := experiment["segments"]:
        context = {"context": {segments["key"]: segments["values"][0]}}
        output.print(plain(f"Name the segment: {json.dumps(context, ensure_ascii=False)}"))
    for line in remote.warning_lines(experiment["warnings"]):
        remote.console(stderr=True).print(line)
