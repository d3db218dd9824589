"""Where an experiment stands, in words that claim no more than was shown."""

from dataclasses import dataclass
from typing import Literal

from backend.results.claim import HELD, LINEAR_CONDITION, best
from backend.results.numbers import confidence
from backend.results.schemas import Experiment
from backend.schemas.terms import REOPENABLE
from backend.web.dashboard.formats import plural

_GROUNDS = {
    "single_survivor": "Every other arm is discarded.",
    "within_epsilon": "Another arm may be better, but by less than that.",
    "identical_features": "The other arms left have the same features, so they tie with it.",
}
_OUTGROWN = ("arms_untested", "winner_unavailable")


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
    has_rivals = experiment.arms_total - experiment.arms_withdrawn > experiment.top
    is_outgrown = any(warning.code in _OUTGROWN for warning in experiment.warnings)
    results = [part.result for part in experiment.by_segment] or [experiment.result]
    was_cut_short = any(result and result.reason in REOPENABLE for result in results)
    return has_rivals and not experiment.forgotten_at and (was_cut_short or is_outgrown)


def verdict_of(experiment: Experiment) -> Verdict:
    result = experiment.result
    if experiment.status == "draft":
        return Verdict("open", "Draft", "Not started, so nobody is counted yet.", "")
    if experiment.by_segment:
        return _of_segments(experiment)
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
    return Verdict(
        "won",
        "Winners" if len(result.arm_ids) > 1 else "Winner",
        result.summary,
        " ".join(grounds),
        condition,
        name,
    )


def _of_segments(experiment: Experiment) -> Verdict:
    count = len(experiment.by_segment)
    won = [part.result for part in experiment.by_segment if part.result and part.winner]
    headline = f"A winner is named in {len(won)} of {plural(count, 'segment')}."
    detail = "Each has its own evidence and its own confidence, and closes by itself."
    if experiment.result is None:
        return Verdict("open", "Not all closed", headline, detail)
    if len(won) < count:
        return Verdict("undecided", "Some winners" if won else "No winner", headline, detail)
    if any(result.caveats for result in won):
        return Verdict("doubted", "Result in doubt", headline, detail)
    is_linear = any(result.model == "linear" for result in won)
    return Verdict("won", "Winners", headline, detail, LINEAR_CONDITION if is_linear else None)


def _open(experiment: Experiment) -> Verdict:
    sought = f"the best {experiment.top}" if experiment.top > 1 else "a winner"
    goal = f"Naming {sought} takes {confidence(experiment.error_bound)} confidence"
    if experiment.epsilon and experiment.top == 1:
        goal += f" that it is {_best(experiment)}"
    advice = experiment.recommendation
    if advice is None:
        is_new = not (experiment.counts.issued or experiment.ending)
        claim = "Ready for the first visitor." if is_new else "Too early to tell."
        detail = f"{goal}. The experiment then closes by itself."
        return Verdict("open", "No winner yet", claim, detail)
    on_offer = experiment.arms_total - experiment.arms_withdrawn - experiment.arms_unavailable
    if experiment.held_by:
        detail = HELD[experiment.held_by]
    elif on_offer <= experiment.top:
        detail = "Too few arms are on offer to compare. It goes on when more are."
    elif (rivals := experiment.arms_active - experiment.top) > 0:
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
    if experiment.top > 1:
        detail = f"No arms are proven to be the best {experiment.top}."
    advice = experiment.recommendation
    # A result that an earlier release stored has no recommendation in it.
    if advice and advice.summary.removesuffix(".") not in summary:
        detail = f"{advice.summary} {detail}"
    return Verdict("undecided", "No winner", summary, detail)


def _best(experiment: Experiment) -> str:
    return best(experiment.epsilon, experiment.reward.type, experiment.currency_of())
