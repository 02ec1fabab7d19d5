"""Finds the raw files of each partition."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cached_property

from dq import storage
from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.ingest.files.suffixes import is_hidden, may_describe_data
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.summary import has_come, last_done
from dq.pipeline.raw import listing
from dq.pipeline.raw.arrivals import Arrivals
from dq.pipeline.raw.single_files import of_date
from dq.storage import FileInfo

Raw = dict[Partition, list[FileInfo]]


def files_by_partition(
    dataset: Dataset,
    first: date | None = None,
    last: date | None = None,
    ledger: Ledger | None = None,
) -> Raw:
    """Oldest first."""
    inventory, found = Inventory(dataset, ledger or Ledger(dataset)), Raw()
    for day in inventory.by_date:
        if (first or day) <= day <= (last or day) or not dataset.pattern.is_dated:
            found |= inventory.on(day)
    return {at: found[at] for at in sorted(found) if at.is_within(first, last)}


def files_of(
    dataset: Dataset, partition: Partition, ledger: Ledger | None = None
) -> list[FileInfo]:
    ledger = ledger or Ledger(dataset)
    if (known := ledger.assigned.get(partition)) and storage.at(known.url).stat(known.url) == known:
        return [known]
    return partitions_near(dataset, partition, ledger).get(partition, [])


def partitions_near(dataset: Dataset, partition: Partition, ledger: Ledger) -> Raw:
    """Those of its date, or just its hour, found without listing other dates' folders."""
    if not dataset.pattern.is_dated:
        return Inventory(dataset, ledger).arrived_on(partition.date)
    files = listing.by_date(dataset, listing.around(dataset, partition)).get(partition.date, [])
    return Inventory(dataset, ledger).divided(partition.date, files)


def left_out(dataset: Dataset, partition: Partition) -> list[FileInfo]:
    """The visible files in its folder that are not read."""
    found, signals = listing.around(dataset, partition), listing.signals(dataset, partition)
    named = listing.by_date(dataset, found).values()
    read = {f for fs in named for f in ([_newest(fs)] if dataset.files == "newest" else fs)}
    names = {file: file.url.rpartition("/")[2] for file in found if file not in read}
    return [file for file, name in names.items() if not is_hidden(name) and name not in signals]


class Inventory:
    """Of one listing of raw. A file's partition depends on its path, and on the ledger."""

    def __init__(self, dataset: Dataset, ledger: Ledger) -> None:
        self._dataset, self._ledger, self.contents = dataset, ledger, Contents(dataset)

    @cached_property
    def by_date(self) -> dict[date, list[FileInfo]]:
        """A file with no date in its path is under the one that it most likely has."""
        dataset = self._dataset
        return listing.listed(dataset) if dataset.pattern.is_dated else self._arrivals.by_date

    def on(self, day: date) -> Raw:
        if self._dataset.pattern.is_dated:
            return self.divided(day, self.by_date.get(day, []))
        return self._noted(self._arrivals.on(day))

    def arrived_on(self, day: date) -> Raw:
        """Of files with no date in their path. One that is new or changed may be of any."""
        found = self.on(day) | self._noted(self._arrivals.unknown(day))
        return {at: files for at, files in found.items() if at.date == day}

    def divided(self, day: date, files: Sequence[FileInfo]) -> Raw:
        """A date keeps the unit that it has had, and one that was published whole its files."""
        if not files:
            return {}
        dataset, whole, dated = self._dataset, Partition.of(day), self._ledger.on(day)
        split = (at.unit for at, each in dated.items() if at != whole and has_come(each))
        unit, standing = (
            next(split, dataset.unit),
            last_done(dated.get(whole, []), "published", "retracted"),
        )
        if unit == "file":
            return self._noted(of_date(dataset, day, files, dated, self.contents))
        found = {whole: list(files)}
        if unit == "hour" and not (standing and standing.files):
            found = self._by_hour(day, files)
        return {at: [_newest(f)] for at, f in found.items()} if dataset.files == "newest" else found

    def _by_hour(self, day: date, files: Sequence[FileInfo]) -> Raw:
        dataset, found = self._dataset, defaultdict(list)
        for file in files:
            if (hour := dataset.pattern.hour_of(listing.below_base(dataset, file))) is None:
                raise ConfigError(
                    f"{dataset.place_of('raw')}: {day} was gated by hour, and the pattern no "
                    "longer gives a file's hour; put %H back"
                )
            if hour > 23:
                name = dataset.project.relative(file.url)
                raise ConfigError(f"{name}: an hour runs from 00 to 23; move or rename the file")
            found[Partition.of(day, hour)].append(file)
        return dict(found)

    def _noted(self, found: Raw) -> Raw:
        self._ledger.assigned |= {at: each[0] for at, each in found.items() if at.unit == "file"}
        return found

    @cached_property
    def _arrivals(self) -> Arrivals:
        files = listing.listed(self._dataset).get(listing.UNDATED, [])
        return Arrivals(self._dataset, self._ledger, self.contents, files)


def _newest(files: list[FileInfo]) -> FileInfo:
    """An export writes its manifest last."""
    files = sorted(files, key=lambda file: (file.modified, file.url), reverse=True)
    if files[1:] and may_describe_data(files[0].url):
        from dq.ingest.files.side_files import is_manifest  # It imports Polars.

        return next((file for file in files if not is_manifest(file)), files[0])
    return files[0]
