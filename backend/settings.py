"""Settings, read from LINBAI_* environment variables."""

import re
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import AnyHttpUrl, Field, IPvAnyNetwork, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


def _default_database_url() -> str:
    return f"sqlite:///{user_data_path('linbai', appauthor=False) / 'linbai.sqlite3'}"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LINBAI_", env_ignore_empty=True)

    database_url: str = Field(default_factory=_default_database_url, repr=False)
    redis_url: str | None = Field(default=None, repr=False)
    admin_key: SecretStr | None = None
    log_level: Literal["info", "warning", "error"] = "warning"
    public_url: AnyHttpUrl | None = None  # where senders reach this server, behind a proxy
    allow_private_webhooks: bool = False
    public_rate_limit: str = "600/minute"  # of public keys, for each address
    # The peers whose X-Forwarded-For is believed for that limit.
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode] = []

    @field_validator("public_rate_limit")
    @classmethod
    def _is_a_rate(cls, text: str) -> str:
        if not re.fullmatch(r"[1-9]\d*/(second|minute|hour|day)", text):
            raise ValueError("must be like 600/minute; the unit may be second, minute, hour or day")
        return text

    @field_validator("trusted_proxies", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        return given.replace(",", " ").split() if isinstance(given, str) else given
