"""A dataset's `stream:` block."""

from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from dq.config.cron import Cron
from dq.config.kinds import Duration, Settings, recased
from dq.ingest.options import ColumnSpec, folded

if TYPE_CHECKING:
    from dq.config.dataset import Dataset

TOMBSTONE = "kafka_tombstone"
IN_EVERY_RECORD = ("kafka_offset", "kafka_timestamp", "kafka_partition")


class RegistrySettings(Settings):
    confluent: SecretStr | None = None  # A URL, which may hold a password.
    properties: dict[str, SecretStr] = {}  # Of Confluent's client.
    glue: str | None = Field(None, min_length=1)
    region: str | None = None

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.confluent is None) == (self.glue is None):
            raise ValueError("name one registry: {confluent: URL} or {glue: NAME}")
        if self.region if self.glue is None else self.properties:
            raise ValueError("properties goes with confluent, and region with glue")
        return self


class StreamSettings(Settings):
    kafka: dict[str, SecretStr]  # librdkafka's properties.
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")
    registry: RegistrySettings | None = None
    schedule: Cron | None = None
    tombstones: Annotated[Literal["quarantine", "skip", "delete"], recased(str.lower)] | None = None
    unknown_ids: Annotated[Literal["stop", "quarantine"], recased(str.lower)] = "stop"
    batch: int = Field(100_000, ge=1)  # Records.
    timeout: Duration = Field(timedelta(seconds=30), gt=timedelta(0), le=timedelta(hours=1))

    @field_validator("kafka")
    @classmethod
    def _names_a_broker(cls, kafka: dict[str, SecretStr]) -> dict[str, SecretStr]:
        if "bootstrap.servers" not in kafka:
            raise ValueError("add bootstrap.servers, as in {bootstrap.servers: 'broker:9092'}")
        return kafka


def delete_on_tombstones(dataset: "Dataset") -> None:
    """Spells `tombstones: delete` out as the `order_by` and `delete_when` that it stands for."""
    if not dataset.stream or dataset.stream.tombstones != "delete" or dataset.changes:
        return
    if not dataset.key or dataset.mode == "snapshot":
        raise ValueError(
            "tombstones: delete removes rows by their key: add key, and leave mode out"
        )
    dataset.order_by = dataset.order_by or ["kafka_offset"]
    if any(folded(name) not in IN_EVERY_RECORD for name in dataset.order_by):
        raise ValueError(
            "a tombstone has no value to be ordered by: remove order_by, or name only "
            + ", ".join(IN_EVERY_RECORD)
        )
    items = [item.strip() for item in ",".join(dataset.select).lower().split(",")]
    if not dataset.select:  # Files that were landed before the setting lack the column.
        dataset.columns = {TOMBSTONE: ColumnSpec("boolean", required=False), **dataset.columns}
    elif not any(item == TOMBSTONE or item.startswith("*") for item in items):
        raise ValueError(f"tombstones: delete needs to tell tombstones: add {TOMBSTONE} to select")
    own = dataset.delete_when
    dataset.delete_when = f"{TOMBSTONE} OR ({own}\n)" if own else TOMBSTONE
