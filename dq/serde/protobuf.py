"""Protobuf records. Glue puts the message's index before the message, as a varint."""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from functools import partial
from io import BytesIO
from typing import Any

from google.protobuf import json_format, message_factory
from google.protobuf.message import Message

from dq.schema.definitions.protobuf import WELL_KNOWN, Protobuf, index_of, is_wrapper
from dq.serde.codec import Decode, Encode, misfit
from dq.serde.errors import BadRecord

Convert = Callable[[Any], Any]
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class ProtobufCodec:
    def __init__(self, parsed: Protobuf, header: bytes) -> None:
        self._descriptor, self._header = parsed.native, header
        self._class = message_factory.GetMessageClass(parsed.native)
        self._index = _varint(index_of(parsed.native))

    def encoder(self) -> Encode:
        """It takes a dict, or a message of a generated class."""
        prefix, kind, prepare = self._header + self._index, self._class, _preparer(self._descriptor)
        build: Any = (lambda **record: kind(**prepare(record))) if prepare else kind
        takers = dict.fromkeys(self._descriptor.fields_by_name, lambda record: build(**record))
        generated: set[type] = set()  # The classes that are known to match the definition.

        def encode(record: Any) -> bytes:
            try:
                message = record if type(record) in generated else build(**record)
                return prefix + message.SerializeToString()
            except Exception as error:  # protobuf has no common class for its errors.
                if not isinstance(record, Message):
                    raise misfit(record, takers, error) from None
                if type(record) in generated:  # Only a missing field can be at fault.
                    raise misfit({}, takers, error) from None
            if not _is_same(self._descriptor, record.DESCRIPTOR):
                raise BadRecord("the record's class was generated from another definition")
            generated.add(type(record))
            return encode(record)

        return encode

    def decoder(self, exact: bool = False) -> Decode:
        index = b"" if exact else self._index
        parse, read = self._class.FromString, _reader(self._descriptor)

        def decode(payload: BytesIO) -> dict[str, Any]:
            if payload.read(len(index)) != index:
                raise BadRecord(f"its message index is not that of {self._descriptor.full_name}")
            try:
                message = parse(payload.read())
                whole = message.SerializeToString()  # Raises if a required field is missing.
                message.DiscardUnknownFields()
                if message.ByteSize() == len(whole):
                    return read(message)
            except Exception as error:
                cause = "its payload is not Protobuf of its definition"
                raise BadRecord(cause, str(error)) from None
            raise BadRecord("its payload has a field that its definition lacks")

        return decode


codec = ProtobufCodec


def _is_same(ours: Any, theirs: Any) -> bool:
    def layout(message: Any) -> dict[int, object]:
        return {f.number: (f.name, f.type, f.is_repeated) for f in message.fields}

    return layout(ours) == layout(theirs) and all(
        _is_same(field.message_type, theirs.fields_by_number[field.number].message_type)
        for field in ours.fields
        if field.message_type
    )


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _each(field: Any, of_single: Callable[[Any], Convert | None]) -> Convert | None:
    """A conversion of single values, made to fit a map or a repeated field."""
    convert = of_single(field.message_type.fields_by_name["value"] if _is_map(field) else field)
    if convert and _is_map(field):
        return lambda values: {key: convert(value) for key, value in values.items()}
    if convert and field.is_repeated:
        return lambda values: list(map(convert, values))
    return convert


def _reader(descriptor: Any) -> Convert:
    """The library's own dictionaries are JSON's, with longs and bytes as text and no zeros."""
    if known := READERS.get(descriptor.full_name):
        return known
    if is_wrapper(descriptor):
        return lambda message: message.value
    fields = [(f.name, f.has_presence, _field_reader(f)) for f in descriptor.fields]

    def read(message: Any) -> dict[str, Any]:
        return {
            name: convert(getattr(message, name)) if convert else getattr(message, name)
            for name, can_be_unset, convert in fields
            if not can_be_unset or message.HasField(name)
        }

    return read


def _field_reader(field: Any) -> Convert | None:
    def of_single(single: Any) -> Convert | None:
        if single.enum_type:
            names = {value.number: value.name for value in reversed(single.enum_type.values)}
            return lambda number: names.get(number, number)
        return single.message_type and _reader(single.message_type)

    plain = dict if _is_map(field) else list if field.is_repeated else None
    return _each(field, of_single) or plain


def _span(message: Any) -> timedelta:
    span = timedelta(seconds=message.seconds, microseconds=message.nanos // 1000)
    if not message.nanos % 1000:
        return span
    import pandas as pd  # Its times are Python's, with nanoseconds.

    return pd.Timedelta(message.seconds * 10**9 + message.nanos, "ns")


READERS: dict[str, Convert] = {
    "google.protobuf.Timestamp": lambda message: _span(message) + EPOCH,
    "google.protobuf.Duration": _span,
    "google.protobuf.Struct": json_format.MessageToDict,
    "google.protobuf.Value": json_format.MessageToDict,
    "google.type.Date": lambda message: date(message.year, message.month, message.day),
}


def _preparer(descriptor: Any) -> Convert | None:
    """Undoes `_reader` where a message's constructor does not. None if it always does."""
    if is_wrapper(descriptor):
        return lambda value: {"value": value}
    if descriptor.full_name in WELL_KNOWN:
        return partial(_well_known, message_factory.GetMessageClass(descriptor))
    found = {
        field.name: convert
        for field in descriptor.fields
        if (convert := _each(field, lambda f: f.message_type and _preparer(f.message_type)))
    }

    def prepare(record: Any) -> dict[str, Any]:
        given = (name for name in found if record.get(name) is not None)
        return record | {name: found[name](record[name]) for name in given}

    return prepare if found else None


def _well_known(kind: Any, value: Any) -> Any:
    if WELL_KNOWN[kind.DESCRIPTOR.full_name] == "null":
        return json_format.ParseDict(value, kind())
    if type(value) is date:
        return kind(year=value.year, month=value.month, day=value.day)
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        (message := kind()).FromNanoseconds(value.value)
        return message
    return value
