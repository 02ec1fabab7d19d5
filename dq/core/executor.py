"""Where work happens: on this machine's threads, unless a cluster is handed in."""

import operator
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, repeat
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")
Keyed = Callable[[], pl.LazyFrame]  # Reads some rows.

# Each holds a batch in memory, and Polars spreads every batch's expressions over all cores anyway.
MOST_THREADS = 8


class Executor:
    """This machine's threads, which are enough since Polars releases the GIL.

    A cluster overrides it. So all that it is handed can be pickled, and work may be done twice.
    """

    buffer_bytes = 32 * 2**20  # Of small files that may be parsed when they are opened, and kept.

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The results, in order. The first failure cancels what has not started."""
        workers = min(pl.thread_pool_size(), len(items), MOST_THREADS)
        if workers < 2:
            yield from map(work, items)
            return
        pool = ThreadPoolExecutor(workers)
        try:
            pending = deque(pool.submit(work, item) for item in items)
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def call(self, work: Callable[[], Result]) -> Result:
        [result] = self.map(operator.call, [work])
        return result

    def by_key(
        self,
        reduce: Callable[..., Result],
        sides: Sequence[Sequence[Keyed]],
        key: pl.Expr,
        shares: int = 1,
    ) -> list[Result]:
        """What `reduce` makes of a LazyFrame for each side, in `shares` or more parts by key."""
        frames = [pl.concat([read() for read in side], how="diagonal") for side in sides]
        if shares == 1:
            return [reduce(*frames)]
        masks = (key.hash() % shares == share for share in range(shares))
        return [reduce(*(frame.filter(mask) for frame in frames)) for mask in masks]

    def everywhere(self, work: Callable[[], object]) -> None:
        """For tidying up what each machine holds."""
        work()


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(Executor().map(work, items))


def side_by_side(
    work: Callable[[Item], Result], items: Iterator[Item], count: int
) -> Iterator[Result]:
    """Like `map`, but `count` items are worked on while the caller has the one before them."""
    if not count:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(count) as pool:
        started = map(pool.submit, repeat(work), items)
        coming = deque(islice(started, count))
        while coming:
            coming[0].result()
            coming += islice(started, 1)
            yield coming.popleft().result()


def made_ahead(items: Iterator[Item], count: int = 1) -> Iterator[Item]:
    """The next `count` items are made on another thread while the caller works on this one."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = deque(pool.submit(list, islice(items, 1)) for _ in range(count))
        while made := coming.popleft().result():
            coming.append(pool.submit(list, islice(items, 1)))
            yield made.pop()
    finally:
        pool.shutdown(cancel_futures=True)
