"""Schemas whose records would land, but then be gated wrongly. They stay in the topic."""

import re

from dq.config import Dataset
from dq.config.stream import TOMBSTONE, StreamSettings
from dq.ingest.options import folded
from dq.schema import streamed
from dq.schema.definitions.shapes import Parsed

# How Confluent's JSON Schema converter marks a value that is not what its JSON type says.
CODED = re.compile(r'"io\.debezium\.time\.|kafka\.connect\.data\.|"connect\.type":\s*"bytes"')


def unsuitable(dataset: Dataset, stream: StreamSettings, parsed: Parsed) -> str | None:
    """The cause and the fix."""
    definition, names = parsed.definition, [field.name for field in parsed.fields]
    deletes = stream.tombstones == "delete"
    added = [field.name for field in streamed.envelope(definition.format)] + [TOMBSTONE] * deletes
    if clash := next((name for name in names if folded(name) in added), None):
        return f'`dq land` adds a column "{clash}", which the records have too; have it renamed'
    if dataset.changes != "debezium":
        return None
    if (
        definition.format == "protobuf"
        or definition.format != "avro"
        and CODED.search(definition.text)
    ):
        name = "Protobuf" if definition.format == "protobuf" else "JSON Schema"
        return (
            f"Debezium's records as {name} are not supported, since that converter does not keep "
            "their types; give the connector an Avro converter, and a new topic"
        )
    # Otherwise a delete record comes before each tombstone, and has its place in the source's log.
    if deletes and "__op" in names and "__deleted" not in names:
        return (
            "a tombstone has no place in the source's log, so it cannot delete one of Debezium's "
            "rows; set the connector's delete.tombstone.handling.mode=rewrite"
        )
    return None
