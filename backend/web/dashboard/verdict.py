"""Where an experiment stands, in words that claim no more than was shown."""

from dataclasses import dataclass
from typing import Literal

from backend.results.claim import HELD, best
from backend.results.numbers import confidence
from backend.results.schemas import Experiment
from backend.schemas.terms import REOPENABLE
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
    subject: str | None = None  # the name that the headline starts with


def can_reopen(experiment: Experiment) -> bool:
    has_rivals = experiment.arms_total - experiment.arms_withdrawn > 1
    return experiment.closed_reason in REOPENABLE and has_rivals


def verdict_of(experiment: Experiment) -> Verdict:
    result = experiment.result
    if result is None:
        return _open(experiment)
    if not result.certified:
        return _undecided(experiment, result.summary)
    condition, name = experiment.condition, experiment.leader_name
    if result.caveats:
        detail = "Read the warnings before you rely on it."
        return Verdict("doubted", "Result in doubt", result.summary, detail, condition, name)
    grounds = [_GROUNDS[result.reason]]
    if result.model == "direct":
        grounds.append(
            "Arms were compared on their own rewards, with no assumption about features."
        )
    grounds += [one.detail for one in result.assumptions if one.code != "linear"]
    return Verdict("won", "Winner", result.summary, " ".join(grounds), condition, name)


def _open(experiment: Experiment) -> Verdict:
    goal = f"Naming a winner takes {confidence(experiment.error_bound)} confidence"
    if experiment.epsilon:
        goal += f" that it is {_best(experiment)}"
    advice = experiment.recommendation
    if advice is None:
        is_new = not (experiment.counts.issued or experiment.ending)
        claim = "Ready for the first visitor." if is_new else "Too early to tell."
        detail = f"{goal}. The experiment then closes by itself."
        return Verdict("open", "No winner yet", claim, detail)
    if experiment.held_by:
        detail = HELD[experiment.held_by]
    elif rivals := experiment.arms_active - 1:
        detail = f"{goal}, and {plural(rivals, 'other arm')} could still be better."
    else:
        detail = f"{goal}. No other arm is left, but the last checks could bring some back."
    return Verdict(
        tone="open",
        label="No winner yet",
        headline=advice.summary,
        detail=detail,
        condition="So far this rests on rewards being linear in the arms' features."
        if experiment.model_in_use == "linear"
        else None,
        subject=advice.arm_name,
    )


def _undecided(experiment: Experiment, summary: str) -> Verdict:
    detail = f"No arm is proven to be {_best(experiment)}."
    advice = experiment.recommendation
    # A result that an earlier release stored has no recommendation in it.
    if advice and advice.summary.removesuffix(".") not in summary:
        detail = f"{advice.summary} {detail}"
    return Verdict("undecided", "No winner", summary, detail)


def _best(experiment: Experiment) -> str:
    return best(experiment.epsilon, experiment.reward.type, experiment.currency_of())
