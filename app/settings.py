"""Settings, each read from the environment variable DETHRONE_<NAME>."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, IPvAnyNetwork, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

_Wait = Annotated[float, Field(ge=0, le=30 * 86_400)]
_RETRY_SECONDS = (5, 30, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DETHRONE_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: Path.home() / ".dethrone")
    database_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    # Where people reach the service, for links in reports. Default: the address of each request.
    public_url: str | None = None
    # How long requests in flight get to finish after SIGTERM.
    shutdown_seconds: int = Field(25, ge=0, le=86_400)
    # A round that is estimated to take longer becomes a job.
    job_threshold_seconds: float = Field(5, ge=0)
    # Whether `dethrone serve` runs jobs itself, or leaves them to `dethrone worker`.
    run_jobs: bool = True
    # How long a worker may stay silent before its job goes to another.
    job_lease_seconds: float = Field(15, ge=1, le=3600)
    # Addresses that webhooks may reach although they are not public.
    webhook_allowed_networks: Annotated[tuple[IPvAnyNetwork, ...], NoDecode] = ()
    webhook_timeout_seconds: float = Field(10, gt=0, le=300)
    # The wait before each retry.
    webhook_retry_seconds: Annotated[tuple[_Wait, ...], NoDecode] = _RETRY_SECONDS

    @field_validator("webhook_allowed_networks", "webhook_retry_seconds", mode="before")
    @classmethod
    def _comma_separated(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()
