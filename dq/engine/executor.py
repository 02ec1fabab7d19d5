"""Where the work on shards happens. Everything that it is handed can be pickled."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol, TypeVar

import polars as pl

from dq.engine.sorting import repeated_values

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each holds a batch in memory, and Polars spreads every batch's expressions over all cores anyway.
MOST_THREADS = 8


class Executor(Protocol):
    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The results, in order."""

    def repeated(
        self, extract: Callable[[Item], dict[str, list[pl.Series]]], items: Sequence[Item]
    ) -> dict[str, pl.Series]:
        """For each name, the integers that `extract` gives more than once over all the items."""


class Threads:
    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        workers = min(pl.thread_pool_size(), len(items), MOST_THREADS)
        if workers < 2:
            yield from map(work, items)
            return
        pool = ThreadPoolExecutor(workers)
        try:
            pending: deque[Future[Result]] = deque(pool.submit(work, item) for item in items)
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def repeated(
        self, extract: Callable[[Item], dict[str, list[pl.Series]]], items: Sequence[Item]
    ) -> dict[str, pl.Series]:
        parts: dict[str, list[pl.Series]] = {}
        for extracted in self.map(extract, items):
            for name, values in extracted.items():
                parts.setdefault(name, []).extend(values)
        return {name: repeated_values(values) for name, values in parts.items() if values}
