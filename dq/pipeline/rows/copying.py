"""Stages a raw Parquet file by copying it, if all of its rows have passed as they are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dq import storage
from dq.core.batching import gathered
from dq.core.errors import NotReady
from dq.core.source import Source
from dq.ingest.limits import PIECE_BYTES, batch_rows
from dq.lake.shape import Shape
from dq.lake.tables.staging import SMALL_FILE, flat
from dq.lake.tables.table import DataFile
from dq.lake.tables.verbatim import Footer, JudgedPiece
from dq.pipeline.ingest import DateInputs
from dq.pipeline.raw.checksums import CHANGED
from dq.pipeline.rows.split import Split, Splitter

LARGEST_FILE = 256 * 2**20  # One changed key has its whole file written again.


def candidates(inputs: DateInputs, source: Source, shape: Shape) -> dict[str, Footer]:
    """Small files are better joined, and a repair or a conversion changes what a file says.

    A file's dictionaries and statistics can hold erased values that its rows lack.
    """
    nested = any(dtype.is_nested() for dtype in source.schema.values())
    gains_columns = shape.ranks_by_place or inputs.record.partition.unit != "day"
    if gains_columns or source.retyped or nested or inputs.basis.erasures:
        return {}
    if not shape.fits(source.schema):
        return {}
    locate = inputs.reader.lake.dataset.project.locate
    corrected = {locate(name) for name in {each.file for each in inputs.reader.corrections}}
    smallest = SMALL_FILE if len(inputs.files) > 1 else 0
    files = [f for f in inputs.files if smallest <= f.size <= LARGEST_FILE]
    types = dict(source.schema)
    return {f.url: Footer(f, types, shape.key) for f in files if f.url not in corrected}


def settle(
    split: Split, footers: Mapping[str, Footer], inputs: DateInputs, splitter: Splitter
) -> Split:
    """The rows that were put off are copied with their file, or else read again and written."""
    if not split.unwritten:
        return split
    by_file = defaultdict(list)
    for piece in split.unwritten:
        by_file[piece.url].append(piece)
    records = zip(inputs.files, inputs.checksums.result(), strict=True)
    sums = {file.url: record.sha256 for file, record in records}
    work = [(footers[url], sums[url], pieces) for url, pieces in by_file.items()]
    staged = flat(list(inputs.executor.map(lambda each: _staged(splitter, *each), work)))
    return replace(split, passed=[*split.passed, *staged], unwritten=())


def _staged(
    splitter: Splitter, footer: Footer, sha256: str, pieces: Sequence[JudgedPiece]
) -> list[DataFile]:
    staging, file = splitter.staging, footer.file
    if footer.is_covered_by(pieces):
        if not (copy := staging.copy(file, sha256, pieces, splitter.partition)):
            raise NotReady(CHANGED)
        return [copy]
    rows = storage.scan_parquet(storage.at(file.url).local_copy(file))
    runs = gathered(
        pieces,
        lambda piece: max(piece.rows / batch_rows(len(piece.nulls)), piece.size / PIECE_BYTES),
        1,
        lambda last, piece: last.start + last.rows == piece.start,
        overshoot=False,
    )
    parts = (rows.slice(run[0].start, sum(each.rows for each in run)) for run in runs)
    return flat([staging.write(part.collect(), splitter.partition) for part in parts])
