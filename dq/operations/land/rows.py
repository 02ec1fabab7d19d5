"""Kafka's records as rows, each with the layout of the file that it belongs in."""

from collections.abc import Mapping
from contextlib import suppress
from io import BytesIO
from uuid import UUID
from zoneinfo import ZoneInfo

from dq.config import Dataset
from dq.config.stream import TOMBSTONE, StreamSettings
from dq.core.errors import ConfigError, DataFault
from dq.lake import Lake
from dq.operations.land.cells import NANOSECONDS, UNDEFINED_FIELDS, Converters
from dq.operations.land.kafka_keys import Cells, Keys
from dq.operations.land.layouts import (
    REFUSALS,
    UNDECODED,
    Layout,
    Row,
    envelope_of,
    undecoded_row,
    unfit,
)
from dq.operations.land.registries import SchemaRegistry
from dq.operations.land.suitability import unsuitable
from dq.operations.land.topic import Message, header_of
from dq.operations.land.writers import WHOSE, UnknownId, Writers, supported
from dq.schema import streamed
from dq.schema.definitions import parse
from dq.schema.definitions.shapes import Parsed
from dq.schema.model import Definition
from dq.serde import BadRecord
from dq.serde.codec import codec_of
from dq.serde.registration import judge_of_definition, registered

# Where parquet-avro keeps the writer's schema. Only that has Kafka Connect's names for types.
AVRO_SCHEMA = "parquet.avro.schema"
ORIGIN = "the topic's schema"


class VersionDecoder:
    def __init__(self, name: str, parsed: Parsed, zone: ZoneInfo, added: Mapping[str, str]) -> None:
        definition = parsed.definition
        self._decode, self._fields = codec_of(parsed).decoder(exact=True), parsed.fields
        self._converters = Converters(zone, from_json=definition.format == "json_schema")
        self._convert = self._converters.row(parsed.fields)
        types = {f.name: f.type for f in (*parsed.fields, *streamed.envelope(definition.format))}
        footer = {AVRO_SCHEMA: definition.text} if definition.format == "avro" else None
        # Nanoseconds reach only from 1677 to 2262, so they are used only where they are needed.
        self._usual, self._fine = (
            Layout.of(name + unit, {**types, **added}, unit or "us", footer) for unit in ("", "ns")
        )

    def row_of(self, payload: BytesIO) -> tuple[Layout, Row]:
        record, noticed = self._decode(payload), self._converters.noticed
        noticed.clear()
        try:
            row = self._convert(record)
        except REFUSALS:
            if not isinstance(record, dict):
                raise BadRecord("its payload is no record that the lake can hold") from None
            alone = {f.name: self._converters.record([f]) for f in self._fields}
            raise BadRecord(unfit(record, alone)) from None
        if UNDEFINED_FIELDS in noticed:
            row[streamed.WHOLE_RECORD] = payload.getvalue().decode()
        return self._fine if NANOSECONDS in noticed else self._usual, row


