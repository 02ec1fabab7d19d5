"""A dataset's `stream:` block."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field, SecretStr, field_validator

from dq.config.cron import Cron
from dq.config.kinds import Duration, Settings, recased


class StreamSettings(Settings):
    kafka: dict[str, SecretStr]  # librdkafka's properties.
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    schedule: Cron | None = None
    tombstones: Annotated[Literal["quarantine", "skip"], recased(str.lower)] = "quarantine"
    batch: int = Field(100_000, ge=1)  # Records.
    timeout: Duration = Field(timedelta(seconds=30), gt=timedelta(0), le=timedelta(hours=1))

    @field_validator("kafka")
    @classmethod
    def _names_a_broker(cls, kafka: dict[str, SecretStr]) -> dict[str, SecretStr]:
        if "bootstrap.servers" not in kafka:
            raise ValueError("add bootstrap.servers, as in {bootstrap.servers: 'broker:9092'}")
        return kafka
