"""Where an experiment stands, in words that claim no more than was shown."""

from dataclasses import dataclass
from typing import Literal

from backend.dashboard.formats import Units, confidence, plural
from backend.schemas.experiments import Experiment

_WHY_UNCERTIFIED = {
    "budget": "It reached its budget of suggestions",
    "deadline": "It reached its deadline",
    "stopped": "It was stopped",
    "withdrawn": "A withdrawal ended it",
}


@dataclass(frozen=True)
class Verdict:
    """The headline is `arm`, if any, followed by `claim`. Only `won` may look like a win."""

    tone: Literal["open", "won", "doubted", "undecided"]
    label: str
    arm: str | None
    claim: str
    detail: str
    brief: str  # what follows the arm's name in a list
    condition: str | None = None


def verdict_of(experiment: Experiment, has_withdrawals: bool) -> Verdict:
    if experiment.status != "closed":
        return _open(experiment)
    if experiment.certified:
        return _certified(experiment, has_withdrawals)
    return _uncertified(experiment)


def _open(experiment: Experiment) -> Verdict:
    goal = f"Naming a winner takes {confidence(experiment.error_bound)} confidence"
    goal += f" that it is {_best(experiment)}." if experiment.epsilon else "."
    if experiment.leader_name is None:
        claim = "Too early to tell." if experiment.counts.issued else "Ready for the first visitor."
        detail = f"{goal} The experiment then closes by itself."
        return Verdict("open", "No winner yet", None, claim, detail, "No leader yet")
    rivals = experiment.arms_active - 1
    doubt = (
        f"{plural(rivals, 'other arm')} could still be better."
        if rivals
        else "No other arm is left, but the last checks could bring some back."
    )
    condition = None
    if experiment.model_in_use == "linear":
        condition = "So far this rests on rewards being linear in the arms' features."
    return Verdict(
        "open",
        "No winner yet",
        experiment.leader_name,
        "leads, which may still change.",
        f"{goal} {doubt}",
        "Leading, not proven",
        condition,
    )


def _certified(experiment: Experiment, has_withdrawals: bool) -> Verdict:
    name, condition = experiment.leader_name, experiment.condition
    if _is_void(experiment):
        claim = "came out ahead, but the stated confidence does not hold."
        detail = "The rewards broke an assumption of the method. Read the warning before you act."
        brief = "The confidence does not hold"
        return Verdict("doubted", "Result in doubt", name, claim, detail, brief, condition)

    sure = f"{confidence(experiment.error_bound)} confidence"
    if experiment.closed_reason == "identical_features":
        how = "The other arms left have the same features, so they tie with it."
    elif experiment.closed_reason == "within_epsilon":
        how = "Another arm may be better, but by less than that."
    else:
        how = "No other arm is left in the running."
    if experiment.model_in_use == "direct":
        how += " Arms were compared on their own rewards, with no assumption about features."
    if experiment.reward.missing == "drop" and experiment.counts.expired:
        how += " Visitors who sent no reward were left out."
    brief = f"{sure}, if rewards are linear in the features" if condition else sure
    if experiment.epsilon:
        brief = f"Within {_tolerance(experiment)} of the best; {brief}"
    best = _best(experiment)
    if experiment.closed_reason == "identical_features" and not experiment.epsilon:
        best, brief = "tied for the best", f"Tied; {brief}"
    if has_withdrawals:
        best, brief = f"{best} of the arms not withdrawn", f"{brief}; withdrawn arms aside"
    claim = f"is {best}, with {sure}."
    return Verdict(
        "won", "Winner", name, claim, f"{how} Every visitor now sees the winner.", brief, condition
    )


def _uncertified(experiment: Experiment) -> Verdict:
    why = _WHY_UNCERTIFIED[str(experiment.closed_reason)]
    detail = f"{why}, and no arm is proven to be {_best(experiment)}."
    return Verdict("undecided", "No winner", None, "Closed with no winner.", detail, why)


def _best(experiment: Experiment) -> str:
    return f"within {_tolerance(experiment)} of the best" if experiment.epsilon else "the best"


def _tolerance(experiment: Experiment) -> str:
    return Units.of(experiment.reward).tolerance(experiment.epsilon)


def _is_void(experiment: Experiment) -> bool:
    codes = {warning.code for warning in experiment.warnings}
    misfit = "poor_fit" in codes and experiment.model_in_use == "linear"
    return misfit or "noise_above_sigma" in codes
