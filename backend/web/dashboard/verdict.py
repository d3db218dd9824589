"""Where an experiment stands, in words that claim no more than was shown."""

from dataclasses import dataclass
from typing import Literal

from backend.results.conditions import LINEAR_CONDITION
from backend.results.schemas import Experiment
from backend.web.dashboard.formats import Units, confidence, number, plural

WHY_UNCERTIFIED = {
    "budget": "it reached its budget of suggestions",
    "deadline": "it reached its deadline",
    "stopped": "it was stopped",
    "withdrawn": "a withdrawal ended it",
    "no_rewards": "not one reward was counted",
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


def verdict_of(experiment: Experiment) -> Verdict:
    if experiment.status != "closed":
        return _open(experiment)
    if not experiment.certified:
        return _uncertified(experiment)
    # Any further condition says that something went wrong.
    if experiment.condition not in (None, LINEAR_CONDITION):
        return _doubted(experiment)
    return _won(experiment)


def _open(experiment: Experiment) -> Verdict:
    goal = f"Naming a winner takes {_sure(experiment)}"
    if experiment.epsilon:
        goal += f" that it is {_best(experiment)}"
    if experiment.leader_name is None:
        claim = "Too early to tell." if experiment.counts.issued else "Ready for the first visitor."
        detail = f"{goal}. The experiment then closes by itself."
        return Verdict("open", "No winner yet", None, claim, detail, "No leader yet")
    if rivals := experiment.arms_active - 1:
        detail = f"{goal}, and {plural(rivals, 'other arm')} could still be better."
    else:
        detail = f"{goal}. No other arm is left, but the last checks could bring some back."
    return Verdict(
        tone="open",
        label="No winner yet",
        arm=experiment.leader_name,
        claim="leads, which may still change.",
        detail=detail,
        brief="Leading, not proven",
        condition="So far this rests on rewards being linear in the arms' features."
        if experiment.model_in_use == "linear"
        else None,
    )


def _won(experiment: Experiment) -> Verdict:
    best, brief = _best(experiment), _sure(experiment)
    if experiment.condition:
        brief += ", if rewards are linear in the features"
    if experiment.epsilon:
        brief = f"{best.capitalize()}; {brief}"
    elif experiment.closed_reason == "identical_features":
        best, brief = "tied for the best", f"Tied; {brief}"
    if experiment.arms_withdrawn:
        best, brief = f"{best} of the arms not withdrawn", f"{brief}; withdrawn arms aside"
    return Verdict(
        tone="won",
        label="Winner",
        arm=experiment.leader_name,
        claim=f"is {best}, with {_sure(experiment)}.",
        detail=f"{_grounds(experiment)} Every visitor now sees the winner.",
        brief=brief,
        condition=experiment.condition,
    )


def _grounds(experiment: Experiment) -> str:
    if experiment.closed_reason == "identical_features":
        grounds = "The other arms left have the same features, so they tie with it."
    elif experiment.closed_reason == "within_epsilon":
        grounds = "Another arm may be better, but by less than that."
    else:
        grounds = "No other arm is left in the running."
    if experiment.model_in_use == "direct":
        grounds += " Arms were compared on their own rewards, with no assumption about features."
    if experiment.reward.missing == "drop" and experiment.counts.expired:
        grounds += " Visitors who sent no reward were left out."
    if experiment.reward.clip and experiment.reward.max is not None:
        cap = number(experiment.reward.max, 12)
        grounds += f" Any reward above {cap} counted as {cap}."
    return grounds


def _doubted(experiment: Experiment) -> Verdict:
    return Verdict(
        tone="doubted",
        label="Result in doubt",
        arm=experiment.leader_name,
        claim="came out ahead, but the result is in doubt.",
        detail="Every visitor now sees it. Read the warnings before you rely on it.",
        brief="Came out ahead, but read the warnings",
        condition=experiment.condition,
    )


def _uncertified(experiment: Experiment) -> Verdict:
    why = WHY_UNCERTIFIED[str(experiment.closed_reason)].capitalize()
    detail = f"{why}, and no arm is proven to be {_best(experiment)}."
    return Verdict("undecided", "No winner", None, "Closed with no winner.", detail, why)


def _sure(experiment: Experiment) -> str:
    return f"{confidence(experiment.error_bound)} confidence"


def _best(experiment: Experiment) -> str:
    if not experiment.epsilon:
        return "the best"
    return f"within {Units.of(experiment.reward).tolerance(experiment.epsilon)} of the best"
