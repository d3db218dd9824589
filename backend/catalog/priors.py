"""Priors: from two columns of a catalog, or from a file of past outcomes."""

from dataclasses import dataclass

import numpy as np

from backend.catalog.errors import CatalogError, Notice
from backend.catalog.notation import DecimalMark
from backend.catalog.numbers import to_numbers
from backend.catalog.outcomes import read_arm_ids, read_outcomes
from backend.catalog.table import Guess, Values, having
from backend.catalog.vocabulary import Role, words

_ROLES: tuple[Role, Role] = ("prior_mean", "prior_weight")


@dataclass(frozen=True)
class PastResults:
    """`priors` is by arm id, ready to be sent to the API."""

    priors: dict[str, dict[str, float]]
    warnings: list[Notice]


def read_priors(
    data: bytes, *, weight: float | None = None, decimal: DecimalMark | None = None
) -> PastResults:
    """From an export, or any file of outcomes. A mean is worth its rewards, up to `weight`."""
    ids = read_arm_ids(data)
    outcomes = read_outcomes(data, ids, decimal=decimal)
    if outcomes.are_means and weight is None:
        raise CatalogError(
            "the file has only means; say how many rewards each is worth", field="weight"
        )
    counts = (
        np.full(len(ids), np.inf)
        if outcomes.are_means
        else np.bincount(outcomes.arm, outcomes.count)
    )
    # Rounding must not take a mean past the rewards' own range.
    means = np.clip(outcomes.means, outcomes.value.min(), outcomes.value.max())
    priors = {
        arm_id: {"mean": float(mean), "weight": float(min(count, weight or np.inf))}
        for arm_id, mean, count in zip(ids, means, counts, strict=True)
    }
    return PastResults(priors, outcomes.warnings)


def mark_prior_columns(columns: list[Values]) -> None:
    """Only as a pair: either name alone may be a feature's."""
    named = {words(values.label): values for values in columns if not values.asked_for}
    if all(role in named for role in _ROLES):
        for role in _ROLES:
            named[role].guess, named[role].asked_for = Guess(role, "by its name"), True


def to_priors(
    columns: list[Values], arms: int, decimal: DecimalMark | None
) -> list[dict[str, float]]:
    """Each arm's `prior`, which is empty if it has none."""
    pair = [having(columns, role) for role in _ROLES]
    if not any(pair):
        return [{}] * arms
    if any(len(holders) != 1 for holders in pair):
        raise CatalogError("priors need one column of means and one of weights", field="role")
    (means,), (weights,) = pair
    for values in (means, weights):
        values.numbers = to_numbers(values, decimal, None, "correct it, or leave it empty")
    priors: list[dict[str, float]] = []
    for row, (mean, weight) in enumerate(zip(means.numbers, weights.numbers, strict=True)):
        if mean is not None and (weight is None or weight < 0):
            raise weights.error(row, "must say how many rewards the prior is worth")
        priors.append({"mean": mean, "weight": weight} if mean is not None and weight else {})
    return priors
