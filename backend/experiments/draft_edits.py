"""What each request that changes an experiment does to a draft."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from backend.errors import Conflict, Invalid
from backend.experiments.drafts import Body, checked, revise
from backend.experiments.events import differences
from backend.experiments.schemas import (
    ArmChange,
    CatalogChanges,
    ExperimentChange,
    NewArm,
    NewArms,
    WholeCatalog,
)
from backend.results.schemas import Experiment
from backend.service import Service


def change_draft(
    service: Service, draft_id: int, change: ExperimentChange, seen: int | None
) -> Experiment:
    settings = {name: getattr(change, name) for name in change.model_fields_set - {"arms"}}
    ids: list[str] = []

    def edit(body: Body) -> Body:
        body = with_settings(body, settings)
        body["arms"] = _changed(body["arms"], change.arms)
        ids[:] = [arm["id"] for arm in body["arms"]]
        chosen = change.default_arm_id
        if chosen is not None and not _arm(body, chosen, "default_arm_id")["available"]:
            raise Conflict(f"{chosen!r} is unavailable", "default_arm_id")
        return body

    with _naming_places(ids, change.arms):
        return revise(service, draft_id, edit, seen)


def with_settings(body: Body, settings: Body) -> Body:
    """Each replaces the draft's own, `arms` too, and None brings back its default."""
    body = body | settings
    if settings.get("factors") is not None:
        made = checked(body | {"arms": None, "priors": None})
        body |= made.model_dump(mode="json", include={"arms", "factors"})
    ids = {arm["id"] for arm in body["arms"]}
    if "priors" not in settings and ids.isdisjoint(body["priors"] or ()):
        body["priors"] = None  # the arms that they were for have gone
    return body


def remove_arm(service: Service, reference: str | int, arm_id: str, seen: int | None) -> Experiment:
    def edit(body: Body) -> Body:
        gone = _arm(body, arm_id, "arm_id")
        if len(body["arms"]) == 2:
            raise Conflict("It is one of the last two arms, and an experiment needs two.")
        return _with_arms(body, [arm for arm in body["arms"] if arm is not gone])

    return revise(service, reference, edit, seen)


def update_arms(service: Service, draft_id: int, sent: NewArms, *, dry_run: bool) -> CatalogChanges:
    """A whole catalog takes the place of the arms. Others join them, or replace their namesakes."""
    given = {arm.id: arm.model_dump(mode="json") for arm in sent.arms}
    ids: list[str] = []
    found: dict[str, list[str]] = {}

    def edit(body: Body) -> Body:
        old = {arm["id"]: arm for arm in body["arms"]}
        new = given if isinstance(sent, WholeCatalog) else old | given
        ids[:] = new
        found.update(_compared(old, new))
        return _with_arms(body, list(new.values()))

    with _naming_places(ids, sent.arms):
        experiment = revise(service, draft_id, edit, dry_run=dry_run)
    return CatalogChanges.model_validate(
        found | {"applied": not dry_run, "needs_confirmation": False, "experiment": experiment}
    )


def _with_arms(body: Body, arms: list[Body]) -> Body:
    control = body["control_arm_id"]
    if control is not None and all(arm["id"] != control for arm in arms):
        raise Conflict(f"The control, {control!r}, would be gone. Choose another first, or none.")
    return with_settings(body, {"arms": arms})


def _arm(body: Body, arm_id: str, field: str) -> Body:
    found: Body | None = next((arm for arm in body["arms"] if arm["id"] == arm_id), None)
    if found is None:
        raise Invalid(f"the experiment has no arm {arm_id!r}", field)
    return found


def _changed(arms: list[Body], changes: Sequence[ArmChange]) -> list[Body]:
    by_id = {arm["id"]: arm for arm in arms}
    for index, change in enumerate(changes):
        if change.id not in by_id:
            detail = f"the experiment has no arm {change.id!r}; POST /arms adds one"
            raise Conflict(detail, f"arms.{index}.id")
        by_id[change.id] = by_id[change.id] | change.model_dump(mode="json", exclude_unset=True)
    return list(by_id.values())


def _compared(old: dict[str, Body], new: dict[str, Body]) -> dict[str, list[str]]:
    def named(arm: Body) -> Body:
        return arm | {"name": arm["name"] or arm["id"], "features": arm["features"] or None}

    changed = {key: differences(named(old[key]), named(new[key]))[1] for key in new if key in old}

    def having(*fields: str) -> list[str]:
        return [key for key, values in changed.items() if values.keys() & fields]

    return {
        "added": [key for key in new if key not in old],
        "removed": [key for key in old if key not in new],
        "unavailable": [key for key in having("available") if not new[key]["available"]],
        "available": [key for key in having("available") if new[key]["available"]],
        "renamed": having("name"),
        "payloads_changed": having("payload"),
        "features_changed": having("features", "prior"),
        "features_kept": [],
        "withdrawn": [],
    }


@contextmanager
def _naming_places(ids: list[str], sent: Sequence[NewArm | ArmChange]) -> Iterator[None]:
    """An error about the draft's n-th arm, whose id is `ids[n]`, names its place in the request."""
    try:
        yield
    except Invalid as error:
        kind, *path = (error.field or "").split(".")
        if kind != "arms" or not path:
            raise
        arm_id, places = ids[int(path[0])], {arm.id: place for place, arm in enumerate(sent)}
        if arm_id not in places:
            raise Invalid(f"the draft's arm {arm_id!r}: {error.detail}", "arms") from error
        raise Invalid(error.detail, ".".join([kind, str(places[arm_id]), *path[1:]])) from error
