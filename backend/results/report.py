"""An experiment for someone who did not run it: what to ship, what it gains, and what to doubt."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from backend.results.arms import describe_arms, read_report
from backend.results.claim import CAVEATS
from backend.results.experiments import describe
from backend.results.metrics import bound_of, breaches
from backend.results.numbers import signed
from backend.results.schemas import Arm, Experiment, GuardrailReport, Range, Remark, Report
from backend.schemas.base import as_time, optional_time
from backend.service import Service
from backend.storage.arms import arm_labels, distinct_names, find_arm, read_withdrawn
from backend.storage.experiments import find
from backend.storage.records import ExperimentRecord
from backend.storage.segments import parts_of
from backend.storage.tables import phases
from linbai.arrays import FloatArray

_MOST_NAMED = 3
_FLATTERY = Remark(
    code="winners_curse",
    detail="It was picked because it did well, so its own lift tends to flatter it. Plan on the "
    "lower part of the range.",
)
_PROVISIONAL = Remark(
    code="provisional", detail="Some rewards were still due, so figures may move."
)
_EACH_ALONE = Remark(
    code="segments",
    detail="Each segment's confidence is its own, so the chance that at least one is wrong grows "
    "with their number.",
)
_GUARDRAILS = {
    "kept": "Kept: {key} is shown to be {bound}.",
    "breached": "Broken: {key} is shown not to be {bound}.",
    "at_risk": "At risk: {key} should be {bound}. It seems not to be, though that is not proven.",
    "not_shown": "Not shown either way: there are too few data to say whether {key} is {bound}.",
}


def get_report(service: Service, reference: str | int) -> Report:
    return read_with_reports(service, reference)[0][1]


def read_with_reports(service: Service, reference: str | int) -> list[tuple[Experiment, Report]]:
    """The experiment and then each of its segments, all from one snapshot."""
    now = service.clock()
    with service.database.read() as connection:
        record = find(connection, reference)
        experiment, report = _report(connection, record, now)
        if record.is_draft or not record.settings.segments:
            return [(experiment, report)]
        segments = [_report(connection, part, now) for part in parts_of(connection, record)]
    parts = [part for _, part in segments]
    closed = sum(part.result is not None for part in parts)
    whole = {
        "summary": f"Each segment has its own result; {closed} of {len(parts)} have closed.",
        "caveats": [_EACH_ALONE],
        "started_at": min((part.started_at for part in parts if part.started_at), default=None),
        "visitors": sum(part.visitors for part in parts),
        "segments": parts,
    }
    return [(experiment, report.model_copy(update=whole)), *segments]


def _report(
    connection: Connection, record: ExperimentRecord, now: float
) -> tuple[Experiment, Report]:
    experiment = describe(connection, record.id, now)
    advice, result = experiment.recommendation, experiment.result
    named = experiment.winner or (advice.arm_id if advice else None), experiment.control_arm_id
    rows = [find_arm(connection, record.id, one, "arm_id") for one in named if one is not None]
    figures = read_report(connection, record.id)
    arms = {one.id: one for one in describe_arms(record, figures, rows)}
    withdrawals = _withdrawals(connection, record, figures)
    first = (phases.c.experiment_id == record.id, phases.c.number == 1)
    started_at = connection.scalar(select(phases.c.opened_at).where(*first))
    arm, control = (None if one is None else arms[one] for one in named)
    gain = percent = None
    if arm and control and arm is not control:
        gain, percent = _gain(arm), _percent(arm, control)
    running = f"No winner yet. {advice.summary}" if advice else "No reward has come yet."
    if record.is_draft:
        running = "It is a draft, and has not started."
    return experiment, Report(
        experiment_id=experiment.id,
        name=experiment.name,
        status=experiment.status,
        summary=result.summary if result else running,
        certified=experiment.certified,
        result=result,
        recommendation=advice,
        arm_id=arm.id if arm else None,
        arm_name=arm.name if arm else None,
        control_arm_id=experiment.control_arm_id,
        control_name=control.name if control else None,
        lift_percent=percent,
        gain_per_1000=gain,
        currency=experiment.currency_of(),
        findings=(_findings(experiment, arm, control, percent, gain) if arm else []) + withdrawals,
        guardrails=list(_guardrails(experiment, arm)) if arm else [],
        caveats=_caveats(experiment, has_lift=gain is not None),
        started_at=optional_time(started_at),
        closed_at=experiment.closed_at,
        generated_at=as_time(now),
        arms_total=experiment.arms_total,
        visitors=record.progress.visitors,
        counts=experiment.counts,
        segment=experiment.segment,
        segments=[],
    )


def _gain(arm: Arm) -> Range | None:
    if (lift := arm.lift) is None or lift.estimate is None:
        return None
    return Range(
        estimate=1000 * lift.estimate, low=1000 * lift.low, high=1000 * lift.high, level=lift.level
    )


def _percent(arm: Arm, control: Arm) -> Range | None:
    """Each end is over the end of the control's interval that makes the range widest."""
    lift, base, ends = arm.lift, control.estimate, control.interval
    if lift is None or lift.estimate is None or base is None or ends is None or base <= 0:
        return None

    def share(amount: float, outwards: bool) -> float | None:
        divisor = ends.low if outwards else ends.high
        return 100 * amount / divisor if divisor > 0 else None

    low = share(lift.low, outwards=lift.low < 0)
    if arm.interval and arm.interval.low >= 0:
        low = max(low, -100) if low is not None else -100
    high = share(lift.high, outwards=lift.high > 0)
    return Range(estimate=100 * lift.estimate / base, low=low, high=high, level=lift.level)


