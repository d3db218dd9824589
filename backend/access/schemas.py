"""Keys, their roles, and the replacement of a signing secret."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from backend.schemas.base import Input, Label

Role = Literal["admin", "read", "site"]


class NewKey(Input):
    name: Label
    role: Role


class Key(BaseModel):
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None


class CreatedKey(Key):
    key: str = Field(description="Shown only here")


OVERLAP_SECONDS = 86_400


class Rotation(Input):
    overlap_seconds: Annotated[int, Field(strict=True, ge=0, le=30 * 86_400)] = Field(
        default=OVERLAP_SECONDS,
        description="How long old secrets still work; 0 after a leak. When it is left out, "
        "a source also keeps them until its sender has used the new one",
    )


class OldSecrets(BaseModel):
    old_secret_expires_at: datetime | None
    can_undo_rotation: bool
