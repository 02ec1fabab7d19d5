"""The Parquet files in which `dq land` keeps the records that it could not decode."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from dq.ingest.raw import Piece, RawTable, Records, Wanted
from dq.ingest.values.render import rendered

BYTES, REASON = "_dq_undecoded_bytes", "_dq_undecoded_reason"


@dataclass(frozen=True)
class UndecodedPiece:
    """Each row is a reject, with its place in the topic beside it."""

    piece: Piece
    names: tuple[str, ...]

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        for records in self.piece.read(dict.fromkeys(self.names)):
            text = pl.DataFrame([rendered(values) for values in records.frame])
            rejects = text.rename({BYTES: "text", REASON: "reason"})
            yield Records(pl.DataFrame(), rejects=rejects.with_columns(position=records.numbered()))


def as_rejects(table: RawTable) -> RawTable:
    """Any other table comes back as it is."""
    if BYTES not in table.schema or REASON not in table.schema:
        return table
    pieces = [UndecodedPiece(piece, tuple(table.schema)) for piece in table.pieces]
    return replace(table, schema={}, pieces=pieces)
