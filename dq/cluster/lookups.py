"""Which keys repeat, and which are not in a large reference, worked out by two shuffles.

The first brings equal keys together. The second takes the repeated and the missing ones back to
the shards that have them, so that no node ever holds all the keys, or even all the answers.
"""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from dq.cluster.distinct import count_distinct
from dq.cluster.exchange import Labelled, Routed, Shuffler, buckets_for, dealt, parted, stacked
from dq.core.source import Shard, Source
from dq.engine.inputs import Reading, inputs_of, numbered
from dq.engine.keyset import KeySet, key_set
from dq.engine.lookups import Lookups
from dq.engine.repeats import RepeatedKeys, keys_of, scan_for
from dq.engine.scan import Cell, Scan, State
from dq.engine.steps import FAULTS, Derivation, Fault, Steps
from dq.engine.tables import SourceTable, selected
from dq.rules.aggregates import Aggregate, FewDistinct

SHARD, COPIES = "shard", "len"
OURS, THEIRS = "ours", "theirs"


@dataclass(frozen=True)
class LargeKeys:
    """The keys of a table that is too large to copy to every worker."""

    table: SourceTable
    values: list[pl.Expr]


class Unanswered:
    """Stands for LargeKeys in a step, until a shard is given its answers."""

    def __call__(self, keys: pl.DataFrame) -> pl.Series:
        assert keys.is_empty(), "The cluster answers this step for every shard."
        return pl.Series(dtype=pl.Boolean)


class ShuffledLookups(Lookups):
    def __init__(self, cluster: Any) -> None:
        super().__init__(cluster)
        self._cluster: Shuffler = cluster
        self._large: dict[KeySet, LargeKeys] = {}
        self._answers: Sequence[Any] = ()  # A bucket for each shard.
        self._when_listed: dict[str, bool] = {}  # A step's value on the keys in the answers.

    def keys_of(self, table: SourceTable, values: Sequence[pl.Expr]) -> KeySet:
        if table.executor is not self.executor:
            return table.keys(values)
        self._large[function := Unanswered()] = LargeKeys(table, numbered(values))
        return function

    def distinct(self, aggregate: Aggregate) -> Aggregate:
        return FewDistinct(*aggregate.values)

    def settle(self, repeats: Sequence[RepeatedKeys], source: Source, steps: Steps) -> None:
        asking = {name: step.function for name, step in steps.steps.items() if step.function}
        large = {n: self._large[each] for n, each in asking.items() if isinstance(each, Unanswered)}
        self._answers = _answers(repeats, large, source, steps, self._cluster)
        self._when_listed = {each.name: True for each in repeats} | dict.fromkeys(large, False)

    def map(
        self, scan: Callable[..., State], shards: Sequence[tuple[int, Shard]]
    ) -> Iterator[State]:
        when_listed = self._when_listed

        def answered(shard: tuple[int, Shard], answers: Sequence[Any] = ()) -> State:
            return scan(shard, partial(_given, when_listed, answers))

        return self._cluster.map(answered, shards, self._answers)

    def for_shard(self, scan: Scan, number: int) -> Scan:
        answers = self._cluster.fetch(self._answers[number]) if self._answers else ()
        return _given(self._when_listed, answers, scan)

    def completed(
        self, results: dict[str, Any], cells: Mapping[str, Cell], source: Source, steps: Steps
    ) -> dict[str, Any]:
        unknown = (name for name, result in results.items() if result is None)
        many = {n: cells[n] for n in unknown if isinstance(cells[n].aggregate, FewDistinct)}
        return results | count_distinct(many, source, steps, self._cluster) if many else results


def _given(
    when_listed: Mapping[str, bool], answers: Sequence[tuple[str, pl.DataFrame]], scan: Scan
) -> Scan:
    """The scan of the shard that these answers are for."""

    def settled(name: str, step: Derivation) -> Derivation:
        if name not in when_listed:
            return step
        keys = [frame for asked, frame in answers if asked == name] or [pl.DataFrame({"k": []})]
        listed = key_set(pl.concat(keys))
        return replace(step, function=listed if when_listed[name] else lambda probe: ~listed(probe))

    own = copy.copy(scan)
    own.layers = [
        {name: settled(name, step) for name, step in each.items()} for each in scan.layers
    ]
    return own


def _answers(
    repeats: Sequence[RepeatedKeys],
    lookups: Mapping[str, LargeKeys],
    source: Source,
    steps: Steps,
    cluster: Shuffler,
) -> Sequence[Any]:
    """Leaves the counts in `repeats`."""
    shards = len(source.shards)
    if not shards or not (repeats or lookups):
        return ()
    ours = {name: steps.steps[name].expressions for name in lookups}
    also = inputs_of(value for values in ours.values() for value in values)
    asking = _Asking(scan_for(repeats, source, steps, also), repeats, ours)
    senders = [partial(asking.keys, *numbered) for numbered in enumerate(source.shards)]
    for name, lookup in lookups.items():
        reading = Reading(lookup.table.source, inputs_of(lookup.values))
        stored = partial(_stored, name, reading, lookup.values)
        senders += [partial(stored, shard) for shard in lookup.table.source.shards]
    buckets = buckets_for(len(senders) + shards * (len(repeats) + len(lookups) - 1))
    answer = partial(_answered, {each.name for each in repeats}, shards)
    *answers, summary = cluster.shuffle(
        partial(_deal, buckets), senders, (buckets, answer), (shards + 1, _kept)
    )
    by_name = {each.name: each for each in repeats}
    for name, found in cluster.fetch(summary):
        if isinstance(found, Fault):
            steps.faults.setdefault(name, found)
        else:
            by_name[name].count += found
    return answers


@dataclass(frozen=True)
class _Asking:
    scan: Scan
    repeats: Sequence[RepeatedKeys]
    lookups: Mapping[str, Sequence[pl.Expr]]

    def keys(self, number: int, shard: Shard, faults: dict[str, Fault]) -> Labelled:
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
) -> Labelled:
    try:
        for keys in map(pl.DataFrame.unique, selected(reading, values, shard)):
            yield (name, THEIRS), keys, keys.hash_rows()
    except pl.exceptions.PolarsError as error:  # A reference that cannot be read stops the run.
        faults[name] = Fault.of(error)


def _deal(buckets: int, sender: Any) -> Routed:
    faults: dict[str, Fault] = {}
    yield from dealt(sender(faults), buckets)
    if faults:
        yield 0, faults


def _answered(repeats: set[str], summary: int, bucket: list[Any]) -> Routed:
    """For each shard, its keys that repeat or are missing. Counts and faults go to `summary`."""
    for faults in (part for part in bucket if isinstance(part, dict)):
        yield from ((summary, fault) for fault in faults.items())
    stacks = stacked([part for part in bucket if not isinstance(part, dict)])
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


def _kept(bucket: list[Any]) -> Iterator[tuple[int, Any]]:
    return ((0, value) for value in bucket)
