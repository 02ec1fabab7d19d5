"""A Delta table's protocol: the features that dq can honour, and the one that it may add."""

from dq.core.errors import StorageError
from dq.lake.tables.delta.delta_log import Action

VECTORS, VECTORS_ENABLED = "deletionVectors", "delta.enableDeletionVectors"
PLAIN: Action = {"minReaderVersion": 1, "minWriterVersion": 2}
# From these versions on, a protocol lists its features.
LISTING: Action = {"minReaderVersion": 3, "minWriterVersion": 7}
# The older writer versions, by the features that came with each.
IMPLIED = {
    "appendOnly": 2,
    "invariants": 2,
    "checkConstraints": 3,
    "changeDataFeed": 4,
    "generatedColumns": 4,
    "columnMapping": 5,
    "identityColumns": 6,
}
HONOURED = {name for name, version in IMPLIED.items() if version <= 4} | {
    VECTORS,
    "timestampNtz",
    "vacuumProtocolCheck",
}


def of_readers(protocol: Action) -> set[str]:
    if protocol["minReaderVersion"] == 2:
        return {"columnMapping"}
    return set(protocol.get("readerFeatures") or ())


def of_writers(protocol: Action) -> set[str]:
    if (version := protocol["minWriterVersion"]) >= LISTING["minWriterVersion"]:
        return set(protocol.get("writerFeatures") or ())
    return {name for name, since in IMPLIED.items() if since <= version}


def require_honoured(url: str, protocol: Action, to_write: bool) -> None:
    unknown = {f"{name} {protocol[name]}" for name in LISTING if protocol[name] > LISTING[name]}
    to_read = unknown | of_readers(protocol) - HONOURED
    names = to_read | of_writers(protocol) - HONOURED
    if to_read or (names and to_write):
        raise StorageError(
            f"{url}: another writer turned on a table feature that dq cannot write beside: "
            f"{', '.join(sorted(names))}; drop the feature"
        )


def with_vectors(protocol: Action) -> Action:
    return _listing(of_readers(protocol) | {VECTORS}, of_writers(protocol) | {VECTORS})


def without_vectors(protocol: Action) -> Action:
    """The lowest that has all of its other features."""
    readers, writers = of_readers(protocol) - {VECTORS}, of_writers(protocol) - {VECTORS}
    if readers:
        return _listing(readers, writers)
    return PLAIN | {"minWriterVersion": max((IMPLIED[name] for name in writers), default=2)}


def _listing(readers: set[str], writers: set[str]) -> Action:
    return LISTING | {"readerFeatures": sorted(readers), "writerFeatures": sorted(writers)}
