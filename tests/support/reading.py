"""Files written for a test, and everything that reading them gives."""

from dataclasses import dataclass, replace

import polars as pl

from dq import storage
from dq.core.source import Source, settled
from dq.ingest import ColumnSpec, CsvOptions, ReadOptions, as_text, limits, open_files
from dq.ingest.files import blocks


@dataclass
class Read:
    source: Source
    rows: pl.DataFrame
    text: pl.DataFrame
    positions: list
    misfits: list  # (position, column)
    rejects: list  # (position, text, reason)


def read(source):
    def whole(source):
        batches = [batch for shard in source.shards for batch in shard.read()]
        assert all(batch.rows.schema == source.schema for batch in batches)
        return Read(
            source,
            pl.concat([b.rows for b in batches] or [pl.DataFrame(schema=source.schema)]),
            pl.concat([as_text(b) for b in batches] or [pl.DataFrame()]),
            [position for b in batches for position in b.numbered()],
            sorted(
                (b.numbered()[index], column)
                for b in batches
                if b.misfits is not None
                for index, column, _ in b.misfits.iter_rows()
            ),
            [row for b in batches if b.rejects is not None for row in b.rejects.iter_rows()],
        )

    return settled(source, whole)


def options(
    columns=None, stored=None, for_lake=False, timezone="UTC", sheet=None, more=None, **csv
):
    """`more` holds other fields of `ReadOptions`."""
    specs = {n: ColumnSpec(s) if isinstance(s, str) else s for n, s in (columns or {}).items()}
    usual = ReadOptions(CsvOptions(**csv), specs, timezone, sheet, None, stored or {}, for_lake)
    return replace(usual, **(more or {}))


def write(folder, files):
    """`files` maps names to text, bytes or frames; text alone is one CSV file."""
    found = []
    for name, content in (files if isinstance(files, dict) else {"a.csv": files}).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pl.DataFrame):
            content.write_parquet(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        found.append(storage.at(str(path)).stat(str(path)))
    return found


def read_files(folder, files, corrections=None, **settings):
    found = write(folder, files)
    return read(open_files(found, options(**settings), corrections and {found[0].url: corrections}))


def as_if_large(monkeypatch, block_bytes=64):
    """Makes a few lines take the paths of a file with millions: many blocks, and a sample."""
    monkeypatch.setattr(limits, "BATCH_BYTES", block_bytes)
    monkeypatch.setattr(limits, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(blocks, "HELD_FILE_BYTES", 0)
    monkeypatch.setattr(limits, "PROOF_BYTES", 1)
    monkeypatch.setattr("dq.ingest.json.documents.BLOCK_BYTES", block_bytes)
