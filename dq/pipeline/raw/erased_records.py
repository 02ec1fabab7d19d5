"""Finds the erased records in a date's files, before any type is inferred or any rule is run."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import repeat

from dq.core.columns import column
from dq.core.errors import ConfigError
from dq.core.source import Batch, Shard, Source, settled
from dq.ingest import as_text
from dq.lake import erasures
from dq.lake.erasures import Erasure
from dq.lake.repairs import Correction
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.deletes import DeleteWhen, mask_of
from dq.pipeline.rows.derived import original_of
from dq.pipeline.rows.erased import Erased, whole_text
from dq.sql import Predicate
from dq.storage import FileInfo

Place = tuple[str, int]  # A file's URL, and a record's number.


def without_erased(reader: DateReader, files: Sequence[FileInfo]) -> DateReader:
    """They are dropped like discards."""
    given = erasures.in_force(dataset := reader.lake.dataset)
    places = erased_in(reader, files, given)
    for select in {tuple(each.select) for each in given} - {tuple(dataset.select)}:
        then, own = copy(reader.lake), [each for each in given if tuple(each.select) == select]
        then.dataset = dataset.model_copy(update={"select": list(select)})
        try:
            places |= erased_in(replace(reader, lake=then), files, own)
        except ConfigError:  # The files have changed with the select, so today's has to tell.
            continue
    corrections = {(each.file, each.row): each for each in reader.corrections}
    for name, row in ((dataset.project.relative(url), row) for url, row in sorted(places)):
        corrections[name, row] = Correction(file=name, sha256="", row=row, values={}, erased=True)
    return replace(reader, corrections=list(corrections.values()))


def erased_in(
    reader: DateReader, files: Sequence[FileInfo], given: Sequence[Erasure], any_trace: bool = False
) -> set[Place]:
    """Those to drop; or with `any_trace`, all that a person who clears raw must know of."""
    erased = Erased.of(reader.lake, reader.contract.registry, given)

    def search(raw: Source) -> set[Place]:
        source = reader.select(raw).source
        names = erased.columns(source.schema)
        deletes = None if any_trace else DeleteWhen.on(reader, source)
        names += [n for n in deletes.predicate.columns if n in source.schema] if deletes else []
        key = reader.lake.shape(reader.contract.registry).key
        quotes = any_trace and (erased.selects or not names)
        wanted = None if quotes else names or source.schema.names()[:1]
        work = Search(erased, wanted, deletes.predicate if deletes else None, key)
        return {place for found in reader.executor.map(work, source.shards) for place in found}

    return settled(reader.open(files, with_discards=True), search, reader.executor.call)


@dataclass(frozen=True)
class Search:
    erased: Erased
    names: list[str] | None  # With none, every column is searched for a trace.
    is_delete: Predicate | None
    key: Sequence[str]

    def __call__(self, shard: Shard) -> list[Place]:
        return [place for batch in shard.read(self.names) for place in self._places(batch)]

    def _places(self, batch: Batch) -> Iterator[Place]:
        erased, rows = self.erased, batch.rows
        mask = erased.among(rows)
        if self.is_delete and mask.any():
            # Without its delete, a key's older row would return. Only its key is ever stored.
            keys = rows.select(column(name) for name in self.key if name in rows.columns)
            mask &= ~mask_of(self.is_delete, rows) | (erased.among(keys) if keys.width else False)
        if self.names is None:
            mask |= erased.quoted_in(as_text(original_of(batch)))
        files = repeat(batch.file) if batch.files is None else batch.files.filter(mask)
        yield from zip(files, batch.numbered().filter(mask), strict=False)
        if batch.rejects is not None and batch.rejects.height:
            mask = erased.in_text(whole_text(batch.rejects.drop("position", "reason")))
            yield from zip(repeat(batch.file), batch.rejects["position"].filter(mask))
