"""Kafka's records as tables: one for each date and version, and one of what cannot be decoded."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from io import BytesIO
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa

from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.ingest.parquet import undecoded
from dq.ingest.types import parse_type, storable
from dq.operations.land.cells import NANOSECONDS, UNDEFINED_FIELDS, Converters
from dq.operations.land.topic import Message
from dq.schema import streamed
from dq.schema.definitions import parse
from dq.schema.model import Definition, Registry
from dq.serde import BadRecord, framing
from dq.serde.codec import Takers, at_fault, codec_of
from dq.serde.serializers import unknown_id

Row = dict[str, Any]
TOMBSTONE = "it is a tombstone, with no value; `tombstones: skip` under stream: leaves those out"
REFUSALS = (pa.ArrowException, ValueError, OverflowError, RecursionError)
LAST_MILLISECOND = 253_402_300_799_999  # Of the year 9999.


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of one kind of file."""

    name: str
    schema: pa.Schema

    @classmethod
    def of(cls, name: str, types: dict[str, str], unit: str = "us") -> "Layout":
        dtypes = {n: storable(parse_type(type_)) for n, type_ in types.items()}
        found = pl.DataFrame(schema=dtypes).to_arrow().schema
        own = (f if f.name in streamed.ENVELOPE else f.with_type(_in(f.type, unit)) for f in found)
        return cls(name, pa.schema(own))


def _in(kind: pa.DataType, unit: str) -> pa.DataType:
    if pa.types.is_timestamp(kind):
        return pa.timestamp(unit, kind.tz)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_in(field.type, unit)) for field in kind])
    if pa.types.is_large_list(kind):
        return pa.large_list(_in(kind.value_type, unit))
    return pa.duration(unit) if pa.types.is_duration(kind) else kind


UNDECODED = Layout.of(
    "undecoded", streamed.ENVELOPE | {undecoded.BYTES: "binary", undecoded.REASON: "string"}
)


class VersionDecoder:
    def __init__(self, number: int, definition: Definition, zone: ZoneInfo) -> None:
        parsed = parse(definition)
        self._decode, self._fields = codec_of(parsed).decoder(exact=True), parsed.fields
        self._converters = Converters(zone, from_json=definition.format == "json_schema")
        self._convert = self._converters.record(parsed.fields)
        types = {f.name: f.type for f in (*parsed.fields, *streamed.envelope(definition.format))}
        # Nanoseconds reach only from 1677 to 2262, so they are used only where they are needed.
        self._usual, self._fine = (Layout.of(f"v{number}{u}", types, u or "us") for u in ("", "ns"))

    def row_of(self, payload: BytesIO) -> tuple[Layout, Row]:
        record, noticed = self._decode(payload), self._converters.noticed
        noticed.clear()
        try:
            row = self._convert(record)
        except REFUSALS:
            alone = {f.name: self._converters.record([f]) for f in self._fields}
            raise BadRecord(_unfit(record, alone)) from None
        if UNDEFINED_FIELDS in noticed:
            row[streamed.WHOLE_RECORD] = payload.getvalue().decode()
        return self._fine if NANOSECONDS in noticed else self._usual, row


class Decoder:
    def __init__(self, dataset: Dataset, registry: Registry) -> None:
        self._dataset, self._definitions = dataset, registry.definitions()
        self._by_header: dict[bytes, VersionDecoder] = {}

    def row_of(self, message: Message) -> tuple[Layout, Row, int]:
        """With the size that the record has in memory, which compression hides."""
        value = message.value()
        size = len(value or b"") + len(message.key() or b"")
        try:
            if value is None:
                raise BadRecord(TOMBSTONE)
            header, payload = framing.opened(value)
            layout, row = (self._by_header.get(header) or self._learn(header)).row_of(payload)
        except BadRecord as error:
            return UNDECODED, _undecoded(message, str(error)), size
        return layout, row | _envelope(message), size + payload.tell()

    def _learn(self, header: bytes) -> VersionDecoder:
        name, zone = self._dataset.name, ZoneInfo(self._dataset.timezone)
        if not self._definitions:
            raise ConfigError(
                f"{self._dataset.place_of('stream')}: {name} has no definition to decode with; "
                f"register the producers' with `dq schema register {name} FILE`"
            )
        if not (known := self._definitions.get(framing.id_in(header))):
            raise unknown_id(name, header)
        return self._by_header.setdefault(header, VersionDecoder(*known, zone))


def _envelope(message: Message) -> Row:
    milliseconds = message.timestamp()[1]
    return {
        "kafka_partition": message.partition(),
        "kafka_offset": message.offset(),
        "kafka_timestamp": milliseconds * 1000 if 0 <= milliseconds <= LAST_MILLISECOND else None,
        "kafka_key": message.key(),
    }


def _undecoded(message: Message, reason: str) -> Row:
    place = f"partition {message.partition()}, offset {message.offset()}"
    return _envelope(message) | {
        undecoded.BYTES: message.value(),
        undecoded.REASON: f"{place}: {reason}",
    }


@dataclass(frozen=True)
class Decoded:
    day: date
    layout: Layout
    row: Row
    message: Message


def tables_of(records: Sequence[Decoded]) -> Iterator[tuple[date, Layout, pa.Table]]:
    groups, refused = defaultdict(list), defaultdict(list)
    for record in records:
        if record.layout is UNDECODED:
            refused[record.day].append(record.row)
        else:
            groups[record.day, record.layout].append(record)
    for (day, layout), group in groups.items():
        if tables := list(_fitting(group, layout, refused[day])):
            yield day, layout, pa.concat_tables(tables)
    for day, rows in refused.items():
        if rows:
            yield day, UNDECODED, _table(UNDECODED.schema, *rows)


def _fitting(group: Sequence[Decoded], layout: Layout, refused: list[Row]) -> Iterator[pa.Table]:
    """Arrow refuses a whole list for one number that is out of range, so halves are tried."""
    try:
        yield _table(layout.schema, *(record.row for record in group))
    except REFUSALS:
        if half := len(group) // 2:
            yield from _fitting(group[:half], layout, refused)
            yield from _fitting(group[half:], layout, refused)
        else:
            alone = {f.name: partial(_table, pa.schema([f])) for f in layout.schema}
            refused.append(_undecoded(group[0].message, _unfit(group[0].row, alone)))


def _table(schema: pa.Schema, *rows: Row) -> pa.Table:
    return pa.Table.from_pylist(rows, schema)


def _unfit(record: Row, takers: Takers) -> str:
    return f"the lake's type cannot hold its {at_fault(record, takers)}"
