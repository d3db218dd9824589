"""Keys, their roles, and the replacement of a signing secret."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from backend.access.origins import Origin
from backend.errors import Invalid
from backend.schemas.base import Input, Label

Role = Literal["admin", "read", "site", "public"]


class NewKey(Input):
    name: Label
    role: Role
    origins: list[Origin] | None = Field(
        default=None, max_length=100, description="The sites that may use a public key"
    )

    @model_validator(mode="after")
    def _origins_go_with_public(self) -> Self:
        if self.role == "public" and not self.origins:
            raise Invalid(
                "a public key needs at least one, such as https://shop.example", "origins"
            )
        if self.role != "public" and self.origins:
            raise Invalid("only a public key has them; keep any other key on a server", "origins")
        return self


class Key(BaseModel):
    id: str
    name: str
    role: Role
    origins: list[str] | None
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