def _findings(
    experiment: Experiment, arm: Arm, control: Arm | None, percent: Range | None, gain: Range | None
) -> list[str]:
    if control is None:
        return ["The experiment has no control, so there is no lift to state."]
    if arm is control:
        others = "arm that is left" if experiment.arms_withdrawn else "other arm"
        return [f"{arm.name} is the control: no {others} was found to do better."]
    if gain is None:
        return [f"There are too few rewards to compare it with the control, {control.name}."]
    reward = experiment.reward
    unit = (
        "conversions" if reward.type == "binary" else experiment.currency_of() or "in total reward"
    )
    people = "visitors" if reward.missing == "zero" else "visitors who respond"
    found = [f"For each 1,000 {people}, that is {_range(gain, f' {unit}')} against the control."]
    if percent:
        found.insert(0, f"Its lift over the control, {control.name}, is {_range(percent, '%')}.")
    return found


def _range(figures: Range, unit: str) -> str:
    low = "" if figures.low is None else f"at least {signed(figures.low)}{unit}"
    high = "" if figures.high is None else f"at most {signed(figures.high)}{unit}"
    ends = " and ".join(filter(None, (low, high))) or "with no bounds yet"
    return f"about {signed(figures.estimate)}{unit} ({ends})"


def _guardrails(experiment: Experiment, arm: Arm) -> Iterator[GuardrailReport]:
    for measure, metric in enumerate(experiment.metrics, 1):
        if metric.guardrail and (status := arm.metrics[metric.key].guardrail):
            currency = experiment.currency_of(measure)
            bound = bound_of(metric.guardrail, metric.type == "binary", currency)
            detail = _GUARDRAILS[status].format(key=metric.key, bound=bound)
            yield GuardrailReport(metric=metric.key, status=status, detail=detail)


def _withdrawals(
    connection: Connection, record: ExperimentRecord, figures: dict[str, FloatArray]
) -> list[str]:
    """An arm that broke a guardrail may well have had the best rewards."""
    gone = read_withdrawn(connection, record.id)
    broken = {arm: key for arm, key in breaches(record.settings, figures).items() if arm in gone}
    named = sorted(broken)[:_MOST_NAMED]
    labels = arm_labels(connection, {(record.id, arm) for arm in named})
    names = distinct_names(connection, {row.position: row for row in labels.values()})
    found = [
        f"{names[arm]} was withdrawn for breaking the guardrail on {broken[arm]}." for arm in named
    ]
    if more := len(broken) - len(named):
        found.append(f"{more:,} more broke a guardrail too.")
    return found


def _caveats(experiment: Experiment, *, has_lift: bool) -> list[Remark]:
    if result := experiment.result:
        found = result.caveats + (
            result.assumptions if result.certified or experiment.recommendation else []
        )
    else:
        codes = [warning.code for warning in experiment.warnings]
        found = [Remark(code=code, detail=CAVEATS[code][1]) for code in CAVEATS if code in codes]
    if experiment.recommendation and experiment.recommendation.provisional:
        found.append(_PROVISIONAL)
    return found + ([_FLATTERY] if has_lift else [])
