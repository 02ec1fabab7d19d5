"""Parsed records on disk, so that text is parsed once however often its rows are read."""

import mmap
import os
import shutil
import tempfile
import threading
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import IO, Any

import polars as pl

from dq.ingest import limits
from dq.ingest.raw import VALUE, ParsedPiece, Piece, Records, Wanted, frame_of
from dq.ingest.values import numbers
from dq.ingest.values.notation import Notation

FEWEST_COMPACTED = 5000  # For fewer values, the calls cost more than the space.
SLOW_TO_CLOSE = 64 * limits.MIB  # Freeing its pages then takes long enough to be worth a thread.


class Spool:
    """A temporary file with no name: it goes with its last reader, or with the process."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None
        self._most = limits.MAX_SPOOL_BYTES

    def __del__(self) -> None:
        if self._file and self._file.tell() < SLOW_TO_CLOSE:
            self._file.close()
        elif self._file:
            with suppress(RuntimeError):  # The process is ending.
                threading.Thread(target=self._file.close).start()

    def put(self, columns: Mapping[str, pl.Series]) -> "SpooledColumns":
        """Raises OSError once it has taken its share of the disk."""
        import pyarrow as pa

        if not columns:
            return SpooledColumns(self, 0, 0, [])
        frame = frame_of([values.alias(str(n)) for n, values in enumerate(columns.values())], 0)
        # Each chunk of each column costs a call to hand over, here and on every read.
        table = frame.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        with self._lock:
            if not self._file:
                self._most = min(self._most, shutil.disk_usage(tempfile.gettempdir()).free // 4)
                self._file = tempfile.TemporaryFile(buffering=0, prefix="dq-")  # noqa: SIM115
            start = self._file.seek(0, 2)
            start = self._file.seek(start + -start % mmap.ALLOCATIONGRANULARITY)
            if start >= self._most:
                raise OSError("the spool is full")
            # Through Python's file, each of its many buffers would wait for the GIL.
            sink = pa.OSFile(os.dup(self._file.fileno()), "wb")
            with sink, pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            return SpooledColumns(self, start, self._file.tell() - start, list(columns))

    def mapped(self, start: int, size: int) -> mmap.mmap:
        assert self._file
        return mmap.mmap(self._file.fileno(), size, offset=start, access=mmap.ACCESS_READ)


@dataclass(frozen=True)
class SpooledColumns:
    """Columns of one length, in Arrow's format."""

    spool: Spool
    start: int
    size: int
    names: Sequence[str]

    def read(self, wanted: Container[str] | None = None) -> dict[str, pl.Series]:
        """Nothing is copied, which is why it is not Polars that reads them."""
        import pyarrow as pa

        chosen = [n for n, name in enumerate(self.names) if wanted is None or name in wanted]
        if not chosen:
            return {}
        content = pa.py_buffer(self.spool.mapped(self.start, self.size))
        stream = pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(included_fields=chosen))
        frame = pl.from_arrow(stream.read_all(), rechunk=False)
        assert isinstance(frame, pl.DataFrame)
        return {self.names[n]: values.alias(VALUE) for n, values in zip(chosen, frame, strict=True)}


@dataclass(frozen=True)
class SpooledPiece:
    """`Records`, field by field."""

    load: float
    origin: Piece | None  # Gives the same records anywhere, if some piece can.
    rest: Records  # With its height, and what takes no space.
    frame: SpooledColumns
    bare: SpooledColumns
    others: SpooledColumns
    rejects: SpooledColumns

    @classmethod
    def of(cls, records: Records, spool: Spool, origin: Piece | None) -> "SpooledPiece":
        others = {"positions": records.positions, "lines": records.lines}
        large = {name: each for name, each in others.items() if isinstance(each, pl.Series)}
        frame = {values.name: _compact(values) for values in records.frame}
        rejects = {} if records.rejects is None else records.rejects.to_dict()
        first = 0 if "positions" in large else records.positions
        rest = Records(frame_of([], records.frame.height), first, respelled=records.respelled)
        return cls(
            records.load, origin, rest, *map(spool.put, (frame, records.bare, large, rejects))
        )

    def read(self, wanted: Wanted) -> Iterator[Records]:
        rejects, columns = self.rejects.read(), self.frame.read(wanted)
        others: dict[str, Any] = {n: each.alias(n) for n, each in self.others.read().items()}
        yield replace(
            self.rest.with_columns(values.alias(name) for name, values in columns.items()),
            bare=self.bare.read(wanted),
            rejects=pl.DataFrame(rejects) if rejects else None,
            **others,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine cannot see the spool."""
        if self.origin:
            return _same, (self.origin,)
        [records] = self.read(dict.fromkeys(self.frame.names))
        return ParsedPiece, (records, self.load)


def _compact(values: pl.Series) -> pl.Series:
    """Whole numbers have one spelling, so they need not be kept as text."""
    text = values.alias(VALUE)
    if text.dtype != pl.String or len(text) < FEWEST_COMPACTED or not (text[0] or "").isdigit():
        return values
    whole = numbers.read_plain(text, pl.Int64(), Notation())
    return whole if whole.null_count() == text.null_count() else values


def _same(piece: Piece) -> Piece:
    return piece


@dataclass(frozen=True)
class Buffering:
    """Where one file's records may be kept once they are parsed."""

    memory: int = 0  # Bytes of text.
    spool: Spool | None = None
    once: bool = False  # They are to be read once, so a large file is not parsed until then.
    staged: bool = False  # Too few other files are read beside it to keep the cores busy.
