"""A dataset's `schema:` block."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

Mode = Literal[
    "BACKWARD", "BACKWARD_ALL", "FORWARD", "FORWARD_ALL", "FULL", "FULL_ALL", "NONE", "DISABLED"
]


class SchemaSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    compatibility: Annotated[Mode, BeforeValidator(lambda mode: str(mode).upper())] = "FULL"
