"""What a public key may reward: a suggestion whose id it holds, and no other."""

from backend.errors import Forbidden
from backend.traffic.rows import LockedExperiment
from backend.traffic.schemas import Reward

_FOR_SERVERS = ("user_id", "order_id", "refund", "suggest_next")


def require_plain(reward: Reward, *, wait: bool) -> None:
    for field in _FOR_SERVERS:
        if getattr(reward, field):
            raise Forbidden("needs a site key; a public key rewards by suggestion_id alone", field)
    if wait:
        raise Forbidden("needs a site key", "wait")


def require_open(experiment: LockedExperiment) -> None:
    if experiment.settings.public != "rewards":
        raise Forbidden(
            'This experiment takes no rewards from public keys. Set its `public` to "rewards", or '
            "send them from a server."
        )
