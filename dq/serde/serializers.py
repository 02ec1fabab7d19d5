"""What producers and consumers call. Both may be shared by threads."""

import os
import threading
from io import BytesIO
from typing import Any, Literal

from dq.config import load
from dq.core.errors import ConfigError
from dq.lake import Lake
from dq.schema.definitions import parse, read_definition
from dq.serde import framing
from dq.serde.codec import Decode, codec_of
from dq.serde.errors import BadRecord, IncompatibleSchema
from dq.serde.framing import HEADER_BYTES
from dq.serde.registration import judge_of_definition, registered

Place = str | os.PathLike[str]


class Serializer:
    """Turns dictionaries into records of one definition: an .avsc, .json or .proto file.

    The definition must be a version of the dataset. With `register`, it becomes one if the
    dataset's mode allows that, and raises IncompatibleSchema if not.
    """

    def __init__(
        self,
        dataset: str,
        definition: Place,
        *,
        config: Place = "dq.yaml",
        register: bool = False,
        compression: Literal["zlib"] | None = None,
    ) -> None:
        if compression not in ("zlib", None):
            raise ConfigError('compression must be "zlib" or None')
        lake, path = Lake(load(config).dataset(dataset)), os.fspath(definition)
        parsed = read_definition(path)
        self.id = parsed.definition.id
        if known := lake.registry().definitions().get(self.id):
            self.version = known[0]
        elif register:
            judge = judge_of_definition(lake.dataset, parsed, path, for_stream=True)
            verdict, _ = registered(lake, judge, lake.dataset.schema_settings.compatibility)
            if verdict.violation:
                raise IncompatibleSchema(f"{path}: {verdict.violation}")
            self.version = verdict.version
        else:
            fix = f"pass register=True, or run `dq schema register {dataset} {path}`"
            raise ConfigError(f"{path}: it is no version of {dataset}; {fix}")
        encode = codec_of(parsed).encoder()
        self._encode = (lambda r: framing.compressed(encode(r))) if compression else encode

    def __call__(self, record: Any, context: object = None) -> bytes | None:
        """None stays None, which Kafka takes for a tombstone. `context` is confluent-kafka's."""
        return None if record is None else self._encode(record)


class Deserializer:
    """Turns records of any of the dataset's versions into dictionaries, as they were written."""

    def __init__(self, dataset: str, *, config: Place = "dq.yaml") -> None:
        self._lake, self._lock = Lake(load(config).dataset(dataset)), threading.Lock()
        self._definitions = self._lake.registry().definitions()
        self._by_header: dict[bytes, Decode] = {}

    def __call__(self, data: bytes | None, context: object = None) -> dict[str, Any] | None:
        if data is None:
            return None
        payload = BytesIO(data)
        if decode := self._by_header.get(payload.read(HEADER_BYTES)):
            return decode(payload)
        header, payload = framing.opened(bytes(data))
        return (self._by_header.get(header) or self._learn(header))(payload)

    def _learn(self, header: bytes) -> Decode:
        with self._lock:
            if (identity := framing.id_in(header)) not in self._definitions:
                self._lake.curated.refresh()
                self._definitions = self._lake.registry().definitions()
            if identity not in self._definitions:
                # In garbage, the bytes where an id should be can be a value.
                cause = f"its schema id is that of no version of {self._lake.dataset.name}"
                raise BadRecord(cause, detail=str(identity))
            decode = codec_of(parse(self._definitions[identity][1])).decoder()
            return self._by_header.setdefault(header, decode)
