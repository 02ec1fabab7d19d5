"""Finds the records of a snapshot that were repaired or discarded in an earlier one."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from dq.core.source import Batch, Shard, Source, settled
from dq.ingest import as_text
from dq.ingest.name_matching import as_on_their_date
from dq.ingest.options import ReadOptions, folded
from dq.ingest.values.render import rendered
from dq.lake.ledger.lasting import Identity, Lasting, identity
from dq.lake.ledger.repairs import Correction, Corrections
from dq.pipeline.raw.reader import DateReader
from dq.storage import FileInfo

Match = tuple[str, int, Identity]  # A file's URL, a record's number, and what it is.
Probe = tuple[str, list[str | None]]  # A column, and the values that the sought records have there.


def with_carried(reader: DateReader, files: Sequence[FileInfo], made: Corrections) -> DateReader:
    """A record's own correction comes first."""
    if not any(made.values()):
        return reader
    lake, registry, types = reader.lake, reader.contract.registry, reader.contract.raw_types()
    made = {at: _renamed(own, lake.read_options(at, registry, types)) for at, own in made.items()}
    lasting = Lasting.of(made, lake.dataset.read_options(registry, (), types).spellings())

    def search(raw: Source) -> list[Match]:
        work = partial(_matches, lasting, _probe(lasting, raw.schema))
        return [match for found in reader.executor.map(work, raw.shards) for match in found]

    own = {(each.file, each.row) for each in reader.corrections}
    relative, copies, carried = reader.lake.dataset.project.relative, Counter[Identity](), []
    matches = settled(reader.open(files), search, reader.executor.call)
    for url, row, record in sorted(matches, key=lambda match: match[:2]):
        if (name := relative(url), row) not in own:
            found = lasting.correction_of(record, copies[record])
            carried.append(found.model_copy(update={"file": name, "row": row, "sha256": ""}))
            copies[record] += 1
    return replace(reader, corrections=[*reader.corrections, *carried])


def _renamed(corrections: list[Correction], options: ReadOptions) -> list[Correction]:
    """Their names mean what they do in their own files, though another column may have one now."""
    spellings = options.spellings()

    def moved(cells: Mapping[str, str | None] | None) -> dict[str, str | None]:
        ours = as_on_their_date({n: spellings.get(folded(n), n) for n in cells or ()}, options)
        return {ours[name]: text for name, text in (cells or {}).items()}

    return [
        each.model_copy(update={"values": moved(each.values), "original": moved(each.original)})
        for each in corrections
    ]


def _probe(lasting: Lasting, names: Collection[str]) -> Probe | None:
    """The column that tells the sought records apart best, so that few rows are compared whole."""
    records = [dict(each) for each in lasting.latest if not isinstance(each, str)]
    ours = {name: folded(lasting.spellings.get(folded(name), name)) for name in names}
    values = {name: {record.get(today) for record in records} for name, today in ours.items()}
    best = max(values, key=lambda name: (len(values[name]), None not in values[name]), default=None)
    return (best, list(values[best])) if records and best is not None else None


def _matches(lasting: Lasting, probe: Probe | None, shard: Shard) -> list[Match]:
    return [
        (batch.file, row, record)
        for batch in shard.read()
        for row, record in _candidates(batch, probe, lasting.spellings)
        if record in lasting.latest
    ]


def _candidates(
    batch: Batch, probe: Probe | None, spellings: Mapping[str, str]
) -> Iterator[tuple[int, Identity]]:
    if batch.rejects is not None:
        yield from batch.rejects.select("position", "text").iter_rows()
    if probe:
        name, values = probe
        text = rendered(batch.text.get(name, batch.rows[name]).alias("text"))
        near = text.is_in(pl.Series(values, dtype=pl.String).implode(), nulls_equal=True)
        rows = as_text(batch, near).iter_rows(named=True)
        records = (identity(row, spellings) for row in rows)
        yield from zip(batch.numbered().filter(near), records, strict=True)
