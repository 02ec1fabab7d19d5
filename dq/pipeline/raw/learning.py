"""When compressed files are unpacked for their checksums, which a first load should not wait for.

A date that people have decided about is learnt at once, and so is a small one. A later run learns
the rest. Until then, unpacking a file only has its date gated again, to the same rows.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress

from dq.config import Dataset
from dq.core.errors import NotFound
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.ingest.limits import MIB
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import is_packed
from dq.lake.tables.retries import despite_failures
from dq.pipeline.raw.discovery import files_of
from dq.storage import FileInfo

# Of stored bytes. The second keeps the first run over years of raw from reading them all.
AT_ONCE_BYTES, LATER_BYTES = MIB, 256 * MIB


def learn_date(dataset: Dataset, partition: Partition, ledger: Ledger) -> list[str]:
    """The checksums of its files, for a decision that must outlast their compression."""
    contents, files = Contents(dataset), files_of(dataset, partition, ledger)
    contents.learn(files)
    contents.save()
    return sorted(map(contents.checksum, files))


def learn_gated(dataset: Dataset, ledger: Ledger, attempts: Iterable[Attempt]) -> None:
    contents, left = Contents(dataset), AT_ONCE_BYTES
    for attempt in attempts:
        size = sum(file.size for file in attempt.files if is_packed(file.name))
        is_readable = all(cause.kind != "bad_file" for cause in attempt.causes)
        if size and is_readable and (size <= left or attempt.repairs or attempt.waivers):
            left -= size
            with suppress(NotFound):
                contents.learn(_unknown(contents, files_of(dataset, attempt.partition, ledger)))
    contents.save()


def learn_rest(
    contents: Contents,
    raw: Mapping[Partition, Sequence[FileInfo]],
    decided: Collection[Partition],
    room: int,
) -> list[Partition]:
    """Newest first. Returns those that are left for the next run."""
    left = []
    for partition in sorted(raw, reverse=True):
        if not (files := _unknown(contents, raw[partition])):
            continue
        if room > 0 or partition in decided:
            room -= sum(file.size for file in files)
            with suppress(NotFound):
                contents.learn(files)
        else:
            left.append(partition)
    despite_failures(contents.save)
    return left


def _unknown(contents: Contents, files: Sequence[FileInfo]) -> list[FileInfo]:
    return [file for file in files if is_packed(file.url) and not contents.knows(file)]
