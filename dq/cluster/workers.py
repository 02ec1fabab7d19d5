"""A Dask cluster as an executor."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import distributed
import polars as pl
from distributed import Client, Future, KilledWorker

from dq.cluster.exchange import Routed, Stacks, buckets_for, exchanged
from dq.cluster.lookups import ShuffledLookups
from dq.cluster.sealing import Failure, Sealed, guarded
from dq.core.errors import DqError
from dq.core.executor import Item, Keyed, Result
from dq.engine.lookups import Lookups, ScanExecutor

BUCKETS_PER_SHARE = 10
TASKS_PER_THREAD = 4  # In flight, so that no worker waits for the driver.
LARGEST_INLINE = 100_000  # Bytes. Larger work goes to each worker once, not with each task.
POLL_SECONDS, POLLS_WITHOUT_WORKERS = 5, 60


class ClusterError(DqError):
    """The cluster failed, not the work that it was given."""


class DaskExecutor(ScanExecutor):
    """A bucket is a list of values that stays on the workers. The driver holds only its handle."""

    buffer_bytes = 0  # So that an opened file says only where its rows are.
    # Up to these sizes, a date or a reference is the driver's own work.
    small_bytes, small_shards = 32 * 2**20, 4

    def __init__(self, client: Client) -> None:
        self.client = client
        self._deserted = 0  # Polls in a row. Kept, so that each date does not wait anew.

    def __reduce__(self) -> tuple[Any, ...]:
        return ScanExecutor, ()  # What is sent to a worker is done there.

    def suited_to(self, size: int, shards: int = 0) -> ScanExecutor:
        return self if size > self.small_bytes or shards > self.small_shards else ScanExecutor()

    def lookups(self) -> Lookups:
        return ShuffledLookups(self)

    def by_key(
        self,
        reduce: Callable[..., Result],
        sides: Sequence[Sequence[Keyed]],
        key: pl.Expr,
        shares: int = 1,
    ) -> list[Result]:
        def read(part: tuple[int, Keyed]) -> list[tuple[int, pl.DataFrame, pl.Series]]:
            rows = part[1]().collect()
            return [(part[0], rows, rows.select(key.hash()).to_series())]

        def reduced(bucket: Stacks) -> Result:
            none = next(iter(bucket.values())).clear()
            return reduce(*(bucket.get(side, none).lazy() for side in range(count)))

        parts, count = [(n, part) for n, side in enumerate(sides) for part in side], len(sides)
        # A worker has less memory than one machine, and there are more of them.
        buckets = max(buckets_for(len(parts)), BUCKETS_PER_SHARE * (shares - 1))
        return exchanged(self, read, parts, buckets, reduced)

    def threads(self) -> int:
        with explained():
            return sum(self.client.nthreads().values())

    def map(
        self, work: Callable[..., Result], items: Sequence[Any], buckets: Sequence[Any] = ()
    ) -> Iterator[Result]:
        """With `buckets`, each item's bucket is the second argument."""
        if not items:
            return
        width = TASKS_PER_THREAD * max(self.threads(), 2)
        shared: Sealed | Future = Sealed(work)
        if len(items) > 1 and shared.__sizeof__() > LARGEST_INLINE:
            # A task, unlike scattered data, is run again if its worker dies.
            shared = self._submit("share", _same, shared)
        pending: deque[Future] = deque()
        try:
            for index, item in enumerate(items):
                bucket = buckets[index : index + 1]
                pending.append(self._submit("shard", _perform, shared, Sealed((item,)), *bucket))
                if len(pending) >= width:
                    yield self.result(pending.popleft())
            while pending:
                yield self.result(pending.popleft())
        except ClusterError:
            raise
        except Exception:
            self.let_finish(pending)
            raise

    def result(self, future: Future) -> Any:
        self._wait([future])
        with explained():
            outcome = future.result()
        if isinstance(outcome, Failure):
            raise outcome.opened()
        return outcome.open()

    def let_finish(self, futures: Sequence[Future]) -> None:
        """A running task cannot be stopped, and would write to staging after it was cleared."""
        with suppress(DqError):
            self._wait(futures)

    def shuffle(
        self,
        deal: Callable[[Item], Routed],
        items: Sequence[Item],
        *rounds: tuple[int, Callable[[list[Any]], Routed]],
    ) -> list[Any]:
        """Each round gathers the values into so many buckets, and routes what it makes of each.

        Gives a bucket for each of the last round's, which holds what was made of it.
        """
        from dq.cluster.shuffle import shuffled

        with explained():
            buckets = shuffled(self.client, deal, items, rounds)
        self._wait(buckets)
        for bucket in buckets:
            if bucket.status != "finished":
                self.fetch(bucket)  # Raises what went wrong.
        return buckets

    def fetch(self, bucket: Future) -> list[Any]:
        from dq.cluster.shuffle import unpacked

        self._wait([bucket])
        with explained():
            return unpacked(bucket.result())

    def everywhere(self, work: Callable[[], object]) -> None:
        work()
        with suppress(ClusterError), explained():
            self.client.run(_perform, Sealed(work), Sealed(()), on_error="ignore")

    def _submit(self, name: str, *call: Any) -> Future:
        with explained():
            return self.client.submit(*call, key=f"dq-{name}-{uuid.uuid4().hex}")

    def _wait(self, futures: Sequence[Future]) -> None:
        """For as long as it takes, unless nobody is there to do the work."""
        while waiting := [future for future in futures if not future.done()]:
            with explained(), suppress(TimeoutError), self.client.as_current():
                distributed.wait(waiting, POLL_SECONDS)
                self._deserted = 0
                continue
            self._deserted = self._deserted + 1 if self._is_stalled() else 0
            if self._deserted >= POLLS_WITHOUT_WORKERS:
                seconds = POLL_SECONDS * POLLS_WITHOUT_WORKERS
                raise ClusterError(
                    f"the Dask cluster has had no worker for {seconds} s, or one that is paused "
                    "for lack of memory; start workers with 1 GB or more for each thread"
                )

    def _is_stalled(self) -> bool:
        """Dask pauses a worker near its memory limit, and with nothing to spill it stays so."""
        with explained():
            workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        if any(worker["metrics"].get("task_counts", {}).get("executing") for worker in workers):
            return False
        return not workers or any(worker["status"] == "paused" for worker in workers)


@contextmanager
def explained() -> Iterator[None]:
    """Around calls to Dask, whose own words may quote a task's arguments."""
    try:
        yield
    except Failure as failure:
        raise failure.opened() from None
    except DqError:
        raise
    except KilledWorker:
        raise ClusterError(
            "one task was running on several Dask workers when they died, most likely for lack "
            "of memory; give each worker thread 1 GB or more"
        ) from None
    except (Exception, CancelledError) as error:
        raise ClusterError(
            f"the Dask cluster failed with {type(error).__name__}; check that the scheduler is "
            "up, and that it and its workers have this version of dq-gate[dask]",
            detail=str(error),
        ) from None


def _perform(work: Sealed, arguments: Sealed, *buckets: Any) -> Sealed | Failure:
    """On a worker. A failure is returned, since Dask logs what is raised."""

    def call() -> Sealed:
        if not buckets:
            return Sealed(work.open()(*arguments.open()))
        from dq.cluster.shuffle import unpacked

        return Sealed(work.open()(*arguments.open(), *map(unpacked, buckets)))

    return guarded(call)


def _same(value: Sealed) -> Sealed:
    return value
