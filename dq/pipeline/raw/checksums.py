"""The checksums of a date's files. Large ones are taken as the files are read and judged."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import chain

from dq import storage
from dq.config import Dataset
from dq.core.batching import gathered
from dq.core.errors import DqError, NotReady, UnreadableFile
from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.records import FileRecord
from dq.pipeline.failure import FAILURES
from dq.pipeline.raw.listing import are_unchanged
from dq.storage import FileInfo

LARGE_BYTES = 16 * 2**20
TASK_BYTES = 2**20
CHANGED = "its files changed during the run"


class Checksums:
    def __init__(
        self, dataset: Dataset, partition: Partition, files: Sequence[FileInfo], executor: Executor
    ) -> None:
        for name in (dataset.project.relative(file.url) for file in files):
            if (printable := os.fsencode(name).decode(errors="backslashreplace")) != name:
                raise UnreadableFile(f"{printable}: its name is not UTF-8; rename the file")
        self._of, self._executor = (dataset, partition, files), executor
        self._is_large = sum(file.size for file in files) >= LARGE_BYTES
        self._taken: Future[list[FileRecord]] | None = None
        for file in files if self._is_large else ():
            storage.sums_of(file).is_wanted = True
        if not self._is_large:
            wait([self.begin()])

    def begin(self) -> Future[list[FileRecord]]:
        """Best once the files are open, since opening text sums it."""
        if not self._taken:
            background = ThreadPoolExecutor(1)
            self._taken = background.submit(self._take)
            background.shutdown(wait=False)
        return self._taken

    def result(self) -> list[FileRecord]:
        return self.begin().result()

    def _take(self) -> list[FileRecord]:
        dataset, _, files = self._of
        with blaming_changes(*self._of):
            found = records(dataset, files, self._executor)
        # Otherwise a checksum could be of newer bytes than the rows were.
        if self._is_large and not are_unchanged(*self._of):
            raise NotReady(CHANGED)
        return found


def records(dataset: Dataset, files: Sequence[FileInfo], executor: Executor) -> list[FileRecord]:
    def weight(file: FileInfo) -> int:
        """A small local file takes less time than handing it to a thread."""
        return TASK_BYTES if storage.is_remote(file.url) else max(file.size, TASK_BYTES // 100)

    sums = executor.map(_checksums, list(gathered(files, weight, TASK_BYTES)))
    return [
        FileRecord(
            name=dataset.project.relative(f.url), size=f.size, stamp=f.stamp, sha256=checksum
        )
        for f, checksum in zip(files, chain.from_iterable(sums), strict=True)
    ]


def _checksums(files: Sequence[FileInfo]) -> list[str]:
    return list(map(storage.checksum, files))


@contextmanager
def blaming_changes(
    dataset: Dataset, partition: Partition, files: Sequence[FileInfo]
) -> Iterator[None]:
    """A read may have failed only because its file was being replaced."""
    try:
        yield
    except FAILURES:
        try:
            changed = not are_unchanged(dataset, partition, files)
        except DqError:
            changed = False
        if changed:
            raise NotReady(CHANGED) from None
        raise
