"""A dataset's `schema:` block."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Mode = Literal[
    "BACKWARD", "BACKWARD_ALL", "FORWARD", "FORWARD_ALL", "FULL", "FULL_ALL", "NONE", "DISABLED"
]


class SchemaSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    compatibility: Mode = "FULL"
