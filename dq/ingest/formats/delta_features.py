"""What a Delta table's log says about its Parquet files: deleted rows, and columns' names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from dq.ingest.raw import Piece, Records, Wanted, frame_of
from dq.storage.deletion_vector import Vector


def without_deleted(vector: Vector, records: Records) -> Records:
    positions = records.numbered()
    kept = ~(positions - 1).cast(pl.UInt32).is_in(vector.positions.implode())
    frame = frame_of([values.filter(kept) for values in records.frame], int(kept.sum()))
    return replace(records, frame=frame, positions=positions.filter(kept))


@dataclass(frozen=True)
class RenamedPiece:
    piece: Piece
    names: Mapping[str, str]  # By the names in the files.

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        physical = {own: wanted[name] for own, name in self.names.items() if name in wanted}
        for records in self.piece.read(physical):
            columns = [values.alias(self.names[values.name]) for values in records.frame]
            yield replace(records, frame=frame_of(columns, records.frame.height))
