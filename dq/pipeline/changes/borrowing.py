"""Gives each placeholder the value that its column had in the key's change just before."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from dq.core.change_log import ChangeLog
from dq.core.errors import DataFault
from dq.core.partition import Partition
from dq.ingest.values.notation import patched
from dq.ingest.values.render import rendered
from dq.lake import Lake
from dq.lake.merge.ranks import key_names
from dq.lake.shape import Shape, lossless
from dq.pipeline.changes import chain, lenders
from dq.pipeline.changes.borrowers import Lenders
from dq.pipeline.changes.chain import LINKS, OWN, RAW, STORED
from dq.pipeline.changes.interleaved import Interleaved
from dq.pipeline.changes.mending import Mends, faults_at
from dq.pipeline.changes.overview import PLACE
from dq.pipeline.changes.raw_links import Records
from dq.pipeline.ingest import DateInputs
from dq.pipeline.raw.reader import DateReader

RULE = 'Column "{}" has its value'
CURE = "have the source send whole rows: in PostgreSQL, set REPLICA IDENTITY FULL on the table"
LACKING = (
    'the record has a placeholder for "{}", and the change before it is unknown or was not'
    f" published; {CURE}"
)
MIXED = f'select makes "{{}}" of a placeholder and of values that may have changed; {CURE}'
UNSURE = (
    'the record has a placeholder for "{}", and the change before it may be in another partition,'
    " whose raw files have expired or changed; put them back and reprocess, or " + CURE
)


@dataclass(frozen=True)
class Borrowing:
    chain: pl.DataFrame
    own: Records
    wanted: pl.DataFrame  # MARKS of the results to borrow, in any partition that was read.
    values: Mapping[str, pl.Series]  # For each link of the chain, its own.

    @classmethod
    def of(
        cls, inputs: DateInputs, own: Records, others: Lenders, unsaved: lenders.Unsaved
    ) -> "Borrowing | None":
        if own.borrowers().is_empty():
            return None
        lake, partition, shape = inputs.reader.lake, inputs.reader.partition, own.shape
        key, names = key_names(shape), sorted(set(own.wanted["column"]))
        ours = own.links(own.borrowing_keys(), names, OWN)
        firsts = ours.group_by(key).agg(pl.col("position").min())
        stored = lenders.Stored.of(lake, partition.id, firsts, shape, inputs.executor, unsaved)
        known = pl.concat([ours, stored.links], how="diagonal")
        since, until = _reach(chain.ordered(known, key, partition.id))
        since = min(since, str(firsts["position"].min() or ""))

        def is_near(other: Partition) -> bool:
            return other != partition and others.may_have(other, since, until)

        failed = [*lenders.quarantined(lake, shape, is_near, unsaved)]
        erased = [*lenders.erased(lake, shape, filter(is_near, others.with_erased()))]
        lost = [
            each.join(firsts, key, "semi")
            for each in (*erased, *failed, *_own_lost(lake, inputs, shape))
        ]
        among = Interleaved.of(own, known, lost[: len(erased)], others, names)
        links = among.chain(pl.concat([known, *lost], how="diagonal"), key, partition.id)
        values = _values(links, stored, among, names, own)
        return cls(links, own, pl.concat([own.wanted, *among.wanted]), values)

    def lacking(self, failed: pl.DataFrame) -> pl.Series:
        """For each link. `failed` are the places of the partition's records that have."""
        unsound = pl.concat([failed.select(PLACE), self.own.mixed.select(PLACE)])
        return chain.lacking(self.chain, self._is_at(unsound))

    def mends(self, lacking: pl.Series) -> Mends:
        places, is_own, values = self.chain.select(PLACE), self.chain["origin"] == OWN, {}
        for name, own in self.values.items():
            wanted = self._is_at(self.wanted.filter(column=name))
            found = places.with_columns(value=chain.lent(self.chain, own, wanted))
            values[name] = found.filter(is_own & wanted & ~lacking)
        # One that has no key or position is in no chain, and fails for that.
        unsure, faults = self.chain["is_unsure"], [faults_at(self.own.mixed, RULE, MIXED)]
        for mask, reason in (lacking & ~unsure, LACKING), (unsure, UNSURE):
            marks = self.own.wanted.join(places.filter(mask), PLACE, "semi")
            faults.append(faults_at(marks, RULE, reason))
        return Mends(pl.concat(faults), values)

    def noted_in(self, log: ChangeLog, mends: Mends) -> ChangeLog:
        digest = hashlib.sha256()
        for name, found in mends.values.items():
            for value in (name, *rendered(found["value"])):
                digest.update(repr(value).encode())
        since, until = _reach(self.chain)
        facts = {"since": since, "until": until, "borrowed": digest.hexdigest()[:16]}
        return log.model_copy(update=facts)

    def _is_at(self, places: pl.DataFrame) -> pl.Series:
        read = self.chain.filter(pl.col("origin").is_in([OWN, RAW])).join(places, PLACE, "semi")
        return self.chain["at"].is_in(read["at"].implode())


def _own_lost(lake: Lake, inputs: DateInputs, shape: Shape) -> list[pl.DataFrame]:
    dropped = [each for each in inputs.reader.corrections if each.erased or each.discard]
    reader = DateReader(lake, inputs.reader.partition, inputs.reader.contract)
    return lenders.left_out(reader, inputs.files, dropped, shape)


def _reach(links: pl.DataFrame) -> tuple[str, str]:
    """The positions between which a change can matter to a borrower."""
    first = chain.anchors(links)
    since = "" if first["borrows"].any() else first["position"].min()
    return str(since or ""), str(links.filter(chain.IS_BORROWER)["position"].max() or "")


def _values(
    links: pl.DataFrame,
    stored: lenders.Stored,
    among: Interleaved,
    names: Sequence[str],
    own: Records,
) -> dict[str, pl.Series]:
    """Of the stored rows, only those that lend are read."""
    lending = chain.anchors(links).filter("is_row", origin=STORED)
    parts = list(stored.values(lending, names)) if names else []
    parts = [pl.concat(parts)] if parts else []
    read = links.filter(origin=RAW).select("at", *PLACE)
    parts += (read.join(each.drop(set(LINKS) - set(PLACE)), PLACE) for each in among.links)
    values = {name: links[str(number)] for number, name in enumerate(names)}
    for part in (each.sort("at") for each in parts if each.height):
        for number, name in enumerate(names):
            dtype = own.selection.source.schema[name]
            if (typed := lossless(part[str(number)], dtype, own.shape.timezone)) is None:
                raise DataFault(f'the stored values of "{name}" do not fit its type; declare that')
            values[name] = patched(values[name], part["at"], typed)
    return values
