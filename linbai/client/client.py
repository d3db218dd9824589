"""One method for each route of the HTTP API."""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, Literal, Self, Unpack, cast
from urllib.parse import quote
from uuid import uuid4

from linbai.client import types
from linbai.client.errors import ApiError, ClientError
from linbai.client.transport import Transport, path
from linbai.client.types import Json

_log = logging.getLogger("linbai.client")

_BATCH = 1_000
# Creating an experiment or editing a draft solves a design, and deleting one scans its suggestions.
_SLOW_CALL_SECONDS = 120.0
_WORKER_WAIT_SECONDS = 5.0
# After a failure, suggestions fall back at once for this long, so that pages do not queue up.
_OUTAGE_SECONDS = 5.0


class Client:
    """A connection to one server. Make one for each process, and share it between threads.

    `experiment` is always an id or a slug, and `segment` narrows a call to one of its segments.
    A refusal raises `ApiError`, and no answer after `retries` further attempts raises
    `Unreachable`.
    """

    def __init__(
        self,
        url: str,
        key: str,
        *,
        timeout: float = 10.0,
        retries: int = 2,
        fallback_timeout: float = 1.0,
    ) -> None:
        self._transport = Transport(url, key, timeout=timeout, retries=retries)
        self._call = self._transport.call
        self._slow = max(timeout, _SLOW_CALL_SECONDS)
        self._fallback_timeout = min(timeout, fallback_timeout)
        self._down_until = 0.0

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Suggestions and rewards

    def suggest(
        self,
        experiment: str,
        user_id: str | int | None = None,
        *,
        fallback: str | Mapping[str, Any] | None = None,
        idempotency_key: str | None = None,
        force_arm_id: str | None = None,
        peek: bool = False,
        context: Mapping[str, Any] | None = None,
        exclude_arm_ids: Iterable[str | int] = (),
    ) -> types.Suggestion:
        """The arm to show to one visitor.

        With `fallback` (an arm's id, or a dict of its `id`, `name` and `payload`), an outage gives
        that arm, uncounted, in place of an error. A wrong key or slug still raises.
        With `force_arm_id`, the answer is a preview of that arm, which is never counted.
        With `peek`, it is the user's own arm, or else the default one, and nobody enters.
        `exclude_arm_ids` are arms that this visitor may not be shown.
        """
        body = _given(
            user_id=user_id,
            context=context,
            force_arm_id=force_arm_id,
            peek=peek or None,
            exclude_arm_ids=_ids(exclude_arm_ids),
        )
        route = path("experiments", experiment, "suggestions")
        answer = self._ask(route, body, idempotency_key, has_fallback=fallback is not None)
        if answer is None and fallback is not None:
            return _fallback_suggestion(fallback)
        return cast(types.Suggestion, answer)

    def slate(
        self,
        experiment: str,
        count: int,
        user_id: str | int | None = None,
        *,
        exclude_arm_ids: Iterable[str | int] = (),
        context: Mapping[str, Any] | None = None,
        fallback: Sequence[str | Mapping[str, Any]] | None = None,
        idempotency_key: str | None = None,
        force_arm_id: str | None = None,
        peek: bool = False,
    ) -> list[types.Suggestion]:
        """`count` distinct arms for one visitor, in the order to show; fewer if too few are left.

        Reward each by its own id. `fallback` lists the arms to show in an outage, as in `suggest`.
        `force_arm_id` comes first in a slate that is not counted, and `peek` enters nobody.
        """
        excluded = _ids(exclude_arm_ids)
        body = _given(count=count, user_id=user_id, exclude_arm_ids=excluded, context=context)
        body |= _given(force_arm_id=force_arm_id, peek=peek or None)
        route = path("experiments", experiment, "slates")
        answer = self._ask(route, body, idempotency_key, has_fallback=fallback is not None)
        if answer is not None:
            return cast(list[types.Suggestion], answer["suggestions"])
        hidden, offered = set(map(str, excluded or ())), map(_fallback_suggestion, fallback or ())
        return [one for one in offered if str(one["arm"]["id"]) not in hidden][:count]

    def suggest_batch(
        self,
        experiment: str,
        count: int | None = None,
        *,
        user_ids: Sequence[str | int] | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> list[types.Suggestion]:
        """`count` suggestions, or one for each user, in order. Any number may be asked for."""
        if count is not None and count >= 0 and user_ids is None:
            bodies: list[Json] = [{"count": len(part)} for part in _parts(range(count))]
        elif count is None and user_ids is not None and not isinstance(user_ids, str):
            bodies = [{"user_ids": part} for part in _parts(user_ids)]
        else:
            raise ValueError("give either a count of 0 or more, or a list of user_ids")
        route = path("experiments", experiment, "suggestions", "batch")
        bodies = [body | _given(context=context) for body in bodies]
        answers = (self._call("POST", route, body, idempotency_key=uuid4().hex) for body in bodies)
        return [suggestion for answer in answers for suggestion in answer["suggestions"]]

    def reward(
        self,
        suggestion_id: str | None,
        value: float,
        *,
        arm_id: str | None = None,
        suggest_next: bool = False,
        experiment: str | None = None,
        wait: bool = False,
        **details: Unpack[types.EventDetails],
    ) -> types.RewardResult:
        """Report what a suggestion earned. An uncounted one's id is None, and is `ignored`.

        With `suggest_next`, name the `experiment`: an id of None does not say which it is.
        """
        if suggestion_id is None and not (suggest_next and experiment):
            # Answered here, so that rewarding a fallback works during the outage too.
            unknown = ("experiment_status", "arms_active", "winner", "condition", "next_suggestion")
            return cast(types.RewardResult, {"status": "ignored", **dict.fromkeys(unknown)})
        body = _given(
            experiment=experiment, arm_id=arm_id, suggest_next=suggest_next or None, **details
        )
        return self._reward(body | {"suggestion_id": suggestion_id}, value, wait)

    def reward_user(
        self,
        experiment: str,
        user_id: str | int,
        value: float,
        *,
        arm_id: str | None = None,
        wait: bool = False,
        **details: Unpack[types.EventDetails],
    ) -> types.RewardResult:
        """Report what a user of a sticky experiment earned."""
        body = _given(experiment=experiment, user_id=user_id, arm_id=arm_id, **details)
        return self._reward(body, value, wait)

    def reward_batch(
        self, rewards: Iterable[types.Reward], *, wait: bool = False
    ) -> list[types.BatchResult]:
        """A result for each reward, in order. After an error, it is safe to send them all again."""
        bodies = ({"rewards": list(map(_with_number, part))} for part in _parts(rewards))
        answers = (self._post_rewards("rewards/batch", body, wait) for body in bodies)
        return [result for answer in answers for result in answer["results"]]

    # Users

    def alias(self, user_id: str | int, alias: str | int) -> list[str]:
        """Make two ids one person in every experiment, as at a sign-in. Returns all their ids."""
        answer = self._call("POST", "aliases", {"user_id": user_id, "alias": alias})
        return cast(list[str], answer["user_ids"])

    def erase_user(self, user_id: str | int) -> None:
        """Erase this id everywhere. What the user's rewards added to the tallies stays."""
        if not (text := str(user_id)):
            raise ValueError("a user id cannot be empty")
        # Unless its dots are escaped too, an id of "." or ".." is read as a step in the path.
        escaped = quote(text, safe="").replace(".", "%2E")
        self._call("DELETE", f"users/{escaped}", timeout=self._slow)

    # Experiments

    def create_experiment(
        self,
        name: str,
        arms: Iterable[Mapping[str, Any]] | None,
        reward: Mapping[str, Any],
        *,
        idempotency_key: str | None = None,
        **settings: Unpack[types.Settings],
    ) -> types.Experiment:
        """Start an experiment. See `types.NewArm` and `types.RewardSettings` for the shapes.

        With `factors`, `arms` is None. With `draft`, nothing counts until `start`.
        """
        listed = _given(arms=None if arms is None else list(arms))
        body = {"name": name, **listed, "reward": reward, **settings}
        key = idempotency_key or uuid4().hex
        answer = self._call("POST", "experiments", body, idempotency_key=key, timeout=self._slow)
        return cast(types.Experiment, answer)

    def experiments(
        self, *, status: str | None = None, search: str | None = None
    ) -> list[types.Experiment]:
        return self._list("experiments", status=status, search=search)

    def experiment(self, experiment: str, *, segment: str | None = None) -> types.Experiment:
        return cast(types.Experiment, self._read(experiment, segment=segment))

    def update_experiment(
        self, experiment: str, *, segment: str | None = None, **changes: Unpack[types.Changes]
    ) -> types.Experiment:
        route = path("experiments", experiment)
        answer = self._call("PATCH", route, changes, query={"segment": segment}, timeout=self._slow)
        return cast(types.Experiment, answer)

    def delete_experiment(self, experiment: str) -> None:
        self._call("DELETE", path("experiments", experiment), timeout=self._slow)

    def start(self, experiment: str) -> types.Experiment:
        """Start a draft. What has already started is left as it is."""
        route = path("experiments", experiment, "start")
        return cast(types.Experiment, self._call("POST", route, {}, timeout=self._slow))

    def pause(self, experiment: str, *, segment: str | None = None) -> types.Experiment:
        return self._change(experiment, "pause", {}, segment)

    def resume(self, experiment: str, *, segment: str | None = None) -> types.Experiment:
        return self._change(experiment, "resume", {}, segment)

    def stop(
        self, experiment: str, *, serve_arm_id: str | None = None, segment: str | None = None
    ) -> types.Experiment:
        """Close it now, with no winner."""
        return self._change(experiment, "stop", _given(serve_arm_id=serve_arm_id), segment)

    def reopen(
        self, experiment: str, *, segment: str | None = None, **limits: Unpack[types.Limits]
    ) -> types.Experiment:
        """Go on after a budget, a deadline or a stop. A limit of None is removed."""
        route, query = path("experiments", experiment, "reopen"), {"segment": segment}
        return cast(
            types.Experiment, self._call("POST", route, limits, query=query, repeatable=False)
        )

    def withdraw(
        self, experiment: str, arm_id: str, *, segment: str | None = None
    ) -> types.Experiment:
        """Never serve this arm again."""
        return self._change(experiment, "withdrawals", {"arm_id": arm_id}, segment)

    def add_arms(
        self, experiment: str, arms: Iterable[Mapping[str, Any]], *, reopen: bool = False
    ) -> types.CatalogChanges:
        """With `reopen`, a result that does not cover them is taken back."""
        route, body = (
            path("experiments", experiment, "arms"),
            {"arms": list(arms), "reopen": reopen},
        )
        return cast(types.CatalogChanges, self._call("POST", route, body, timeout=self._slow))

    def sync_arms(
        self,
        experiment: str,
        arms: Iterable[Mapping[str, Any]],
        *,
        dry_run: bool = False,
        confirm: bool = False,
        reopen: bool = False,
    ) -> types.CatalogChanges:
        """Send today's whole catalog. Taking most arms away needs `confirm`."""
        route, query = path("experiments", experiment, "arms"), {"dry_run": dry_run or None}
        body = {"arms": list(arms), "confirm": confirm, "reopen": reopen}
        answer = self._call("PUT", route, body, query=query, timeout=self._slow)
        return cast(types.CatalogChanges, answer)

    def set_available(
        self, experiment: str, arm_id: str | int, available: bool
    ) -> types.Experiment:
        """An unavailable arm is not served until it is back. The evidence is kept."""
        return self.update_experiment(experiment, arms=[{"id": arm_id, "available": available}])

    # Results

    def arms(self, experiment: str, *, segment: str | None = None) -> list[types.Arm]:
        return self._list(path("experiments", experiment, "arms"), segment=segment)

    def phases(
        self, experiment: str, *, segment: str | None = None, by_arm: bool = True
    ) -> list[Json]:
        """With very many arms, `by_arm=False` leaves out what is listed for each."""
        route = path("experiments", experiment, "phases")
        return self._list(route, segment=segment, by_arm=None if by_arm else False)

    def events(self, experiment: str, *, segment: str | None = None) -> list[Json]:
        return self._list(path("experiments", experiment, "events"), segment=segment)

    def state(
        self, experiment: str, *, phase: int | None = None, segment: str | None = None
    ) -> types.State:
        return cast(types.State, self._read(experiment, "state", phase=phase, segment=segment))

    def report(self, experiment: str, *, segment: str | None = None) -> Json:
        """What to ship, its lift and its guardrails, for someone who did not run it."""
        return cast(Json, self._read(experiment, "report", segment=segment))

    def effects(self, experiment: str, *, segment: str | None = None) -> Json:
        """What each feature or level of a factor is worth."""
        return cast(Json, self._read(experiment, "effects", segment=segment))

    def export(
        self, experiment: str, *, since: datetime | str | None = None, segment: str | None = None
    ) -> Iterator[bytes]:
        """Every suggestion as CSV, in pieces: `file.writelines(client.export(experiment))`."""
        since = since.isoformat() if isinstance(since, datetime) else since
        query = _given(since=since, segment=segment)
        return self._transport.download(path("experiments", experiment, "export.csv"), query)

    # Catalog files

    def parse_catalog(
        self,
        data: bytes,
        *,
        id: str | None = None,
        name: str | None = None,
        features: Sequence[str] | None = None,
        roles: Mapping[str, str] | None = None,
        decimal: Literal[".", ","] | None = None,
        sheet: str | None = None,
        components: int | None = None,
        experiment: str | None = None,
    ) -> types.Catalog:
        """A file's arms, ready for `create_experiment`, and what each of its columns became.

        For `sync_arms`, name the `experiment`: the columns are then read as it has them.
        """
        query = _given(
            id=id,
            name=name,
            decimal=decimal,
            sheet=sheet,
            components=components,
            experiment=experiment,
        )
        query["role"] = [f"{column}={role}" for column, role in (roles or {}).items()]
        if features is not None:
            query["features"] = list(features) or ""
        answer = self._call("POST", "catalogs/parse", data, query=query, timeout=self._slow)
        return cast(types.Catalog, answer)

    def parse_priors(self, data: bytes, *, weight: float | None = None) -> Json:
        """`priors` for `create_experiment`, from an export. None is worth more than `weight`."""
        query = {"weight": weight}
        answer = self._call("POST", "catalogs/priors", data, query=query, timeout=self._slow)
        return cast(Json, answer["priors"])

    # Keys

    def create_key(
        self,
        name: str,
        role: Literal["admin", "read", "site", "public"],
        *,
        origins: Sequence[str] | None = None,
    ) -> types.Key:
        """Only this answer holds the `key` itself. A public key works only from its `origins`."""
        return cast(types.Key, self._post_once("keys", name=name, role=role, origins=origins))

    def api_keys(self) -> list[types.Key]:
        return self._list("keys")

    def revoke_key(self, key_id: str) -> None:
        self._call("DELETE", path("keys", key_id))

    # Webhooks

    def create_source(
        self,
        experiment: str,
        scheme: str,
        *,
        secret: str | None = None,
        mapping: Mapping[str, str | None] | None = None,
        count_trials: bool | None = None,
    ) -> Json:
        """A `url` that takes signed rewards. Only this answer holds its `secret`."""
        route = path("experiments", experiment, "sources")
        return self._post_once(
            route, scheme=scheme, secret=secret, mapping=mapping, count_trials=count_trials
        )

    def sources(self, experiment: str) -> list[Json]:
        return self._list(path("experiments", experiment, "sources"))

    def source(self, experiment: str, source_id: str) -> Json:
        return cast(Json, self._call("GET", path("experiments", experiment, "sources", source_id)))

    def update_source(
        self,
        experiment: str,
        source_id: str,
        mapping: Mapping[str, str | None] | None = None,
        *,
        reset_mapping: bool | None = None,
        count_trials: bool | None = None,
    ) -> Json:
        """Change the parts of the mapping that are given. None turns one off."""
        route = path("experiments", experiment, "sources", source_id)
        change = _given(mapping=mapping, reset_mapping=reset_mapping, count_trials=count_trials)
        return cast(Json, self._call("PATCH", route, change))

    def try_source(
        self,
        experiment: str,
        source_id: str,
        event: Mapping[str, Any],
        *,
        mapping: Mapping[str, str | None] | None = None,
        count_trials: bool | None = None,
    ) -> Json:
        """How the source would read `event`, with these changes. Nothing is stored."""
        route = path("experiments", experiment, "sources", source_id, "try")
        trial = _given(event=event, mapping=mapping, count_trials=count_trials)
        return cast(Json, self._call("POST", route, trial))

    def delete_source(self, experiment: str, source_id: str) -> None:
        self._call("DELETE", path("experiments", experiment, "sources", source_id))

    def rotate_source_secret(
        self,
        experiment: str,
        source_id: str,
        *,
        secret: str | None = None,
        overlap_seconds: int | None = None,
    ) -> Json:
        """Old secrets work for `overlap_seconds` more, which should be 0 after a leak.

        Without it they work for a day, and until the sender has used the new one.
        """
        route = path("experiments", experiment, "sources", source_id, "rotate")
        return self._post_once(route, secret=secret, overlap_seconds=overlap_seconds)

    def undo_source_rotation(self, experiment: str, source_id: str) -> Json:
        route = path("experiments", experiment, "sources", source_id, "rotate", "undo")
        return self._post_once(route)

    def source_deliveries(
        self, experiment: str, source_id: str, *, status: str | None = None
    ) -> list[Json]:
        route = path("experiments", experiment, "sources", source_id, "deliveries")
        return self._list(route, status=status)

    def create_subscription(
        self,
        url: str,
        events: Sequence[str] | None = None,
        *,
        format: Literal["standard", "slack"] | None = None,
    ) -> Json:
        """Have events sent to `url`. Only this answer holds the `secret` that signs them."""
        return self._post_once("subscriptions", url=url, events=events, format=format)

    def subscription(self, subscription_id: str) -> Json:
        return cast(Json, self._call("GET", path("subscriptions", subscription_id)))

    def subscriptions(self) -> list[Json]:
        return self._list("subscriptions")

    def delete_subscription(self, subscription_id: str) -> None:
        self._call("DELETE", path("subscriptions", subscription_id))

    def rotate_subscription_secret(
        self, subscription_id: str, *, overlap_seconds: int | None = None
    ) -> Json:
        route = path("subscriptions", subscription_id, "rotate")
        return self._post_once(route, overlap_seconds=overlap_seconds)

    def undo_subscription_rotation(self, subscription_id: str) -> Json:
        return self._post_once(path("subscriptions", subscription_id, "rotate", "undo"))

    def enable_subscription(self, subscription_id: str) -> Json:
        """After its receiver answered 410."""
        return cast(Json, self._call("POST", path("subscriptions", subscription_id, "enable"), {}))

    def test_subscription(self, subscription_id: str) -> Json:
        """Queues a test event. `subscription_deliveries` shows what became of it."""
        return self._post_once(path("subscriptions", subscription_id, "test"))

    def retry_delivery(self, subscription_id: str, delivery_id: str) -> Json:
        route = path("subscriptions", subscription_id, "deliveries", delivery_id, "retry")
        return self._post_once(route)

    def subscription_deliveries(self, subscription_id: str) -> list[Json]:
        return self._list(path("subscriptions", subscription_id, "deliveries"))

    def _ask(self, route: str, body: Json, key: str | None, *, has_fallback: bool) -> Json | None:
        """None in an outage, if the caller has a fallback."""
        if has_fallback and time.monotonic() < self._down_until:
            return None
        budget = self._fallback_timeout if has_fallback else None
        try:
            key = key or uuid4().hex
            return cast(Json, self._call("POST", route, body, idempotency_key=key, budget=budget))
        except ClientError as error:
            mistake = isinstance(error, ApiError) and error.status < 500 and error.status != 429
            if not has_fallback or mistake:
                raise
            self._down_until = time.monotonic() + _OUTAGE_SECONDS
            _log.warning("Showing the fallback arm for %g seconds: %s", _OUTAGE_SECONDS, error)
            return None

    def _reward(self, body: Json, value: float, wait: bool) -> types.RewardResult:
        body = _with_number(body | {"value": value})
        return cast(types.RewardResult, self._post_rewards("rewards", body, wait))

    def _post_rewards(self, route: str, body: Json, wait: bool) -> Any:
        timeout = self._transport.timeout + _WORKER_WAIT_SECONDS * wait
        # The server knows a retry by the suggestion that it rewards. With none, it issues again.
        repeatable = not any(
            item.get("suggest_next") and item.get("suggestion_id") is None
            for item in body.get("rewards", [body])
        )
        query = {"wait": wait or None}
        return self._call("POST", route, body, query=query, timeout=timeout, repeatable=repeatable)

    def _change(
        self, experiment: str, action: str, body: Json, segment: str | None
    ) -> types.Experiment:
        route = path("experiments", experiment, action)
        return cast(types.Experiment, self._call("POST", route, body, query={"segment": segment}))

    def _read(self, *parts: str, **query: object) -> Any:
        return self._call("GET", path("experiments", *parts), query=query)

    def _post_once(self, route: str, **fields: object) -> Json:
        return cast(Json, self._call("POST", route, _given(**fields), repeatable=False))

    def _list(self, route: str, **query: object) -> list[Any]:
        items, cursor = [], None
        while True:
            page = self._call("GET", route, query={**query, "limit": _BATCH, "cursor": cursor})
            items += page["items"]
            if (cursor := page["next_cursor"]) is None:
                return items


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _ids(arm_ids: Iterable[str | int]) -> list[str | int] | None:
    if isinstance(arm_ids, str):
        raise ValueError("exclude_arm_ids must be a list of ids, not one string")
    return list(arm_ids) or None


def _with_number(reward: Mapping[str, Any]) -> Json:
    """True and False, numpy's too, as the 1 and 0 that the server takes."""
    value: Any = reward.get("value")
    truth = isinstance(value.tolist() if hasattr(value, "tolist") else value, bool)
    return {**reward, "value": int(value)} if truth else dict(reward)


def _parts(items: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(items)
    while part := list(islice(remaining, _BATCH)):
        yield part


def _fallback_suggestion(fallback: str | Mapping[str, Any]) -> types.Suggestion:
    arm = fallback if isinstance(fallback, Mapping) else {"id": fallback}
    return {
        "id": None,
        "experiment_id": None,
        "experiment_status": None,
        "segment": None,
        "arm": {"id": arm["id"], "name": arm.get("name", arm["id"]), "payload": arm.get("payload")},
        "counted": False,
        "expires_at": None,
    }
