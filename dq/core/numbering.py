"""Where records are, as an editor or a spreadsheet counts. dq itself counts only records."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import polars as pl

NUMBERS = pl.Schema({"position": pl.Int64, "line": pl.Int64})


class Numbering(Protocol):
    """Of one file, or of one member of a zip. It must pickle."""

    @property
    def name(self) -> str:
        """Its place, for messages."""

    @property
    def unit(self) -> str:
        """`line`, `row` or `record`."""

    def numbers(self) -> Iterator[pl.DataFrame]:
        """NUMBERS, in order: the line on which each record starts. It may read the file again."""


@dataclass(frozen=True)
class SheetRows:
    name: str
    rows: pl.DataFrame
    unit: str = "row"

    def numbers(self) -> Iterator[pl.DataFrame]:
        yield self.rows
