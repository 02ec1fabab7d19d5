"""What a user can say about how files are read. Field names are the keys of dq.yaml."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, Literal, Protocol, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dq.ingest.changes import TOOLS
from dq.ingest.type_syntax import read_type_name

if TYPE_CHECKING:
    import polars as pl

FORMATS = ("csv", "tsv", "json", "jsonl", "parquet", "avro", "orc", "xlsx")
EPOCHS = {"epoch_s": 0, "epoch_ms": 3, "epoch_us": 6, "epoch_ns": 9}  # Digits after the second.
CURRENCY = "currency"
BASE64, HEX, PLAIN = "base64", "hex", "plain"
# How Debezium may have written a column of each type, where no schema says.
CODINGS = {"decimal": (BASE64, PLAIN), "binary": (BASE64, HEX), "time": tuple(EPOCHS)}

_TIMES = ("date", "timestamp", "timestamp_ntz")
_NUMBERS = ("decimal", "double", "float", "long", "int")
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
    # The names, for files without a header. True says that the first row is one.
    header: bool | tuple[str, ...] | None = None
    quote: str | None = None
    escape: str | None = None
    skip_footer: int | None = None  # Records at the end that are not data.
    merged: str | None = None  # Which rows of a workbook's merged cell have its value.
    skip_under_header: int | None = None  # Records at the start that are not data.

    def __post_init__(self) -> None:
        object.__setattr__(self, "null_values", tuple(self.null_values))
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if re.fullmatch(r"\\(x|u00|0)[01][0-9a-fA-F]", self.delimiter or ""):
            object.__setattr__(
                self, "delimiter", str(self.delimiter).encode().decode("unicode_escape")
            )
        if self.delimiter is not None and (
            len(self.delimiter.encode()) != 1 or self.delimiter in '"\r\n'
        ):
            raise ValueError('delimiter must be one ASCII character, such as ";", or "tab"')
        if not isinstance(self.header, bool | None):
            object.__setattr__(self, "header", names := tuple(map(str.strip, self.header)))
            if not (names and all(names)) or len(set(map(folded, names))) < len(names):
                raise ValueError("header must be true, false, or a different name for each column")
        if self.quote not in (None, '"', "'", "none"):
            raise ValueError("quote must be a double quote, a single quote, or none")
        if self.escape not in (None, "\\", '"', "none"):
            raise ValueError("escape must be a backslash, or none where quotes are doubled")
        if self.delimiter and self.delimiter in (self.quote, self.escape):
            raise ValueError("delimiter must differ from quote and escape")
        if self.merged not in (None, "repeat", "first"):
            raise ValueError("merged must be repeat or first")
        if self.decimal not in (None, ".", ","):
            raise ValueError('decimal must be "." or ","')
        if self.thousands not in (None, "", ".", ",", " ", "'"):
            raise ValueError('thousands must be ",", ".", " ", "\'", or "" for none')
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("decimal and thousands must differ")
        for name in ("skip_rows", "skip_footer", "skip_under_header"):
            if (getattr(self, name) or 0) < 0:
                raise ValueError(f"{name} must not be negative")
        for name in ("date_format", "timestamp_format"):
            if (written := getattr(self, name)) is not None and not _STRFTIME.fullmatch(written):
                raise ValueError(f'{name} must be a strftime pattern, such as "%d/%m/%Y"')
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ValueError(f'unknown encoding "{self.encoding}": try cp1252 or utf-16') from None

    @property
    def has_titles(self) -> bool:
        """Whether rows above the header are to be looked for."""
        return self.skip_rows is None and self.header in (None, True)


@dataclass(frozen=True)
class JsonOptions:
    records: str | None = None  # The path to them, as in data.items. "." is the object itself.

    def __post_init__(self) -> None:
        if self.records not in (None, ".") and not all(str(self.records).split(".")):
            raise ValueError('records must be a path such as data.items, or "."')


@dataclass(frozen=True)
class ColumnSpec:
    """One entry of `columns:`."""

    type: str | None = None
    aliases: tuple[str, ...] = ()
    required: bool | None = None
    mixed: Literal["cast", "text", "struct"] = "cast"
    format: str | None = None  # One of EPOCHS, CURRENCY, or a strftime pattern.
    truncate: bool = False  # Whether a time may lose what is finer than a microsecond.

    def __post_init__(self) -> None:
        object.__setattr__(self, "aliases", tuple(self.aliases))
        kind = read_type_name(self.type).kind if self.type is not None else None
        if self.format == CURRENCY:
            if kind not in _NUMBERS:
                raise ValueError('format: currency needs a type such as "decimal(12,2)"')
        elif self.format is not None and not self.is_coded:
            if self.format not in EPOCHS and not _STRFTIME.fullmatch(self.format):
                choices = ", ".join([*EPOCHS, CURRENCY])
                raise ValueError(f'format must be {choices} or a pattern such as "%d/%m/%Y"')
            if kind not in _TIMES:
                raise ValueError("this format needs the type date or timestamp")
        if self.truncate and kind not in _TIMES[1:]:
            raise ValueError("truncate needs the type timestamp")
        if self.mixed not in ("cast", "text", "struct"):
            raise ValueError('mixed must be "cast", "text" or "struct"')
        if self.mixed != "cast" and self.type is not None:
            raise ValueError(f'mixed: {self.mixed} decides the type, so leave "type" out')

    @property
    def is_coded(self) -> bool:
        """Whether its format is one that only Debezium's reader knows."""
        kind = read_type_name(self.type).kind if self.type is not None else ""
        return self.format in CODINGS.get(kind, ())


class Folders(Protocol):
    """Where a dataset's files are. Folders below `root`, such as `region=eu`, are columns."""

    @property
    def root(self) -> str: ...

    def spells_date(self, url: str, name: str, value: str) -> bool: ...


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
    json: JsonOptions = JsonOptions()
    # What earlier dates showed of each column: ".", ",", "day" (first) or "month" (first).
    remembered: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # A column of this name is left out if it only repeats this date.
    partition: tuple[str, date] | None = None
    folders: Folders | None = None
    unheaded: bool = False  # Whether cells past the last name are columns too, and no fault.
    changes: str | None = None  # The tool whose change records the files hold.
    with_before: bool = False  # Whether they keep the image of the row before each change.

    def known_names(self) -> set[str]:
        """Every name, folded, that the settings or earlier dates give to a column."""
        others = (*self.key, *self.order_by, *(old for old, _ in self.former))
        return {*self.spellings(), *map(folded, others)}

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
        if self.changes not in (None, *TOOLS):
            raise ValueError(f"changes must be one of {', '.join(TOOLS)}")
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
