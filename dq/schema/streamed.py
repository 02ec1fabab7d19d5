"""The columns of a dataset whose records come from a stream, in several versions at once."""

from collections.abc import Mapping, Sequence

import polars as pl

from dq.ingest.options import ColumnSpec, ReadOptions, folded
from dq.ingest.types import parse_type, storable, type_name, widened
from dq.schema.model import SchemaField

ENVELOPE = {
    "kafka_partition": "int",
    "kafka_offset": "long",
    "kafka_timestamp": "timestamp",
    "kafka_key": "binary",
}
WHOLE_RECORD = "kafka_json"


def envelope(format: str) -> list[SchemaField]:
    """What a landed record has besides its own fields. Only JSON can have undefined ones."""
    types = ENVELOPE | ({WHOLE_RECORD: "string"} if format == "json_schema" else {})
    return [SchemaField(name=n, type=t, required=False, promised=True) for n, t in types.items()]


def as_read(fields: Sequence[SchemaField], declared: Mapping[str, ColumnSpec]) -> list[SchemaField]:
    """A definition's fields as the gate will read them from landed files."""
    spellings = ReadOptions(columns=declared).spellings()

    def read(field: SchemaField) -> SchemaField:
        name = spellings.get(folded(field.name), field.name)
        if given := declared.get(name, ColumnSpec()).type:
            return field.but(name=name, type=given, fields=[])
        return field.but(name=name, type=type_name(storable(parse_type(field.type))))

    return list(map(read, fields))


def holding(
    latest: Sequence[SchemaField], new: Sequence[SchemaField], stored: Mapping[str, pl.DataType]
) -> list[SchemaField]:
    """Columns that any mixture of the versions' records fits, so the gate need change nothing."""
    required = {field.name for field in latest or new if field.required}
    fields = {field.name: field.but(required=False) for field in latest}
    for field in new:
        own = parse_type(field.type)
        dtype = widened(stored.get(field.name, own), own) or own
        fields[field.name] = field.but(
            type=type_name(dtype),
            required=field.required and field.name in required,
            fields=field.fields if dtype == own else [],
        )
    return list(fields.values())
