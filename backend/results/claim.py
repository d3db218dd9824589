"""The words of a stored claim. Every surface shows these, and none words a result itself."""

from collections.abc import Sequence

from backend.results.numbers import amount, chance, confidence, number, rounded_up, tolerance
from backend.results.schemas import Remark, Result
from backend.schemas.base import as_time
from backend.storage.records import Advice, Claim, ExperimentSettings
from linbai.rewards import Gaussian

WHY_UNCERTIFIED = {
    "budget": "it reached its budget of suggestions",
    "deadline": "it reached its deadline",
    "stopped": "it was stopped",
    "withdrawn": "a withdrawal ended it",
    "segments_closed": "each segment has its own result",
    "no_rewards": "not one reward was counted, or every one was 0",
}
HELD = {
    "min_duration": "There is enough evidence for now, but the minimum duration is not over.",
    "whole_period": "The close is held: another arm has done better over the whole period.",
    "open_phases": "The close is held: the latest rewards speak against the leader.",
    "guardrail": "The close is held: the leader seems to break a guardrail.",
}
LINEAR_CONDITION = "This result holds only if rewards are linear in the arms' features."
_ASSUMPTIONS = {
    "linear": LINEAR_CONDITION,
    "sigma": "Noise is normal, or lighter-tailed, with a deviation of at most {sigma}.",
    "missing_dropped": "Visitors who sent no reward were left out.",
    "clipped": "Any reward above {cap} counted as {cap}.",
    "guardrails_not_shown": "It was not shown to keep every guardrail, nor to break one.",
    "catalog_changed": "The catalog changed. The error bound holds for each arm that was at some "
    "time among the best on offer, if availability did not follow the results.",
    "slates": "An arm's reward does not depend on the arms that are shown beside it.",
    "exclusions": "Each arm was measured on the visitors who could be shown it.",
    "browser_rewards": "Rewards came from browsers, so it holds only if visitors made none up.",
    "arms_withdrawn": "It covers only the arms that were not withdrawn.",
}
# Signs that an assumption has failed: for the summary, and in full. Most are warnings' codes.
CAVEATS = {
    "poor_fit": (
        "the features do not fit the rewards",
        "The data show that rewards are not linear in the features.",
    ),
    "noise_above_sigma": (
        "rewards varied more than was declared",
        "Rewards varied more than the declared sigma, so the stated confidence does not hold.",
    ),
    "late_rewards": (
        "many rewards came too late",
        "Many rewards came too late to count, so this is the best arm only within the reward "
        "window.",
    ),
    "few_rewards": (
        "hardly any rewards arrived",
        "Hardly any rewards arrived, so this holds only if none went astray.",
    ),
    "rewards_rejected": (
        "some rewards were refused",
        "Some rewards were refused, so this holds only for those counted.",
    ),
    "other_arms_shown": (
        "the site showed other arms than were suggested",
        "Rewards named other arms than were suggested, and were not counted. That can make a good "
        "arm look poor.",
    ),
    "mixed_slates": (
        "arms were shown in rows of different lengths",
        "Arms were counted in slates of different lengths, or also alone. A place earns more in a "
        "short row, which favours the arm that already leads. Keep to one count in an experiment.",
    ),
    "mixed_currencies": (
        "amounts in different currencies were added",
        "Amounts in different currencies were added as they came, with no rates.",
    ),
    "guardrail_at_risk": (
        "it seems to break a guardrail",
        "The recommended arm seems to break a guardrail, though that is not proven.",
    ),
    "payload_changed": (
        "a payload was changed",
        "An arm's payload was changed after the first visitor came, so the evidence may not be "
        "about what it shows now.",
    ),
}


def word_result(claim: Claim, settings: ExperimentSettings) -> Result:
    cap = amount(settings.reward_max or 0, settings.reward_currency)
    facts = {"sigma": number(settings.sigma or 0), "cap": cap}
    return Result(
        certified=bool(claim.arm_ids),
        arm_ids=claim.arm_ids,
        reason=claim.reason,
        model=claim.model,
        error_bound=claim.error_bound,
        epsilon=settings.epsilon,
        assumptions=[
            Remark(code=code, detail=_ASSUMPTIONS[code].format(**facts))
            for code in claim.assumptions
        ],
        caveats=[Remark(code=code, detail=CAVEATS[code][1]) for code in claim.caveats],
        closed_at=as_time(claim.closed_at),
        summary=_summary(claim, settings).removesuffix(".")
        + ("; rewards came from browsers." if "browser_rewards" in claim.assumptions else "."),
    )


def condition_of(claim: Claim | None) -> str | None:
    """What a winner rests on. Wherever the winner is shown, this is shown with it."""
    if claim is None or not claim.arm_ids:
        return None
    grounds = [_ASSUMPTIONS[c] for c in ("linear", "browser_rewards") if c in claim.assumptions]
    return " ".join(grounds + [CAVEATS[code][1] for code in claim.caveats]) or None


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def best(epsilon: float, reward_type: str, currency: str | None, top: int = 1) -> str:
    within = tolerance(epsilon, reward_type == "binary", currency)
    rank = f"the best {top}" if top > 1 else "the best"
    return f"within {within} of {rank}" if epsilon else rank


def word_advice(advice: Advice, name: str, error_bound: float, settings: ExperimentSettings) -> str:
    """A clause that cannot be taken for a certified win."""
    if settings.top > 1:
        return f"{name} are recommended but not proven"
    words = f"{name} is recommended but not proven, with a chance of "
    words += f"{chance(advice['chance_best'])} of being the best"
    bound, reward = advice["shortfall_bound"], settings.reward
    if bound is None or (not isinstance(reward, Gaussian) and bound >= reward.max - reward.min):
        return f"{words} and no bound yet on how far below it may be"
    linear = ", if rewards are linear in the features" if settings.model == "linear" else ""
    most = tolerance(rounded_up(bound), settings.reward_type == "binary", settings.reward_currency)
    return f"{words} and at most {most} below it ({confidence(error_bound)} confidence{linear})"


def _summary(claim: Claim, settings: ExperimentSettings) -> str:
    if settings.segments:
        return "Every segment has closed, each with its own result."
    doubts = "; ".join(CAVEATS[code][0] for code in claim.caveats)
    if not claim.arm_ids:
        closed = f"Closed with no winner: {WHY_UNCERTIFIED[claim.reason]}"
        closed += ", before its minimum duration was over" * (claim.held_by == "min_duration")
        if claim.advice is None:
            return f"{closed}."
        advice = word_advice(claim.advice, claim.advised_name or "", claim.error_bound, settings)
        return f"{closed}; {advice}{f', though {doubts}' if doubts else ''}."
    name, verb = joined(claim.arm_names), "are" if len(claim.arm_names) > 1 else "is"
    if doubts:
        return f"{name} came out ahead, but the result is in doubt: {doubts}."
    rank = best(settings.epsilon, settings.reward_type, settings.reward_currency, settings.top)
    if len(claim.arm_ids) < settings.top and not settings.epsilon:
        rank = f"among {rank}"  # the others were withdrawn since
    if claim.reason == "identical_features" and not settings.epsilon:
        rank = "tied for the best"
    if "catalog_changed" in claim.assumptions or claim.untested:
        rank += " of the arms on offer at the close"
    elif "arms_withdrawn" in claim.assumptions:
        rank += " of the arms not withdrawn"
    if "exclusions" in claim.assumptions:
        rank += ", each arm among the visitors who could be shown it"
    linear = ", if rewards are linear in the features" if "linear" in claim.assumptions else ""
    return f"{name} {verb} {rank}, with {confidence(claim.error_bound)} confidence{linear}."
