"""The pass that finds repeated keys before the rows are judged. One serves every key.

An integer key is its own fingerprint. Any other is hashed, and the few keys whose hash repeats
are then read again and counted, so the answer is exact and memory holds at most 8 bytes a row.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from dq.core.executor import Executor
from dq.core.source import Shard, Source
from dq.engine.inputs import inputs_of
from dq.engine.keyset import KeySet, is_whole, key_set
from dq.engine.scan import Scan
from dq.engine.sorting import narrowed, repeated_values
from dq.engine.steps import FAULTS, Fault, Steps
from dq.rules.aggregates import detached


@dataclass(eq=False)
class RepeatedKeys:
    """A step's function, which `find_repeats` makes ready."""

    name: str
    keys: Sequence[pl.Expr]
    dtypes: Sequence[pl.DataType]
    where: pl.Expr | None
    count: int = 0
    found: KeySet | None = None

    @property
    def flag(self) -> pl.Expr:
        return pl.col(self.name)

    @property
    def is_own_fingerprint(self) -> bool:
        return len(self.dtypes) == 1 and is_whole(self.dtypes[0])

    def __call__(self, keys: pl.DataFrame) -> pl.Series:
        return self.found(keys) if self.found else pl.repeat(False, keys.height, eager=True)

    def settle(self, repeated: pl.DataFrame) -> None:
        self.count, self.found = repeated.height, key_set(repeated)


def find_repeats(
    wanted: Sequence[RepeatedKeys], source: Source, steps: Steps, executor: Executor
) -> None:
    by_name = {each.name: each for each in wanted}
    if not by_name:
        return
    fingerprints = partial(_fingerprints, scan_for(wanted, source, steps), wanted)
    suspects: dict[str, KeySet] = {}
    for name, repeated in _repeated(executor.map(fingerprints, source.shards)).items():
        if len(repeated) and by_name[name].is_own_fingerprint:
            physical = pl.Series(dtype=by_name[name].dtypes[0]).to_physical().dtype
            by_name[name].settle(repeated.cast(physical).cast(by_name[name].dtypes[0]).to_frame())
        elif len(repeated):
            suspects[name] = key_set(repeated.to_frame())
    if suspects:
        _verify([by_name[name] for name in suspects], suspects, source, steps, executor)


def _repeated(shards: Iterable[dict[str, list[pl.Series]]]) -> dict[str, pl.Series]:
    parts: dict[str, list[pl.Series]] = {}
    for extracted in shards:
        for name, values in extracted.items():
            parts.setdefault(name, []).extend(values)
    return {name: repeated_values(values) for name, values in parts.items() if values}


def _verify(
    wanted: Sequence[RepeatedKeys],
    suspects: Mapping[str, KeySet],
    source: Source,
    steps: Steps,
    executor: Executor,
) -> None:
    count = partial(_count_suspects, scan_for(wanted, source, steps), wanted, suspects)
    counts = [part for parts in executor.map(count, source.shards) for part in parts]
    for each in wanted:
        if parts := [frame for name, frame in counts if name == each.name]:
            totals = pl.concat(parts).group_by(pl.exclude("len")).agg(pl.col("len").sum())
            each.settle(totals.filter(pl.col("len") > 1).drop("len"))


def scan_for(
    wanted: Sequence[RepeatedKeys], source: Source, steps: Steps, also: Iterable[str] = ()
) -> Scan:
    return Scan(source, steps, {}, [*key_inputs(wanted), *also])


def key_inputs(wanted: Sequence[RepeatedKeys]) -> set[str]:
    filters = [each.where for each in wanted if each.where is not None]
    return inputs_of([*filters, *(key for each in wanted for key in each.keys)])


def keys_of(wanted: RepeatedKeys, frame: pl.DataFrame) -> pl.DataFrame:
    """Those that count: under the `where`, and not wholly NULL."""
    keys = frame.select(wanted.keys)
    if wanted.where is not None:
        keys = keys.filter(frame.select(wanted.where).to_series())
    if all(column.has_nulls() for column in keys.iter_columns()):
        keys = keys.filter(pl.any_horizontal(pl.all().is_not_null()))
    return keys


def _keys(
    scan: Scan, wanted: Sequence[RepeatedKeys], shard: Shard
) -> Iterator[tuple[RepeatedKeys, pl.DataFrame, pl.Series]]:
    """For each batch and key: the keys that count, and their fingerprints."""
    for batch in shard.read(scan.reading.columns):
        frame = scan.derived(batch)
        for each in wanted:
            try:
                keys, whole = keys_of(each, frame), each.is_own_fingerprint
                yield (
                    each,
                    keys,
                    narrowed(keys.to_series().to_physical()) if whole else keys.hash_rows(),
                )
            except FAULTS as error:
                scan.faults[each.name] = Fault.of(error)


def _fingerprints(
    scan: Scan, wanted: Sequence[RepeatedKeys], shard: Shard
) -> dict[str, list[pl.Series]]:
    found: dict[str, list[pl.Series]] = {each.name: [] for each in wanted}
    for each, _, fingerprints in _keys(scan, wanted, shard):
        found[each.name].append(fingerprints)
    return found


def _count_suspects(
    scan: Scan, wanted: Sequence[RepeatedKeys], suspects: Mapping[str, KeySet], shard: Shard
) -> list[tuple[str, pl.DataFrame]]:
    counts = []
    for each, keys, fingerprints in _keys(scan, wanted, shard):
        suspected = keys.filter(suspects[each.name](fingerprints.to_frame()))
        counts.append((each.name, detached(suspected.group_by(pl.all()).len())))
    return counts
