"""Debezium's change records in Avro and Parquet."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import polars as pl

from dq import storage
from dq.core.errors import DataFault
from dq.ingest.changes import BEFORE, DELETE, OP, connect_schemas, origins
from dq.ingest.changes.connect_schemas import Field
from dq.ingest.changes.decoded_columns import decode
from dq.ingest.changes.unwrapping import with_own
from dq.ingest.files.suffixes import unsupported
from dq.ingest.options import ReadOptions
from dq.ingest.raw import VALUE, Piece, RawTable, Records, Wanted, frame_of
from dq.ingest.types import field_types
from dq.ingest.values.notation import only
from dq.ingest.values.render import rendered
from dq.storage import FileInfo

ENVELOPE = ("before", "after", "source", "op")
AVRO_SCHEMA = ("parquet.avro.schema", "avro.schema")  # Where a Parquet file may keep it.


def of_typed(table: RawTable, file: FileInfo, name: str, options: ReadOptions) -> RawTable:
    schema = {n: dtype or pl.String() for n, dtype in table.schema.items()}
    outer = schema
    if is_wrapped := "payload" in schema and schema.keys().isdisjoint([*origins.MARKS, "op"]):
        payload = schema["payload"]
        schema = field_types(payload) if isinstance(payload, pl.Struct) else {}
    is_flat = not schema.keys().isdisjoint(origins.MARKS)
    if not (is_flat or "op" in schema and not schema.keys().isdisjoint(["before", "after"])):
        raise DataFault(
            f"{table.url}: it has neither Debezium's op and after, nor __op or __deleted; have op"
            " added to flattened records (add.fields), or else remove `changes`"
        )
    names = ["payload"] if is_wrapped else [n for n in outer if is_flat or n in ENVELOPE]
    reader = _Reader(table.url, names, is_wrapped, is_flat, _coded(file, name), options)
    empty, known = reader.rows(Records(pl.DataFrame(schema={n: outer[n] for n in names})))
    pieces = [_Changes(piece, reader) for piece in table.pieces]
    return replace(table, schema={**empty.frame.schema, **known}, pieces=pieces)


def _coded(file: FileInfo, name: str) -> Mapping[str, Field]:
    """Kafka Connect's converter notes in the Avro schema what its types stand for."""
    written = None
    if name == "avro":
        from dq.ingest.formats.avro import writer_schema

        written = writer_schema(file)
    elif name == "parquet":
        notes = pl.read_parquet_metadata(storage.at(file.url).local_copy(file))
        with suppress(StopIteration, ValueError):
            written = json.loads(next(notes[key] for key in AVRO_SCHEMA if key in notes))
    return connect_schemas.of_avro(written) if written else {}


@dataclass(frozen=True)
class _Reader:
    url: str
    names: list[str]  # The file's columns that it needs.
    is_wrapped: bool
    is_flat: bool
    fields: Mapping[str, Field]
    options: ReadOptions

    def rows(self, records: Records) -> tuple[Records, dict[str, pl.DataType]]:
        if self.is_wrapped:
            records = replace(records, frame=records.frame["payload"].struct.unnest(), bare={})
        filled = [values.alias(VALUE).is_not_null() for values in records.frame]
        is_tombstone = ~pl.select(pl.any_horizontal(filled)).to_series()
        records = records.without(records.numbered().filter(is_tombstone).to_list())
        unwrapped = origins.of_flattened if self.is_flat else self._enveloped
        records, own = unwrapped(self.url, records)
        fields = {name: each for name, each in self.fields.items() if name in records.frame}
        records, types = decode(self.url, records, fields, self.options)
        return with_own(self.url, records, own), types

    def _enveloped(self, url: str, records: Records) -> tuple[Records, pl.DataFrame]:
        frame = records.frame
        source, before, after = (_members(frame, name) for name in ("source", "before", "after"))
        own = origins.of_envelopes(url, frame["op"], pl.DataFrame(source))
        # Until a record is read, it may yet turn out to be MongoDB's.
        if any(
            n in frame and frame[n].dtype == pl.String and frame[n].count()
            for n in ("before", "after")
        ):
            raise unsupported(url, "rows that are JSON text in a typed file are", "use JSON")
        is_delete = (own[OP] == DELETE).fill_null(False)
        columns = [
            _either(is_delete, before.get(name), after.get(name)).alias(name)
            for name in after | before
        ]
        if self.options.with_before and "before" in frame:
            own = own.with_columns(rendered(frame["before"]).alias(BEFORE))
        return replace(records, frame=frame_of(columns, frame.height), bare={}), own


def _members(frame: pl.DataFrame, name: str) -> dict[str, pl.Series]:
    is_struct = isinstance(frame.schema.get(name), pl.Struct)
    return frame[name].struct.unnest().to_dict() if is_struct else {}


def _either(is_delete: pl.Series, before: pl.Series | None, after: pl.Series | None) -> pl.Series:
    if before is None or before.dtype == pl.Null and after is not None:
        assert after is not None
        return only(after.alias(VALUE), ~is_delete)
    if after is None or after.dtype == pl.Null:
        return only(before.alias(VALUE), is_delete)
    if before.dtype != after.dtype:
        before, after = rendered(before), rendered(after)
    return before.alias(VALUE).zip_with(is_delete, after.alias(VALUE))


@dataclass(frozen=True)
class _Changes:
    piece: Piece
    reader: _Reader

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        for records in self.piece.read(dict.fromkeys(self.reader.names)):
            yield self.reader.rows(records)[0].narrowed(wanted)
