"""What the lake knows of some keys' changes: the rows that it stores, and the records it lost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from dq.core.errors import DataFault
from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.source import Shard, Source, settled
from dq.ingest.changes import POSITION
from dq.lake import Lake
from dq.lake.ledger.repairs import Correction
from dq.lake.ledger.summary import standing
from dq.lake.merge.ranks import VERSIONS_AT_ONCE, Side, key_names
from dq.lake.quarantine import CURRENT, DATE, OWN_COLUMNS
from dq.lake.shape import Shape
from dq.lake.tables.staging import flat
from dq.lake.tables.table import Files
from dq.lake.versions import ROW
from dq.pipeline.changes.chain import LINKS, LOST, STORED
from dq.pipeline.changes.overview import PLACE, places_of
from dq.pipeline.erasure.in_raw import without_erased
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.quarantined import keys_of
from dq.storage import FileInfo


@dataclass(frozen=True)
class Unsaved:
    """What a rebuild or a rehearsal has made of other partitions, in place of the lake's."""

    attempts: dict[Partition, list[Attempt]] = field(default_factory=dict)
    failed: dict[str, Files] = field(default_factory=dict)
    versions: dict[str, Files] = field(default_factory=dict)  # Staged, like the failed rows.


def named_keys(rows: pl.DataFrame, shape: Shape) -> pl.DataFrame:
    """Under the types and the names that ranks have."""
    pairs = zip(shape.key, key_names(shape), strict=True)
    return pl.DataFrame({ours: shape.conformed(rows[name], name) for name, ours in pairs})


@dataclass(frozen=True)
class Stored:
    """The other partitions' versions of some keys."""

    links: pl.DataFrame
    sides: Sequence[Side]
    shape: Shape

    @classmethod
    def of(
        cls,
        lake: Lake,
        own: str,
        firsts: pl.DataFrame,
        shape: Shape,
        executor: Executor,
        unsaved: Unsaved,
    ) -> "Stored":
        """`firsts` are keys, each with the `position` of its first change in `own`."""
        key, curated = key_names(shape), lake.curated
        replaced, staged = {own, *unsaved.versions}, flat(list(unsaved.versions.values()))
        sides = [
            Side([*(f for f in curated.table.files() if f.partition not in replaced), *staged])
        ]
        found = _ranks(sides[0], firsts.select(key), shape, executor)
        # Curated has a key's newest version, and in a feed that comes in order that is enough.
        settled_keys = found.join(firsts, key).filter(
            pl.col("order0") < pl.col("position"),
            pl.col("file") < len(sides[0].files) - len(staged),
        )
        if (rest := firsts.select(key).join(settled_keys, key, "anti")).height:
            files, reader = lake.versions.fresh(shape)
            kept = [file for file in files if file.partition not in replaced]
            sides.append(Side(kept, reader.scan, curated.live_in(kept), len(sides[0].files)))
            found = pl.concat([found, _ranks(sides[1], rest, shape, executor)])
        links = found.filter(pl.col("partition") != own).select(
            *key,
            position="order0",
            partition="partition",
            file="file",
            row="row",
            origin=STORED,
            is_row=pl.col("kind") == ROW,
            borrows=False,
        )
        return cls(links.cast(LINKS), sides, shape)

    def values(self, links: pl.DataFrame, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """`at`, and these columns under their numbers."""
        files = [(side, file) for side in self.sides for file in side.files]
        types = self.shape.table_types()
        for (number,), some in links.partition_by("file", as_dict=True).items():
            side, file = files[int(number)]
            rows = side.scan(file)
            found = self.shape.expressions(rows.collect_schema())
            values = {str(n): found.get(c, pl.lit(None, types[c])) for n, c in enumerate(names)}
            rows = rows.select(row=pl.int_range(pl.len()), **values)
            yield rows.join(some.lazy().select("at", "row"), "row").drop("row").collect()


def _ranks(side: Side, keys: pl.DataFrame, shape: Shape, executor: Executor) -> pl.DataFrame:
    parts = list(side.parts(VERSIONS_AT_ONCE)) or [Side()]
    return pl.concat(executor.map(partial(_of_keys, keys, shape), parts))


def _of_keys(keys: pl.DataFrame, shape: Shape, side: Side) -> pl.DataFrame:
    return side.ranks(shape).join(keys.lazy(), keys.columns, "semi").collect(engine="streaming")


def quarantined(
    lake: Lake, shape: Shape, is_near: Callable[[Partition], bool], unsaved: Unsaved
) -> Iterator[pl.DataFrame]:
    """The failed, held and discarded records. `unsaved` ones stand in for their partitions'."""
    lake.quarantine.table.refresh()
    stored = {file.partition for file in lake.quarantine.table.files()}
    for partition in filter(is_near, map(Partition, sorted({*stored, *unsaved.failed}))):
        if partition.id in unsaved.failed:
            scans = [
                pl.LazyFrame(schema=dict(OWN_COLUMNS)),
                *(f.scan() for f in unsaved.failed[partition.id]),
            ]
            rows = pl.concat(scans, how="diagonal")
        else:
            rows = lake.quarantine.rows_of(partition).filter(CURRENT).drop(DATE)
        if POSITION not in rows.collect_schema():
            continue
        for some in rows.filter(pl.col(POSITION).is_not_null()).collect_batches():
            if some.height and (keys := keys_of(lake, some, partition.id, shape)).height:
                yield _lost(
                    named_keys(keys, shape).with_columns(position=some[POSITION]), partition
                )


def erased(lake: Lake, shape: Shape, partitions: Iterable[Partition]) -> Iterator[pl.DataFrame]:
    """Only raw still knows of an erased record. Once that is scrubbed, it never was."""
    for partition in partitions:
        judged = standing(lake.ledger.on(partition.date).get(partition, []))
        if judged and (files := files_of(lake.dataset, partition, lake.ledger)):
            reader = DateReader.of(lake, partition)
            with suppress(DataFault):  # Its own attempt will say what is wrong with them.
                yield from left_out(reader, files, without_erased(reader, files).corrections, shape)


def left_out(
    reader: DateReader, files: Sequence[FileInfo], dropped: Sequence[Correction], shape: Shape
) -> list[pl.DataFrame]:
    """These records, which corrections keep from being read. `reader` has none."""
    locate = reader.lake.dataset.project.locate
    places = [(locate(each.file), each.row) for each in dropped]
    wanted = pl.DataFrame(places, {"file": pl.String, "row": pl.Int64}, orient="row")

    def read(raw: Source) -> list[pl.DataFrame]:
        shards: Sequence[Shard] = reader.select(raw).source.shards
        return [
            named_keys(batch.rows, shape)
            .with_columns(*places_of(batch), position=batch.rows[POSITION])
            .join(wanted, PLACE, "semi")
            for shard in shards
            for batch in shard.read([*shape.key, POSITION])
        ]

    found = settled(reader.open(files), read) if dropped else []
    return [_lost(each, reader.partition) for each in found]


def _lost(rows: pl.DataFrame, partition: Partition) -> pl.DataFrame:
    facts = {"partition": partition.id, "origin": LOST, "is_row": False, "borrows": False}
    return rows.with_columns(
        pl.lit(value, LINKS[name]).alias(name) for name, value in facts.items()
    )
