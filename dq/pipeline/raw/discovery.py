"""Finds the raw files of each date."""

import os
from collections import defaultdict
from collections.abc import Iterable
from datetime import date
from typing import TYPE_CHECKING

from dq import storage
from dq.config.raw_pattern import RawPattern, on
from dq.ingest.files.suffixes import is_hidden, may_describe_data
from dq.storage import FileInfo

if TYPE_CHECKING:
    from dq.config import Dataset


def files_by_date(
    dataset: "Dataset", first: date | None = None, last: date | None = None
) -> dict[date, list[FileInfo]]:
    """Oldest first, without hidden, temporary, marker and manifest files."""
    base = base_of(dataset)
    dated = by_date(dataset, storage.at(base).walk(base))
    return {day: dated[day] for day in sorted(dated) if (first or day) <= day <= (last or day)}


def files_of(dataset: "Dataset", day: date) -> list[FileInfo]:
    """One date's files, found without listing the other dates' folders."""
    return by_date(dataset, _around(dataset, day)).get(day, [])


def left_out(dataset: "Dataset", day: date) -> list[FileInfo]:
    """The visible files in a date's folder that are not read."""
    found, signals = _around(dataset, day), _signals(dataset, day)
    dated = by_date(dataset, found)
    read = {file for files in dated.values() for file in files}
    names = {file: file.url.rpartition("/")[2] for file in found if file not in read}
    return [file for file, name in names.items() if not is_hidden(name) and name not in signals]


def _around(dataset: "Dataset", day: date) -> list[FileInfo]:
    store = storage.at(base_of(dataset))
    return [
        file
        for place in places_of(dataset, day)
        for file in store.walk(place) or filter(None, [store.stat(place)])
    ]


def _signals(dataset: "Dataset", day: date) -> list[str]:
    patterns = filter(None, (dataset.ready.marker, dataset.ready.manifest))
    return [os.path.basename(pattern).format(date=day) for pattern in patterns]


def places_of(dataset: "Dataset", day: date) -> list[str]:
    """The folders, or files, that the pattern's dated part names on one date."""
    places = [base_of(dataset)]
    store = storage.at(places[0])
    for segment in RawPattern(dataset.raw).dated_folders():
        matches = on(segment, day).fullmatch
        places = [
            storage.join(p, name) for p in places for name in store.children(p) if matches(name)
        ]
    return places


def base_of(dataset: "Dataset") -> str:
    return dataset.project.locate(RawPattern(dataset.raw).base)


def by_date(dataset: "Dataset", files: Iterable[FileInfo]) -> dict[date, list[FileInfo]]:
    pattern, prefix = RawPattern(dataset.raw), base_of(dataset).rstrip("/") + "/"
    dated = defaultdict(list)
    for file in sorted(files, key=lambda file: file.url):
        relative = file.url.removeprefix(prefix)
        names = relative.split("/")
        hidden = any(is_hidden(name) and name not in pattern.segments for name in names)
        day = None if hidden else pattern.date_of(relative)
        if day and names[-1] not in _signals(dataset, day):
            dated[day].append(file)
    if dataset.files == "newest":
        return {day: [_newest(found)] for day, found in dated.items()}
    return dated


def _newest(files: list[FileInfo]) -> FileInfo:
    """An export writes its manifest last."""
    files = sorted(files, key=lambda file: (file.modified, file.url), reverse=True)
    if files[1:] and may_describe_data(files[0].url):
        from dq.ingest.files.side_files import is_manifest  # It imports Polars.

        return next((file for file in files if not is_manifest(file)), files[0])
    return files[0]
