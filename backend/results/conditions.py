"""What a certified result rests on. Wherever the winner is shown, this is shown with it."""

from typing import Any

from backend.results.warnings import feed_warnings
from backend.storage.experiments import ExperimentRow

LINEAR_CONDITION = "This result holds only if rewards are linear in the arms' features."

# By warning code: the signs that an assumption behind the result has failed.
_DOUBTS = {
    "noise_above_sigma": "Rewards varied more than the declared sigma, so the stated confidence "
    "does not hold.",
    "late_rewards": "Many rewards came too late to count, so this is the best arm only within the "
    "reward window.",
    "few_rewards": "Hardly any rewards arrived, so this holds only if none went astray.",
    "rewards_rejected": "Some webhook rewards were refused, so this holds only for those counted.",
}


def condition_of(experiment: ExperimentRow | Any) -> str | None:
    if experiment.winner is None:
        return None
    codes = {warning["code"] for warning in experiment.warnings}
    codes |= {warning.code for warning in feed_warnings(experiment)}
    sentences = []
    if experiment.model_in_use == "linear":
        sentences.append(LINEAR_CONDITION)
        if "poor_fit" in codes:
            sentences.append("The data show that they are not.")
    sentences += [sentence for code, sentence in _DOUBTS.items() if code in codes]
    return " ".join(sentences) or None
