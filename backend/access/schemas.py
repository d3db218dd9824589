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


_DAY = 86_400


class Rotation(Input):
    overlap_seconds: Annotated[int, Field(strict=True, ge=0, le=30 * _DAY)] = Field(
        default=_DAY, description="How long the old secret still works; 0 after a leak"
    )
