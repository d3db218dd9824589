"""Keys and their roles."""

from datetime import datetime
from typing import Literal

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
