"""Where an experiment stands, in words that claim no more than was shown."""

from dataclasses import dataclass
from typing import Literal

from backend.results.claim import best
from backend.results.numbers import confidence
from backend.results.schemas import Experiment
from backend.web.dashboard.formats import plural

_GROUNDS = {
    "single_survivor": "Every other arm is discarded.",
    "within_epsilon": "Another arm may be better, but by less than that.",
    "identical_features": "The other arms left have the same features, so they tie with it.",
}


@dataclass(frozen=True)
class Verdict:
    """Only `won` may look like a win."""

    tone: Literal["open", "won", "doubted", "undecided"]
    label: str
    headline: str
    detail: str
    condition: str | None = None


def verdict_of(experiment: Experiment) -> Verdict:
    result = experiment.result
    if result is None:
        return _open(experiment)
    if not result.certified:
        detail = f"No arm is proven to be {best(experiment.epsilon, experiment.reward.type)}."
        return Verdict("undecided", "No winner", result.summary, detail)
    if result.caveats:
        detail = "Every visitor now sees it. Read the warnings before you rely on it."
        return Verdict("doubted", "Result in doubt", result.summary, detail, experiment.condition)
    grounds = [_GROUNDS[result.reason]]
    if result.model == "direct":
        grounds.append(
            "Arms were compared on their own rewards, with no assumption about features."
        )
    grounds += [one.detail for one in result.assumptions if one.code != "linear"]
    detail = " ".join([*grounds, "Every visitor now sees the winner."])
    return Verdict("won", "Winner", result.summary, detail, experiment.condition)


def _open(experiment: Experiment) -> Verdict:
    goal = f"Naming a winner takes {confidence(experiment.error_bound)} confidence"
    if experiment.epsilon:
        goal += f" that it is {best(experiment.epsilon, experiment.reward.type)}"
    if experiment.leader_name is None:
        claim = "Too early to tell." if experiment.counts.issued else "Ready for the first visitor."
        detail = f"{goal}. The experiment then closes by itself."
        return Verdict("open", "No winner yet", claim, detail)
    if rivals := experiment.arms_active - 1:
        detail = f"{goal}, and {plural(rivals, 'other arm')} could still be better."
    else:
        detail = f"{goal}. No other arm is left, but the last checks could bring some back."
    return Verdict(
        tone="open",
        label="No winner yet",
        headline=f"{experiment.leader_name} leads, which may still change.",
        detail=detail,
        condition="So far this rests on rewards being linear in the arms' features."
        if experiment.model_in_use == "linear"
        else None,
    )
