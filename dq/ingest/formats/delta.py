"""A Delta table, at the version that it has when it is opened."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

import polars as pl
from deltalake import DeltaTable

from dq import storage
from dq.core.errors import DqError, StorageError, UnreadableFile
from dq.core.refusals import refusal
from dq.ingest import limits
from dq.ingest.files.folder_columns import Partitions, check_partitions, passes, with_constants
from dq.ingest.formats.delta_features import RenamedPiece, without_deleted
from dq.ingest.formats.frames import in_batches
from dq.ingest.options import ReadOptions
from dq.ingest.parquet import foreign, parquet_reader
from dq.ingest.parquet.omissions import unreadable
from dq.ingest.raw import Piece, RawTable, Records, Wanted, changed
from dq.ingest.values.render import rendered
from dq.storage import FileInfo
from dq.storage.deletion_vector import Vector
from dq.storage.delta_uri import delta_uri, located

# Under these, a table's Parquet files can be read one piece at a time.
PLAIN_FEATURES = {
    "timestampNtz",
    "columnMapping",
    "deletionVectors",
    "v2Checkpoint",
    "vacuumProtocolCheck",
}


@contextmanager
def _opened(url: str, version: int | None = None) -> Iterator[DeltaTable]:
    try:
        yield DeltaTable(delta_uri(url), version, storage.at(url).client_options() or None)
    except DqError:
        raise
    except Exception as error:  # deltalake raises bare exceptions too.
        if refused := refusal(error, url):
            raise StorageError(refused) from None
        raise UnreadableFile(f"{url}: it cannot be read as a Delta table", str(error)) from None


@dataclass(frozen=True)
class DeltaPiece:
    """Read by deltalake, and held whole, for tables with other features."""

    url: str
    version: int
    predicate: str | None
    load: float = math.inf

    def read(self, wanted: Wanted) -> Iterator[Records]:
        with _opened(self.url, self.version) as table:
            # Its order of rows may differ from scan to scan, and ours may not.
            frame = pl.DataFrame(table.scan(predicate=self.predicate))
            frame = frame[frame.hash_rows().arg_sort()]
        return in_batches([frame], wanted, frame.width)


@dataclass(frozen=True)
class ForeignPiece:
    """Its writer stored the table's columns under other spellings or types."""

    file: FileInfo
    types: Mapping[str, pl.DataType]
    load: float

    def read(self, wanted: Wanted) -> Iterator[Records]:
        path, width = storage.at(self.file.url).local_copy(self.file), len(self.types)
        try:
            rows = foreign.scan(path, self.types)
            frames = rows.collect_batches(chunk_size=limits.batch_rows(width))
            yield from in_batches(frames, wanted, width)
        except parquet_reader.FAULTS as error:
            raise unreadable(self.file, str(error)) from None


def open_delta(url: str, partitions: Partitions) -> RawTable:
    url = url if storage.is_remote(url) else os.path.abspath(url)
    with _opened(url) as table:
        schema = pl.Schema(table.schema().to_arrow())
        metadata, protocol = table.metadata(), table.protocol()
        check_partitions(url, partitions, metadata.partition_columns)
        actions = pl.DataFrame(table.get_add_actions(flatten=True)).sort("path")
        mapping = metadata.configuration.get("delta.columnMapping.mode", "none")
        features = set(protocol.reader_features or ())
        names = _logical_names(table) if mapping == "name" else None
        is_plain = (mapping == "none" or names is not None) and features <= PLAIN_FEATURES
        version = table.version()
    values = [
        actions[f"partition.{name}"].alias(name)
        for name in metadata.partition_columns
        if actions.height
    ]
    spelled = {column.name: rendered(column).to_list() for column in values}
    kept = [
        number
        for number in range(actions.height)
        if passes({name: found[number] for name, found in spelled.items()}, partitions)
    ]
    if kept and not is_plain:
        predicate = _predicate({name: {spelled[name][n] for n in kept} for name in partitions})
        return RawTable(url, schema, [DeltaPiece(url, version, predicate)])
    pieces: list[Piece] = []
    logical = names or {name: name for name in schema}
    stored = {own: schema[n] for own, n in logical.items() if n not in metadata.partition_columns}
    for number in kept:
        action = actions.row(number, named=True)
        constants = [column.slice(number, 1) for column in values]
        own = _pieces_of(url, action, stored)
        if names:
            own = [RenamedPiece(piece, names) for piece in own]
        if action.get("deletion_vector.storageType"):
            descriptor = {name.removeprefix("deletion_vector."): v for name, v in action.items()}
            own = changed(own, partial(without_deleted, Vector.described(url, descriptor)))
        pieces += with_constants(own, constants)
    return RawTable(url, schema, pieces)


def _logical_names(table: DeltaTable) -> dict[str, str] | None:
    """By the names in the files. None if nested fields would need renaming too."""
    fields = table.schema().fields
    if any('"struct"' in field.type.to_json() for field in fields):
        return None
    return {field.metadata["delta.columnMapping.physicalName"]: field.name for field in fields}


def _pieces_of(url: str, action: dict, types: Mapping[str, pl.DataType]) -> Sequence[Piece]:
    modified = datetime.fromtimestamp(action["modification_time"] / 1000, UTC)
    file = FileInfo(located(url, action["path"]), action["size_bytes"], modified, "")
    table = parquet_reader.open_table(file, ReadOptions())
    if all(types.get(name) == dtype for name, dtype in table.schema.items()):
        return table.pieces
    return [ForeignPiece(file, types, sum(piece.load for piece in table.pieces))]


def _predicate(allowed: dict[str, set[str]]) -> str | None:
    def quoted(text: str, mark: str) -> str:
        return mark + text.replace(mark, mark * 2) + mark

    names = (quoted(name, '"') for name in allowed)
    lists = (", ".join(quoted(value, "'") for value in sorted(each)) for each in allowed.values())
    return " AND ".join(map("{} IN ({})".format, names, lists)) or None
