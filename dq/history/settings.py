"""The `audits:` block of dq.yaml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator


class AuditSettings(BaseModel):
    """A table at rest, and the rules it is held to."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    table: str
    rules: str | list[str] = Field(min_length=1)
    references: dict[str, str] = {}
    # Partition column to the values to read. `{date}` stands for the audit's date.
    partitions: dict[str, list[str]] = {}
    schedule: str | None = None  # Cron.
    timezone: str = "UTC"
    lag_days: int = Field(0, ge=0, le=10_000)  # How long before today the audit's date is.

    @field_validator("timezone")
    @classmethod
    def _is_known(cls, name: str) -> str:
        from dq.config.fields import known_zone  # That package imports this module.

        return known_zone(name)

    @field_validator("partitions", mode="before")
    @classmethod
    def _as_lists_of_text(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {
            column: [str(value) for value in (values if isinstance(values, list) else [values])]
            for column, values in given.items()
        }
