"""What curated was built under."""

from typing import Annotated, Any

import polars as pl
from pydantic import BeforeValidator

from dq.core.records import FrozenRecord
from dq.ingest.types import parse_type
from dq.schema.model import Registry


def _listed(names: Any) -> Any:
    """Format 1 has one name, or none."""
    return [names] if isinstance(names, str) else names or []


class Contract(FrozenRecord):
    """An immutable file, named by a marker of the commit."""

    key: list[str] | None = None  # None until the first publish.
    order_by: Annotated[list[str], BeforeValidator(_listed)] = []
    mode: str = "merge"
    delete_when: str | None = None  # No stored row meets it.
    has_deletes: bool = False
    registry: Registry = Registry()
    selected_from: dict[str, str] = {}  # The types of the files' columns that `select` reads.

    def raw_types(self) -> dict[str, pl.DataType]:
        return {name: parse_type(text) for name, text in self.selected_from.items()}
