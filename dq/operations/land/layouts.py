"""Decoded records as tables: one for each date and layout, and one of what cannot be decoded."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Any

import polars as pl
import pyarrow as pa

from dq.ingest.parquet import undecoded
from dq.ingest.types import parse_type, storable
from dq.operations.land.topic import Message
from dq.schema import streamed
from dq.serde.codec import Takers, at_fault

Row = dict[str, Any]
REFUSALS = (pa.ArrowException, ValueError, OverflowError, RecursionError)
LAST_MILLISECOND = 253_402_300_799_999  # Of the year 9999.


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of one kind of file."""

    name: str
    schema: pa.Schema

    @classmethod
    def of(
        cls, name: str, types: Mapping[str, str], unit: str = "us", footer: Row | None = None
    ) -> "Layout":
        dtypes = {n: storable(parse_type(type_)) for n, type_ in types.items()}
        found = pl.DataFrame(schema=dtypes).to_arrow().schema
        own = (f if f.name in streamed.ENVELOPE else f.with_type(_in(f.type, unit)) for f in found)
        return cls(name, pa.schema(own, footer))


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


def envelope_of(message: Message) -> Row:
    milliseconds = message.timestamp()[1]
    return {
        "kafka_partition": message.partition(),
        "kafka_offset": message.offset(),
        "kafka_timestamp": milliseconds * 1000 if 0 <= milliseconds <= LAST_MILLISECOND else None,
        "kafka_key": message.key(),
    }


def undecoded_row(message: Message, reason: str) -> Row:
    place = f"partition {message.partition()}, offset {message.offset()}"
    return envelope_of(message) | {
        undecoded.BYTES: message.value(),
        undecoded.REASON: f"{place}: {reason}",
    }


@dataclass(frozen=True)
class Decoded:
    day: date
    layout: Layout
    row: Row
    message: Message


def tables_of(
    records: Sequence[Decoded], in_key_order: bool
) -> Iterator[tuple[date, Layout, pa.Table]]:
    """In the order of their first records.

    With `in_key_order`, no record stands in an earlier table than the one before it of its Kafka
    key. That takes another table whenever a key goes back to an older layout.
    """
    groups, refused = list[list[Decoded]](), defaultdict(list)
    newest, last_of_key = dict[object, int](), dict[object, int]()
    for record in records:
        if record.layout is UNDECODED:
            refused[record.day].append(record.row)
            continue
        kind, message = (record.day, record.layout), record.message
        key = (record.day, message.partition(), message.key()) if in_key_order else None
        if newest.get(kind, -1) < last_of_key.get(key, 0):
            newest[kind] = len(groups)
            groups.append([])
        groups[newest[kind]].append(record)
        if key:
            last_of_key[key] = newest[kind]
    # Tombstones come last, so that one which a later record undoes never counts as a deletion.
    for group in sorted(groups, key=lambda group: group[0].message.value() is None):
        day, layout = group[0].day, group[0].layout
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
            refused.append(undecoded_row(group[0].message, unfit(group[0].row, alone)))


def _table(schema: pa.Schema, *rows: Row) -> pa.Table:
    return pa.Table.from_pylist(rows, schema)


def unfit(record: Row, takers: Takers) -> str:
    return f"the lake's type cannot hold its {at_fault(record, takers)}"
