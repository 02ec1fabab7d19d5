"""What a Delta table's log says about its Parquet files: deleted rows, and columns' names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from dq.ingest.raw import Piece, Records, Wanted, frame_of


@dataclass(frozen=True)
class WithoutDeleted:
    piece: Piece
    kept: pl.Series  # For each of the file's rows, up to the last that is deleted at least.

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        for records in self.piece.read(wanted):
            positions = records.numbered()
            kept = self.kept.slice(positions[0] - 1, len(positions))
            kept = kept.extend_constant(True, len(positions) - len(kept))
            frame = frame_of([values.filter(kept) for values in records.frame], int(kept.sum()))
            yield replace(records, frame=frame, positions=positions.filter(kept))


@dataclass(frozen=True)
class WithLogicalNames:
    slice: Piece  # Not `piece`, or it would be read with its neighbours under the logical names.
    names: Mapping[str, str]  # By the names in the files.

    @property
    def load(self) -> float:
        return self.slice.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        physical = {own: wanted[name] for own, name in self.names.items() if name in wanted}
        for records in self.slice.read(physical):
            columns = [values.alias(self.names[values.name]) for values in records.frame]
            yield replace(records, frame=frame_of(columns, records.frame.height))
