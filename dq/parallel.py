"""Work spread over this machine's cores. Polars releases the GIL, so threads are enough."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in order. The first failure cancels what has not started."""
    if len(items) < 2:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(pl.thread_pool_size())
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
