"""The `audits:` block of dq.yaml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, field_validator


class AuditSettings(BaseModel):
    """A table at rest, and the rules it is held to."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    table: str
    rules: str
    references: dict[str, str] = {}
    # Partition column to the values to read. `{date}` stands for the audit's date.
    partitions: dict[str, list[str]] = {}
    schedule: str | None = None  # Cron.
    timezone: str = "UTC"

    @field_validator("partitions", mode="before")
    @classmethod
    def _as_lists_of_text(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            column: [str(value) for value in (values if isinstance(values, list) else [values])]
            for column, values in given.items()
        }
