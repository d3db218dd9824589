"""A source's or a subscription's secret, and those before it, which work a while longer."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from backend.access.schemas import OVERLAP_SECONDS, OldSecrets, Rotation
from backend.errors import Conflict
from backend.schemas.base import optional_time
from backend.storage.bulk import AnyRow

MAX_OLD_SECRETS = 20


@dataclass(frozen=True)
class _Old:
    secret: str
    expires_at: float
    held: bool  # it outlasts `expires_at`, until the current secret is seen in use
    undone: bool = False


@dataclass(frozen=True)
class Secrets:
    current: str
    old: tuple[_Old, ...]  # those that still work, the last replaced first
    now: float

    @classmethod
    def of(cls, row: AnyRow, now: float) -> Self:
        stored = (_Old(**one) for one in row.old_secrets)
        return cls(
            row.secret, tuple(one for one in stored if one.held or now < one.expires_at), now
        )

    @property
    def valid(self) -> list[str]:
        return [self.current, *(one.secret for one in self.old)]

    @property
    def are_held(self) -> bool:
        return any(one.held for one in self.old)

    def columns(self) -> dict[str, Any]:
        return {"secret": self.current, "old_secrets": [asdict(one) for one in self.old]}

    def describe(self) -> OldSecrets:
        ends = [one.expires_at for one in self.old if self.now < one.expires_at]
        return OldSecrets(
            old_secret_expires_at=optional_time(max(ends, default=None)),
            can_undo_rotation=any(not one.undone for one in self.old),
        )

    def rotated(
        self, secret: str, rotation: Rotation, *, hold: bool = False, keep_current: bool = True
    ) -> Self:
        """Only an overlap that the request states cuts an earlier secret short."""
        end = self.now + rotation.overlap_seconds
        old = [_Old(self.current, end, hold)] if keep_current else []
        old = [one for one in (*old, *self.old) if one.secret != secret]
        if "overlap_seconds" in rotation.model_fields_set:
            old = [
                replace(one, expires_at=end if one.held else min(one.expires_at, end), held=False)
                for one in old
                if rotation.overlap_seconds
            ]
        if len(old) > MAX_OLD_SECRETS:
            raise Conflict(
                f"{MAX_OLD_SECRETS} old secrets still work, which is the limit. "
                "End them with this replacement (overlap_seconds: 0), or wait for them to end."
            )
        return replace(self, current=secret, old=tuple(old))

    def undone(self, *, hold: bool = False, keep_current: bool = True) -> Self:
        """The secret that is taken back may be in use by now, so it too works a while longer."""
        before = next((one for one in self.old if not one.undone), None)
        if before is None:
            raise Conflict("There is no replacement to undo: no earlier secret still works.")
        old = [one for one in self.old if one is not before]
        if keep_current:
            old.append(_Old(self.current, self.now + OVERLAP_SECONDS, hold, undone=True))
        return replace(self, current=before.secret, old=tuple(old))

    def released(self) -> Self:
        """A sender that moves late still gets an overlap: its servers may not all move at once."""
        late = self.now + OVERLAP_SECONDS
        old = (
            replace(
                one, held=False, expires_at=one.expires_at if self.now < one.expires_at else late
            )
            for one in self.old
        )
        return replace(self, old=tuple(old))
