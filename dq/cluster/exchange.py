"""Brings the rows that share a key to one worker."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import polars as pl

from dq.core.executor import Item, Result
from dq.rules.aggregates import detached

# Rows, under a label that says what they are, and a hash of each one's key.
Labelled = Iterable[tuple[Hashable, pl.DataFrame, pl.Series]]
Stacks = dict[Any, pl.DataFrame]
Routed = Iterable[tuple[int, Any]]  # Values, each with the number of the bucket that it goes to.


class Shuffler(Protocol):
    def shuffle(
        self,
        deal: Callable[[Item], Routed],
        items: Sequence[Item],
        *rounds: tuple[int, Callable[[list[Any]], Routed]],
    ) -> list[Any]: ...

    def fetch(self, bucket: Any) -> list[Any]: ...

    def map(
        self, work: Callable[..., Result], items: Sequence[Any], buckets: Sequence[Any] = ()
    ) -> Iterator[Result]: ...


SHARDS_PER_BUCKET = 4  # About a million keys.
MOST_BUCKETS = 1024  # Every shard sends to every bucket, so past this the buckets grow instead.


def buckets_for(shards: int) -> int:
    return min(shards // SHARDS_PER_BUCKET + 2, MOST_BUCKETS)


def exchanged(
    cluster: Shuffler,
    read: Callable[[Item], Labelled],
    items: Sequence[Item],
    buckets: int,
    reduce: Callable[[Stacks], Result],
) -> list[Result]:
    """What `reduce` makes of each bucket that has rows."""
    done = cluster.shuffle(
        lambda item: dealt(read(item), buckets), items, (buckets, partial(_reduced, reduce))
    )
    return [result for bucket in done for result in cluster.fetch(bucket)]


def dealt(rows: Labelled, buckets: int) -> Routed:
    routed: dict[int, list[tuple[Hashable, pl.DataFrame]]] = defaultdict(list)
    for label, frame, hashes in rows:
        for bucket, part in parted(frame, hashes % buckets):
            routed[bucket].append((label, part))
    return routed.items()


def parted(frame: pl.DataFrame, numbers: pl.Series) -> Iterator[tuple[int, pl.DataFrame]]:
    numbered = frame.with_columns(numbers.alias("_dq_part"))
    for (number,), part in numbered.partition_by(
        "_dq_part", as_dict=True, include_key=False
    ).items():
        yield number, detached(part)


def stacked(bucket: list[Any]) -> Stacks:
    """A bucket of dealt rows, as one frame for each label."""
    frames = defaultdict(list)
    for label, frame in (each for part in bucket for each in part):
        frames[label].append(frame)
    return {label: pl.concat(parts, how="diagonal") for label, parts in frames.items()}


def _reduced(reduce: Callable[[Stacks], Any], bucket: list[Any]) -> Routed:
    return [(0, reduce(stacked(bucket)))] if bucket else []
