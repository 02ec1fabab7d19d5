"""What a user can say about how files are read. Field names are the keys of dq.yaml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dq.ingest.type_syntax import read_type_name

if TYPE_CHECKING:
    import polars as pl

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "avro", "xlsx")

_STRFTIME = re.compile(r"(?:[^%]*%[-_0:#.369]*[aAbBcCdDefFgGhHIjklmMpPrRsSTuUvVwWxXyYzZ%+])+[^%]*")

# File URL -> record position -> the record's new text by column, or None to drop the record.
Corrections = Mapping[str, Mapping[int, Mapping[str, str | None] | None]]
Role = Literal["key", "order_by", "value"]


def folded(name: str) -> str:
    """A column's name without its letter case and padding."""
    return name.strip().casefold()


@dataclass(frozen=True)
class CsvOptions:
    """How text is written. What is left as None is worked out from the files."""

    delimiter: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    thousands: str | None = None
    null_values: tuple[str, ...] = ()
    date_format: str | None = None
    timestamp_format: str | None = None
    skip_rows: int | None = None  # Lines above the header.

    def __post_init__(self) -> None:
        object.__setattr__(self, "null_values", tuple(self.null_values))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and (
            len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'
        ):
            raise ValueError('delimiter must be one ASCII character, such as ";", or "tab"')
        if self.decimal not in (None, ".", ","):
            raise ValueError('decimal must be "." or ","')
        if self.thousands not in (None, "", ".", ",", " ", "'"):
            raise ValueError('thousands must be ",", ".", " ", "\'", or "" for none')
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("decimal and thousands must differ")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise ValueError("skip_rows must not be negative")
        for name in ("date_format", "timestamp_format"):
            if (written := getattr(self, name)) is not None and not _STRFTIME.fullmatch(written):
                raise ValueError(f'{name} must be a strftime pattern, such as "%d/%m/%Y"')
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f'unknown encoding "{self.encoding}": try cp1252 or utf-16') from None


@dataclass(frozen=True)
class ColumnSpec:
    """One entry of `columns:`."""

    type: str | None = None
    aliases: tuple[str, ...] = ()
    required: bool | None = None
    mixed: Literal["cast", "text", "struct"] = "cast"

    def __post_init__(self) -> None:
        object.__setattr__(self, "aliases", tuple(self.aliases))
        if self.type is not None:
            read_type_name(self.type)
        if self.mixed not in ("cast", "text", "struct"):
            raise ValueError('mixed must be "cast", "text" or "struct"')
        if self.mixed != "cast" and self.type is not None:
            raise ValueError(f'mixed: {self.mixed} decides the type, so leave "type" out')


@dataclass(frozen=True)
class ReadOptions:
    csv: CsvOptions = CsvOptions()
    columns: Mapping[str, ColumnSpec] = field(default_factory=dict)
    timezone: str = "UTC"  # The zone of times that name none.
    sheet: str | None = None
    format: str | None = None  # By default, each file's name says.
    # Earlier dates' columns: the first guess at the type, and the spelling, of those that appear.
    stored: Mapping[str, "pl.DataType"] = field(default_factory=dict)
    # Conform to types that Delta stores without loss, or refuse the column by name.
    for_lake: bool = False
    # The names that columns had on the files' date and have lost since, with their present ones.
    former: Sequence[tuple[str, str]] = ()
    # These are compared with other dates' values, so their types are never inexact.
    key: tuple[str, ...] = ()
    order_by: tuple[str, ...] = ()

    def spellings(self) -> dict[str, str]:
        """The column that each name means, by its folded form."""
        found = {folded(name): name for name in self.stored}
        for name, spec in self.columns.items():
            found |= {folded(spelling): name for spelling in (name, *spec.aliases)}
        return found

    def role_of(self, name: str) -> Role:
        """A setting may name a column by one of its aliases."""
        if self.key or self.order_by:
            spellings = self.spellings()
            for role in get_args(Role)[:2]:
                if folded(name) in (
                    folded(spellings.get(folded(n), n)) for n in getattr(self, role)
                ):
                    return role
        return "value"

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}")
        if self.timezone != "UTC":
            try:
                ZoneInfo(self.timezone)
            except (ZoneInfoNotFoundError, ValueError, OSError):
                raise ValueError(f'unknown timezone "{self.timezone}"') from None
        owners: dict[str, str] = {}
        for name, spec in self.columns.items():
            for spelling in (name, *spec.aliases):
                if (owner := owners.setdefault(folded(spelling), name)) != name:
                    raise ValueError(
                        f'columns "{owner}" and "{name}" both answer to "{spelling}"; keep one'
                    )