class Decoder:
    def __init__(
        self, dataset: Dataset, stream: StreamSettings, registry: SchemaRegistry | None
    ) -> None:
        self._dataset, self._stream, self._lake = dataset, stream, Lake(dataset)
        self._own = (own := self._lake.registry()).definitions()
        self._writers = Writers(dataset, own, registry)
        self._keys = Keys(dataset, self._writers, self._lake.raw_types())
        self._deletes = stream.tombstones == "delete" and not dataset.changes
        # Debezium sends a delete record before each tombstone. Elsewhere, one may mean a delete.
        self._tombstones = stream.tombstones or ("skip" if dataset.changes else "quarantine")
        self._marked = Layout.of("tombstones", streamed.ENVELOPE | {TOMBSTONE: "boolean"})
        for _, definition in list(self._own.values())[-1:] if self._deletes else ():
            self._keys.learn(parse(definition).fields)
        self._versions: dict[UUID, tuple[VersionDecoder, list[str]]] = {}
        # The registry's schemas that no record has fitted yet, each with the first that was tried.
        self._unproven: dict[UUID, Message | None] = {}
        self._extended: dict[object, Layout] = {}
        self._last_keyed: tuple[Message, Row] | None = None

    def row_of(self, message: Message) -> tuple[Layout, Row, int] | None:
        """With the size that the record has in memory, which compression hides.

        None for a tombstone that is left out.
        """
        value = message.value()
        size = len(value or b"") + len(message.key() or b"")
        try:
            if value is None:
                found = self._tombstone(message)
                return found and (*found, size)
            in_header = header_of(message, "__value_schema_id")
            definition, payload = self._writers.opened(value, in_header)
            decoder, lacking = self._versions.get(definition.id) or self._learn(definition)
            if is_new := definition.id in self._unproven:
                self._unproven[definition.id] = self._unproven[definition.id] or message
            layout, row = decoder.row_of(payload)
            if is_new:
                self._adopt(definition)
            if lacking:
                layout, row = self._with(layout, row, self._keys.beside(message, lacking))
        except BadRecord as error:
            self._require_known(message, error)
            return UNDECODED, undecoded_row(message, str(error)), size
        if self._deletes:
            row[TOMBSTONE] = False
            self._last_keyed = (message, row) if message.key() else self._last_keyed
        return layout, row | envelope_of(message), size + payload.tell()

    def require_proven(self) -> None:
        """Before a batch lands. Another registry than the producers' has other schemas for ids."""
        for message in self._unproven.values():
            self._stop(message, "no record of its schema id fits the registry's schema; " + WHOSE)

    def _tombstone(self, message: Message) -> tuple[Layout, Row] | None:
        if self._tombstones == "quarantine":
            raise BadRecord("it is a tombstone, with no value")
        if not self._deletes or not self._keys.has_met_columns:  # There is nothing to delete yet.
            return None
        if not self._keys.is_from_columns:
            raise BadRecord("it is a tombstone, and select makes the key of fields that it lacks")
        cells = self._keys.of(message)
        if self._last_keyed and not self._keys.agrees(*self._last_keyed):
            raise BadRecord(
                "it is a tombstone, but the Kafka key of the record before it is not that record's "
                "key; set `key: kafka_key`"
            )
        return self._with(self._marked, envelope_of(message) | {TOMBSTONE: True}, cells)

    def _with(self, layout: Layout, row: Row, cells: Cells) -> tuple[Layout, Row]:
        types = {name: type_ for name, (_, type_) in cells.items()}
        if (kind := (layout, *types.items())) not in self._extended:
            schema = layout.schema
            for field in Layout.of("", types).schema:
                schema = schema.append(field)
            self._extended[kind] = Layout(layout.name, schema)
        return self._extended[kind], row | {name: value for name, (value, _) in cells.items()}

    def _require_known(self, message: Message, error: BadRecord) -> None:
        if isinstance(error, UnknownId):
            self._stop(message, str(error))
        elif (message.value() or b"").startswith(b"{") and not (self._own or self._versions):
            self._stop(message, "it is plain JSON; have it written through a schema registry")

    def _stop(self, message: Message, cause: str) -> None:
        """Records that other settings would decode must stay in the topic."""
        if self._stream.unknown_ids == "quarantine":
            return
        raise ConfigError(
            f"{self._dataset.place_of('stream')}: stopped at partition {message.partition()}, "
            f'offset {message.offset()} of "{self._stream.topic}": {cause}. If the record is '
            "garbage, set `unknown_ids: quarantine` under stream"
        )

    def _learn(self, definition: Definition) -> tuple[VersionDecoder, list[str]]:
        """With the parts of the dataset's key that its records lack."""
        dataset, added = self._dataset, {TOMBSTONE: "boolean"} if self._deletes else {}
        with supported(dataset, ORIGIN):
            parsed = parse(definition)
        if problem := unsuitable(dataset, self._stream, parsed):
            raise ConfigError(f"{dataset.place_of('stream')}: {problem}")
        if not (known := self._own.get(definition.id)):
            self._unproven[definition.id] = None
        name = f"v{known[0]}" if known else definition.id.hex[:8]
        decoder = VersionDecoder(name, parsed, ZoneInfo(dataset.timezone), added)
        lacking = [] if dataset.changes else self._keys.learn(parsed.fields)
        return self._versions.setdefault(definition.id, (decoder, lacking))

    def _adopt(self, definition: Definition) -> None:
        """Makes it a version, so that the gate knows which fields are optional.

        If the dataset's mode refuses it, the records land even so, and the gate judges their
        files: raw keeps them, which the topic will not.
        """
        del self._unproven[definition.id]
        if self._dataset.changes:  # Curated has the columns of the rows within.
            return
        judge = judge_of_definition(self._dataset, parse(definition), ORIGIN, for_stream=True)
        with suppress(DataFault):
            registered(self._lake, judge, self._dataset.schema_settings.compatibility)
