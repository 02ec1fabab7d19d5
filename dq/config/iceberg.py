"""The `iceberg:` block of dq.yaml."""

from typing import Any

from pydantic import Field, SecretStr, field_validator

from dq.config.kinds import Settings


class IcebergSettings(Settings):
    # With neither of these two, the catalog is a SQLite file in the lake.
    name: str | None = None  # pyiceberg adds what its own configuration has under this name.
    catalog: dict[str, SecretStr] = {}
    namespace: str = Field(default="curated", min_length=1)

    @field_validator("catalog", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """pyiceberg takes every property as text."""
        if not isinstance(given, dict):
            return given
        return {
            name: str(value).lower() if isinstance(value, int | float) else value
            for name, value in given.items()
        }
