"""Debezium's change records: with or without schemas, in their envelopes or flattened."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import polars as pl

from dq.core.errors import DataFault
from dq.ingest.changes import BEFORE, connect_schemas, message_parts, origins
from dq.ingest.changes.connect_schemas import Field
from dq.ingest.changes.debezium_typed import of_typed
from dq.ingest.changes.decoded_columns import decode
from dq.ingest.changes.unwrapping import rejected, rows_of, with_own
from dq.ingest.files.spool import Buffering
from dq.ingest.files.suffixes import unsupported
from dq.ingest.files.text import TextFile
from dq.ingest.json import json_reader
from dq.ingest.json.json_reader import Parse
from dq.ingest.options import ReadOptions
from dq.ingest.raw import RawTable, Records
from dq.ingest.types import widened

__all__ = ["of_typed", "open_text"]


def open_text(
    text: TextFile, name: str, options: ReadOptions, buffering: Buffering, first: int
) -> RawTable:
    if name not in ("json", "jsonl"):
        raise unsupported(text.url, "Debezium's records as CSV are", "use JSON, Avro or Parquet")
    reader = _Messages(text.url, options)
    table = json_reader.open_text(text, name, options, buffering, first, reader)
    if reader.strangers and not table.schema:
        raise DataFault(
            f"{text.url}: it has none of Debezium's change records; if they are flattened, have"
            " op added to them (add.fields), and otherwise narrow raw or remove `changes`"
        )
    return replace(table, schema={**table.schema, **reader.types})


@dataclass
class _Messages:
    """It notes what the file's schemas say while the file is opened, which parses all of it."""

    url: str
    options: ReadOptions
    types: dict[str, pl.DataType | None] = field(default_factory=dict)
    strangers: bool = False

    def __call__(self, lines: pl.DataFrame, parse: Parse) -> Iterator[Records]:
        groups, problems = message_parts.cut(lines["line"])
        self.strangers |= message_parts.NO_CHANGE in problems.values()
        for schema, parts in groups:
            fields = self._fields(schema)
            for (is_flat,), some in parts.group_by(
                pl.col("about").is_null().alias("flat"), maintain_order=True
            ):
                read = self._flattened if is_flat else self._enveloped
                for records, own in read(lines, some, parse):
                    records, types = decode(self.url, records, fields, self.options)
                    self._note(types | dict(own.schema))
                    yield with_own(self.url, records, own)
        yield from rejected(lines, problems)

    def _enveloped(
        self, lines: pl.DataFrame, parts: pl.DataFrame, parse: Parse
    ) -> Iterator[tuple[Records, pl.DataFrame]]:
        about = parts["about"].struct.unnest()
        source = about["source"].struct.unnest()
        source = source.select(values.name for values in source if values.count())
        own = origins.of_envelopes(self.url, about["op"], source)
        if self.options.with_before:
            own = own.with_columns(parts["before"].replace("null", None).alias(BEFORE))
        return ((records, own[kept]) for records, kept in rows_of(lines, parts, parse))

    def _flattened(
        self, lines: pl.DataFrame, parts: pl.DataFrame, parse: Parse
    ) -> Iterator[tuple[Records, pl.DataFrame]]:
        return (origins.of_flattened(self.url, each) for each, _ in rows_of(lines, parts, parse))

    def _fields(self, schema: str | None) -> Mapping[str, Field]:
        try:
            return _fields_of(schema) if schema else {}
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            raise DataFault(
                f"{self.url}: a record's schema is not one of Kafka Connect's"
            ) from None

    def _note(self, types: Mapping[str, pl.DataType]) -> None:
        """Where a column's types do not go together, its text decides."""
        for name, dtype in types.items():
            known = self.types.get(name, dtype)
            self.types[name] = known and widened(known, dtype)


@lru_cache(maxsize=64)
def _fields_of(schema: str) -> Mapping[str, Field]:
    fields = connect_schemas.of_json(json.loads(schema))
    return {name: each for name, each in fields.items() if name not in origins.ADDED}
