"""Finds the raw files of each date."""

import os
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from dq import storage
from dq.config import Dataset
from dq.config.raw_pattern import RawPattern, on
from dq.core.partition import Partition
from dq.ingest.files.suffixes import is_hidden, may_describe_data
from dq.storage import FileInfo


def files_by_partition(
    dataset: Dataset, first: date | None = None, last: date | None = None
) -> dict[Partition, list[FileInfo]]:
    """Oldest first, without hidden, temporary, marker and manifest files."""
    base = base_of(dataset)
    dated = by_partition(dataset, storage.at(base).walk(base))
    return {at: dated[at] for at in sorted(dated) if at.is_within(first, last)}


def files_of(dataset: Dataset, partition: Partition) -> list[FileInfo]:
    """One date's files, found without listing the other dates' folders."""
    return by_partition(dataset, _around(dataset, partition)).get(partition, [])


def left_out(dataset: Dataset, partition: Partition) -> list[FileInfo]:
    """The visible files in a date's folder that are not read."""
    found, signals = _around(dataset, partition), _signals(dataset, partition)
    dated = by_partition(dataset, found)
    read = {file for files in dated.values() for file in files}
    names = {file: file.url.rpartition("/")[2] for file in found if file not in read}
    return [file for file, name in names.items() if not is_hidden(name) and name not in signals]


def _around(dataset: Dataset, partition: Partition) -> list[FileInfo]:
    store = storage.at(base_of(dataset))
    places = places_of(dataset, partition)
    return [f for place in places for f in store.walk(place) or filter(None, [store.stat(place)])]


def _signals(dataset: Dataset, partition: Partition) -> list[str]:
    patterns = filter(None, (dataset.ready.marker, dataset.ready.manifest))
    return [os.path.basename(pattern).format(date=partition.date) for pattern in patterns]


def places_of(dataset: Dataset, partition: Partition) -> list[str]:
    """The folders, or files, that the pattern's dated part names on one date."""
    places = [base_of(dataset)]
    store = storage.at(places[0])
    for segment in RawPattern(dataset.raw).dated_folders():
        matches = on(segment, partition.date).fullmatch
        places = [
            storage.join(p, name) for p in places for name in store.children(p) if matches(name)
        ]
    return places


def base_of(dataset: Dataset) -> str:
    return dataset.project.locate(RawPattern(dataset.raw).base)


def by_partition(dataset: Dataset, files: Iterable[FileInfo]) -> dict[Partition, list[FileInfo]]:
    pattern, prefix = RawPattern(dataset.raw), base_of(dataset).rstrip("/") + "/"
    dated = defaultdict(list)
    for file in sorted(files, key=lambda file: file.url):
        relative = file.url.removeprefix(prefix)
        names = relative.split("/")
        hidden = any(is_hidden(name) and name not in pattern.segments for name in names)
        day = None if hidden else pattern.date_of(relative)
        if day and names[-1] not in _signals(dataset, partition := Partition.of(day)):
            dated[partition].append(file)
    if dataset.files == "newest":
        return {partition: [_newest(found)] for partition, found in dated.items()}
    return dated


def _newest(files: list[FileInfo]) -> FileInfo:
    """An export writes its manifest last."""
    files = sorted(files, key=lambda file: (file.modified, file.url), reverse=True)
    if files[1:] and may_describe_data(files[0].url):
        from dq.ingest.files.side_files import is_manifest  # It imports Polars.

        return next((file for file in files if not is_manifest(file)), files[0])
    return files[0]
