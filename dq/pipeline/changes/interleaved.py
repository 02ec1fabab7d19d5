"""The changes of other partitions that lie among a partition's own.

The lake keeps only a key's last version from each partition. If that comes after a placeholder,
and its partition began before, the change just before the placeholder may be one that only raw has.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from dq.core.errors import ConfigError, DataFault
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.core.source import Source, settled
from dq.lake.ledger import erasures
from dq.lake.merge.ranks import key_names
from dq.pipeline.changes import chain
from dq.pipeline.changes.borrowers import Lenders
from dq.pipeline.changes.chain import IS_BORROWER, LINKS, OWN, RAW, STORED
from dq.pipeline.changes.overview import PLACE, Overview
from dq.pipeline.changes.raw_links import Records
from dq.pipeline.erasure.in_raw import without_erased
from dq.pipeline.raw.decisions import with_repairs
from dq.pipeline.raw.delivery import same_files
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.rows.deletes import DeleteWhen

_position, _partition, _origin = pl.col("position"), pl.col("partition"), pl.col("origin")


@dataclass(frozen=True)
class Interleaved:
    # Of each partition that was read: its links with their values, and its MARKS to borrow.
    links: list[pl.DataFrame] = field(default_factory=list)
    wanted: list[pl.DataFrame] = field(default_factory=list)
    # Of each that could not be: the places of our borrowers that it may have a change before,
    # and the links of its rows that have borrowed, perhaps without seeing a change of ours.
    unsure: list[pl.DataFrame] = field(default_factory=list)
    doubtful: list[pl.DataFrame] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        own: Records,
        known: pl.DataFrame,
        erased: Sequence[pl.DataFrame],
        others: Lenders,
        names: Sequence[str],
    ) -> "Interleaved":
        """`known` are the own and the stored links. An erased record may have been a last one."""
        found, key, ours = cls(), key_names(own.shape), own.reader.partition.id
        links = chain.ordered(known, key, ours)
        is_own_change = (_origin == OWN).any().over(*key, "position")
        is_followed = IS_BORROWER.cum_sum(reverse=True).over(key) > 0
        between = links.filter(chain.between_own(key) & is_followed & ~is_own_change)
        lasts = pl.concat(
            each.select(*key, "partition", last="position")
            for each in (known.filter(origin=STORED), *erased)
        )
        before = links.filter(IS_BORROWER).select(*key, *PLACE, "position").join(lasts, key)
        before = before.filter(_is_before(_position, pl.lit(ours), pl.col("last"), _partition))
        until = str(links.filter(IS_BORROWER)["position"].max())
        for at in sorted({*between["partition"], *before["partition"]}):
            attempt = others.may_have(Partition(at), "", until) and others.published(Partition(at))
            if not attempt or not (log := attempt.changes):
                continue
            has_begun = _is_before(pl.lit(log.first), pl.lit(at), _position, pl.lit(ours))
            unsure = before.filter(has_begun, partition=at)
            doubtful = between.filter(_position <= log.until, partition=at)
            keys = pl.concat([unsure.select(key), doubtful.select(key)]).unique()
            if keys.height and not found._read(own, attempt, keys, names):
                found.unsure.append(unsure)
                found.doubtful.append(doubtful)
        return found

    def chain(self, links: pl.DataFrame, key: Sequence[str], own: str) -> pl.DataFrame:
        version = [*key, "partition", "origin"]
        for read in self.links:
            links = links.join(read.with_columns(origin=pl.lit(STORED, pl.Int8)), version, "anti")
            links = pl.concat([links, read.select(*key, *LINKS)], how="diagonal")
        links = chain.ordered(links, key, own)

        def is_among(frames: Sequence[pl.DataFrame], on: Sequence[str]) -> pl.Expr:
            found = (links.join(each, on, "semi")["at"] for each in frames)
            return pl.col("at").is_in(pl.concat([links["at"].clear(), *found]).implode())

        is_repeat = ~pl.struct(*key, "position").is_first_distinct()  # It follows its first copy.
        return links.with_columns(
            is_row=pl.col("is_row") & ~is_among(self.doubtful, version),
            is_unsure=is_among(self.unsure, PLACE) & IS_BORROWER & ~is_repeat,
        )

    def _read(
        self, own: Records, attempt: Attempt, keys: pl.DataFrame, names: Sequence[str]
    ) -> bool:
        """Whether raw still has the files that were published."""
        lake, partition = own.reader.lake, attempt.partition
        dataset, files = lake.dataset, files_of(lake.dataset, partition, lake.ledger)
        if not (files and same_files(dataset, files, attempt.files)):
            return False
        repairs = with_repairs(dataset, attempt, attempt.files, {})[1] if attempt.repairs else []
        reader = replace(own.reader, partition=partition, corrections=repairs)

        def read(raw: Source) -> tuple[pl.DataFrame, pl.DataFrame]:
            selection = reader.select(raw)
            deletes = DeleteWhen.on(reader, selection.source)
            assert deletes
            unchanged = Overview.of(dataset, raw, reader.executor).unchanged
            records = Records.of(reader, selection, deletes, own.shape, unchanged)
            return records.links(keys, names, RAW), records.wanted

        with suppress(DataFault, ConfigError):  # As when they no longer suit `select`.
            reader = without_erased(reader, files) if erasures.in_force(dataset) else reader
            links, wanted = settled(reader.open(files), read)
            self.links.append(links)
            self.wanted.append(wanted)
            return True
        return False


def _is_before(position: pl.Expr, partition: pl.Expr, other: pl.Expr, its: pl.Expr) -> pl.Expr:
    return (position < other) | (position == other) & (partition < its)
