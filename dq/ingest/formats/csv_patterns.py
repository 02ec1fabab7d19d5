"""The grammar of CSV, as patterns that Polars matches without a loop in Python."""

from dataclasses import dataclass
from functools import cached_property

from dq.ingest.formats.csv_dialect import Dialect

QUOTED = '"(?:[^"]|"")*"'
BREAK = r"\r\n|\n|\r"


@dataclass(frozen=True)
class Patterns:
    """A quote opens a field only at its start, after any spaces; elsewhere it is an inch mark."""

    dialect: Dialect

    @cached_property
    def sep(self) -> str:
        return rf"\x{ord(self.dialect.delimiter):02x}"

    @cached_property
    def pad(self) -> str:
        return "" if self.dialect.delimiter == " " else " *"

    @cached_property
    def bare(self) -> str:
        return rf'{self.pad}(?:[^ "{self.sep}\r\n][^{self.sep}\r\n]*)?'

    @cached_property
    def field(self) -> str:
        """Any field whose quote is closed, even if text follows the quote."""
        tail = rf'(?:[^"{self.sep}\r\n][^{self.sep}\r\n]*)?'
        return f"(?:{self.pad}{QUOTED}{tail}|{self.bare})"

    @cached_property
    def record(self) -> str:
        return f"{self.field}(?:{self.sep}{self.field})*(?:{BREAK})"

    @cached_property
    def well_formed(self) -> str:
        field = f"(?:{self.pad}{QUOTED}{self.pad}|{self.bare})"
        return f"^{field}(?:{self.sep}{field})*$"

    @cached_property
    def regular(self) -> str:
        """A record that every CSV reader takes the same way."""
        field = rf'(?:{QUOTED}|[^"{self.sep}\r\n]*)'
        named, unnamed = len(self.dialect.names), self.dialect.width - len(self.dialect.names)
        return f'^{field}(?:{self.sep}{field}){{{named - 1}}}(?:{self.sep}(?:"")?){{{unnamed}}}$'

    @cached_property
    def blank(self) -> str:
        # In a file of one column, "" is how a row with a NULL is told from a blank line.
        empty = '|""' if self.dialect.width > 1 else ""
        return rf"^[ \t\x1a]*(?:(?:[ \t]{empty})*{self.sep}(?:[ \t]{empty})*)*$"
