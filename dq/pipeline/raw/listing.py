"""The raw files that a dataset's pattern names. Their paths alone are looked at."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache

from dq import storage
from dq.config import Dataset
from dq.config.raw_pattern import on
from dq.core.partition import Partition
from dq.ingest.files.suffixes import is_hidden
from dq.storage import FileInfo

UNDATED = date.min


def listed(dataset: Dataset) -> dict[date, list[FileInfo]]:
    return by_date(dataset, storage.at(base := base_of(dataset)).walk(base))


def around(dataset: Dataset, partition: Partition) -> list[FileInfo]:
    """Every file in the folders of its date or hour, found without listing the others."""
    store = storage.at(base_of(dataset))
    places = places_of(dataset, partition)
    return [f for place in places for f in store.walk(place) or filter(None, [store.stat(place)])]


def are_unchanged(dataset: Dataset, partition: Partition, files: Sequence[FileInfo]) -> bool:
    if partition.unit == "file":
        return all(storage.at(file.url).stat(file.url) == file for file in files)
    return set(files) <= set(around(dataset, partition))


def places_of(dataset: Dataset, partition: Partition) -> list[str]:
    """The folders, or files, that the pattern's dated part names on one date or in one hour."""
    places = [base_of(dataset)]
    store = storage.at(places[0])
    for segment in dataset.pattern.dated_folders(to_the_hour=partition.unit == "hour"):
        matches = on(segment, partition.date, partition.hour).fullmatch
        places = [
            storage.join(p, name) for p in places for name in store.children(p) if matches(name)
        ]
    return places


def base_of(dataset: Dataset) -> str:
    return dataset.project.locate(dataset.pattern.base)


def below_base(dataset: Dataset, file: FileInfo) -> str:
    return file.url.removeprefix(base_of(dataset).rstrip("/") + "/")


def signals(dataset: Dataset, partition: Partition) -> list[str]:
    patterns = filter(None, (dataset.ready.marker, dataset.ready.manifest))
    return [partition.spell(os.path.basename(pattern)) for pattern in patterns]


def by_date(dataset: Dataset, files: Iterable[FileInfo]) -> dict[date, list[FileInfo]]:
    """Without hidden, temporary, marker and manifest files, or the lake's own."""
    pattern, prefix = dataset.pattern, base_of(dataset).rstrip("/") + "/"
    lake, dated = dataset.lake.rstrip("/") + "/", defaultdict(list)
    has_signals = dataset.ready.marker or dataset.ready.manifest
    hides = cache(lambda name: is_hidden(name) and name not in pattern.segments)
    for file in sorted(files, key=lambda file: file.url):
        names = (relative := file.url.removeprefix(prefix)).split("/")
        if any(map(hides, names)):
            continue
        day = pattern.date_of(relative)
        if not pattern.is_dated and pattern.names(relative):
            day = None if file.url.startswith(lake) and not prefix.startswith(lake) else UNDATED
        if day and has_signals:
            hours = {None, min(pattern.hour_of(relative) or 0, 23)}
            if any(names[-1] in signals(dataset, Partition.of(day, hour)) for hour in hours):
                continue
        if day:
            dated[day].append(file)
    return dated
