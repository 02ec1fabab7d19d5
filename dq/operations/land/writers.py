"""The definition that a key or a value was written with, found by the id that it carries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any
from uuid import UUID

from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.operations.land.registries import SchemaRegistry
from dq.schema.definitions.linking import Registered, linked
from dq.schema.definitions.shapes import Unsupported
from dq.schema.model import Definition, Registry
from dq.serde import BadRecord, framing

# Confluent's frame is a byte that says how long the id is, the id, and the payload.
CONFLUENT_BYTES = {b"\x00": 5, b"\x01": 17}
WHOSE = "check that it is the registry which the producers use"


class UnknownId(BadRecord):
    """Nothing is wrong with the record, for all that is known."""


@dataclass
class ProtoMessages:
    """The definitions that share a Protobuf file's id."""

    find: Callable[[Any], Definition | None]
    found: dict[Any, Definition | None] = field(default_factory=dict)

    def at(self, index: Any) -> Definition:
        if index not in self.found:
            self.found[index] = self.find(index)
        if not (definition := self.found[index]):
            raise BadRecord("its message index is not that of its definition")
        return definition


class Writers:
    def __init__(self, dataset: Dataset, own: Registry, registry: SchemaRegistry | None) -> None:
        assert dataset.stream
        self._dataset, self._own, self._registry = dataset, own.definitions(), registry
        settings = dataset.stream.registry
        self._kind = settings and ("glue" if settings.glue else "confluent")
        self._by_frame: dict[bytes, Definition | ProtoMessages | str] = {}

    def opened(self, data: bytes, in_header: bytes | None) -> tuple[Definition, BytesIO]:
        """With the bare payload. Confluent's id may stand in a Kafka header instead."""
        if in_header is None and not is_confluent(data):
            frame, payload = framing.opened(data)
            writer = self._writer(frame)
            is_whole = isinstance(writer, Definition)
            return writer if is_whole else writer.at(_varint(payload)), payload
        framed = data if in_header is None else in_header
        if len(framed) < (size := CONFLUENT_BYTES.get(framed[:1], len(framed) + 1)):
            raise BadRecord("its Kafka header does not hold a schema id")
        if isinstance(writer := self._writer(framed[:size]), ProtoMessages):
            path, size = _message_path(framed)
            writer = writer.at(path)
        return writer, BytesIO(data[size:] if in_header is None else data)

    def _writer(self, frame: bytes) -> Any:
        if frame not in self._by_frame:
            self._by_frame[frame] = self._looked_up(frame)
        if isinstance(writer := self._by_frame[frame], str):
            raise UnknownId(writer)
        return writer

    def _looked_up(self, frame: bytes) -> Definition | ProtoMessages | str:
        """Text says why the id is unknown."""
        kind = "glue" if frame[:2] == framing.PLAIN else "confluent"
        identity = UUID(bytes=frame[-16:]) if len(frame) > 5 else int.from_bytes(frame)
        if kind == "glue" and isinstance(identity, UUID) and identity in self._own:
            return _own(self._own[identity][1])
        # In garbage, the bytes where an id should be can be a value.
        is_likely = identity < 2**24 if isinstance(identity, int) else identity.version
        named = f"schema id {identity}" if is_likely else "schema id"
        if self._registry and self._kind == kind:
            with supported(self._dataset, named):
                if schema := self._registry.schema(identity):
                    return _foreign(schema, kind)
            return f"its {named} is not in the registry; {WHOSE}"
        if kind == "confluent":
            return "it is in Confluent's format; set `registry: {confluent: URL}` under stream"
        name = self._dataset.name
        return (
            f"its {named} is that of no version of {name}; set `registry: {{glue: NAME}}` under "
            f"stream, or register the producers' definition with `dq schema register {name} FILE`"
        )


def is_confluent(data: bytes) -> bool:
    return data[:1] == b"\x00" and len(data) >= 5


@contextmanager
def supported(dataset: Dataset, named: str) -> Iterator[None]:
    try:
        yield
    except (Unsupported, RecursionError) as error:
        cause = error if isinstance(error, Unsupported) else "it refers to itself"
        raise ConfigError(
            f"{dataset.place_of('stream', 'registry')}: dq cannot land records of {named}: "
            f"{cause}. They stay in the topic"
        ) from None


def _own(definition: Definition) -> Definition | ProtoMessages:
    if definition.format != "protobuf":
        return definition
    from dq.schema.definitions.protobuf import Protobuf, index_of

    return ProtoMessages({index_of(Protobuf(definition).native): definition}.get)


def _foreign(schema: Registered, kind: str) -> Definition | ProtoMessages:
    if schema.format != "protobuf":
        return linked(schema)
    from dq.schema.definitions.descriptors import ProtoFile

    file = ProtoFile(schema)
    return ProtoMessages(file.at_index if kind == "glue" else file.at_path)


def _varint(payload: BytesIO) -> int:
    number = 0
    for shift in range(0, 35, 7):
        if not (byte := payload.read(1)):
            break
        number |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return number
    raise BadRecord("its message index is cut off")


def _message_path(framed: bytes) -> tuple[tuple[int, ...], int]:
    """With the length of the frame that it ends."""
    from confluent_kafka.schema_registry.serde import SchemaId
    from confluent_kafka.serialization import SerializationError

    try:
        rest = (identity := SchemaId("PROTOBUF")).from_bytes(BytesIO(framed))
    except (EOFError, SerializationError):
        raise BadRecord("its message index is cut off") from None
    return tuple(identity.message_indexes or ()), rest.tell()
