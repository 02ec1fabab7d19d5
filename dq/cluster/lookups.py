"""Which keys repeat, and which are not in a large reference, worked out by two shuffles.

The first brings equal keys together. The second takes the repeated and the missing ones back to
the shards that have them, so that no node ever holds all the keys, or even all the answers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from dq.cluster.exchange import Keyed, dealt, parted, piles_for, stacked
from dq.engine.frames import Reading, inputs_of
from dq.engine.keyset import key_set
from dq.engine.repeats import RepeatedKeys, keys_of, scan_for
from dq.engine.scan import Scan
from dq.engine.steps import FAULTS, Fault, Steps
from dq.engine.tables import Lookup, selected
from dq.parallel import Cluster, Parcels
from dq.source import Shard, Source

SHARD, COPIES = "shard", "len"
OURS, THEIRS = "ours", "theirs"


def look_up(
    repeats: Sequence[RepeatedKeys],
    lookups: Mapping[str, Lookup],
    source: Source,
    steps: Steps,
    cluster: Cluster,
) -> None:
    """Leaves each shard's answers in `steps`, and the counts in `repeats`."""
    shards = len(source.shards)
    if not shards or not (repeats or lookups):
        return
    ours = {name: steps.steps[name].expressions for name in lookups}
    also = inputs_of(value for values in ours.values() for value in values)
    asking = _Asking(scan_for(repeats, source, steps, also), repeats, ours)
    senders = [partial(asking.keys, *numbered) for numbered in enumerate(source.shards)]
    for name, lookup in lookups.items():
        reading = Reading(lookup.table.source, inputs_of(lookup.values))
        stored = partial(_stored, name, reading, lookup.values)
        senders += [partial(stored, shard) for shard in lookup.table.source.shards]
    piles = piles_for(len(senders) + shards * (len(repeats) + len(lookups) - 1))
    answer = partial(_answered, {each.name for each in repeats}, shards)
    *answers, summary = cluster.shuffle(
        partial(_deal, piles), senders, (piles, answer), (shards + 1, _kept)
    )
    by_name = {each.name: each for each in repeats}
    for name, found in cluster.fetch(summary):
        if isinstance(found, Fault):
            steps.faults.setdefault(name, found)
        else:
            by_name[name].count += found
    steps.answers = answers
    steps.answered = dict.fromkeys(by_name, True) | dict.fromkeys(lookups, False)


@dataclass(frozen=True)
class _Asking:
    scan: Scan
    repeats: Sequence[RepeatedKeys]
    lookups: Mapping[str, Sequence[pl.Expr]]

    def keys(self, number: int, shard: Shard, faults: dict[str, Fault]) -> Keyed:
        """Each of a batch's keys once, with how often it is there."""
        asked = [(each.name, partial(keys_of, each)) for each in self.repeats]
        asked += [(name, partial(_values, values)) for name, values in self.lookups.items()]
        for batch in shard.read(self.scan.reading.columns):
            frame = self.scan.derived(batch)
            for name, select in asked:
                try:
                    counted = select(frame).group_by(pl.all()).len(COPIES)
                    hashes = counted.drop(COPIES).hash_rows()
                except FAULTS as error:
                    faults[name] = Fault.of(error)
                    continue
                yield (name, OURS), counted.with_columns(shard=pl.lit(number, pl.UInt32)), hashes
        faults |= self.scan.faults


def _values(values: Sequence[pl.Expr], frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(values)


def _stored(
    name: str, reading: Reading, values: list[pl.Expr], shard: Shard, faults: dict[str, Fault]
) -> Keyed:
    try:
        for keys in map(pl.DataFrame.unique, selected(reading, values, shard)):
            yield (name, THEIRS), keys, keys.hash_rows()
    except pl.exceptions.PolarsError as error:  # A reference that cannot be read stops the run.
        faults[name] = Fault.of(error)


def _deal(piles: int, sender: Any) -> Parcels:
    faults: dict[str, Fault] = {}
    yield from dealt(sender(faults), piles)
    if faults:
        yield 0, faults


def _answered(repeats: set[str], summary: int, pile: list[Any]) -> Parcels:
    """For each shard, its keys that repeat or are missing. Counts and faults go to `summary`."""
    for faults in (parcel for parcel in pile if isinstance(parcel, dict)):
        yield from ((summary, fault) for fault in faults.items())
    stacks = stacked([parcel for parcel in pile if not isinstance(parcel, dict)])
    for (name, side), asked in stacks.items():
        if side == THEIRS:
            continue
        keys = asked.drop(SHARD, COPIES)
        if name in repeats:
            totals = asked.group_by(keys.columns).agg(pl.col(COPIES).cast(pl.Int64).sum())
            repeated = totals.filter(pl.col(COPIES) > 1).drop(COPIES)
            yield summary, (name, repeated.height)
            listed = key_set(repeated)(keys)
        else:
            listed = ~key_set(stacks.get((name, THEIRS), keys.clear()))(keys)
        for shard, part in parted(keys.filter(listed), asked[SHARD].filter(listed)):
            yield shard, (name, part)


def _kept(pile: list[Any]) -> Iterator[tuple[int, Any]]:
    return ((0, value) for value in pile)
