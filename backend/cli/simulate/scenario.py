"""From the files and options of `linbai simulate` to an experiment and its visitors."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np

from backend.catalog import (
    MAX_CATALOG_BYTES,
    CatalogError,
    Encoded,
    Notice,
    Outcomes,
    encode,
    parse_roles,
    read_catalog,
    read_outcomes,
)
from backend.catalog.outcomes import MAX_OUTCOMES_BYTES
from backend.cli.options import settings_in, with_option
from backend.cli.simulate.truth import environment_of, guesses, parse_means
from linbai.priors import Priors
from linbai.problem import Problem
from linbai.rewards import Gaussian, RewardModel
from linbai.simulation import Environment, Traffic

_DEFAULT_CAP, _LARGEST_COUNT = 10**9, 10**12
_NUMBER, _TEXT = (int, float), (str,)
_PROBLEM = {
    "delta": _NUMBER,
    "epsilon": _NUMBER,
    "alpha": _NUMBER,
    "algorithm": _TEXT,
    "model": _TEXT,
    "goal": _TEXT,
    "control_share": _NUMBER,
    "top": (int,),
}
_EXPERIMENT = {
    **_PROBLEM,
    "control_arm_id": (str, int),
    "max_suggestions": (int,),
    "min_duration_seconds": _NUMBER,
}
_REWARD = {
    "type": _TEXT,
    "min": _NUMBER,
    "max": _NUMBER,
    "sigma": _NUMBER,
    "clip": (bool,),
    "missing": _TEXT,
    "window_seconds": _NUMBER,
}


@dataclass(frozen=True)
class Scenario:
    arms: list[dict[str, Any]]
    problem: Problem
    environment: Environment
    traffic: Traffic
    budget: int | None
    min_duration: int
    guessed: bool
    warnings: list[Notice]

    @property
    def max_suggestions(self) -> int:
        return self.budget or _DEFAULT_CAP


def read(options: dict[str, Any], per_day: float | None) -> Scenario:
    if options["arm_count"] is not None:
        raise click.UsageError("--arm-count goes with --base-rate")
    path = options["catalog"] or options["arms"]
    if options["catalog"] and options["arms"]:
        raise click.UsageError("give the catalog once: as CATALOG or as --arms")
    if (options["outcomes"] is None) == (options["means"] is None):
        raise click.UsageError(
            "give either --outcomes FILE or --means, such as --means 0.03,0.04, or a --base-rate"
        )
    listed = None if options["means"] is None else parse_means(options["means"])
    settings: dict[str, Any] = {}
    if path:
        with _naming(path):
            data = _contents(path, MAX_CATALOG_BYTES)
            settings = _checked_settings(data)
            column = options["means"] if listed is None else None
            arms, in_column, warnings = _read_arms(data, options, column)
            encoded = encode([arm.get("features") for arm in arms])
        listed = in_column or listed
        warnings = [each for each in warnings if not (settings and each.code == "other_keys")]
    elif listed is None:
        raise click.UsageError("give a CATALOG file, or numbers for --means, such as 0.03,0.04")
    else:
        arms = [{"id": str(number + 1)} for number in range(len(listed))]
        encoded, warnings = Encoded(None, []), []
    if options["type"] not in (None, settings.get("type")):
        settings = {name: value for name, value in settings.items() if name not in _REWARD}
    for name in (*_EXPERIMENT, *_REWARD, "spread"):
        if options.get(name) is not None and options[name] is not False:
            settings[name] = options[name]

    ids = [arm["id"] for arm in arms]
    outcomes = _read_truth(options, ids, listed)
    warnings += [*outcomes.warnings, *_leaks(encoded, outcomes)]
    environment = environment_of(outcomes, settings, warnings)
    control = settings.get("control_arm_id")
    if control is not None and str(control) not in ids:
        raise ValueError(f"the control {control!r} is no arm's id; the first is {ids[0]!r}")
    budget = budget_of(settings.get("max_suggestions"), options["days"], per_day)
    minimum = _min_duration(options, settings, per_day)
    if budget is not None and budget < minimum:
        raise ValueError(
            f"the budget of {budget:,} ends before the minimum of {minimum:,} visitors"
        )
    window = options["wait"]
    if window is None and per_day and "window_seconds" in settings:
        window = max(_visitors_in(settings["window_seconds"], per_day), options["delay"])
    problem = Problem(
        arm_count=len(arms),
        features=encoded.matrix,
        reward=environment.reward,
        control=None if control is None else ids.index(str(control)),
        missing=_missing(options, settings, window, environment.reward),
        has_min_duration=minimum > 0,
        priors=Priors.of([arm.get("prior") for arm in arms]),
        **{name: settings[name] for name in _PROBLEM if name in settings},
    )
    if "alpha" in settings and problem.algorithm != "xy-adaptive-2014":
        raise click.UsageError("--alpha applies only to --algorithm xy-adaptive-2014")
    traffic = Traffic(delay=options["delay"], missing=options["missing_rate"], window=window)
    guessed = outcomes.are_means
    return Scenario(arms, problem, environment, traffic, budget, minimum, guessed, warnings)


def budget_of(suggestions: int | None, days: float | None, per_day: float | None) -> int | None:
    """Whichever ends first."""
    if days is None:
        return suggestions
    if per_day is None:
        raise click.UsageError("--days needs --visitors-per-day")
    if not 1 <= days * per_day <= _LARGEST_COUNT:
        raise click.UsageError(f"--days must hold from 1 to {_LARGEST_COUNT:,} visitors")
    return min(round(days * per_day), suggestions or _LARGEST_COUNT)


def _min_duration(options: dict[str, Any], settings: dict[str, Any], per_day: float | None) -> int:
    if options["min_duration"] is not None or not settings.get("min_duration_seconds"):
        return options["min_duration"] or 0
    if per_day is None:
        raise click.UsageError("min_duration_seconds needs --visitors-per-day or --min-duration")
    return _visitors_in(settings["min_duration_seconds"], per_day)


def _visitors_in(seconds: float, per_day: float) -> int:
    visitors = seconds * per_day / 86_400
    if not 0 <= visitors <= _LARGEST_COUNT:
        raise ValueError(f"{seconds:g} seconds must hold from 0 to {_LARGEST_COUNT:,} visitors")
    return math.ceil(visitors)


def _missing(
    options: dict[str, Any], settings: dict[str, Any], window: int | None, reward: RewardModel
) -> str:
    if options["missing_rate"]:
        if options["missing"] == "zero":
            raise click.UsageError("--missing-rate needs --missing drop: means include the zeros")
        return "drop"
    has_zero = isinstance(reward, Gaussian) or reward.min <= 0 <= reward.max
    return str(settings.get("missing", "zero" if window and has_zero else "drop"))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except CatalogError as error:
        raise ValueError(f"{path}: {with_option(error)}") from error
    except OSError as error:
        raise ValueError(f"{path}: {error.strerror}") from error


def _contents(path: Path, limit: int) -> bytes:
    with path.open("rb") as file:
        return file.read(limit + 1)


def _read_arms(
    data: bytes, options: dict[str, Any], means_column: str | None
) -> tuple[list[dict[str, Any]], list[float] | None, list[Notice]]:
    """The arms, the guesses in `means_column` (which is then no feature), and warnings."""
    layout = {
        "id": options["id_column"],
        "name": options["name_column"],
        "decimal": options["decimal"],
        "sheet": options["sheet"],
    }
    roles: dict[str, Any] = dict(parse_roles(options["role"]))
    means = None
    if means_column is not None:
        alone = read_catalog(
            data, features=[means_column], roles={means_column: "number"}, **layout
        )
        found = [next(iter(arm.get("features", {}).values()), None) for arm in alone.arms]
        if None in found:
            arm_id = alone.arms[found.index(None)]["id"]
            raise CatalogError(f"arm {arm_id!r} has no guess in the column {means_column!r}")
        means = [float(value or 0) for value in found]
        roles[means_column] = "ignored"
    catalog = read_catalog(data, features=options["features"] or None, roles=roles, **layout)
    return catalog.arms, means, list(catalog.warnings)


def _read_truth(options: dict[str, Any], ids: list[str], listed: list[float] | None) -> Outcomes:
    if len(ids) < 2:
        raise ValueError(f"an experiment needs at least 2 arms, and this has {len(ids)}")
    if listed is None:
        with _naming(options["outcomes"]):
            data = _contents(options["outcomes"], MAX_OUTCOMES_BYTES)
            return read_outcomes(data, ids, decimal=options["decimal"])
    if len(listed) != len(ids):
        raise ValueError(f"--means has {len(listed)} numbers, but there are {len(ids)} arms")
    return guesses(listed)


def _checked_settings(data: bytes) -> dict[str, Any]:
    """The settings in a JSON body for POST /experiments, with those of its reward."""
    if not (body := settings_in(data)):
        return {}
    settings = {}
    for source, kinds in ((body, _EXPERIMENT), (body["reward"], _REWARD)):
        for name, allowed in kinds.items():
            value = source.get(name)
            if value is None or value is False:
                continue
            if type(value) not in allowed:
                raise CatalogError(f"{name} cannot be {json.dumps(value)[:40]}")
            settings[name] = value
    return settings


def _leaks(encoded: Encoded, outcomes: Outcomes) -> Iterator[Notice]:
    """Features that are the simulated means themselves, which no real experiment will have."""
    means = outcomes.means
    if encoded.matrix is None or len(np.unique(means)) < 3:
        return
    for column, values in zip(encoded.columns, encoded.matrix.T, strict=True):
        numeric = column.kind == "number" and np.ptp(values) > 0
        if numeric and np.corrcoef(values, means / np.abs(means).max())[0, 1] > 0.9999:
            yield Notice(
                "feature_is_outcome",
                f"The feature {column.feature!r} gives the simulated means away, so the figures "
                f"are too hopeful. To leave it out, add --role {column.feature}=ignored.",
            )
