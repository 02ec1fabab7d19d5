"""The seam between a file's format and the tool whose changes it holds."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol, cast

from dq.ingest.changes import DELETE, OP, OWN, TRUNCATE
from dq.ingest.files.spool import Buffering
from dq.ingest.files.text import TextFile
from dq.ingest.options import ReadOptions
from dq.ingest.parquet import undecoded
from dq.ingest.raw import Piece, RawTable, Records, Wanted
from dq.storage import FileInfo


class Tool(Protocol):
    """A module of this package. `name` is the file's format."""

    def open_text(
        self, text: TextFile, name: str, options: ReadOptions, buffering: Buffering, first: int
    ) -> RawTable: ...

    def of_typed(
        self, table: RawTable, file: FileInfo, name: str, options: ReadOptions
    ) -> RawTable: ...


def open_text(
    text: TextFile, name: str, options: ReadOptions, buffering: Buffering, first: int
) -> RawTable:
    return _as_asked(_tool(options).open_text(text, name, options, buffering, first), options)


def of_typed(table: RawTable, file: FileInfo, name: str, options: ReadOptions) -> RawTable:
    if undecoded.BYTES in table.schema or not table.schema:
        return table
    return _as_asked(_tool(options).of_typed(table, file, name, options), options)


def _tool(options: ReadOptions) -> Tool:
    return cast(Tool, importlib.import_module(f"{__package__}.{options.changes}"))


def _as_asked(table: RawTable, options: ReadOptions) -> RawTable:
    """Where nothing is merged, as in `dq check`, there are only the rows that rules would see."""
    if options.for_lake:
        return table
    schema = {name: dtype for name, dtype in table.schema.items() if name not in OWN}
    return replace(table, schema=schema, pieces=[_Rows(piece) for piece in table.pieces])


@dataclass(frozen=True)
class _Rows:
    piece: Piece

    @property
    def load(self) -> float:
        return self.piece.load

    def read(self, wanted: Wanted) -> Iterator[Records]:
        for records in self.piece.read({**wanted, OP: None}):
            if OP in records.frame:
                rowless = records.frame[OP].is_in([DELETE, TRUNCATE]).fill_null(False)
                records = records.without(records.numbered().filter(rowless).to_list())
            yield records.narrowed(wanted)
