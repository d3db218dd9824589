"""Settings, read from LINBAI_* environment variables."""

from typing import Literal

from platformdirs import user_data_path
from pydantic import AnyHttpUrl, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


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
