"""Finds the erased records in raw files, before any type is inferred or any rule is run."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import repeat

import polars as pl

from dq.core.batching import gathered, stacked
from dq.core.errors import ConfigError, DqError
from dq.core.partition import Partition
from dq.core.source import Batch, Shard, Source, settled
from dq.ingest.options import folded
from dq.lake import Lake
from dq.lake.ledger import erasures
from dq.lake.ledger.erasures import Erasure
from dq.lake.ledger.repairs import Correction
from dq.lake.quarantine import RECORD
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.erasure.scrubbing import traces_in, traces_in_unparsed
from dq.pipeline.raw.discovery import files_by_partition
from dq.pipeline.raw.reader import DateReader
from dq.storage import FileInfo

Place = tuple[str, int]  # A file's URL, and a record's number.
Dates = Sequence[tuple[Partition, list[FileInfo]]]
BYTES_AT_ONCE = 8 * 2**20  # Small dates are opened together, since opening is most of their cost.


def without_erased(reader: DateReader, files: Sequence[FileInfo]) -> DateReader:
    """They are dropped like discards."""
    given = erasures.in_force(dataset := reader.lake.dataset)
    places = _found(reader, files, given, _dropped)
    for select in {tuple(each.select) for each in given} - {tuple(dataset.select)}:
        then, own = copy(reader.lake), [each for each in given if tuple(each.select) == select]
        then.dataset = dataset.model_copy(update={"select": list(select)})
        try:
            places |= _found(replace(reader, lake=then), files, own, _dropped)
        except ConfigError:  # The files have changed with the select, so today's has to tell.
            continue
    corrections = {(each.file, each.row): each for each in reader.corrections}
    for name, row in ((dataset.project.relative(url), row) for url, row in sorted(places)):
        corrections[name, row] = Correction(file=name, sha256="", row=row, values={}, erased=True)
    return replace(reader, corrections=list(corrections.values()))


def holding(lake: Lake, erasure: Erasure) -> Mapping[tuple[Partition, str], int | None]:
    """The raw files that people must scrub, with their records: None if it cannot be read."""
    registry, alike = lake.registry(), defaultdict(list)
    every_file = lake.dataset.model_copy(update={"files": "all"})
    for partition, files in files_by_partition(every_file, ledger=lake.ledger).items():
        alike[tuple(lake.former_names(partition, registry))].append((partition, files))
    found: dict[tuple[Partition, str], int | None] = {}
    for dates in alike.values():
        for some in gathered(dates, lambda each: sum(f.size for f in each[1]), BYTES_AT_ONCE):
            found |= _holding(lake, erasure, some)
    return dict(sorted(found.items()))


def _holding(
    lake: Lake, erasure: Erasure, dates: Dates
) -> Mapping[tuple[Partition, str], int | None]:
    relative, files = lake.dataset.project.relative, [f for _, some in dates for f in some]
    named = {file.url: (at, relative(file.url)) for at, some in dates for file in some}
    try:
        reader = replace(DateReader.of(lake, dates[0][0]), with_before=True)
        places = _found(reader, files, [erasure], _traced)
    except DqError:  # They may only not go together.
        if len(dates) > 1:
            halves = [dates[: len(dates) // 2], dates[len(dates) // 2 :]]
        elif len(files) > 1:
            halves = [[(dates[0][0], [file])] for file in files]
        else:
            return dict.fromkeys(named.values())
        return {k: n for half in halves for k, n in _holding(lake, erasure, half).items()}
    return Counter(named[url] for url, _ in places)


def _found(
    reader: DateReader,
    files: Sequence[FileInfo],
    given: Sequence[Erasure],
    find: Callable[[Erased, Source, Shard], list[Place]],
) -> set[Place]:
    erased = Erased.of(reader.lake, reader.contract.registry, given)

    def search(raw: Source) -> set[Place]:
        source = reader.select(stacked(raw)).source
        work = partial(find, erased, replace(source, shards=()))
        return {place for found in reader.executor.map(work, source.shards) for place in found}

    return settled(reader.open(files, with_discards=True), search, reader.executor.call)


def _dropped(erased: Erased, source: Source, shard: Shard) -> list[Place]:
    names = erased.columns(source.schema)
    batches = shard.read(names) if names else ()
    return [at for b in batches for at in _places(b, erased.dropped(b.rows, b.text))]


def _traced(erased: Erased, source: Source, shard: Shard) -> list[Place]:
    found: list[Place] = []
    matched = {name for names in erased.names for name in names.columns}
    present = matched.intersection(map(folded, source.schema.keys() - source.partial))
    for batch in shard.read():
        traces = traces_in(erased, batch)
        mask = erased.among(batch.rows, batch.text) | traces.imaged | traces.bare
        # An empty cell alone is no sign. If its record is blanked, the lake names the file.
        unread = pl.repeat(not present, batch.rows.height, eager=True)
        if batch.misfits is not None:
            unread = unread.scatter(batch.misfits["index"].unique().sort(), True)
        found += _places(batch, mask | (traces.blanked & unread))
        if batch.rejects is not None and batch.rejects.height:
            records = batch.rejects.drop("position", "reason").rename({"text": RECORD})
            mask = traces_in_unparsed(erased, records).blanked
            found += zip(repeat(batch.file), batch.rejects["position"].filter(mask))
    return found


def _places(batch: Batch, mask: pl.Series) -> Iterator[Place]:
    files = repeat(batch.file) if batch.files is None else batch.files.filter(mask)
    return zip(files, batch.numbered().filter(mask), strict=False)
