"""The grammar of CSV, as patterns that Polars matches without a loop in Python."""

from dataclasses import dataclass
from functools import cached_property

from dq.ingest.csv.dialect import Dialect

BREAK = r"\r\n|\n|\r"
NEVER = r"[^\s\S]"
_ESCAPED = r"\\(?:\r\n|(?s:.))"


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
    def quoted(self) -> str:
        quote = self.dialect.quote
        return f"{quote}(?:{self._any_but(quote)}|{quote * 2})*{quote}" if quote else NEVER

    @cached_property
    def empty(self) -> str:
        return self.dialect.quote * 2 or NEVER

    @cached_property
    def bare(self) -> str:
        return f"{self.pad}{self._unquoted(' ')}"

    @cached_property
    def field(self) -> str:
        """Any field whose quote is closed, even if text follows the quote."""
        return f"(?:{self.pad}{self.quoted}{self._unquoted('')}|{self.bare})"

    @cached_property
    def record(self) -> str:
        return f"{self.field}(?:{self.sep}{self.field})*(?:{BREAK})"

    @cached_property
    def well_formed(self) -> str:
        field = f"(?:{self.pad}{self.quoted}{self.pad}|{self.bare})"
        return f"^{field}(?:{self.sep}{field})*$"

    @cached_property
    def regular(self) -> str:
        """A record that every CSV reader takes the same way, without its line end."""
        quote, escape = self.dialect.quote, r"\\" * self.dialect.escapes
        quoted = f"{quote}(?:[^{quote}{escape}]|{quote * 2})*{quote}" if quote else NEVER
        field = rf"(?:{quoted}|[^{quote}{escape}{self.sep}\r\n]*)"
        named, unnamed = len(self.dialect.names), self.dialect.width - len(self.dialect.names)
        rest = f"(?:{self.sep}{field}){{{named - 1}}}"
        return f"{field}{rest}(?:{self.sep}(?:{self.empty})?){{{unnamed}}}"

    @cached_property
    def blank(self) -> str:
        # In a file of one column, "" is how a row with a NULL is told from a blank line.
        empty = f"|{self.empty}" if self.dialect.width > 1 else ""
        return rf"^[ \t\x1a]*(?:(?:[ \t]{empty})*{self.sep}(?:[ \t]{empty})*)*$"

    def _unquoted(self, nor: str) -> str:
        """Text up to the end of its field, if it starts with no quote."""
        ends = rf"{self.sep}\r\n"
        return f"(?:{self._any_but(nor + self.dialect.quote + ends)}{self._any_but(ends)}*)?"

    def _any_but(self, characters: str) -> str:
        return rf"(?:[^{characters}\\]|{_ESCAPED})" if self.dialect.escapes else f"[^{characters}]"
