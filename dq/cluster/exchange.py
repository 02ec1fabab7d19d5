"""Brings the rows that share a key to one worker."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from dq.parallel import Cluster, Item, Parcels, Result
from dq.rules.aggregates import detached

# Rows, under a label that says what they are, and a hash of each one's key.
Keyed = Iterable[tuple[Hashable, pl.DataFrame, pl.Series]]
Stacks = dict[Any, pl.DataFrame]

SHARDS_PER_PILE = 4  # About a million keys.
MOST_PILES = 1024  # Every shard sends to every pile, so past this the piles grow instead.


def piles_for(shards: int) -> int:
    return min(shards // SHARDS_PER_PILE + 2, MOST_PILES)


def by_key(
    cluster: Cluster,
    read: Callable[[Item], Keyed],
    items: Sequence[Item],
    piles: int,
    reduce: Callable[[Stacks], Result],
) -> list[Result]:
    """What `reduce` makes of each pile that has rows."""
    done = cluster.shuffle(
        lambda item: dealt(read(item), piles), items, (piles, partial(_reduced, reduce))
    )
    return [result for pile in done for result in cluster.fetch(pile)]


def dealt(rows: Keyed, piles: int) -> Parcels:
    parcels: dict[int, list[tuple[Hashable, pl.DataFrame]]] = defaultdict(list)
    for label, frame, hashes in rows:
        for pile, part in parted(frame, hashes % piles):
            parcels[pile].append((label, part))
    return parcels.items()


def parted(frame: pl.DataFrame, numbers: pl.Series) -> Iterator[tuple[int, pl.DataFrame]]:
    numbered = frame.with_columns(numbers.alias("_dq_part"))
    for (number,), part in numbered.partition_by(
        "_dq_part", as_dict=True, include_key=False
    ).items():
        yield number, detached(part)


def stacked(pile: list[Any]) -> Stacks:
    """A pile of dealt parcels, as one frame for each label."""
    frames = defaultdict(list)
    for label, frame in (each for parcel in pile for each in parcel):
        frames[label].append(frame)
    return {label: pl.concat(parts, how="diagonal") for label, parts in frames.items()}


def _reduced(reduce: Callable[[Stacks], Any], pile: list[Any]) -> Parcels:
    return [(0, reduce(stacked(pile)))] if pile else []
