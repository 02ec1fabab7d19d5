"""The actions of a commit. dq writes them itself, since deltalake's cannot carry a vector."""

import json
import time
import uuid
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from deltalake import DeltaTable, Schema

from dq import storage
from dq.lake.tables.delta.actions import statistics
from dq.lake.tables.delta.delta_log import Action
from dq.lake.tables.table import DataFile

# A marker's `lastUpdated`. Under delta.setTransactionRetentionDuration, engines drop those with
# an old one or none, and dq needs them for as long as the table lasts.
FOR_GOOD = int(datetime(9999, 1, 1, tzinfo=UTC).timestamp()) * 1000


def commit_info(operation: str, **parameters: str) -> Action:
    info = {"timestamp": _now(), "operation": operation, "operationParameters": parameters}
    return {"commitInfo": info | {"engineInfo": "dq-gate", "txnId": str(uuid.uuid4())}}


def marker(name: str, number: int) -> Action:
    return {"txn": {"appId": name, "version": number, "lastUpdated": FOR_GOOD}}


def new_metadata(schema: Schema, partition_column: str) -> Action:
    return {
        "id": str(uuid.uuid4()),
        "format": {"provider": "parquet", "options": {}},
        "schemaString": schema.to_json(),
        "partitionColumns": [partition_column],
        "configuration": {},
        "createdTime": _now(),
    }


def metadata(table: DeltaTable, schema: Schema, settings: Mapping[str, str | None]) -> Action:
    """The table's own, with this schema and these settings. None takes a setting out."""
    old = table.metadata()
    kept = {"id": old.id, "name": old.name, "description": old.description}
    kept |= {"createdTime": old.created_time}
    kept |= {"configuration": _given({**old.configuration, **settings})}
    return {"metaData": new_metadata(schema, *old.partition_columns) | _given(kept)}


def moved_in(url: str, file: DataFile, partition_column: str, changes_rows: bool) -> Action:
    """Copies a staged file into the table."""
    path, store = f"{partition_column}={file.date}/{file.fresh_name()}", storage.at(url)
    if storage.is_remote(url) and not storage.is_remote(file.url):
        store.put(file.url, storage.join(url, path))
    else:
        store.copy(file.url, storage.join(url, path))
    place = {"path": quote(path, "/="), "partitionValues": {partition_column: file.date}}
    return added(url, file, place | {"size": file.size}, statistics(file), changes_rows)


def added(url: str, file: DataFile, place: Action, stats: str, changes_rows: bool) -> Action:
    """Writes the file's vector into the table, if it has one."""
    action = place | {"modificationTime": _now(), "dataChange": changes_rows, "stats": stats}
    if file.vector:
        # A bound with a fraction is left out, since a decimal's would not come through exactly.
        known = json.loads(stats, object_hook=_given, parse_float=_none, parse_constant=_none)
        wide = known | {"numRecords": file.rows + file.vector.rows, "tightBounds": False}
        action |= {"deletionVector": file.vector.written_to(url), "stats": json.dumps(wide)}
    return {"add": action}


def place_of(listed: Mapping[str, Any]) -> Action:
    """Of a file as deltalake lists it. Readers match paths as text, so its spelling is kept."""
    names = {"path": "path", "partitionValues": "partition", "size": "size_bytes"}
    return {name: listed[own] for name, own in names.items()}


def removed(listed: Mapping[str, Any], changes_rows: bool) -> Action:
    """Readers know a file by its path and its vector together."""
    action = place_of(listed) | {"deletionTimestamp": _now(), "dataChange": changes_rows}
    if (vector := _given(listed.get("deletion_vector") or {})).get("storageType"):
        action["deletionVector"] = vector
    return {"remove": action | {"extendedFileMetadata": True}}


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _none(_: str) -> None:
    return None


def _now() -> int:
    return time.time_ns() // 1_000_000
