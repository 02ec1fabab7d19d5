"""The dataset's key, as a Kafka key gives it: for tombstones, and for values that leave it out."""

import json
from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from typing import Any
from uuid import UUID

import fastavro
import polars as pl

from dq.config import Dataset
from dq.ingest.options import folded
from dq.ingest.types import parse_type, type_name, widened
from dq.operations.land.topic import Message, header_of
from dq.operations.land.writers import Writers, is_confluent, supported
from dq.schema import streamed
from dq.schema.definitions import parse
from dq.schema.model import Definition, SchemaField
from dq.serde import BadRecord, framing
from dq.serde.codec import codec_of

Cells = dict[str, tuple[Any, str]]  # Each column's value and type.
USUAL: dict[Any, type] = {pl.Int32(): int, pl.Int64(): int, pl.String(): str}


class Keys:
    def __init__(self, dataset: Dataset, writers: Writers, stored: Mapping[str, Any]) -> None:
        self._dataset, self._writers = dataset, writers
        options = dataset.read_options()
        self._spellings = options.spellings()
        self._wanted = [self._id(n) for n in options.key if folded(n) not in streamed.ENVELOPE]
        self.is_from_columns = bool(options.key)  # `select` can make one of nested fields.
        self._types: dict[str, tuple[str, pl.DataType]] = {}
        self._decoders: dict[UUID, Callable[[BytesIO], Any]] = {}
        self._remember(stored.items())

    @property
    def has_met_columns(self) -> bool:
        """If not, no value was ever landed."""
        return bool(self._types)

    def learn(self, fields: Iterable[SchemaField]) -> list[str]:
        """A tombstone's key takes the types of the values'. Returns the parts that these lack."""
        types = {field.name: parse_type(field.type) for field in fields}
        self._remember(types.items())
        return [name for name in self._wanted if name not in map(self._id, types)]

    def beside(self, message: Message, names: Iterable[str]) -> Cells:
        """Those of these parts of the key that the Kafka key has as named fields."""
        key = self._decoded(message) if message.key() is not None else None
        fields = key.items() if isinstance(key, dict) else ()
        cells = (self._cell(name, value) for name, value in fields if self._id(name) in names)
        return dict(cells)

    def of(self, message: Message) -> Cells:
        """The whole key, but for Kafka's own columns."""
        if message.key() is None:
            raise BadRecord("it is a tombstone with no key")
        if not self._wanted:
            return {}
        key = self._decoded(message)
        if not isinstance(key, dict) and len(self._wanted) == 1:
            key = {self._wanted[0]: key}
        found = {self._id(n): (n, v) for n, v in key.items()} if isinstance(key, dict) else {}
        if lacking := [name for name in self._wanted if found.get(name, ("", None))[1] is None]:
            raise BadRecord(f'it is a tombstone whose Kafka key has no "{lacking[0]}"')
        return dict(self._cell(*found[name]) for name in self._wanted)

    def agrees(self, message: Message, row: Mapping[str, Any]) -> bool:
        """Whether a record's Kafka key is its row's key."""
        own = {self._id(name): value for name, value in row.items()}
        try:
            cells = self.of(message).items()
            values = ((own.get(self._id(name)), value) for name, (value, _) in cells)
            return all(ours in (None, theirs) for ours, theirs in values)
        except BadRecord:
            return True  # That says nothing of the next key.

    def _id(self, name: str) -> str:
        return folded(self._spellings.get(folded(name), name))

    def _remember(self, types: Iterable[tuple[str, pl.DataType]]) -> None:
        for name, dtype in types:
            _, known = self._types.get(self._id(name), (name, dtype))
            self._types[self._id(name)] = name, widened(known, dtype) or dtype

    def _cell(self, name: str, value: Any) -> tuple[str, tuple[Any, str]]:
        name, dtype = self._types.get(self._id(name), (name, None))
        if dtype is not None and type(value) is USUAL.get(dtype):
            return name, (value, type_name(dtype))
        try:
            given = pl.Series([str(value) if isinstance(value, UUID) else value])
            dtype = dtype or given.dtype
            if given.dtype == pl.String and dtype == pl.Date:
                given = given.str.to_date("%Y-%m-%d")
            typed = given.cast(dtype)
            # A cast would cut 1.5 to 1, and read a number as a time.
            is_whole = given.dtype == pl.String or typed.cast(given.dtype).equals(given)
            if is_whole and dtype.is_temporal() == given.dtype.is_temporal():
                return name, (typed.item(), type_name(dtype))
        except (pl.exceptions.PolarsError, TypeError, ValueError, OverflowError):
            pass
        raise BadRecord(f'its Kafka key does not fit the type of "{name}"')

    def _decoded(self, message: Message) -> Any:
        """A key with no schema id is text, or a JSON object with or without Connect's envelope."""
        data, in_header = message.key(), header_of(message, "__key_schema_id")
        try:
            if in_header or is_confluent(data) or data[:2] in (framing.PLAIN, framing.ZLIB):
                definition, payload = self._writers.opened(data, in_header)
                if definition.id not in self._decoders:
                    with supported(self._dataset, "a key's schema"):
                        self._decoders[definition.id] = _decoder(definition)
                return self._decoders[definition.id](payload)
            if not data.startswith(b"{"):
                return _text_or_bytes(data)
            key = json.loads(data)
            return key["payload"] if key.keys() == {"schema", "payload"} else key
        except BadRecord as error:
            raise type(error)(f"in its Kafka key, {error}") from None
        except (ValueError, EOFError, LookupError, OverflowError, RecursionError):
            raise BadRecord("its Kafka key cannot be decoded") from None


def _text_or_bytes(data: bytes) -> str | bytes:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def _decoder(definition: Definition) -> Callable[[BytesIO], Any]:
    """Unlike a value, a key need not be a record."""
    if definition.format == "json_schema":
        return json.load
    if definition.format == "protobuf":
        return codec_of(parse(definition)).decoder(exact=True)
    schema = fastavro.parse_schema(json.loads(definition.text))

    def decode(payload: BytesIO) -> Any:
        key = fastavro.schemaless_reader(payload, schema, None)
        if payload.read():
            raise BadRecord("its payload goes on after the record's end")
        return key

    return decode
