"""Where work happens: on this machine's threads, or on a cluster's workers."""

import operator
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, Protocol, TypeVar

import polars as pl

Item = TypeVar("Item")
Result = TypeVar("Result")
Parcels = Iterable[tuple[int, Any]]  # Values, each with the number of the pile that it goes to.

# Each holds a batch in memory, and Polars spreads every batch's expressions over all cores anyway.
MOST_THREADS = 8


class Executor(Protocol):
    """Everything that it is handed can be pickled. Work may be done twice, and counts once."""

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """The results, in order. The first failure cancels what has not started."""


class Threads:
    """Polars releases the GIL, so on one machine threads are enough."""

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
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


def call_on(executor: Executor, work: Callable[[], Result]) -> Result:
    [result] = executor.map(operator.call, [work])
    return result


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return list(Threads().map(work, items))


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Each next item is made on another thread while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(list, islice(items, 1))
        while made := coming.result():
            coming = pool.submit(list, islice(items, 1))
            yield made.pop()


class Cluster(ABC):
    """An executor whose workers share no memory, but can pass values to each other.

    A pile is a list of values that stays on the workers. The driver holds only its handle.
    """

    # Up to these sizes, a reference's keys are copied to every task and a date is one task.
    small_reference_shards = 4
    small_bytes = 32 * 2**20

    @abstractmethod
    def map(
        self, work: Callable[..., Result], items: Sequence[Any], piles: Sequence[Any] = ()
    ) -> Iterator[Result]:
        """With `piles`, each item's pile is the second argument."""

    @abstractmethod
    def shuffle(
        self,
        deal: Callable[[Item], Parcels],
        items: Sequence[Item],
        *rounds: tuple[int, Callable[[list[Any]], Parcels]],
    ) -> list[Any]:
        """Each round gathers the parcels into so many piles, and makes new parcels of each pile.

        Gives a pile for each of the last round's, which holds what was made of it.
        """

    @abstractmethod
    def fetch(self, pile: Any) -> list[Any]: ...

    @abstractmethod
    def on_every_worker(self, work: Callable[[], object]) -> None:
        """For tidying up: a failure is ignored."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Threads, ()  # What is sent to a worker is done there.
